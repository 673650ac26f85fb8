"""Verdicts: a pure function of records."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpumatrix.diagnosis import libraries
from gpumatrix.outcomes import ESSENTIAL_FAMILIES, Cause, Device, Finding, Status, Tier, Verdict
from gpumatrix.records.model import Basis, LoadedLibrary, ProbeResult, Record


@dataclass(frozen=True)
class Outcome:
    """What is known of one cell on one GPU and driver. `record` is the newest that counts."""

    record: Record
    probes: tuple[ProbeResult, ...] = ()
    loaded: tuple[LoadedLibrary, ...] = ()
    log: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.record.cell

    @property
    def tags(self) -> tuple[str, ...]:
        return self.record.tags

    @cached_property
    def axes(self) -> dict[str, str]:
        host = self.record.host
        return self.record.requested | {"host": host.name, "gpu": host.gpu, "driver": host.driver}

    @cached_property
    def failed(self) -> list[ProbeResult]:
        return [probe for probe in self.probes if probe.status.failed]

    @cached_property
    def counts(self) -> dict[Status, int]:
        counts = Counter(probe.status for probe in self.probes)
        return {status: counts[status] for status in Status if counts[status]}

    @cached_property
    def tier(self) -> Tier | None:
        """The highest tier with a result for every probe."""
        have, complete = {probe.id for probe in self.probes}, None
        for tier in Tier:
            if not (wanted := self.record.suite.get(tier)) or not have >= wanted.keys():
                break
            complete = tier
        return complete

    @cached_property
    def resolved(self) -> dict[str, str]:
        """The versions that the axes came to, as far as is known."""
        if self.record.requested["cuda"] == "none":
            return self.record.resolved
        return libraries.axes_of(self.loaded) | self.record.resolved

    @property
    def versions(self) -> dict[str, str]:
        """Of the axes and of every package."""
        return self.record.installed | self.record.pins | self.resolved

    @cached_property
    def not_exercised(self) -> list[str]:
        if self.record.device != Device.GPU or not self.probes:
            return []
        return libraries.not_exercised(self.record.requested, self.loaded)

    @cached_property
    def cell_fault(self) -> Finding | None:
        """What fails the cell whatever its probes computed."""
        record = self.record
        if record.failure or record.device != Device.GPU:
            return record.failure
        if strays := [probe.id for probe in self.probes if probe.device == Device.CPU]:
            return Finding(Cause.NO_DEVICE, f"{strays[0]} was computed on the CPU, not the GPU.")
        if self.probes and "cuda" not in libraries.by_library(self.loaded):
            return Finding(
                Cause.NO_DEVICE, "The driver's libcuda never loaded, so no GPU was used."
            )
        return libraries.mismatch(record.requested, record.pins, self.loaded)

    @property
    def verdict(self) -> Verdict:
        return self._judgement[0]

    @property
    def finding(self) -> Finding:
        return self._judgement[1]

    @cached_property
    def _judgement(self) -> tuple[Verdict, Finding]:
        record = self.record
        if record.basis == Basis.ERROR:
            return Verdict.ERROR, record.failure or Finding(Cause.UNKNOWN, "")
        if record.basis == Basis.PREDICTED:
            if record.prediction:
                return Verdict.INCOMPATIBLE, record.prediction
            return Verdict.UNTESTED, record.failure or Finding(Cause.NONE, "It was not run.")
        if self.cell_fault:
            return Verdict.FAIL, self.cell_fault
        if self.failed:
            core = [probe for probe in self.failed if probe.tier == Tier.CORE]
            return Verdict.FAIL if core else Verdict.PARTIAL, _of_probes(core or self.failed)
        passed = {probe.family for probe in self.probes if probe.status == Status.PASS}
        if self.tier is None:
            return Verdict.UNTESTED, Finding(Cause.NONE, "Only part of the core tier was run.")
        if lacking := [family for family in ESSENTIAL_FAMILIES if family not in passed]:
            why = next((p.reason for p in self.probes if p.family == lacking[0]), "")
            return Verdict.UNTESTED, Finding(Cause.NONE, f"No {lacking[0]} probe could run. {why}")
        if record.device == Device.GPU:
            return Verdict.PASS, Finding(Cause.NONE, "")
        return Verdict.CPU_ONLY, Finding(Cause.NONE, "Correct on the CPU; the GPU is untested.")

    @property
    def disagreement(self) -> str:
        """Set where the rules excluded a stack that then ran."""
        prediction = self.record.prediction
        if prediction and self.verdict in (Verdict.PASS, Verdict.PARTIAL, Verdict.CPU_ONLY):
            return f"It ran although the rules exclude it: {prediction.reason}"
        return ""


def _of_probes(failed: Sequence[ProbeResult]) -> Finding:
    # A probe whose cause is known says more than one that merely came first.
    first = min(failed, key=lambda probe: probe.cause == Cause.UNKNOWN)
    more = f" {len(failed) - 1} more failed too." if len(failed) > 1 else ""
    return Finding(first.cause, f"{first.id} failed: {first.reason.rstrip('.')}.{more}", first.fix)


def newest_results(records: Iterable[Record], keys: dict[str, str]) -> dict[str, ProbeResult]:
    """Of records that come newest first, each probe's newest result under its present key."""
    results: dict[str, ProbeResult] = {}
    for record in records:
        for probe in record.probes:
            if keys.get(probe.id) == probe.key:
                results.setdefault(probe.id, probe)
        if record.failure:  # What passed before the stack stopped starting proves nothing now.
            break
    return results


def combine(records: Sequence[Record]) -> Outcome:
    """The outcome of the first record, filled in from older ones of the same environment."""
    newest = records[0]
    if newest.basis != Basis.MEASURED:
        return Outcome(newest, log=newest.log)
    same = [r for r in records if r.basis == Basis.MEASURED and r.environment == newest.environment]
    keys = {probe: key for tier in newest.suite.values() for probe, key in tier.items()}
    results = newest_results(same, keys)
    used = [r for r in same if r is newest or any(results.get(p.id) is p for p in r.probes)]
    return Outcome(
        newest,
        tuple(results[probe] for probe in keys if probe in results),
        tuple(dict.fromkeys(library for record in used for library in record.loaded)),
        tuple(dict.fromkeys(line for record in used for line in record.log)),
    )


def standing(records: Sequence[Record]) -> Outcome:
    """For one cell, GPU and driver. A measurement outranks a later error or prediction."""
    newest = records[0]
    measured = [record for record in records if record.basis == Basis.MEASURED]
    if not measured:
        return combine(records)
    # Unless `latest` has moved on, and the prediction is of another release.
    moved = newest.resolved.get("version") not in (None, measured[0].resolved.get("version"))
    return combine(records if newest.basis == Basis.PREDICTED and moved else measured)


def outcomes(records: Sequence[Record]) -> list[Outcome]:
    """One for each cell and each GPU and driver that it has records from, given newest first."""
    groups: dict[tuple[str, str, str], list[Record]] = defaultdict(list)
    newest: dict[str, Record] = {}
    for record in records:
        groups[record.cell, record.host.gpu, record.host.driver].append(record)
        newest.setdefault(record.cell, record)
    found = (standing(group) for _, group in sorted(groups.items()))
    # An error or prediction that names no real GPU is over once the cell has a later record.
    return [
        outcome
        for outcome in found
        if outcome.record.basis == Basis.MEASURED
        or outcome.record.host.capability
        or outcome.record is newest[outcome.record.cell]
    ]
