"""The known faults that the records show in the same release of a framework."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpumatrix import probes
from gpumatrix.inspection.memo import Memo
from gpumatrix.knowledge.frameworks import FRAMEWORKS, axes_in
from gpumatrix.util import versions

_SHOWN = ("id", "title", "framework", "trigger", "workaround", "source")


def _listing(results: Path, memo: Memo) -> list[dict[str, Any]]:
    def work() -> list[dict[str, Any]]:
        from gpumatrix.reports.faults import listing
        from gpumatrix.results.outcome import outcomes
        from gpumatrix.results.store import Store

        entries = listing(outcomes(Store(results).records()))
        return [{key: each[key] for key in (*_SHOWN, "present", "absent")} for each in entries]

    if not (records := sorted(results.absolute().glob("*/*.json"))):
        return []
    catalogue = sorted(Path(probes.__file__).parent.glob("faults/*/*.py"))
    return list(memo.get("faults", map(str, records + catalogue), work))


def _is_same(stack: Mapping[str, Any], axes: Mapping[str, str]) -> bool:
    """A library that either side does not name rules nothing out."""
    shared = [axis for axis in ("cuda", "cudnn") if stack[axis] and axes.get(axis)]
    release = versions.agree(stack["version"] or "", axes.get("version", ""))
    return release and all(versions.agree(stack[axis], axes[axis]) for axis in shared)


def measured_in(
    have: Mapping[str, str], results: Path, memo: Memo
) -> tuple[list[dict[str, Any]], list[str]]:
    """The faults, and a line for each framework whose versions were never tried for any."""
    present, unknown = [], []
    installed = {n: axes_in(n, have) for n, known in FRAMEWORKS.items() if not known.version_axis}
    installed = {name: axes for name, axes in installed.items() if axes.get("version")}
    entries = _listing(results, memo) if installed else []
    for name, axes in installed.items():
        tried = False
        for entry in (each for each in entries if each["framework"] == name):
            stacks = [stack for stack in entry["present"] if _is_same(stack, axes)]
            tried = tried or bool(stacks) or any(_is_same(each, axes) for each in entry["absent"])
            if stacks:
                present.append({key: entry[key] for key in _SHOWN} | {"present": stacks})
        if not tried:
            unknown.append(
                f"The known faults of {name} {axes['version']}: {results} has no record."
            )
    return present, unknown
