"""Calls uv with the user's index settings and certificates."""

import configparser
import os
import re
import shutil
import tomllib
from functools import cache
from pathlib import Path
from urllib.parse import quote

from gpumatrix.util import processes, storage
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.logs import clean
from gpumatrix.util.privacy import without_credentials
from gpumatrix.util.processes import Completed

_TIME_LIMIT = 3600
_UV_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
# These would change what is resolved or where it goes, behind the lock's back.
_IGNORED = ("VIRTUAL_ENV", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND", "UV_NATIVE_TLS")


@cache
def executable() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        if found := shutil.which("uv"):
            return found
        raise Unavailable("uv is not installed; reinstall gpumatrix.") from None


def _config_files(program: str, name: str) -> list[Path]:
    """A program's system-wide and personal settings, the weakest first."""
    system = os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    personal = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return [Path(folder, program, name) for folder in ("/etc", *system, personal)]


def _uv_has_an_index() -> bool:
    if any(map(os.environ.get, (*_UV_INDEX_VARIABLES, "UV_CONFIG_FILE"))):
        return True
    nearby = [
        folder / name
        for folder in (Path.cwd(), *Path.cwd().parents)
        for name in ("uv.toml", "pyproject.toml")
    ]
    for file in (*_config_files("uv", "uv.toml"), *nearby):
        try:
            settings = tomllib.loads(file.read_text("utf-8"))
        except (OSError, ValueError):
            continue
        if file.name == "pyproject.toml":
            settings = settings.get("tool", {}).get("uv", {})
        if {*settings, *settings.get("pip", {})} & {"index", "index-url", "extra-index-url"}:
            return True
    return False


def _pip_setting(name: str) -> str:
    if value := os.environ.get(f"PIP_{name.upper().replace('-', '_')}"):
        return value
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    files = [Path("/etc/pip.conf"), Path.home() / ".pip/pip.conf"]
    files += _config_files("pip", "pip.conf")
    try:
        parser.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    except (configparser.Error, UnicodeDecodeError):
        return ""
    return parser.get("install", name, fallback=parser.get("global", name, fallback=""))


def named_indexes() -> list[str]:
    """Those in uv's variables or in pip's settings."""
    env = _environment(offline=False)
    named = [each for name in _UV_INDEX_VARIABLES for each in env.get(name, "").split()]
    return [name_and_url(each)[1] for each in named]


def name_and_url(index: str) -> tuple[str, str]:
    """uv takes an index as URL, or as NAME=URL."""
    named = re.match(r"([\w.-]+)=(.*)", index)
    return (named[1], named[2]) if named else ("", index)


def login_of(index_name: str) -> str:
    """As it goes into a URL, from the variables in which uv takes a named index's."""
    stem = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index_name.upper())}"
    parts = [os.environ.get(f"{stem}_{part}", "") for part in ("USERNAME", "PASSWORD")]
    return ":".join(quote(part, safe="") for part in parts) if any(parts) else ""


def cache_folder() -> Path:
    """One level down, because `uv cache clean` removes the folder itself."""
    return storage.cache("uv") / "cache"


def _environment(offline: bool) -> dict[str, str]:
    defaults = {
        "UV_CACHE_DIR": str(cache_folder()),
        "UV_NO_WRAP": "1",  # Its errors are searched for whole phrases.
        "UV_LINK_MODE": "hardlink",
        "UV_SYSTEM_CERTS": os.environ.get("UV_NATIVE_TLS", "1"),
        "SSL_CERT_FILE": _pip_setting("cert") or os.environ.get("REQUESTS_CA_BUNDLE", ""),
        "UV_DEFAULT_INDEX": "" if _uv_has_an_index() else _pip_setting("index-url"),
    }
    ignored = (*_IGNORED, *_UV_INDEX_VARIABLES, "UV_FIND_LINKS") if offline else _IGNORED
    env = {name: value for name, value in defaults.items() if value} | dict(os.environ)
    return {name: value for name, value in env.items() if name not in ignored}


def run(*arguments: str | Path) -> Completed:
    command = [executable(), "--color=never", "--no-progress", *arguments]
    return processes.run(command, _TIME_LIMIT, _environment("--offline" in arguments))


def require(done: Completed, what: str) -> None:
    """Raise Unavailable, which starts with `what`, if uv failed."""
    if done.returncode:
        raise Unavailable(f"{what}: {complaint(done.stderr)}", done.stderr)


def complaint(stderr: str) -> str:
    """uv's error on one line."""
    text = stderr[max(stderr.find("error:"), 0) :]
    text = re.sub(r"\b(error|cause|hint|Caused by):|[×╰├│─▶]+", " ", text)  # noqa: RUF001
    text = text.replace("No solution found when resolving dependencies", "")
    return clean(without_credentials(" ".join(text.split())))
