"""Resolves each stack to exact, hashed wheels with uv."""
