"""A matrix with its locks, its results and this machine: what every command starts from."""

import os
import platform
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from gpumatrix import gpus, processes
from gpumatrix.errors import BadInput, Unavailable
from gpumatrix.gpus import Gpu
from gpumatrix.lock.lockfile import Lock, LockFolder
from gpumatrix.matrix.model import Cell, Matrix, Stack
from gpumatrix.plan.predict import Prediction, predict

Item = TypeVar("Item")
Done = TypeVar("Done")


def require_linux() -> None:
    if sys.platform != "linux":
        raise BadInput(f"gpumatrix runs stacks on Linux only, and this is {platform.system()}.")
    if platform.machine() not in ("x86_64", "aarch64"):
        raise BadInput(f"There are no CUDA wheels for {platform.machine()} machines.")


def require_folder(folder: Path) -> None:
    """Find out before a long run that its output could not be written."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise BadInput(f"{existing} is a file, so {folder} cannot be a folder.")
    if not os.access(existing, os.W_OK):
        raise BadInput(f"{existing} is not writable.")


@dataclass
class Workspace:
    matrix: Matrix
    results: Path
    lock_folder: Path
    _mutex: threading.Lock = field(default_factory=threading.Lock)
    _present: list[Gpu] | Unavailable | None = None

    @cached_property
    def locks(self) -> LockFolder:
        return LockFolder(self.lock_folder, self.matrix.wheelhouse)

    def existing_lock(self, stack: Stack) -> Lock | None:
        return None if stack.exists else self.locks.read(stack)

    def gpus_for(self, cell: Cell) -> list[Gpu]:
        """The GPUs that the cell may use. Raises Unavailable where its host is not as declared."""
        if not (cell.host.reachable and cell.stack.wants_gpu):
            return []
        with self._mutex:
            if self._present is None:
                try:
                    self._present = gpus.discover()
                except Unavailable as error:
                    self._present = error
        if isinstance(self._present, Unavailable):
            raise Unavailable(str(self._present))
        return gpus.of_host(cell.host, self._present)

    def predict(self, cell: Cell, lock: Lock | None) -> Prediction:
        try:
            seen = self.gpus_for(cell)
        except Unavailable:
            seen = []
        return predict(cell, seen[0] if seen else None, lock.axes if lock else {})


def side_by_side(work: Callable[[Item], Done], items: Sequence[Item], workers: int) -> list[Done]:
    """Like map. An interrupt or a fault stops every process and container before it spreads."""
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, items))
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        processes.interrupt_all()
        raise
    finally:
        pool.shutdown(wait=False)
