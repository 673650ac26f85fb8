"""A stack's `from`: the user's own requirements file, pylock.toml or uv.lock."""
