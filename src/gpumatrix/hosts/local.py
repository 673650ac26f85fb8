"""This machine."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpumatrix.hosts import gpus as nvidia
from gpumatrix.hosts import lease
from gpumatrix.hosts.base import Connection, Turn, cpu_turns, share_of
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.matrix import Cell
from gpumatrix.probes.worker import machine
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes

_cpu_slots = threading.Semaphore(cpu_turns(machine.cores()))


@contextmanager
def _turn_on_the_cpu() -> Iterator[list[Gpu]]:
    with _cpu_slots:
        yield []


class Local(Connection):
    is_local = True

    def gpus(self) -> list[Gpu]:
        return nvidia.of_host(self.host, nvidia.discover())

    @contextmanager
    def turn(
        self, cell: Cell, environment: Environment, gpus: Sequence[Gpu], share: bool
    ) -> Iterator[Turn]:
        waiting = lease.lease(gpus, cell.stack.gpus, share) if gpus else _turn_on_the_cpu()
        with waiting as held:
            # Read after the wait, when the cell before this one has given its memory back.
            whole = Room(gpus, machine.cores(), machine.host_memory())
            yield Turn(environment, share_of(whole, held), lambda: lease.memory_taken(held))

    def check(self, here: Runtimes) -> None:
        """This machine is always ready: without Docker, stacks run in venvs."""
