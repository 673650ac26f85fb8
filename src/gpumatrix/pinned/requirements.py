"""Reads pip's requirements format."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpumatrix.pinned.model import Entry, Pins
from gpumatrix.privacy import without_credentials
from gpumatrix.text_files import read_text

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[= ]*(.*)")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url", "-f": "--find-links"}
_LOCAL = re.compile(r"(-e|--editable)[= ]*(?!\S*\+\w+://)|[./]|(\S+ ?@ ?)?file:")
_URL = re.compile(r"(?:(?:-e|--editable)[= ]*)?([\w+]+://\S+)")


def entry_of(requirement: Requirement) -> Entry:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return Entry(
        canonicalize_name(requirement.name),
        extras,
        str(requirement.specifier),
        str(requirement.marker or ""),
        url=without_credentials(requirement.url or ""),
    )


def _lines(path: Path) -> Iterator[str]:
    for line in re.sub(r"\\\r?\n", " ", read_text(path)).splitlines():
        if line := re.sub(r"(^|\s)#.*", "", line).strip():
            yield re.sub(r"\$\{(\w+)\}", lambda name: os.environ.get(name[1], name[0]), line)


def _entry(line: str, path: Path) -> Entry:
    if url := _URL.match(line):
        name = re.search(r"egg=([\w.-]+)", line) or re.search(r"([\w.]+?)(-\d.*|\.git.*)?$", url[1])
        return Entry(canonicalize_name(name[1] if name else "a"), url=without_credentials(url[1]))
    try:
        entry = entry_of(Requirement(line.partition(" --")[0]))
    except InvalidRequirement:
        shown = without_credentials(line)[:60]
        raise ValueError(f"{shown!r} in {path.name} is not a requirement") from None
    return replace(entry, hashes=tuple(re.findall(r"--hash[= ](\w+:[0-9a-f]+)", line)))


def _items(path: Path, parents: tuple[Path, ...]) -> Iterator[Entry | tuple[str, str]]:
    """Each requirement and option, with those of the files that it includes."""
    if path.resolve() in parents:
        raise ValueError(f"{path.name} includes itself")
    for line in _lines(path):
        if _LOCAL.match(line):
            continue
        if _URL.match(line) or not (option := _OPTION.fullmatch(line)):
            yield _entry(line, path)
            continue
        name, value = _SHORT.get(option[1], option[1]), option[2].strip("'\"")
        if name not in ("--requirement", "--constraint"):
            is_folder = name == "--find-links" and "://" not in value
            yield name, str(path.parent.absolute() / value) if is_folder else value
            continue
        for item in _items(path.parent / value, (*parents, path.resolve())):
            if name == "--constraint" and isinstance(item, Entry):
                item = replace(item, constraint=True)
            yield item


def read(path: Path) -> Pins:
    """Raises ValueError."""
    items = list(_items(path, ()))
    options = [item for item in items if isinstance(item, tuple)]

    def given(*names: str) -> tuple[str, ...]:
        return tuple(value for name, value in options if name in names)

    entries = tuple(item for item in items if isinstance(item, Entry))
    return Pins(
        entries,
        # With hashes, pip itself insists that every dependency is named.
        complete=bool(entries) and all(entry.version and entry.hashes for entry in entries),
        indexes=given("--extra-index-url") + given("--index-url"),
        links=given("--find-links"),
        sdists=tuple(n for text in given("--no-binary") for n in text.split(",") if ":" not in n),
    )
