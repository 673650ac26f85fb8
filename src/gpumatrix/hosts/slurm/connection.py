"""Each cell gets a job, and its workers are steps of that job."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpumatrix.config.hosts import SlurmEntry
from gpumatrix.hosts import gpus as nvidia
from gpumatrix.hosts.base import Connection, Offer, Turn
from gpumatrix.hosts.remote.checks import as_expected, retried
from gpumatrix.hosts.remote.cluster import Queue, extra
from gpumatrix.hosts.remote.environment import RemoteEnvironment
from gpumatrix.hosts.slurm import apptainer, job
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.lock import Lock, OwnWheels
from gpumatrix.model.matrix import Cell, Host, Matrix
from gpumatrix.model.options import RuntimeChoice
from gpumatrix.model.stack import Stack
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes import driver_files
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.runtimes.docker.container import Docker, ImageEnvironment
from gpumatrix.runtimes.process import ProcessEnvironment, Venv
from gpumatrix.util import threads
from gpumatrix.util.errors import Unavailable


class _OnTheNode(RemoteEnvironment):
    """A venv or an interpreter that the nodes share with this machine."""

    def __init__(
        self,
        stack: Stack,
        prepared: ProcessEnvironment,
        held: job.SlurmAllocation,
        gpus: Sequence[Gpu],
    ) -> None:
        links = Path(held.scratch, "driver")
        links.mkdir()
        for name, file in driver_files.libraries(gpus[0].driver, held).items() if gpus else ():
            (links / name).symlink_to(file)
        super().__init__(stack, prepared, held, str(links))
        self._prepared = prepared

    def inside(self, job: str, gpus: Sequence[Gpu]) -> list[str]:
        return ["env", "-i", "PATH=/usr/bin:/bin"]

    def inherited(self, job: str) -> Mapping[str, str]:
        variables = self._prepared.process_variables([], Path(job))
        return {name: value for name, value in variables.items() if name not in self.variables}


class Slurm(Connection):
    def __init__(self, host: Host, matrix: Matrix) -> None:
        super().__init__(host, matrix)
        self._settings: SlurmEntry = host.settings
        self._queue, self._arrive = Queue(self._settings), threads.once(_arrive)

    def check(self, here: Runtimes) -> None:
        self._arrive()

    @contextmanager
    def _job(self, settings: SlurmEntry, gpus: int, queue: Queue) -> Iterator[job.SlurmAllocation]:
        self._arrive()
        with queue.holding(held := job.SlurmAllocation(settings, gpus), gpus):
            yield held

    def _survey(self, settings: SlurmEntry) -> list[Gpu]:
        """Slurm knows nothing of drivers, so a job of a few seconds asks."""
        small = settings.model_copy(update={"cpus_per_task": 1, "mem": "1G", "time": "5"})

        def ask() -> list[Gpu]:
            with self._job(small, 1, Queue(small)) as held:
                return _granted(held)

        return retried(ask)

    def gpus(self) -> list[Gpu]:
        return nvidia.of_host(self.host, self._survey(self._settings))

    def offers(self) -> list[Offer]:
        """One job for each set of nodes with the same kind of GPU and the same features."""
        self._arrive()
        listing = job.ask("sinfo", "--noheader", "--Node", "--format=%N|%P|%G|%f")
        kinds = kinds_of_node(listing, self._settings.partition)
        everywhere = {node for nodes in kinds.values() for node in nodes}

        def offer(kind: tuple[str, str]) -> Offer:
            (gres, features), nodes = kind, kinds[kind]
            selector = {"partition": self._settings.partition, "gres": gres, "constraint": features}
            others = ",".join(sorted(everywhere - set(nodes)))
            only_these = {**selector, "exclude": others, "nodelist": ""}
            settings = self._settings.model_copy(update=only_these)
            chosen = {"slurm": {key: value for key, value in selector.items() if value}}
            try:
                return Offer(self._survey(settings)[0], nodes, chosen)
            except Unavailable as error:
                return Offer(None, nodes, chosen, str(error))

        return threads.side_by_side(offer, sorted(kinds), self._settings.max_jobs)

    def prepare(
        self, here: Runtimes, stack: Stack, lock: Lock | None, own: OwnWheels
    ) -> Environment:
        if stack.interpreter or here.choice == RuntimeChoice.VENV:
            return here.prepare(stack, lock, own)
        in_docker = isinstance(here.docker(), Docker)
        if apptainer.is_installed():
            if stack.image and not in_docker:
                return apptainer.pulled(stack)
            prepared = here.prepare(stack, lock, own)
            if isinstance(prepared, ImageEnvironment):
                return apptainer.converted(stack, prepared)
            return prepared
        # A project that was compiled in a container may not load outside one.
        if not lock or here.choice == RuntimeChoice.DOCKER or (own and in_docker):
            advice = "; --runtime venv does without" if lock else ""
            raise Unavailable(f"Images run on Slurm in apptainer, which is not on PATH{advice}.")
        return Venv(here.contents(stack, lock, own))

    @contextmanager
    def turn(
        self, cell: Cell, environment: Environment, gpus: Sequence[Gpu], share: bool
    ) -> Iterator[Turn]:
        stack, count = cell.stack, cell.stack.gpus if gpus else 0
        nvidia.require_one_slice(gpus, count)
        if isinstance(environment, apptainer.Image):
            environment.file()  # Convert the image first, so that no GPU idles meanwhile.
        with self._job(self._settings, count, self._queue) as held:
            ours = as_expected(_granted(held)[:count], gpus[0], count, held) if count else []
            room = Room(ours, self._settings.cpus_per_task, job.memory_of(self._settings))
            if isinstance(environment, apptainer.Image):
                yield apptainer.Contained(stack, environment, held).turn(room)
            else:
                assert isinstance(environment, ProcessEnvironment)
                yield _OnTheNode(stack, environment, held, ours).turn(room)


def _arrive() -> None:
    extra("slurm", "submitit")
    if not shutil.which("sbatch"):
        raise Unavailable("sbatch is not on PATH; run gpumatrix on one of Slurm's login nodes.")
    retried(job.reap)


def _granted(held: job.SlurmAllocation) -> list[Gpu]:
    """Unless Slurm confines devices, nvidia-smi shows other jobs' GPUs too."""
    devices = held.sh('printf %s "$CUDA_VISIBLE_DEVICES"').stdout
    if not (found := nvidia.granted(nvidia.discover(held), devices)):
        raise Unavailable(f"Slurm granted no NVIDIA GPU on {held.name}.")
    return found


def kinds_of_node(listing: str, partition: str) -> dict[tuple[str, str], list[str]]:
    """Nodes by the `gres` and `constraint` that ask for them. * marks the default partition."""
    kinds = defaultdict(list)
    for line in listing.splitlines():
        node, within, resources, features = line.split("|")
        if within.rstrip("*") in partition.split(",") if partition else within.endswith("*"):
            constraint = "" if features == "(null)" else "&".join(sorted(features.split(",")))
            for gres in re.findall(r"(?:^|,)(gpu(?::[\w.-]+?)?):\d+(?=$|[,(])", resources):
                kinds[gres, constraint].append(node)
    return {kind: sorted(set(nodes)) for kind, nodes in kinds.items()}
