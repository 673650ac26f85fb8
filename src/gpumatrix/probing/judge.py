"""Numbers decide: compares what a worker returned with the reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpumatrix.probes.model import Probe
from gpumatrix.probes.references import Array


@dataclass(frozen=True)
class Judgement:
    errors: dict[str, float | None]
    complaint: str  # Empty: it passed.


def relative_error(got: Array, expected: Array) -> float:
    """The largest difference over the largest reference value; absolute where that is zero."""
    scale = float(np.abs(expected).max(initial=0)) or 1.0
    return float(np.abs(got.astype(np.float64) - expected).max(initial=0)) / scale


def _malformed(name: str, got: Array | None, expected: Array) -> str:
    if got is None:
        return f"{name} is missing"
    if got.shape != expected.shape:
        return f"{name} has shape {got.shape}, not {expected.shape}"
    if bad := int(got.size - np.isfinite(got).sum()):
        share = "all" if bad == got.size else f"{bad} of"
        return f"{share} {got.size} values of {name} are non-finite"
    return ""


def _judge_call(probe: Probe, got: Mapping[str, Array], expected: Mapping[str, Array]) -> Judgement:
    faults = {name: _malformed(name, got.get(name), array) for name, array in expected.items()}
    sound = [name for name, fault in faults.items() if not fault]
    view = probe.view or (lambda outputs: outputs)
    ours = view({name: got[name].astype(np.float64) for name in sound})
    theirs = view({name: expected[name] for name in sound})
    errors = {name: relative_error(ours[name], theirs[name]) for name in theirs}
    complaints = [fault for fault in faults.values() if fault]
    complaints += [
        f"{name} is off by {error:.2g} (tolerance {probe.tolerance:.2g})"
        for name, error in errors.items()
        if not error <= probe.tolerance
    ]
    unmeasured = dict.fromkeys(name for name, fault in faults.items() if fault)
    finite = {name: error if np.isfinite(error) else None for name, error in errors.items()}
    return Judgement(finite | unmeasured, "; ".join(complaints))


def judge(
    probe: Probe,
    calls: Sequence[Mapping[str, Array]],
    changed_inputs: Sequence[str],
    expected: Mapping[str, Array],
) -> Judgement:
    """Each output and gradient of each call is judged apart."""
    first, *later = [_judge_call(probe, got, expected) for got in calls or [{}]]
    if first.complaint:
        return first
    if changed_inputs:
        return Judgement(first.errors, f"it changed its input {', '.join(changed_inputs)}")
    for judgement in later:
        if judgement.complaint:
            return Judgement(judgement.errors, f"when called again, {judgement.complaint}")
    return first
