"""Runs variations of a baseline cell, each resolved from the baseline's lock."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from gpumatrix.installers.locks import LockFolder, ensure_lock
from gpumatrix.model.lock import NOWHERE, Lock
from gpumatrix.model.matrix import Cell
from gpumatrix.probes.model import Check, Reproducer
from gpumatrix.results.store import Store, trials_folder
from gpumatrix.util import storage
from gpumatrix.util.errors import Conflict, Unavailable
from gpumatrix.workflows.run.attempt import Ran
from gpumatrix.workflows.run.context import Run
from gpumatrix.workflows.run.flow import run_cell
from gpumatrix.workflows.upgrade.compare import Comparison, compare
from gpumatrix.workflows.upgrade.proposal import start_from

_MOST_WITNESSES = 8


class Trials:
    def __init__(self, run: Run, baseline: Cell, baseline_lock: Lock | None = None) -> None:
        self.run, self.baseline, self._given = run, baseline, baseline_lock
        self._store = Store(trials_folder(run.store.folder), run.progress.note)

    def baseline_lock(self) -> Lock:
        workspace = self.run.workspace
        stack, matrix = self.baseline.stack, workspace.matrix
        is_listed = any(cell.stack == stack for cell in matrix.cells)
        locks = workspace.locks if is_listed else self._todays_locks(matrix.folder)
        return self._given or ensure_lock(stack, locks, matrix.wheels)

    def _todays_locks(self, *origin: object) -> LockFolder:
        """`latest` and a series must mean today's newest, so these are kept for a day."""
        matrix = self.run.workspace.matrix
        key = storage.digest(origin, matrix.wheels, date.today())
        return LockFolder(storage.cache("trial-locks") / key, matrix.wheelhouse, disposable=True)

    def derived_lock(self, cell: Cell) -> Lock:
        """Kept in the cache, so that a check that is repeated or resumed tests the same wheels."""
        if cell.stack == self.baseline.stack:
            return self.baseline_lock()
        matrix = self.run.workspace.matrix
        try:
            parent = self.baseline_lock()
        except Conflict:  # The baseline cannot be installed, which the proposal may fix.
            parent = None
        start = start_from(parent, self.baseline, cell) if parent else NOWHERE
        locks = self._todays_locks(parent and parent.digest, start.release)
        return ensure_lock(cell.stack, locks, matrix.wheels, start)

    def trial(
        self, cell: Cell, probes: Sequence[Check] = (), lock: Lock | None = None, **options: Any
    ) -> Ran:
        """`options` are fields of the request, such as `rerun`."""

        def locker() -> Lock:
            return lock or self.derived_lock(cell)

        request = replace(
            self.run.request(cell),
            checked_as=self.baseline,
            checks=probes or self.run.asked,
            store=self.run.store if self._is_in_matrix(cell, locker) else self._store,
            locker=locker,
            needs_stack=True,
            **options,
        )
        return run_cell(self.run, request)

    def _is_in_matrix(self, cell: Cell, locker: Callable[[], Lock]) -> bool:
        """Whether this is exactly a cell of the matrix, whose records belong in its table."""
        workspace = self.run.workspace
        if cell not in workspace.matrix.cells:
            return False
        if cell.stack.exists or not workspace.predict(cell, None).runnable:
            return True
        try:
            return locker() == workspace.existing_lock(cell.stack)
        except (Conflict, Unavailable):
            return cell == self.baseline

    def witnesses(self, comparison: Comparison) -> list[Check]:
        """A few probes that show a regression: one of each family first."""
        names = {found.probe for found in comparison.regressions}
        probes = [p for p in self.run.asked if p.id in names]
        if "*" in names:  # The wrong library shows only once a probe has loaded it.
            return [p for p in self.run.asked if p.tier == "core"] or self.run.asked
        # A fault may come with another release than a failed probe does, which matters more.
        probes = [p for p in probes if not isinstance(p, Reproducer)] or probes[:1]
        firsts = {probe.family: probe for probe in reversed(probes)}
        return list(dict.fromkeys([*reversed(firsts.values()), *probes]))[:_MOST_WITNESSES]


def regressed(good: Ran, trial: Ran, probes: Sequence[Check]) -> bool | None:
    """None: the trial could not be installed or run, and shows nothing."""
    if not trial.reached_stack:
        return None
    if compare(good.outcome, trial.outcome, {probe.id for probe in probes}).regressions:
        return True
    absent = {result.id for result in trial.outcome.reproduced if result.present is False}
    return None if any(isinstance(p, Reproducer) and p.id not in absent for p in probes) else False
