"""The main job: takes each cell from its prediction to its record."""

import copy
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from gpumatrix import gpus
from gpumatrix.errors import Unavailable
from gpumatrix.gpus import Gpu
from gpumatrix.lock.lockfile import Lock
from gpumatrix.lock.resolve import ensure_lock
from gpumatrix.lock.solver import Conflict
from gpumatrix.matrix.model import Cell
from gpumatrix.options import Options
from gpumatrix.outcomes import Cause, Finding
from gpumatrix.probes import suite
from gpumatrix.probes.model import Probe
from gpumatrix.probing import arrays, keys, session
from gpumatrix.probing.job import Job
from gpumatrix.probing.supervisor import Observation
from gpumatrix.progress import Progress
from gpumatrix.records.draft import Draft
from gpumatrix.records.model import Basis, Record
from gpumatrix.records.outcome import Outcome, combine, newest_results, standing
from gpumatrix.records.store import Store
from gpumatrix.reports.words import STYLES, summary
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.workspace import Workspace, side_by_side

_WORKERS = 16  # Most wait: for a build slot, for a GPU or for a layer that another is building.

Locker = Callable[[], Lock]  # Gives a lock in place of the stack's own.


@dataclass(frozen=True)
class Ran:
    cell: Cell
    outcome: Outcome
    reused: bool
    lock: Lock | None = None
    environment: Environment | None = None


class Flow:
    def __init__(self, workspace: Workspace, options: Options, progress: Progress) -> None:
        self.workspace, self.options, self.progress = workspace, options, progress
        self.store = Store(workspace.results, progress.note)
        self._runtimes = Runtimes(options.runtime, workspace.matrix, progress.note)
        self.probes = suite.select(options.tier, options.probes)
        self._build_slots = threading.Semaphore(min(6, max(2, session.cores() // 2)))
        self._cpu_slots = threading.Semaphore(max(1, session.cores() // 4))

    def run_all(self, cells: Sequence[Cell]) -> list[Ran]:
        return side_by_side(self.run, cells, _WORKERS)

    def varied(self, store: Store | None = None, **options: Any) -> "Flow":
        """A flow with other options or another store, which shares this one's engine and slots."""
        other = copy.copy(self)
        other.store, other.options = store or self.store, replace(self.options, **options)
        return other

    def run(self, cell: Cell, probes: Sequence[Probe] = (), lock: Locker | None = None) -> Ran:
        draft = self.draft(cell)
        try:
            ran = self._run(draft, probes or self.probes, lock)
        except (Unavailable, OSError) as error:
            ran = self._failed(draft, error)
        verdict = ran.outcome.verdict
        word = f"{verdict}, reused" if ran.reused else verdict
        self.progress.finish(cell.id, word, STYLES[verdict], summary(ran.outcome))
        return ran

    def draft(self, cell: Cell) -> Draft:
        return Draft(cell, from_wheelhouse=bool(self.workspace.matrix.wheelhouse))

    def resolve(self, draft: Draft, lock: Locker | None = None) -> bool:
        """Predict, lock and predict again. False: the stack is ruled out."""
        workspace, stack = self.workspace, draft.cell.stack
        draft.lock = None if lock else workspace.existing_lock(stack)
        if not self._predict(draft):
            return False
        if stack.exists or draft.lock:
            return True
        self.progress.step(draft.cell.id, "locking", minor=bool(lock))
        try:
            with self._build_slots:
                draft.lock = (
                    lock() if lock else ensure_lock(stack, workspace.locks, workspace.matrix.wheels)
                )
        except Conflict as conflict:
            draft.prediction = draft.prediction or Finding(Cause.UNRESOLVABLE, str(conflict))
            return False
        except Unavailable:
            # That the source lacks a build which never existed is no error.
            if draft.prediction and draft.prediction.cause == Cause.UNRESOLVABLE:
                return False
            raise
        return self._predict(draft)

    def _predict(self, draft: Draft) -> bool:
        prediction = self.workspace.predict(draft.cell, draft.lock)
        draft.prediction = None if prediction.runnable else prediction.finding
        return prediction.runnable or self.options.force

    def prepare(self, draft: Draft) -> Environment:
        with self._build_slots:
            self.progress.step(draft.cell.id, "building", minor=draft.cell.stack.exists)
            return self._runtimes.prepare(draft.cell.stack, draft.lock)

    @contextmanager
    def hardware(self, cell: Cell) -> Iterator[list[Gpu]]:
        """A turn on the cell's GPUs, or on the CPU."""
        self.progress.step(cell.id, "waiting for its turn", minor=True)
        if candidates := self.workspace.gpus_for(cell):
            with gpus.lease(candidates, cell.stack.gpus, self.options.share_gpu) as held:
                yield held
        else:
            with self._cpu_slots:
                yield []

    def _run(self, draft: Draft, probes: Sequence[Probe], lock: Locker | None) -> Ran:
        cell = draft.cell
        draft.gpu = next(iter(self.workspace.gpus_for(cell)), None)
        if not self.resolve(draft, lock):
            return self._predicted(draft.predicted(), cell)
        if not cell.host.reachable:
            why = f"Host {cell.host.name} is for predictions only. No rule excludes it."
            return self._predicted(draft.predicted(why), cell)

        environment = self.prepare(draft)
        key = draft.environment_key(environment)
        history = [record for record in self.store.records(cell.id) if record.environment == key]
        missing = self._missing(cell, history, probes)
        if missing is None:
            return Ran(cell, combine(history), True, draft.lock, environment)

        job = Job(cell.stack.framework, draft.device, missing, timeout=self.options.timeout)
        record = draft.measured(environment, key, self._observe(cell, job, environment))
        return Ran(cell, self._keep(record, history), False, draft.lock, environment)

    def _missing(
        self, cell: Cell, history: Sequence[Record], probes: Sequence[Probe]
    ) -> list[Probe] | None:
        """The probes to run; None where the newest record already says all there is to say."""
        framework = cell.stack.framework
        if self.options.rerun or not history:
            return list(probes)
        if history[0].failure:
            return None if history[0].adapter == keys.adapter_key(framework) else list(probes)
        current = keys.result_keys(framework)
        have = newest_results(history, {k: v for tier in current.values() for k, v in tier.items()})
        missing = [probe for probe in probes if probe.id not in have]
        # Tables show a cell's newest record. After a switch back to an earlier environment, or a
        # change of suite, an empty record makes the results that still hold the newest again.
        newest = standing(self._same_machine(history[0])).record
        up_to_date = history[0].suite == current and newest.environment == history[0].environment
        return None if up_to_date and not missing else missing

    def _observe(self, cell: Cell, job: Job, environment: Environment) -> Observation:
        self.progress.step(cell.id, "computing references", minor=True)
        present = self.workspace.gpus_for(cell)[: cell.stack.gpus]
        for probe in job.probes:
            if not session.ruled_out(job, probe, present):
                arrays.folder_of(probe)
        done = itertools.count(1)

        def tick() -> None:
            self.progress.step(cell.id, f"probing {next(done)}/{len(job.probes)}", minor=True)

        with self.hardware(cell) as held:
            where = f"GPU {', '.join(gpu.index for gpu in held)}" if held else "the CPU"
            self.progress.step(cell.id, f"running {len(job.probes)} probes on {where}")
            return session.observe(job, environment, held, tick)

    def _same_machine(self, record: Record) -> list[Record]:
        machine = record.host.gpu, record.host.driver
        return [
            r for r in self.store.records(record.cell) if (r.host.gpu, r.host.driver) == machine
        ]

    def _keep(self, record: Record, history: Sequence[Record] = ()) -> Outcome:
        record = record.model_copy(update={"verdict": combine([record, *history]).verdict})
        self.store.add(record)
        return combine([record, *history])

    def _is_news(self, record: Record) -> bool:
        aside = {"time", "verdict", "log"}
        newest = self.store.records(record.cell)[:1]
        return [r.model_dump(exclude=aside) for r in newest] != [record.model_dump(exclude=aside)]

    def _predicted(self, record: Record, cell: Cell) -> Ran:
        if self._is_news(record):
            self._keep(record)
        outcome = standing(self._same_machine(record))
        return Ran(cell, outcome, reused=outcome.record.basis == Basis.MEASURED)

    def _failed(self, draft: Draft, error: Unavailable | OSError) -> Ran:
        if isinstance(error, OSError):
            error = Unavailable(
                f"{error.strerror or error}: {error.filename or 'on this machine'}."
            )
        record = draft.error(str(error), error.log)
        try:
            if self._is_news(record):
                self._keep(record)
        except OSError as failure:
            self.progress.note(f"Cannot write to {self.store.folder}: {failure.strerror}.")
        return Ran(draft.cell, combine([record]), reused=False)
