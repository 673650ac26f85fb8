"""Reads any file that `from` can name. Its contents tell its format, so a renamed copy will do."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

from packaging.pylock import PylockValidationError

from gpumatrix.config.own_files import conda, poetry, pylock, requirements, uv_lock, uv_settings
from gpumatrix.config.own_files.entries import Paths, is_pypi
from gpumatrix.model.dependencies import Pins
from gpumatrix.model.stack import Pinned
from gpumatrix.util.text import read_text

# By a line that only it has: each format, and the keys of `from` that choose among its packages.
_FORMATS = {
    r"^content-hash *=": ("poetry.lock", "extras groups"),
    r"^content_hash *=": ("pdm.lock", ""),
    r'"pipfile-spec"': ("Pipfile.lock", ""),
    r"^lock-version *=": ("pylock.toml", "extras groups"),
    r"^\[\[package\]\]": ("uv.lock", "extras groups members"),
    r"^\[(project|workspace|tool|build-system|dependencies|packages)[].]": ("manifest", ""),
    r"^environments:": ("pixi.lock", "environment"),
    r"^package:": ("conda-lock.yml", "extras groups"),
    r"^dependencies *:": ("environment.yml", ""),
    r"^@EXPLICIT": ("list of conda packages", ""),
    r"^FROM +\S": ("Dockerfile", ""),
    "": ("requirements file", ""),
}
_NOT_READ = {
    "pdm.lock": "export it with `pdm export -o requirements.txt`",
    "Pipfile.lock": "export it with `pipenv requirements --hash`",
    "manifest": "name its lock, or give its folder as `project`",
    "Dockerfile": "build it, and test the result with `image`",
}


def read(path: Path, asked: Pinned, paths: Paths) -> Pins:
    """Raises ValueError, with a sentence that names the file."""
    text = re.sub(r"\r\n?", "\n", read_text(path))
    kind, choices = next(found for sign, found in _FORMATS.items() if re.search(sign, text, re.M))
    if kind in _NOT_READ:
        raise ValueError(f"{path.name} is no file that `from` reads; {_NOT_READ[kind]}")
    for key in ("extras", "groups", "members", "environment"):
        if getattr(asked, key) and key not in choices:
            lacked = "extras or groups" if key in ("extras", "groups") else key
            instead = f"; choose with `{choices.split()[0]}`" if choices else ""
            raise ValueError(f"{path.name}, as a {kind}, has no {lacked}{instead}")
    if kind == "requirements file":
        if re.search(r"\.(ya?ml|toml)$|^(uv|poetry|pixi)\.lock$", path.name):
            raise ValueError(f"{path.name} lists no packages; is it empty, or cut short?")
        paths = replace(paths, folder_first=True)
        pins = requirements.of_text(text, path, paths)
    else:
        try:
            pins = _of_format(kind, path, text, asked, paths)
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"{path.name} is not a sound {kind} ({error!r})") from None
        except (PylockValidationError, ValueError) as error:
            raise ValueError(f"{path.name}: {error}") from None
    indexes = tuple(dict.fromkeys(index for index in pins.indexes if not is_pypi(index)))
    pins = replace(pins, indexes=indexes)
    return pins if asked.root or not pins.complete else _without_root(pins, paths)


def _of_format(kind: str, path: Path, text: str, asked: Pinned, paths: Paths) -> Pins:
    match kind:
        case "uv.lock":
            return uv_lock.read(text, asked, uv_settings.of(path.parent), paths)
        case "pylock.toml":
            return pylock.read(tomllib.loads(text), asked, paths)
        case "poetry.lock":
            return poetry.read(tomllib.loads(text), asked, path.parent, paths)
        case "pixi.lock":
            return conda.of_pixi_lock(text, asked, paths)
        case "conda-lock.yml":
            return conda.of_conda_lock(text, asked, paths)
        case "environment.yml":
            return conda.of_environment(text, path, paths)
    return conda.of_explicit_list(text, paths)


def _without_root(pins: Pins, paths: Paths) -> Pins:
    """The package that a lock belongs to is the user's to add, with `root` or `project`."""
    own = paths.url(".")
    return replace(pins, entries=tuple(entry for entry in pins.entries if entry.url != own))
