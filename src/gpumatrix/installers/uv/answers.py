"""The pylock.toml in which uv answers, and in which it takes preferences."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gpumatrix.installers.uv.lockfile import form_of
from gpumatrix.model import locations
from gpumatrix.model.lock import Form, Pin
from gpumatrix.util import uv
from gpumatrix.util.errors import Unavailable


def as_pylock(pins: Sequence[Pin], home_of: Callable[[str], str]) -> str:
    """For a package that has an index of its own, uv heeds only a preference from that index."""
    text = 'lock-version = "1.0"\ncreated-by = "gpumatrix"\n'
    releases = [pin for pin in pins if pin.version and not pin.url]
    for pin in releases:
        text += f'[[packages]]\nname = "{pin.name}"\nversion = "{pin.version}"\n'
        if home := home_of(pin.name):
            text += f"index = {json.dumps(uv.name_and_url(home)[1])}\n"
    return text if releases else f"{text}packages = []\n"


def with_absolute_paths(pylock: str, folder: Path) -> str:
    """uv gives paths from the `folder` of its answer, which is about to go."""

    def as_url(found: re.Match[str]) -> str:
        path = tomllib.loads(found[0])["path"]
        return f"url = {json.dumps(Path(os.path.normpath(folder / path)).as_uri())}"

    return re.sub(r'(?<=\{ )path = "(?:[^"\\]|\\.)*"', as_url, pylock)


def sdist_in(pylock: str) -> str:
    return str(tomllib.loads(pylock)["packages"][0]["sdist"]["url"])


def pins_in(pylock: str, folder: Path) -> list[Pin]:
    return [_pin(package, folder) for package in tomllib.loads(pylock).get("packages", [])]


def _hashes(*files: dict[str, Any]) -> tuple[str, ...]:
    found = {f"{kind}:{h}" for file in files for kind, h in file.get("hashes", {}).items()}
    return tuple(sorted(found))


def _pin(package: dict[str, Any], folder: Path) -> Pin:
    name, version = package["name"], package.get("version", "")
    if vcs := package.get("vcs"):
        git = locations.Git(vcs["url"], vcs["commit-id"], vcs.get("subdirectory", ""))
        revision = vcs.get("requested-revision", "HEAD")
        return Pin(name, version, (), Form.SOURCE, locations.public(git.url), revision)
    if direct := package.get("directory") or package.get("archive"):
        url = locations.portable(direct["url"], folder)
        url = locations.with_subdirectory(url, direct.get("subdirectory"))
        return Pin(name, version, _hashes(direct), form_of(url), url)
    wheels = package.get("wheels", [])
    if not (version and (hashes := _hashes(*wheels, package.get("sdist", {})))):
        raise Unavailable(
            f"uv found no release of {name} with a hash. Where a source lists none, "
            f"uv computes them from 0.13 on: check the version of {uv.executable()}."
        )
    return Pin(name, version, hashes, Form.READY if wheels else Form.SOURCE)
