"""The answer of `check`, as JSON and as Markdown for a pull request."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from textwrap import shorten
from typing import Any

from gpumatrix.knowledge.frameworks import moves_with_framework
from gpumatrix.model.axes import AXES, title_of
from gpumatrix.model.record import Basis
from gpumatrix.model.terms import COMMAND_FAMILY, WORKLOAD_FAMILY
from gpumatrix.reports import findings, workloads
from gpumatrix.reports.table import escape_markdown
from gpumatrix.results.libraries import by_library
from gpumatrix.results.outcome import Outcome
from gpumatrix.util.privacy import unscrubbed
from gpumatrix.util.text import some
from gpumatrix.workflows.hunt import report as hunt_report
from gpumatrix.workflows.hunt.cells import Hunted
from gpumatrix.workflows.upgrade.check import Checked
from gpumatrix.workflows.upgrade.compare import Decision, worst
from gpumatrix.workflows.upgrade.costs import Cost, Growth, Slowdown
from gpumatrix.workflows.upgrade.difference import Difference
from gpumatrix.workflows.upgrade.faults import known_fault
from gpumatrix.workflows.upgrade.hosts import HARDWARE_AXES
from gpumatrix.workflows.upgrade.proposal import differences

_SYMBOLS = {Decision.REGRESSION: "✗", Decision.INCONCLUSIVE: "?", Decision.SAFE: "✓"}
_MOST_LISTED = 8

Moves = dict[str, tuple[str | None, str | None]]


def answer(checks: Sequence[Checked]) -> Decision:
    return worst(checked.comparison.answer for checked in checks if checked.applies)


def _moves(old: Mapping[str, str], new: Mapping[str, str]) -> Moves:
    names = sorted({*old, *new}, key=lambda n: (not (n in AXES and AXES[n].versioned), n))
    return {n: (old.get(n), new.get(n)) for n in names if old and new and old.get(n) != new.get(n)}


def _library_versions(outcome: Outcome) -> dict[str, str]:
    grouped = by_library(outcome.loaded)
    return {name: " and ".join(sorted({f.version for f in grouped[name]})) for name in grouped}


def _loaded(checked: Checked) -> Moves:
    if not (checked.before and checked.after):
        return {}
    before, after = checked.before.outcome, checked.after.outcome
    moves = _moves(_library_versions(before), _library_versions(after))
    if {probe.id for probe in before.results} == {probe.id for probe in after.results}:
        return moves
    # Libraries load on first use, so a side that has run more probes has loaded more of them.
    return {name: move for name, move in moves.items() if None not in move}


def _proposed(checked: Checked) -> Moves:
    baseline, proposal = checked.pair.baseline, checked.pair.proposal
    (old, new), (was, now) = checked.resolved, checked.hardware
    declared = {
        name: (old.get(name) or baseline.axes.get(name), new.get(name) or proposal.axes.get(name))
        for name in differences(baseline, proposal)
    }
    hardware = {"gpu": (was.gpu, now.gpu), "driver": (was.driver, now.driver)}
    return declared | {n: (a or None, b or None) for n, (a, b) in hardware.items() if a != b}


def _forced(checked: Checked) -> Moves:
    """What moved without being asked to."""
    proposed, (old, new) = _proposed(checked), checked.resolved
    if not all(side.keys() - AXES.keys() for side in (old, new)):
        # The packages of a side that was never locked are unknown, not absent.
        old, new = ({name: side[name] for name in old.keys() & new.keys()} for side in (old, new))
    # An axis and the package that it stands for make the same move.
    moves = _moves(old, new).items()
    return {n: move for n, move in moves if n not in proposed and move not in proposed.values()}


def _nearest(checked: Checked) -> dict[str, str] | None:
    if not checked.nearest:
        return None
    axes, proposed = checked.nearest.stack.axes, checked.pair.proposal.stack.axes
    named = {axis: axes[axis] for axis in ("version", "python", "cuda", "cudnn")}
    chosen = (
        name for name, wanted in checked.nearest.stack.packages if proposed.get(name) != wanted
    )
    locked = checked.nearest.lock.versions if checked.nearest.lock else {}
    return named | {name: locked.get(name, axes[name]) for name in chosen}


def _to_nearest(checked: Checked) -> Moves:
    """Of every package, where both were resolved."""
    locks = (
        checked.forecast and checked.forecast.examined.lock,
        checked.nearest and checked.nearest.lock,
    )
    return _moves(*(lock.versions if lock else {} for lock in locks))


def _basis(checked: Checked) -> Basis:
    return Basis.PREDICTED if checked.is_predicted else Basis.MEASURED


def _fix(checked: Checked) -> str:
    """Where no command is known to mend it, what would settle it."""
    fix = checked.comparison.finding.fix
    if checked.command or checked.comparison.answer != Decision.REGRESSION or "`" in fix:
        return fix
    if checked.forecast:
        return f"{fix} No set of versions was found that would work there.".strip()
    if checked.after and checked.after.outcome.record.conflict:  # Nothing can be forced.
        return f"{fix} Add a `--to` for each other package that must move with it.".strip()
    if checked.is_predicted:
        return f"{fix} The same `gpumatrix check` with `--force` measures it.".strip()
    return fix or "`gpumatrix repro` writes each failed probe as a standalone script."


def _forecast(checked: Checked) -> dict[str, Any] | None:
    if not (forecast := checked.forecast):
        return None
    own, near = forecast.examined, checked.nearest
    return {
        "outlook": _outlook(checked),
        "gpu": forecast.hardware.gpu,
        "driver": forecast.hardware.driver,
        "remark": checked.pair.remark,
        "audited": bool(own.report),
        "blockers": [
            {"cause": each.cause, "packages": each.packages, "reason": each.reason}
            for each in own.blockers
        ],
        "findings": [asdict(each) for each in own.other_findings],
        "nearest_audited": bool(near and near.audited),
        "moves": _to_nearest(checked),
        "passed_over": forecast.passed_over,
        "unchecked": forecast.unchecked,
    }


def _outlook(checked: Checked) -> str:
    if not (forecast := checked.forecast):
        return "unknown"
    if forecast.examined.blockers:
        return "blocked"
    is_sound = forecast.examined.report and not forecast.examined.other_findings
    return "works" if is_sound and forecast.hardware.capability else "unknown"


def _hunted(checked: Checked) -> list[Hunted]:
    return [checked.hunts.before, checked.hunts.after] if checked.hunts else []


def _rises(checked: Checked, kind: type[Cost]) -> list[Cost]:
    return [cost for cost in checked.rises if isinstance(cost, kind)]


def as_json(checks: Sequence[Checked]) -> dict[str, Any]:
    def place(checked: Checked) -> dict[str, str]:
        return {"cell": checked.pair.proposal.id, "host": checked.pair.proposal.host.name}

    def listed(kind: str) -> list[dict[str, Any]]:
        found = ((d, c) for c in checks for d in getattr(c.comparison, kind))
        return [asdict(d) | {"script": unscrubbed(d.script) or None} | place(c) for d, c in found]

    def rises(kind: type[Cost]) -> list[dict[str, Any]]:
        found = ((cost, c) for c in checks for cost in _rises(c, kind))
        return [asdict(r) | {"ratio": r.ratio, "reason": r.reason} | place(c) for r, c in found]

    def faults(kind: str) -> list[dict[str, str]]:
        found = ((known_fault(d), c) for c in checks for d in getattr(c.comparison, kind))
        named = {"id", "title", "workaround"}
        return [fault.model_dump(include=named) | place(c) for fault, c in found if fault]

    by_host = defaultdict(list)
    for checked in checks:
        by_host[checked.pair.proposal.host.name].append(checked)
    verdict = answer(checks)
    deciding = next((c for c in checks if c.comparison.answer == verdict), None)
    return {
        "verdict": verdict,
        "basis": _basis(deciding) if deciding else None,
        "cause": deciding.comparison.finding.cause if deciding else "none",
        "reason": deciding.comparison.finding.reason if deciding else "",
        **{kind: listed(kind) for kind in ("regressions", "fixes", "uncompared")},
        "brings": faults("regressions"),
        "mends": faults("fixes"),
        "slowdowns": rises(Slowdown),
        "memory": rises(Growth),
        "culprit": list(dict.fromkeys(name for checked in checks for name in checked.culprit)),
        "hosts": [{"name": name, "verdict": answer(own)} for name, own in by_host.items()],
        "pairs": [
            {
                "baseline": checked.pair.baseline.id,
                "proposal": checked.pair.proposal.id,
                "host": checked.pair.proposal.host.name,
                "verdict": checked.comparison.answer,
                "basis": _basis(checked),
                **asdict(checked.comparison.finding),
                "fix": _fix(checked),
                "command": checked.command,
                "culprit": checked.culprit,
                "proposed": _proposed(checked),
                "forced": _forced(checked),
                "loaded": _loaded(checked),
                "nearest": _nearest(checked),
                "prediction": _forecast(checked),
                "hunts": [hunt_report.as_json(side) for side in _hunted(checked)],
                "reused": [side and side.reused for side in (checked.before, checked.after)],
            }
            for checked in checks
        ],
    }


def _some(items: Sequence[str], gap: str = ", ") -> str:
    return some(items, _MOST_LISTED, gap)


def _said(moves: Moves) -> str:
    def said(name: str, ends: tuple[str | None, str | None]) -> str:
        old, new = (end or ("unknown" if name in HARDWARE_AXES else "none") for end in ends)
        return f"{title_of(name)} {old} → {new}"

    return _some([said(*move) for move in moves.items()])


def _probes(found: Sequence[Difference]) -> str:
    return _some(
        [f"{d.label or d.probe} ({d.before} → {d.after})" for d in found if d.probe != "*"]
    )


def _apart(found: Sequence[Difference]) -> tuple[str, str]:
    """The known faults among them, and the rest."""
    faults = [f"{fault.id} ({fault.title[:-1]})" for d in found if (fault := known_fault(d))]
    return _some(faults), _probes([d for d in found if not known_fault(d)])


def _predictions(checked: Checked) -> dict[str, str]:
    forecast, near = checked.forecast, checked.nearest
    versions = ", ".join(f"{axis}={value}" for axis, value in (_nearest(checked) or {}).items())
    if not forecast:
        return {"Nearest stack for every host, by the rules": versions}
    own = forecast.examined
    how = "resolved and audited, not run" if near and near.audited else "by the rules alone"
    return {
        "Host": checked.pair.remark,
        "Also blocked by": _some([each.reason for each in own.blockers[1:]], " "),
        "On any hardware": _some([each.reason for each in own.other_findings], " "),
        "Predicted to work": f"{versions} ({how}). {near.doubts}" if near else "",
        "That moves": _said(dict(sorted(_to_nearest(checked).items(), key=_by_interest))),
        "Passed over": some([shorten(line, 240) for line in forecast.passed_over], 3, " "),
        "Not checked": " ".join(forecast.unchecked),
    }


def _by_interest(move: tuple[str, tuple[str | None, str | None]]) -> tuple[bool, bool]:
    name, ends = move
    return moves_with_framework(name), not all(ends)


def _worded(verdict: Decision, checks: Sequence[Checked]) -> str:
    """A prediction says so wherever its verdict stands."""
    deciding = [each for each in checks if each.comparison.answer == verdict]
    if not deciding or not all(each.is_predicted for each in deciding):
        return verdict
    works = all(_outlook(each) == "works" for each in deciding)
    return f"{verdict} (predicted{' to work' * works}, not measured)"


def _block(command: str) -> list[str]:
    """Its fence is longer than any run of backticks inside."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", command)), default=0))
    return ["", f"{fence}sh", "".join(filter(str.isprintable, command)), fence]


def _section(checked: Checked, escaped: Callable[[str], str]) -> list[str]:
    comparison, pair = checked.comparison, checked.pair
    stack = pair.baseline.stack
    release = checked.resolved[0].get("version", stack.version).removeprefix("default")
    title = " ".join(filter(None, [stack.framework, release, stack.env_name, stack.name]))
    has_probes = checked.after and checked.after.outcome.probes
    watched = checked.after.outcome.workloads if checked.after else []
    brings, regressions = _apart(comparison.regressions)
    mends, fixes = _apart(comparison.fixes)
    facts = {
        "Proposed": _said(_proposed(checked)) or "no change to the file",
        "It forced" if _proposed(checked) else "Moved": _said(_forced(checked)),
        "Loaded": _said(_loaded(checked)),
        "Why": " ".join(filter(None, [comparison.finding.reason, _fix(checked)])),
        "Cause": comparison.finding.cause if comparison.regressions else "",
        "Culprit": ", ".join(checked.culprit),
        "Regressions": regressions if has_probes else "",
        "Known faults that it brings": brings,
        "Fixes": fixes,
        "Known faults that it mends": mends,
        "Uncompared": _probes(comparison.uncompared),
        "Hunted": "; then ".join(findings.tally(h.record) for h in _hunted(checked) if h.record),
        "Slower": _some([cost.reason for cost in _rises(checked, Slowdown)], "; "),
        "More memory": _some([cost.reason for cost in _rises(checked, Growth)], "; "),
        "Workloads": " ".join(filter(None, map(workloads.remark, watched))),
        **_predictions(checked),
        "Passed on both sides": f"{len(comparison.passed_on_both)} probes" if checked.after else "",
    }
    heading = f"{title} on {pair.proposal.host.name}: {_worded(comparison.answer, [checked])}"
    lines = [f"- **{name}:** {escaped(text)}" for name, text in facts.items() if text]
    if checked.command:
        lead = "To hold the culprit back" if checked.after else "The fix, which is a prediction"
        lines += ["", f"{lead}:", *_block(checked.command)]
    return ["", f"### {_SYMBOLS[comparison.answer]} {escaped(heading)}", "", *lines]


def as_markdown(checks: Sequence[Checked], escaped: Callable[[str], str] = escape_markdown) -> str:
    verdict = answer(checks)
    lines = [f"## {_SYMBOLS[verdict]} gpumatrix check: {_worded(verdict, checks)}"]
    for checked in sorted(checks, key=lambda c: list(Decision).index(c.comparison.answer)):
        lines += _section(checked, escaped)
    if not checks:
        lines += ["", "No cell or lock differs, so there was nothing to compare."]
    failed = (probe for c in checks if c.after for probe in c.after.outcome.failed)
    if any(probe.family not in (COMMAND_FAMILY, WORKLOAD_FAMILY) for probe in failed):
        lines += ["", "`gpumatrix repro` writes each failed probe as a standalone script."]
    return "\n".join(lines) + "\n"
