"""An outcome less its probes and log: all that a table of thousands needs to hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from gpumatrix.config import selectors
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.record import Basis, FaultResult, Record
from gpumatrix.model.terms import Cause, Device, Finding, Status, Tier, Verdict, require_matches
from gpumatrix.reports import words
from gpumatrix.reports.own_tests import OwnTests, own_tests
from gpumatrix.results import keys
from gpumatrix.results.by_cell import of_each_outcome, probes_of
from gpumatrix.results.outcome import Outcome
from gpumatrix.results.store import Store, read_outcomes, some_of
from gpumatrix.util import versions

STALE_AFTER = timedelta(days=90)
_OLDER_SUITE = "It was measured with another version of gpumatrix's probes."


@dataclass(frozen=True, eq=False)  # Told apart by identity, so that it can be a key.
class Summary:
    record: Record
    verdict: Verdict
    finding: Finding
    faulty: bool  # It failed as a whole, whatever its probes computed.
    tier: Tier | None
    axes: dict[str, str]
    resolved: dict[str, str]
    families: dict[str, dict[Status, int]]
    failed: tuple[str, ...]
    remarks: tuple[str, ...]
    tally: str
    patterns: tuple[str, ...]
    faults: tuple[FaultResult, ...] = ()
    stale: str = ""  # Why the measurement may no longer hold.
    tests: OwnTests | None = None
    causes: tuple[tuple[Cause, str], ...] = ()  # Of the failures, each with a family.

    @property
    def id(self) -> str:
        return self.record.cell

    @property
    def tags(self) -> tuple[str, ...]:
        return self.record.tags

    @property
    def framework(self) -> str:
        return self.record.requested["framework"]

    @property
    def measured(self) -> bool:
        return self.record.basis == Basis.MEASURED

    @property
    def predicted(self) -> bool:
        return self.record.basis == Basis.PREDICTED

    @property
    def tried_on_gpu(self) -> bool:
        """Even if it failed before it reached the GPU."""
        return self.measured and bool(self.record.host.gpu)

    @property
    def on_gpu(self) -> bool:
        return self.record.device == Device.GPU and self.verdict != Verdict.CPU_ONLY

    @property
    def failed_on_cpu(self) -> bool:
        failed = self.verdict in (Verdict.FAIL, Verdict.PARTIAL)
        return failed and self.record.device == Device.CPU

    @property
    def failed_families(self) -> list[str]:
        return sorted({probe.partition("/")[0] for probe in self.failed})

    @property
    def depth(self) -> int:
        return list(Tier).index(self.tier) if self.tier else -1

    @property
    def severity(self) -> tuple[int, bool, int]:
        """Sorts the worst first, and among equals the weakest evidence."""
        return list(words.LEGEND).index(self.verdict), not self.stale, self.depth


def summarize(outcome: Outcome) -> Summary:
    families: dict[str, dict[Status, int]] = defaultdict(dict)
    for (family, status), count in Counter((p.family, p.status) for p in outcome.counted).items():
        families[family][status] = count
    return Summary(
        record=outcome.record.model_copy(
            update={"probes": (), "faults": (), "suite": {}, "log": (), "loaded": ()}
        ),
        verdict=outcome.verdict,
        finding=outcome.finding,
        faulty=outcome.cell_fault is not None,
        tier=outcome.tier,
        axes=outcome.axes,
        resolved=outcome.resolved,
        families=dict(families),
        failed=tuple(probe.id for probe in outcome.failed),
        remarks=tuple(words.remarks(outcome)),
        tally=words.counts(outcome),
        patterns=outcome.patterns,
        faults=tuple(outcome.faults),
        stale="" if _is_of_this_suite(outcome.record) else _OLDER_SUITE,
        tests=own_tests(outcome),
        causes=tuple(sorted({(probe.cause, probe.family) for probe in outcome.failed})),
    )


def _is_of_this_suite(record: Record) -> bool:
    if not record.adapter or (framework := record.requested["framework"]) not in FRAMEWORKS:
        return True
    ours = keys.result_keys(framework, record.device or Device.GPU)
    same = all(ours[tier].items() <= theirs.items() for tier, theirs in record.suite.items())
    return same and record.adapter == keys.adapter_key(framework)


def with_staleness(cells: Sequence[Summary]) -> list[Summary]:
    """Judged against the other records and never the clock, so that the output is repeatable."""
    records = sorted((cell.record for cell in cells if cell.measured), key=lambda r: r.time)
    releases: dict[str, str] = {}
    for project in filter(None, (record.project for record in records)):
        releases[project.name] = project.version

    def why(record: Record) -> str:
        if (age := records[-1].time - record.time) > STALE_AFTER:
            return f"It was measured {age.days} days before the newest measurement."
        if (own := record.project) and versions.older(own.version, releases[own.name]):
            return f"It was measured with {own.name} {own.version}, not {releases[own.name]}."
        return ""

    return [
        replace(cell, stale=why(cell.record) or cell.stale) if cell.measured else cell
        for cell in cells
    ]


def summaries(outcomes: Iterable[Outcome]) -> list[Summary]:
    return with_staleness([summarize(outcome) for outcome in outcomes])


def narrowed(cells: Sequence[Summary], only: Sequence[str]) -> dict[int, Summary]:
    """Those that `only` selects, by their position in `cells`."""
    cells = with_staleness(cells)  # Judged among them all, so that --only cannot hide it.
    chosen = set(selectors.select(cells, only))
    return {position: cell for position, cell in enumerate(cells) if cell in chosen}


def _summarize(outcome: Outcome, _: object) -> Summary:
    return summarize(outcome)


def on_record(store: Store, patterns: Sequence[str] = ()) -> list[Summary]:
    """Every cell, judged by the probes that match `patterns`."""
    return [cell for cell, _ in of_each_outcome(store, patterns, _summarize)]


def selected(results: Path, only: Sequence[str], patterns: Sequence[str]) -> list[Summary]:
    cells = some_of(results, on_record(Store(results), patterns))
    return list(narrowed(cells, only).values())


def selected_whole(
    results: Path, only: Sequence[str], patterns: Sequence[str]
) -> list[tuple[Outcome, Summary]]:
    """As `selected`, each with all its probes, which are too many for the cache."""
    found = read_outcomes(results)
    if patterns:
        require_matches(patterns, set[str]().union(*map(probes_of, found)))
        found = [replace(outcome, patterns=tuple(patterns)) for outcome in found]
    chosen = narrowed([summarize(outcome) for outcome in found], only)
    return [(found[position], cell) for position, cell in chosen.items()]
