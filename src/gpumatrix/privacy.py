"""Keeps credentials and home folders out of records and pages."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from gpumatrix.storage import cache_root

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|(^|_)(API)?KEY($|_)|AUTH($|_)", re.I
)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_URL_QUERY = re.compile(r"(https?://[^\s?]+)\?[^\s`'\")]+")
_SHORTEST_SECRET = 6  # Hiding a value such as "1" would shred the text around it.


def without_credentials(text: str) -> str:
    return _URL_QUERY.sub(r"\1", _URL_LOGIN.sub("", text))


def public_environment(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: HIDDEN if _SECRET_NAME.search(name) else without_credentials(value)
        for name, value in env.items()
    }


class Scrubber:
    """Rewrites text from this machine, given the environment variables that a stack adds."""

    def __init__(self, env: Mapping[str, str]) -> None:
        variables = [*os.environ.items(), *env.items()]
        secrets = {value for name, value in variables if _SECRET_NAME.search(name)}
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len)[::-1]
        self._folders = [
            (re.compile(rf"(?<![\w.~-]){re.escape(str(folder))}(?![\w.-])"), alias)
            for folder, alias in [(cache_root(), "{cache}"), (Path.home(), "~")]
            if folder != Path("/")
        ]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
        for folder, alias in self._folders:
            text = folder.sub(alias, text)
        return without_credentials(text)


def unscrubbed(path: str) -> str:
    """A path from one of this machine's own records, as it is on disk."""
    return os.path.expanduser(path.replace("{cache}", str(cache_root())))
