"""What the user's own files ask for: a file of pins in any format, or a package's metadata."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from gpumatrix.model import locations
from gpumatrix.model.lock import Pin


def marker_environment(python: str) -> dict[str, str]:
    return {
        "python_version": python,
        "python_full_version": f"{python}.99",
        "implementation_version": f"{python}.99",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": platform.machine(),
    }


@cache
def applies(marker: str, python: str, extra: str = "") -> bool:
    """Whether an environment marker holds in a stack with this Python."""
    return not marker or Marker(marker).evaluate(marker_environment(python) | {"extra": extra})


@dataclass(frozen=True)
class Dependency:
    name: str
    extras: str = ""  # With its brackets.
    specifier: str = ""
    marker: str = ""
    hashes: tuple[str, ...] = ()
    url: str = ""  # Set where it does not come from an index. See `locations`.
    constraint: bool = False  # It bounds the package, and does not ask for it.
    index: str = ""  # The one that it belongs to, as URL or NAME=URL. Empty for the default.
    files: tuple[str, ...] = ()  # The names of its wheels and its sdist, where a lock lists them.
    unnamed: bool = False  # The file gives only `url`, and `name` is a guess.
    obstacle: str = ""  # Why it cannot be installed.

    @property
    def version(self) -> str:
        """Empty unless it names one release."""
        exact = self.specifier.startswith("==") and not set(self.specifier) & set(",*")
        return self.specifier.lstrip("=") if exact else ""

    @property
    def line(self) -> str:
        if self.unnamed:
            return self.url + self.extras
        return self.name + self.extras + (f" @ {self.url}" if self.url else self.specifier)

    @property
    def has_no_wheel(self) -> bool:
        return bool(self.files) and not any(file.endswith(".whl") for file in self.files)

    @property
    def key(self) -> list[object]:
        """What a lock depends on. Released locks hold a hash of this for plain releases."""
        line = self.line.replace(self.url, locations.public(self.url))
        return [f"{line} from source" if self.has_no_wheel else line, self.hashes, self.constraint]


@dataclass(frozen=True)
class CondaSpec:
    name: str
    text: str
    version: str = ""  # Empty unless it names one release or series.


@dataclass(frozen=True)
class CondaPins:
    """The conda part of a file. One that is a lock has `locked`, and any other has `specs`."""

    channels: tuple[str, ...] = ()
    specs: tuple[CondaSpec, ...] = ()
    locked: tuple[Pin, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()

    @property
    def versions(self) -> dict[str, str]:
        """Of every package that it names; empty where it leaves that open."""
        asked = {spec.name: spec.version for spec in self.specs}
        return asked | {pin.name: pin.version for pin in self.locked}

    @property
    def key(self) -> list[object]:
        channels = [*map(locations.public, self.channels)]
        return [channels, sorted(spec.text for spec in self.specs), self.locked]


@dataclass(frozen=True)
class Pins:
    entries: tuple[Dependency, ...] = ()
    complete: bool = False  # A lock, which names every dependency too.
    requires_python: str = ""
    indexes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    sdists: tuple[str, ...] = ()  # The packages that are to be built, even if they have wheels.
    best_match: bool = False  # The newest release wins, whichever index has it, as with pip.
    python: str = ""  # For a stack that names none.
    conda: CondaPins | None = None  # With this, `entries` is the pip part.
    # By package: what its build needs besides what it declares, and the build's variables.
    build_requirements: tuple[tuple[str, Dependency], ...] = ()
    build_variables: tuple[tuple[str, str, str], ...] = ()

    def entries_for(self, python: str) -> list[Dependency]:
        return [entry for entry in self.entries if applies(entry.marker, python)]

    def versions_for(self, python: str) -> dict[str, str]:
        return {entry.name: entry.version for entry in self.entries_for(python) if entry.version}


@dataclass(frozen=True)
class Declared:
    """What only setup.py knows is missing here until the wheel is built."""

    name: str = ""
    version: str = ""
    requires_python: str = ""
    requirements: tuple[Dependency, ...] = ()  # Of the package itself.
    optional: tuple[tuple[str, Dependency], ...] = ()  # By extra.
    grouped: tuple[Dependency, ...] = ()  # Of the dependency groups that were asked for.
    build_requirements: tuple[Dependency, ...] = ()
    backend: str = ""
    backend_path: tuple[str, ...] = ()

    def needs(self, python: str, extras: Sequence[str]) -> list[Dependency]:
        """An extra may ask for the package's other extras."""
        wanted = set(extras)
        while True:
            optional = [entry for extra, entry in self.optional if extra in wanted]
            entries = [
                entry
                for entry in (*self.requirements, *optional, *self.grouped)
                if any(applies(entry.marker, python, extra) for extra in ("", *wanted))
            ]
            own = (entry.extras.strip("[]") for entry in entries if entry.name == self.name)
            if (more := {canonicalize_name(e) for text in own for e in text.split(",")}) <= wanted:
                return [entry for entry in entries if entry.name != self.name]
            wanted |= more
