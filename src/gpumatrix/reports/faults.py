"""The catalogue of known faults, with the stacks that each was measured in."""

import textwrap
from collections.abc import Sequence
from typing import Any

from gpumatrix.model.axes import title_of
from gpumatrix.probes.faults import catalogue
from gpumatrix.reports.data import brief_json
from gpumatrix.results.outcome import Outcome
from gpumatrix.util.text import plain

_OF_A_FAULT = {"id", "title", "framework", "operations", "trigger", "source", "workaround"}
_OF_A_STACK = ("id", "framework", "version", "host", "gpu", "driver", "device")
_LIBRARIES = ("cuda", "cudnn")


def _stack(outcome: Outcome) -> dict[str, Any]:
    cell = brief_json(outcome)
    libraries = {axis: outcome.resolved.get(axis) for axis in _LIBRARIES}
    return {name: cell[name] for name in _OF_A_STACK} | libraries


def listing(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {
        name: fault.model_dump(mode="json", include={*_OF_A_FAULT, "found_by"})
        | {"tier": fault.reproducer.tier, "present": [], "absent": [], "unknown": []}
        for name, fault in catalogue().items()
    }
    for outcome in outcomes:
        stack = _stack(outcome)
        for result in outcome.faults:
            entries[result.name][result.state].append(stack | {"reason": result.reason})
    return list(entries.values())


def _named(stack: dict[str, Any]) -> str:
    parts = [f"{stack['framework']} {stack['version']}"]
    if not stack["gpu"]:
        return f"{parts[0]} on the CPU"
    parts += [f"{title_of(axis)} {stack[axis]}" for axis in _LIBRARIES if stack[axis]]
    return f"{', '.join(parts)} on {stack['gpu']} with driver {stack['driver']}"


def _block(entry: dict[str, Any]) -> str:
    facts = [(name.capitalize(), entry[name]) for name in ("trigger", "workaround", "source")]
    facts += [("Present in", _named(stack)) for stack in entry["present"]]
    facts += [("Absent in", _named(stack)) for stack in entry["absent"]]
    facts += [("Unknown in", f"{_named(stack)}. {stack['reason']}") for stack in entry["unknown"]]
    lines = [entry["id"], f"  {entry['title']}"]
    for label, text in dict.fromkeys(facts):
        first, rest = f"  {label:12}", " " * 14
        lines += textwrap.wrap(plain(text or ""), 100, initial_indent=first, subsequent_indent=rest)
    return "\n".join(lines)


def render(entries: Sequence[dict[str, Any]]) -> str:
    return "\n\n".join(map(_block, entries))
