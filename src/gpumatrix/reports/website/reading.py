"""What the pages need of each cell's records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpumatrix.model.record import Record
from gpumatrix.model.stack import slug
from gpumatrix.model.terms import COMPANION_FAMILY, Status, Tier
from gpumatrix.probes import descriptions
from gpumatrix.reports import data, words
from gpumatrix.reports.summary import Summary, narrowed, summarize
from gpumatrix.reports.website import (
    comparison,
    failures,
    history,
    libraries,
    probe_rows,
    programs,
    rebuilding,
)
from gpumatrix.reports.website.failures import Failure, Gap
from gpumatrix.results.by_cell import of_each_outcome
from gpumatrix.results.outcome import Outcome
from gpumatrix.results.store import Store, some_of
from gpumatrix.util import storage

_NOT_RUN = (Status.SKIPPED, Status.UNSUPPORTED)


@dataclass(frozen=True)
class CellPage:
    """One cell on one GPU and driver: one page."""

    cell: Summary
    page: str
    failures: list[Failure]
    gaps: list[Gap]
    remarks: list[str]  # What the failures and the gaps do not say.
    probe_rows: str
    described: dict[str, str]  # Its probes that are not the suite's, apart from tests and calls.
    ran: str  # The probes that passed or failed, a line each. Most cells have the same.
    companions: list[programs.Companion]
    workloads: list[programs.Workload]
    recipe: rebuilding.Recipe
    measurements: str
    deepest_tier: Tier
    libraries: list[libraries.LibraryRow]
    log: tuple[str, ...]
    changes: history.Changes | None
    json: dict[str, Any]
    stamp: str = ""  # Changes when its records do.

    @property
    def key(self) -> str:
        """Names it in the address of a comparison."""
        return self.page.removeprefix("cells/").removesuffix(".html")


def _entry(outcome: Outcome, records: Sequence[Record]) -> CellPage:
    host, cell = outcome.record.host, summarize(outcome)
    suffix = storage.digest(outcome.id, host.gpu, host.driver, length=8)
    tier = max({probe.tier for probe in outcome.probes} or {Tier.CORE}, key=list(Tier).index)
    loaded, companions = libraries.compared(outcome), programs.companions(outcome)
    results = [*(r for r in outcome.results if r.id != COMPANION_FAMILY), *outcome.companions]
    others = [result for result in results if result.id not in descriptions.of_suite()]
    own = (r for r in others if r.is_program or r.family not in descriptions.FAMILIES)
    unpublished = [*dict.fromkeys(r.id if r.is_program else r.family for r in own)]
    beside = {each.name: each.version for each in companions if each.version and each.matters}
    by_probes = outcome.failed and not outcome.cell_fault
    return CellPage(
        cell=cell,
        page=f"cells/{slug(outcome.id)[:180] or 'cell'}-{suffix}.html",
        failures=failures.distinct(outcome),
        gaps=failures.gaps(outcome),
        remarks=words.caveats(outcome) if by_probes else [*cell.remarks],
        probe_rows=probe_rows.folded(cell, outcome),
        described={result.id: failures.description(result) for result in others},
        ran="\n".join(r.id for r in results if r.status not in _NOT_RUN),
        companions=companions,
        workloads=[programs.workload(result) for result in outcome.workloads],
        recipe=rebuilding.recipe(cell, tier, beside, unpublished),
        measurements=comparison.measurements(outcome, cell, loaded),
        deepest_tier=tier,
        libraries=loaded,
        log=outcome.log,
        changes=history.changes(outcome, records),
        json=data.brief_json(outcome),
    )


def read(results: Path, only: Sequence[str], patterns: Sequence[str]) -> list[CellPage]:
    """Prints a warning for each record that cannot be read."""
    found = some_of(results, of_each_outcome(Store(results), patterns, _entry))
    found.sort(key=lambda each: each[0].page)
    chosen = narrowed([entry.cell for entry, _ in found], only)
    return [replace(found[n][0], cell=cell, stamp=found[n][1]) for n, cell in chosen.items()]
