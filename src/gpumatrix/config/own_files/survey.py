"""The Python that a folder's own files suggest."""

from pathlib import Path

from packaging.specifiers import SpecifierSet

from gpumatrix.config.own_files.entries import PYTHONS
from gpumatrix.model.stack import RUNNING_PYTHON
from gpumatrix.util import versions
from gpumatrix.util.text import read_text


def pythons_for(folder: Path, *ranges: str) -> list[str]:
    """Those that the ranges allow: the one in .python-version first, or the nearest to this one."""
    file = folder / ".python-version"
    named = versions.shorten(read_text(file).strip(), 2) if file.is_file() else ""
    preferred = PYTHONS.index(named if named in PYTHONS else RUNNING_PYTHON)
    by_distance = sorted(PYTHONS, key=lambda python: abs(PYTHONS.index(python) - preferred))
    allowed = SpecifierSet(",".join(ranges))
    fitting = [p for p in by_distance if allowed.contains(f"{p}.99") or allowed.contains(p)]
    return fitting or by_distance


def python_for(folder: Path, *ranges: str) -> str:
    return pythons_for(folder, *ranges)[0]
