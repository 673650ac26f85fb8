"""Hunts in a cell once its core probes show that it works, and keeps the findings as they come."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import JsonValue

from gpumatrix.model.hunt import FORMAT, Found, HuntRecord
from gpumatrix.model.matrix import Cell
from gpumatrix.model.terms import Device, Status, Tier
from gpumatrix.probes import faults
from gpumatrix.probes.model import Check, Probe
from gpumatrix.probing import hunting, protocol
from gpumatrix.probing.hunting import Wish
from gpumatrix.reports import findings
from gpumatrix.results import hunts, libraries
from gpumatrix.results.store import Store
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import processes, storage, usage
from gpumatrix.util.errors import Unavailable, as_unavailable
from gpumatrix.util.privacy import Scrubber
from gpumatrix.util.threads import side_by_side
from gpumatrix.workflows.run.attempt import Ran
from gpumatrix.workflows.run.context import Run
from gpumatrix.workflows.run.flow import run_cell

_WORKERS = 16  # Most wait for their turn.
_SAVED_EVERY, _ANNOUNCED_EVERY = 5, 30  # Of the worker's reports, which come each second.


@dataclass(frozen=True)
class Hunted:
    ran: Ran  # Its core probes.
    record: HuntRecord | None = None
    folder: Path = Path()
    survey: Sequence[JsonValue] = ()
    draws: Mapping[str, Sequence[int]] = field(default_factory=dict)
    offered: int | None = None  # The operations that the globs matched.
    problem: str = ""  # Why a hunt that began did not end.

    @property
    def findings(self) -> tuple[Found, ...]:
        return self.record.findings if self.record else ()

    @property
    def calls(self) -> int:
        return self.record.tally.calls if self.record else 0


def core_probes(run: Run) -> list[Check]:
    return [check for check in run.checks.select(Tier.CORE, ()) if isinstance(check, Probe)]


def hunt_all(run: Run, cells: Sequence[Cell], wish: Wish, catalogue: bool) -> list[Hunted]:
    store = Store(hunts.hunts_folder(run.store.folder), run.progress.note)

    def one(cell: Cell) -> Hunted:
        request = replace(run.request(cell), checks=core_probes(run), store=store, needs_stack=True)
        return hunt(run, run_cell(run, request), wish, catalogue)

    return side_by_side(one, cells, _WORKERS)


def hunt(run: Run, ran: Ran, wish: Wish, catalogue: bool = True) -> Hunted:
    """A stack that does not compute, or is not the one asked for, would give false findings."""
    outcome, cell = ran.outcome, ran.cell
    computes = any(probe.status == Status.PASS for probe in outcome.probes)
    if outcome.cell_fault or not (ran.environment and computes):
        return Hunted(ran)
    record = HuntRecord(
        format=FORMAT,
        cell=cell.id,
        time=datetime.now(UTC),
        framework=cell.stack.framework,
        host=outcome.record.host,
        device=outcome.record.device or Device.CPU,
        resolved=outcome.record.resolved | libraries.axes_of(outcome.loaded),
        pins=outcome.record.pins,
        environment=outcome.record.environment,
        seed=wish.seed,
        operations=tuple(wish.operations),
        catalogue=catalogue,
    )
    hunted = Hunted(ran, record, hunts.new_folder(run.store.folder, record))
    try:
        with _kept(ran.environment), run.turn(cell, ran.environment) as turn:
            run.progress.step(cell.id, "listing the operations")
            for count, news in enumerate(hunting.follow(turn.environment, turn.gpus, wish)):
                hunted = _noted(run, hunted, news, count)
    except (Unavailable, OSError) as error:
        processes.check_interrupt()
        hunted = replace(hunted, problem=str(as_unavailable(error)))
    word, style = ("error", "red") if hunted.problem else ("hunted", "green")
    run.progress.finish(
        cell.id, word, style, hunted.problem or findings.tally(hunted.record or record)
    )
    return hunted


@contextmanager
def _kept(environment: Environment) -> Iterator[None]:
    """Under --max-disk, the next cell's build must not evict it."""
    with usage.holding():
        usage.hold(environment.name if environment.is_image else Path(environment.name))
        yield


def _noted(run: Run, hunted: Hunted, news: protocol.News, count: int) -> Hunted:
    record, cell = hunted.record, hunted.ran.cell
    assert record
    if isinstance(news, protocol.Surveyed):
        return replace(hunted, survey=news.survey, offered=news.operations)
    # What the stack itself said may hold a path or a secret.
    scrub = Scrubber(dict(cell.stack.all_variables), cell.stack.published)
    if isinstance(news, protocol.Caught):
        found = news.finding.model_copy(update={"reason": scrub(news.finding.reason)})
        found = _looked_up(record.framework, found) if record.catalogue else found
        record = record.model_copy(update={"findings": (*record.findings, found)})
        storage.write_atomically(hunts.script_path(hunted.folder, found), found.source)
        report = findings.upstream_report(record, found)
        storage.write_atomically(hunts.report_path(hunted.folder, found), report)
        run.progress.note(f"{cell.id}: {findings.headline(found)}")
    else:
        unconfirmed = tuple(map(scrub, news.tally.unconfirmed))
        tally = news.tally.model_copy(update={"unconfirmed": unconfirmed})
        record = record.model_copy(update={"tally": tally, "complete": news.is_over})
        hunted = replace(hunted, draws=news.draws)
        step = f"hunting for {news.tally.seconds:.0f} s: {findings.tally(record)}"
        run.progress.step(cell.id, step, minor=bool(count % _ANNOUNCED_EVERY))
    is_due = isinstance(news, protocol.Caught) or record.complete or not count % _SAVED_EVERY
    if is_due and hunted.offered:
        hunts.write(hunted.folder, record)
    return replace(hunted, record=record)


def _looked_up(framework: str, found: Found) -> Found:
    known = faults.known(framework, found.operation, f"{found.status}: {found.trigger}")
    return found.model_copy(update={"known": known})
