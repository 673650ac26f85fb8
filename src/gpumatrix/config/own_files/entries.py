"""What the readers of every format share: the file, and making its entries."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpumatrix.model import locations
from gpumatrix.model.dependencies import Dependency
from gpumatrix.model.spelling import OLDEST_PYTHON
from gpumatrix.util import storage, versions
from gpumatrix.util.errors import suggest
from gpumatrix.util.text import read_text

PYTHONS = [f"3.{minor}" for minor in range(versions.numbers(OLDEST_PYTHON)[1], 20)]
# Whatever stands in for PyPI on this machine serves those packages.
_PYPI = re.compile(r"https://(pypi(\.python)?\.org/simple/?|files\.pythonhosted\.org/.*)")
_OWN_FOLDER = re.compile(r"^(\{root:uri\}|file:///\$\{PROJECT_ROOT\})")  # Hatch's and PDM's.


@dataclass(frozen=True)
class Paths:
    """Finds what a file names by a relative path."""

    home: Path  # The file's own folder.
    folder: Path  # The matrix's. It is tried too, for a file that was copied out of its place.
    folder_first: bool = False  # pip takes paths from where it is run, not from the file.

    def find(self, relative: str) -> Path:
        bases = (self.folder, self.home) if self.folder_first else (self.home, self.folder)
        found = [base / relative for base in bases]
        return next(filter(Path.exists, found), found[0])

    def url(self, relative: str) -> str:
        return locations.of_path(self.find(relative), self.folder)

    def placed(self, entry: Dependency) -> Dependency:
        """With any path in the form of a lock's, and with an obstacle if it cannot be fetched."""
        url = _OWN_FOLDER.sub(".", entry.url)
        if re.match(r"(hg|svn|bzr)\+", url):
            return replace(entry, obstacle=f"is at {locations.public(url)}, and only git is read")
        if not url or ("://" in url and not url.startswith("file:")):
            return entry
        path = self.find(str(locations.path_of(url, self.home)) if url.startswith("file:") else url)
        entry = replace(entry, url=locations.of_path(path, self.folder))
        if path.is_file():
            return replace(
                entry, hashes=entry.hashes or (f"sha256:{storage.sha256_of(path).hex()}",)
            )
        if not any((path / name).exists() for name in ("pyproject.toml", "setup.py")):
            return replace(entry, obstacle=f"should be at {entry.url}, which holds no package")
        name = name_in(pyproject_of(path)) if entry.unnamed else ""
        return replace(entry, name=name, unnamed=False) if name else entry


def pyproject_of(folder: Path) -> dict[str, Any]:
    """Empty where there is none. Raises ValueError."""
    file = folder / "pyproject.toml"
    try:
        return tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{file}: {error}") from None


def tool_in(pyproject: dict[str, Any], tool: str) -> dict[str, Any]:
    return dict(pyproject.get("tool", {}).get(tool, {}))


def name_in(pyproject: dict[str, Any]) -> str:
    tables = pyproject.get("project", {}), tool_in(pyproject, "poetry")
    return canonicalize_name(next((table["name"] for table in tables if "name" in table), ""))


def is_pypi(url: str) -> bool:
    return bool(_PYPI.fullmatch(url))


def index_of(url: str, name: str = "") -> str:
    """With its name, uv finds an index's login in UV_INDEX_<NAME>_USERNAME and _PASSWORD."""
    return "" if is_pypi(url) else f"{name}={url}" if re.fullmatch(r"[\w.-]+", name) else url


def entry_of(requirement: Requirement) -> Dependency:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return Dependency(
        canonicalize_name(requirement.name),
        extras,
        str(requirement.specifier),
        str(requirement.marker or ""),
        url=requirement.url or "",
    )


def entries_of(lines: Iterable[str]) -> tuple[Dependency, ...]:
    return tuple(entry_of(Requirement(line)) for line in lines)


def locked(name: str, version: str | None, **fields: Any) -> Dependency:
    # With ==, 2.9.1 would match 2.9.1+cpu.
    return Dependency(canonicalize_name(name), "", f"==={version}" if version else "", **fields)


def by_python(choose: Callable[[str], Iterable[Dependency]]) -> tuple[Dependency, ...]:
    """What is chosen for each Python, as entries whose markers name their Pythons."""
    pythons = defaultdict(list)
    for python in PYTHONS:
        for entry in dict.fromkeys(choose(python)):
            pythons[entry].append(python)
    return tuple(
        replace(entry, marker=" or ".join(f'python_version == "{each}"' for each in chosen))
        for entry, chosen in pythons.items()
    )


def require_known(kind: str, asked: Sequence[str], known: Iterable[str]) -> None:
    names = sorted(set(map(canonicalize_name, known)))
    for name in asked:
        if name not in names:
            raise ValueError(f"no {kind} is named {name!r}; {suggest(name, names)}")
