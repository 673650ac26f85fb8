"""A stack inside an allocation on another machine."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpumatrix.hosts.base import Turn
from gpumatrix.hosts.remote.allocation import Allocation
from gpumatrix.hosts.remote.process import exports
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.stack import Stack
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes.base import Environment, Worker, visible
from gpumatrix.runtimes.docker.container import relay
from gpumatrix.runtimes.docker.gpu_access import reaches_host_driver
from gpumatrix.util.errors import BadInput, Unavailable
from gpumatrix.util.logs import last_words

_A_HOME = '[ -w "$HOME" ] || export HOME=/tmp; '  # A user that the image does not know has none.
_DRIVER_LAST = (
    "[ -e {0}/libcuda.so.1 ] && export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{0}; "
)


class RemoteEnvironment(Environment):
    """For an allocation that is a container of the stack's image. Slurm's subclasses are not."""

    def __init__(
        self, stack: Stack, prepared: Environment, allocation: Allocation, driver: str
    ) -> None:
        """`driver` is where the driver's libraries are, if the loader does not know of them."""
        super().__init__(stack, prepared.installation)
        self.runtime, self.name, self.identity = prepared.runtime, prepared.name, prepared.identity
        self.own_wheels, self.allocation, self._driver = prepared.own_wheels, allocation, driver

    def inside(self, job: str, gpus: Sequence[Gpu]) -> list[str]:
        """A command that runs its arguments inside the stack, such as `apptainer exec`."""
        return []

    def inherited(self, job: str) -> Mapping[str, str]:
        return {}

    def turn(self, room: Room) -> Turn:
        """A stack that cannot start here at all, or reach the driver, is the host's fault."""
        gpus, command = room.gpus, [self.installation.executable, "--version"]
        if gpus:
            check = self.language.driver_check(self.installation)
            command = reaches_host_driver(check, self._driver)
        job = self.allocation.spare
        done = self.allocation.run(command, self._setup(job, gpus, {}), self.inside(job, gpus))
        if done.returncode:
            what = "reach the GPU" if gpus else "start"
            reason = f"The stack cannot {what} on {self.allocation.name}: {last_words(done.stderr)}"
            raise Unavailable(reason, done.stderr)
        return Turn(self, room)

    def _setup(self, job: str, gpus: Sequence[Gpu], own: Mapping[str, str]) -> str:
        variables = {**self.inherited(job), "CUDA_VISIBLE_DEVICES": visible(gpus), **own}
        driver = _DRIVER_LAST.format(shlex.quote(self._driver)) if gpus else ""
        return _A_HOME + exports(variables) + driver

    @contextmanager
    def _worker(self, command: Sequence[str], job: str, gpus: Sequence[Gpu]) -> Iterator[Worker]:
        setup = self._setup(job, gpus, self.variables)
        with self.allocation.started(command, setup, self.inside(job, gpus)) as running:
            yield Worker(running.output(), running.exit_code)
        # A scheduler that takes its job back kills the worker first, which looks like a crash.
        self.allocation.check()

    @contextmanager
    def launch(self, job: Path, gpus: Sequence[Gpu]) -> Iterator[Worker]:
        with (
            self.allocation.copy_of(job) as there,
            self._worker(self.worker_command(there), there, gpus) as worker,
        ):
            yield worker

    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        if not command:
            raise BadInput("On another machine, give a command: gpumatrix shell CELL -- COMMAND...")
        with self._worker(self.activated(command), self.allocation.spare, gpus) as worker:
            return relay(worker)
