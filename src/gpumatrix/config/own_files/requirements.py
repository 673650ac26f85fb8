"""Reads a requirements file as pip does."""

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpumatrix.config.own_files.entries import Paths, entry_of
from gpumatrix.model.dependencies import Dependency, Pins
from gpumatrix.util.privacy import without_credentials
from gpumatrix.util.text import read_text

_DEEPEST = 50
_COMMENT = re.compile(r"(^|\s)#.*")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
# A URL or a path with no name before it, then any extras and a marker.
_UNNAMED = re.compile(
    r"(?P<url>(?:[\w+]+://|file:|\.|[\w.-]*/|[\w.+-]+\.(?:whl|zip|tar\.gz)\b)[^;]*?)"
    r"(?P<extras>\[[\w,. -]*\])? *(?:; *(?P<marker>.*))?"
)
_WITH_A_VALUE = (
    *("-r --requirement", "-c --constraint", "-e --editable", "-i --index-url --pypi-url"),
    *("--extra-index-url", "-f --find-links", "--no-binary", "--only-binary", "--hash"),
    *("--trusted-host", "--use-feature", "-C --config-settings", "--global-option"),
    *("--install-option", "--all-releases", "--only-final"),
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes", "--no-require-hashes")


class _Options(argparse.ArgumentParser):
    """pip's own, with which one line can hold several and a name can be cut short."""

    def __init__(self) -> None:
        super().__init__(add_help=False)
        for names in _WITH_A_VALUE:
            self.add_argument(*names.split(), action="append", default=[])
        for name in _SWITCHES:
            self.add_argument(name, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise ValueError(without_credentials(message))


_OPTIONS = _Options()
_NO_OPTIONS = _OPTIONS.parse_args([])


def _lines(text: str) -> Iterator[str]:
    """A backslash joins two lines, unless the first is only a comment."""
    started = ""
    for line in [*text.splitlines(), ""]:
        if line.lstrip().startswith("#"):
            line = ""
        if line.endswith("\\"):
            started += line.strip("\\")
            continue
        whole, started = _COMMENT.sub("", started + line).strip(), ""
        if whole:
            yield _VARIABLE.sub(lambda name: os.environ.get(name[1]) or name[0], whole)


def guessed_name(url: str) -> str:
    last = url.partition("#")[0].rstrip("/").rpartition("/")[2]
    name = re.search(r"egg=([\w.-]+)", url) or re.match(r"([\w.-]+?)(-\d|\.git|@|$)", last)
    return canonicalize_name(name[1] if name and name[1].strip(".") else "project")


def _entry(text: str, path: Path) -> Dependency:
    try:
        if not (found := _UNNAMED.fullmatch(text)):
            return entry_of(Requirement(text))
        url, marker = found["url"], str(Marker(found["marker"])) if found["marker"] else ""
        extras = found["extras"] or ""
        return Dependency(guessed_name(url), extras, marker=marker, url=url, unnamed=True)
    except (InvalidMarker, InvalidRequirement):
        shown = without_credentials(text)[:60]
        raise ValueError(f"{shown!r} in {path.name} is not a requirement") from None


class _Reader:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self.entries: list[Dependency] = []
        self.index: list[str] = []
        self.extra_indexes: list[str] = []
        self.links: list[str] = []
        self.sdists: list[str] = []
        self._done: set[tuple[Path, bool]] = set()

    def read(self, path: Path, constraint: bool, parents: tuple[Path, ...]) -> None:
        if (real := path.resolve()) in parents:
            raise ValueError(f"{path.name} includes itself")
        if len(parents) > _DEEPEST:
            raise ValueError(f"{path.name} is included more than {_DEEPEST} files deep")
        if (real, constraint) in self._done:  # A second reading would add nothing.
            return
        self._done.add((real, constraint))
        self.take(read_text(path), path, constraint, (*parents, real))

    def take(self, text: str, path: Path, constraint: bool, parents: tuple[Path, ...]) -> None:
        for line in _lines(text):
            wanted, dash, rest = f" {line}".partition(" -")
            rest = rest.partition(" ;")[0]  # uv writes a marker after an editable path.
            try:
                given = _OPTIONS.parse_args(shlex.split(dash + rest)) if dash else _NO_OPTIONS
            except ValueError as error:
                raise ValueError(f"{path.name}: {error}") from None
            if given.editable:  # It may name a folder with no slash.
                wanted = re.sub(r"^(?=[\w.-]+(\[|$))", "./", given.editable[0])
                wanted += f"; {marker}" if (marker := line.partition(" ;")[2]) else ""
            if wanted := wanted.strip():
                entry = replace(_entry(wanted, path), hashes=tuple(given.hash))
                self.entries.append(self._paths.placed(replace(entry, constraint=constraint)))
            elif included := given.requirement or given.constraint:
                self.read(path.parent / included[0], not given.requirement, parents)
            else:
                self._note_sources(given, path.parent.absolute())

    def _note_sources(self, given: argparse.Namespace, folder: Path) -> None:
        if given.index_url:
            self.index, self.extra_indexes = given.index_url[-1:], []
        self.extra_indexes += given.extra_index_url
        self.links += [link if "://" in link else str(folder / link) for link in given.find_links]
        self.sdists += [n for text in given.no_binary for n in text.split(",") if ":" not in n]


def of_text(text: str, path: Path, paths: Paths) -> Pins:
    """`path` is the file that holds the text. Raises ValueError."""
    found = _Reader(paths)
    found.take(text, path, False, (path.resolve(),))
    from_indexes = [entry for entry in found.entries if not entry.url]
    return Pins(
        tuple(found.entries),
        # With hashes, pip itself insists that every dependency is named.
        complete=bool(from_indexes) and all(e.version and e.hashes for e in from_indexes),
        indexes=(*found.extra_indexes, *found.index),
        links=tuple(found.links),
        sdists=tuple(found.sdists),
        best_match=bool(found.extra_indexes and not found.index),
    )
