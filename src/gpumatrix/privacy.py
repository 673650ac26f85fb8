"""Keeps credentials, home folders and user names out of records, and so out of pages."""

import getpass
import glob
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from gpumatrix.storage import cache_root

HIDDEN = "<hidden>"
_USER = "{user}"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|AUTH(ORIZATION)?($|_)"
    r"|(^|_)((API|ACCESS|PRIVATE)?KEY($|_)|(PASS|PAT|DSN|JWT)$)|_PWD$",
    re.I,
)
# The second form is a password that holds a slash; it must not be taken for a port.
_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s]+|[^/\s:]+:(?!\d*/)[^\s@]+)@")
_URL_QUERY = re.compile(r"(https?://[^\s?]+)\?[^\s`'\")]+")
# Conda channels and Cloudsmith take their tokens in the path.
_URL_TOKEN = re.compile(r"(://[^/\s]+/t/|://dl\.cloudsmith\.io/(?!public/|basic/))[\w-]+(?=/)")
# What gives a secret away when it comes from elsewhere, such as a remote host's variables.
_WELL_KNOWN_TOKEN = re.compile(
    r"\b(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_[A-Za-z]{30,}"
    r"|pypi-Ag[\w-]{30,}|A[KS]IA[A-Z0-9]{16}\b)|(?<=Authorization: )\w+ [\w.~+/=-]+"
)
_ASSIGNMENT = re.compile(r"""\b([A-Z][A-Z0-9_]+)(=|["']: ?)("[^"]*"|'[^']*'|[^\s"',]+)""")
_ANY_HOME = re.compile(r"(?<![\w.~}-])(/home/)[\w.@-]+")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.-])/[^\s'\":,]+")
_CUT_SHORT = re.compile(r"(…\.?| \[\d+ times\])?$")
_SHORTEST_SECRET = 6  # Hiding a value such as "1" would shred the text around it.
_RECOGNISABLE_START = 8
# These name nobody, and are words that paths hold.
_ROLE_NAME = re.compile(
    r".{0,2}|admin|app|build|cuda|cudnn|data|dev|docker|gpu|lib|local|nvidia|python|root|run(ner)?"
    r"|test|torch|ubuntu|user|venv|work"
)


def without_credentials(text: str) -> str:
    if "://" not in text:
        return text
    return _URL_TOKEN.sub(r"\1TOKEN", _URL_QUERY.sub(r"\1", _URL_LOGIN.sub("", text)))


def public_environment(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: HIDDEN if _SECRET_NAME.search(name) else without_credentials(value)
        for name, value in env.items()
    }


def _secrets_in(name: str, value: str) -> Iterator[str]:
    if _SECRET_NAME.search(name):
        # A log is kept line by line, and a URL holds the value quoted.
        yield from (value, quote(value, safe=""), *map(str.strip, value.splitlines()))
    for login in _URL_LOGIN.findall(value):
        user, _, password = login.removesuffix("@").partition(":")
        yield from (password or user, unquote(password or user))


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _hide_assigned(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]}{HIDDEN}" if _SECRET_NAME.search(match[1]) else match[0]


class Scrubber:
    """Rewrites text from this machine, given the environment variables that a stack adds."""

    def __init__(self, env: Mapping[str, str]) -> None:
        variables = [*os.environ.items(), *env.items()]
        secrets = {secret for name, value in variables for secret in _secrets_in(name, value)}
        self._secrets = sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len)[::-1]
        self._folders = [
            (re.compile(rf"(?<![\w.~-]){re.escape(str(spelling))}(?![\w.-])"), alias)
            for folder, alias in [(cache_root(), "{cache}"), (Path.home(), "~")]
            for spelling in dict.fromkeys([folder, folder.resolve()])
            if spelling != Path("/")
        ]
        user = _user_name()
        name = "(?!)" if _ROLE_NAME.fullmatch(user) else re.escape(user)
        self._name = re.compile(rf"(?<![A-Za-z0-9]){name}(?![A-Za-z0-9])")
        self._login = re.compile(rf"(?<![\w.-]){name}(?=@)|(?:(?<=USER=)|(?<=NAME=)){name}\b")

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
            # Long lines are cut before they come here, perhaps in the middle of a secret.
            if len(start := secret[:_RECOGNISABLE_START]) < len(secret) and start in text:
                before, _, rest = text.rpartition(start)
                if secret.startswith(start + _CUT_SHORT.sub("", rest)):
                    text = before + HIDDEN
        return _ASSIGNMENT.sub(_hide_assigned, _WELL_KNOWN_TOKEN.sub(HIDDEN, text))

    def _without_names(self, text: str) -> str:
        for folder, alias in self._folders:
            text = folder.sub(alias, text)
        text = _ANY_HOME.sub(rf"\1{_USER}", text)
        # Elsewhere a short name is more likely a word, as in max_pool.
        text = _ABSOLUTE_PATH.sub(lambda path: self._name.sub(_USER, path[0]), text)
        return self._login.sub(_USER, text)

    def __call__(self, text: str) -> str:
        return self._without_names(without_credentials(self._without_secrets(text)))


def unscrubbed(path: str) -> str:
    """A path from one of this machine's own records, as it is on disk."""
    path = os.path.expanduser(path.replace("{cache}", str(cache_root())))
    if _USER in path and not os.path.exists(own := path.replace(_USER, _user_name())):
        return min(glob.glob(glob.escape(path).replace(_USER, "*")), default=own)
    return path.replace(_USER, _user_name())
