"""Compares what the reproducers showed on two sides."""

from collections.abc import Collection
from dataclasses import dataclass, field

from gpumatrix.model.record import FaultResult
from gpumatrix.model.terms import Cause, Finding, Status
from gpumatrix.probes.faults import FAMILY, Fault, catalogue
from gpumatrix.results.outcome import Outcome
from gpumatrix.workflows.upgrade.difference import Difference


@dataclass
class FaultChanges:
    brought: list[Difference] = field(default_factory=list)
    mended: list[Difference] = field(default_factory=list)
    uncompared: list[Difference] = field(default_factory=list)  # Known on one side only.
    unchanged: int = 0


def _why(result: FaultResult) -> tuple[Cause, str]:
    if result.present is None:
        return Cause.NONE, result.reason
    if result.family == FAMILY:
        return Cause.KNOWN_BUG, catalogue()[result.name].title
    return Cause.WRONG_RESULT if result.status == Status.WRONG else Cause.UNKNOWN, result.reason


def known_fault(difference: Difference) -> Fault | None:
    family, _, name = difference.probe.partition("/")
    return catalogue()[name] if family == FAMILY else None


def why_brought(brought: Difference) -> Finding:
    fault = known_fault(brought)
    workaround = fault.workaround if fault else ""
    return Finding(brought.cause, f"{brought.probe}: {brought.reason}", workaround)


def compare_faults(before: Outcome, after: Outcome, asked: Collection[str]) -> FaultChanges:
    changes, old = FaultChanges(), {result.id: result for result in before.reproduced}
    for now in after.reproduced:
        was = old.get(now.id)
        if now.id not in asked or not was or was.key != now.key:
            continue
        sides = now.id, was.state, now.state
        match was.present, now.present:
            case False, True:
                changes.brought.append(Difference(*sides, *_why(now)))
            case True, False:
                changes.mended.append(Difference(*sides, *_why(was)))
            case (None, True) | (bool(), None):
                changes.uncompared.append(Difference(*sides, *_why(now)))
            case bool(), bool():
                changes.unchanged += 1
    return changes
