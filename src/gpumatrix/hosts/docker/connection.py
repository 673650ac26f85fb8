"""Each cell gets a container on the host, and its workers are started by `docker exec`."""

import platform
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

from gpumatrix.hosts import gpus as nvidia
from gpumatrix.hosts import lease
from gpumatrix.hosts.base import Connection, Turn, cpu_turns, share_of
from gpumatrix.hosts.docker import transfer
from gpumatrix.hosts.docker.ssh import Ssh
from gpumatrix.hosts.remote.allocation import SCRATCH, Allocation
from gpumatrix.hosts.remote.channel import Channel
from gpumatrix.hosts.remote.checks import as_expected, retried
from gpumatrix.hosts.remote.environment import RemoteEnvironment
from gpumatrix.hosts.remote.tether import HOLD
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.lock import Lock, OwnWheels
from gpumatrix.model.matrix import Cell, Host, Matrix
from gpumatrix.model.options import RuntimeChoice
from gpumatrix.model.stack import Stack
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.runtimes.docker.container import Docker, ImageEnvironment
from gpumatrix.runtimes.docker.engine import Engine
from gpumatrix.runtimes.docker.gpu_access import DRIVER_FOLDER
from gpumatrix.util.errors import Lost, Unavailable
from gpumatrix.util.logs import last_words
from gpumatrix.util.shells import sh_command

_DESCRIBE = "docker info --format '{{.Architecture}} {{.NCPU}} {{.MemTotal}} {{.ServerErrors}}'"


class _Machine(NamedTuple):
    docker: Docker
    cores: int
    memory: int
    cpu_slots: threading.Semaphore


class _Container(Allocation):
    def __init__(self, ssh: Ssh, container: str, gpus: Sequence[Gpu]) -> None:
        super().__init__()
        self.name, self._ssh, self._id, self._gpus = ssh.name, ssh, container, gpus

    def connect(self, command: Sequence[str]) -> Channel:
        return self._ssh.connect(["docker", "exec", "--interactive", self._id, *command])

    def check_holder(self) -> None:
        done = self._ssh.sh('docker inspect --format "{{.State.Status}}" "$1"', self._id)
        if done.stdout.strip() != "running":
            said = last_words(done.stderr or f"it is {done.stdout}")
            raise Lost(f"The cell's container on {self.name} was stopped: {said}")
        if not all(self._ssh.locks[gpu.uuid].holds() for gpu in self._gpus):
            raise Lost(f"The connection that reserves the GPU on {self.name} broke.")


class RemoteDocker(Connection):
    def __init__(self, host: Host, matrix: Matrix) -> None:
        super().__init__(host, matrix)
        self._ssh = Ssh(host.settings)
        self._connecting, self._sending = threading.Lock(), threading.Lock()
        self._reached: _Machine | None = None

    def _connect(self) -> _Machine:
        """It asks through ssh each time, which says more of a failure than the API could."""
        name, done = self._ssh.name, self._ssh.sh(_DESCRIBE)
        machine, cores, memory, *_ = [*done.stdout.split(), "", "", ""]
        if done.returncode or not (cores.isdigit() and memory.isdigit()):
            raise Lost(f"Docker on {name} does not answer: {last_words(done.stdout + done.stderr)}")
        if machine != platform.machine():
            raise Unavailable(f"{name} is {machine}; images are built for {platform.machine()}.")
        with self._connecting:
            if not self._reached:
                docker = Docker(Engine(self._ssh.docker_client), self._ssh)
                slots = threading.Semaphore(cpu_turns(int(cores)))
                self._reached = _Machine(docker, int(cores), int(memory), slots)
            return self._reached

    def check(self, here: Runtimes) -> None:
        self._connect()

    def gpus(self) -> list[Gpu]:
        return nvidia.of_host(self.host, retried(lambda: nvidia.discover(self._ssh)))

    def prepare(
        self, here: Runtimes, stack: Stack, lock: Lock | None, own: OwnWheels
    ) -> Environment:
        if stack.interpreter or here.choice == RuntimeChoice.VENV:
            what = "an `interpreter` stack" if stack.interpreter else "--runtime venv"
            raise Unavailable(f"Host {self.host.name} runs images only, and not {what}.")
        if isinstance(docker := here.docker(), Unavailable):
            if own:
                raise Unavailable(f"What comes as source is built in Docker here. {docker}")
            docker = self._connect().docker
        return docker.built(here.contents(stack, lock, own)) if lock else docker.existing(stack)

    @contextmanager
    def turn(
        self, cell: Cell, environment: Environment, gpus: Sequence[Gpu], share: bool
    ) -> Iterator[Turn]:
        assert isinstance(environment, ImageEnvironment)
        ssh, (docker, cores, memory, cpu_slots) = self._ssh, self._connect()
        with ExitStack() as held:
            try:
                with self._sending:  # One at a time, so that each finds the layers of the last.
                    image = transfer.ensure(
                        environment.image.id,
                        environment.docker.engine,
                        docker.engine,
                        self.host.registry,
                    )
                ours = self._leased(held, gpus, cell.stack.gpus, share, cpu_slots)
                check = environment.language.driver_check(environment.installation)
                hold = sh_command(HOLD, SCRATCH)
                container = held.enter_context(
                    docker.container(image, hold, ours, check, {}, auto_remove=True)
                )
                container.start()
            except Unavailable:
                self._connect()  # If the host is gone, that is the reason, and worth another try.
                raise
            allocation = _Container(ssh, str(container.id), ours)
            held.enter_context(allocation.tethered())
            room = share_of(Room(gpus, cores, memory), ours)
            turn = RemoteEnvironment(cell.stack, environment, allocation, DRIVER_FOLDER).turn(room)
            yield replace(turn, memory_taken=lambda: lease.memory_taken(ours, ssh))

    def _leased(
        self,
        held: ExitStack,
        gpus: Sequence[Gpu],
        count: int,
        share: bool,
        cpus: threading.Semaphore,
    ) -> list[Gpu]:
        if not gpus:
            held.enter_context(cpus)
            return []
        leased = held.enter_context(lease.lease(gpus, count, share, self._ssh, self._ssh.turn))
        now = nvidia.among(nvidia.discover(self._ssh), [gpu.uuid for gpu in leased])
        return as_expected(now, gpus[0], count, self._ssh)
