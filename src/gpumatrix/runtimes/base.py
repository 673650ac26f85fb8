"""What the flow needs from a place that runs a stack."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from gpumatrix.build.pythons import Python
from gpumatrix.gpus import Gpu
from gpumatrix.matrix.model import Stack
from gpumatrix.matrix.stacks import fill


@dataclass(frozen=True)
class Worker:
    """A started worker. `output` yields (stdout, stderr) chunks, of which one is empty."""

    output: Iterator[tuple[bytes, bytes]]
    exit_code: Callable[[], int]


class Environment(ABC):
    runtime: str
    name: str  # The image's tag, or the path of the venv or interpreter.
    identity: str | None  # Changes whenever the contents do. None: they can change unseen.
    dockerfile: Path | None = None

    def __init__(self, stack: Stack, python: Python) -> None:
        self.python = python
        folders = {"site_packages": python.site_packages, "prefix": python.prefix}
        self.variables = {name: fill(value, folders) for name, value in stack.env}

    @abstractmethod
    def launch(self, job: Path, gpus: Sequence[Gpu]) -> AbstractContextManager[Worker]:
        """Start the worker in a job folder. Nothing of it is left when the block ends."""

    @abstractmethod
    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        """Run a command, or else a shell, on the user's terminal."""


def visible(gpus: Sequence[Gpu]) -> str:
    return ",".join(gpu.uuid for gpu in gpus)


def path_with(path: str, last: object) -> str:
    """A search path with one more folder, behind those that the stack chose."""
    return f"{path}:{last}" if path else str(last)
