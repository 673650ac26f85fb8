"""What the flow needs from a host, however it is reached."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from gpumatrix.model.gpu import Gpu
from gpumatrix.model.lock import Lock, OwnWheels
from gpumatrix.model.matrix import Cell, Host, Matrix
from gpumatrix.model.stack import Stack
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes


@dataclass(frozen=True)
class Turn:
    """One cell's turn on a host. Workers that `environment` launches run there."""

    environment: Environment
    room: Room
    # The bytes that other programs hold on its GPUs. A scheduler's GPUs are the cell's alone.
    memory_taken: Callable[[], int] = lambda: 0

    @property
    def gpus(self) -> Sequence[Gpu]:
        return self.room.gpus


def cpu_turns(cores: int) -> int:
    """How many cells on the CPU a machine runs at once."""
    return max(1, cores // 4)


def share_of(whole: Room, held: Sequence[Gpu]) -> Room:
    """One cell's part of a machine that runs as many as it can."""
    cells = len(whole.gpus) // len(held) if held else cpu_turns(whole.cores)
    return Room(held, whole.cores // cells, whole.memory // cells)


@dataclass(frozen=True)
class Offer:
    """A GPU model and driver that some of a cluster's nodes have."""

    gpu: Gpu | None  # None: they did not say, and `reason` tells why.
    nodes: Sequence[str]
    selector: Mapping[str, object]  # The keys of a host entry that choose them.
    reason: str = ""


class Connection(ABC):
    """Making one reaches nothing. Its methods are called from many threads.

    They raise Unavailable where the host lets us down, and Lost where another try may do.
    """

    is_local = False

    def __init__(self, host: Host, matrix: Matrix) -> None:
        self.host, self.matrix = host, matrix

    @abstractmethod
    def gpus(self) -> list[Gpu]:
        """Those that its cells may get, checked against what the host declares. Asked once."""

    def prepare(
        self, here: Runtimes, stack: Stack, lock: Lock | None, own: OwnWheels
    ) -> Environment:
        """Build the stack. Its identity decides reuse, so sending it can wait for a turn."""
        return here.prepare(stack, lock, own, self.is_local)

    @abstractmethod
    def turn(
        self, cell: Cell, environment: Environment, gpus: Sequence[Gpu], share: bool
    ) -> AbstractContextManager[Turn]:
        """Wait for as many of `gpus` as the stack needs. Nothing is left when the block ends."""

    @abstractmethod
    def check(self, here: Runtimes) -> None:
        """Raise unless cells could be sent there. It starts nothing."""

    def offers(self) -> list[Offer]:
        """For a cluster: all that it has, whatever the host declares."""
        return []
