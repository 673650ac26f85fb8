"""Outcomes as JSON. Programs rely on these names: add to them, and change none."""

from typing import Any

from gpumatrix.records.outcome import Outcome


def cell_json(outcome: Outcome) -> dict[str, Any]:
    record = outcome.record
    return {
        "id": record.cell,
        "framework": record.requested["framework"],
        "version": outcome.resolved.get("version", record.requested["version"]),
        "host": record.host.name,
        "gpu": record.host.gpu or None,
        "driver": record.host.driver or None,
        "requested": record.requested,
        "resolved": outcome.versions,
        "verdict": outcome.verdict,
        "basis": record.basis,
        "tier": outcome.tier,
        "device": record.device,
        "cause": outcome.finding.cause,
        "reason": outcome.finding.reason,
        "fix": outcome.finding.fix,
        "disagreement": outcome.disagreement or None,
        "not_exercised": outcome.not_exercised,
        "runtime": record.runtime or None,
        "image": record.image or None,
        "time": record.time.isoformat(),
        "counts": outcome.counts,
        "loaded": [library.model_dump() for library in outcome.loaded],
        "probes": [probe.model_dump(mode="json", exclude={"key"}) for probe in outcome.probes],
    }
