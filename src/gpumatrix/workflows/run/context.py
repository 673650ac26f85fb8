"""What all the cells of one command share."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

from gpumatrix.hosts.base import Turn
from gpumatrix.model.matrix import Cell
from gpumatrix.model.options import Options
from gpumatrix.probes.model import Check
from gpumatrix.probes.worker import machine
from gpumatrix.probing.checks import Checks
from gpumatrix.results import hunts
from gpumatrix.results.store import Store
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.budget import Budget
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.util import storage
from gpumatrix.util.progress import Progress
from gpumatrix.workflows.project.install import Projects
from gpumatrix.workflows.run.attempt import Request
from gpumatrix.workflows.workspace import Workspace, require_folder, require_linux


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    options: Options
    progress: Progress
    store: Store
    runtimes: Runtimes
    projects: Projects
    checks: Checks
    asked: list[Check]  # Those that --tier and --probe select.
    budget: Budget | None
    lock_slots: threading.Semaphore

    def request(self, cell: Cell) -> Request:
        """The cell as the command line asks for it."""
        return Request(cell, cell, self.asked, self.store, self.options.rerun, self.options.force)

    @cached_property
    def for_throwaways(self) -> "Run":
        """The same run, for stacks that are tried once and are not worth an image."""
        runtimes = self.runtimes.for_throwaways()
        return replace(self, runtimes=runtimes, projects=Projects(self.workspace, runtimes))

    def turn(self, cell: Cell, environment: Environment) -> AbstractContextManager[Turn]:
        """Wait for the cell's GPUs, or for the CPU."""
        self.progress.step(cell.id, "waiting for its turn", minor=True)
        connection, gpus = self.workspace.connection(cell.host), self.workspace.gpus_for(cell)
        return connection.turn(cell, environment, gpus, self.options.share_gpu)


def start(workspace: Workspace, options: Options, cells: int) -> Run:
    """`cells` is how many there will be, or 0 where that is not known."""
    require_linux()
    require_folder(workspace.results)
    storage.remove_orphaned_scratch()
    progress = Progress(cells)
    # A hunt's findings are checks only for a command that names them.
    is_named = any(glob.partition("/")[0] == hunts.FAMILY for glob in options.probes)
    findings = hunts.reproducers(workspace.results, progress.note) if is_named else ()
    checks = Checks(workspace.matrix, findings)
    runtimes = Runtimes(options.runtime, workspace.matrix, progress.note)
    limit = options.max_disk
    return Run(
        workspace,
        options,
        progress,
        Store(workspace.results, progress.note),
        runtimes,
        Projects(workspace, runtimes),
        checks,
        checks.select(options.tier, options.probes),
        None if limit is None else Budget(limit, runtimes.engine, progress.note),
        threading.Semaphore(min(8, 2 * machine.cores())),
    )
