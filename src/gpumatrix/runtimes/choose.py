"""Picks the runtime for each stack, and builds its environment."""

import threading
from collections.abc import Callable
from pathlib import Path

from gpumatrix.errors import Unavailable
from gpumatrix.lock.lockfile import Lock
from gpumatrix.lock.resolve import source_of
from gpumatrix.matrix.model import Matrix, Stack
from gpumatrix.options import RuntimeChoice
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.container import Docker
from gpumatrix.runtimes.process import Interpreter, Venv


class Runtimes:
    def __init__(self, choice: RuntimeChoice, matrix: Matrix, note: Callable[[str], None]) -> None:
        self._choice, self._matrix, self._note = choice, matrix, note
        self._lock = threading.Lock()
        self._docker: Docker | Unavailable | None = None

    def prepare(self, stack: Stack, lock: Lock | None) -> Environment:
        if stack.interpreter:
            return Interpreter(stack, self._executable(stack.interpreter))
        docker = self._connect()
        if isinstance(docker, Unavailable) and (
            stack.image or self._choice == RuntimeChoice.DOCKER
        ):
            raise Unavailable(str(docker))
        if lock is None:
            assert isinstance(docker, Docker)
            return docker.existing(stack)
        source = source_of(stack, lock, self._matrix.wheels)
        if isinstance(docker, Docker):
            return docker.built(stack, lock, source)
        return Venv(stack, lock, source)

    def _executable(self, declared: str) -> str:
        """A path, an environment's folder, or a name to find on PATH."""
        path: Path = self._matrix.path(declared)
        if path.is_dir():
            return str(path / "bin/python")
        return str(path) if "/" in declared else declared

    def _connect(self) -> Docker | Unavailable:
        with self._lock:
            if self._docker is None and self._choice == RuntimeChoice.VENV:
                self._docker = Unavailable("An `image` stack needs Docker, not --runtime venv.")
            if self._docker is None:
                try:
                    self._docker = Docker()
                except Unavailable as error:
                    self._docker = error
                    if self._choice == RuntimeChoice.AUTO:
                        self._note("No Docker engine answers, so stacks run in uv venvs instead.")
            return self._docker
