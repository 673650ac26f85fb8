"""Each cell gets a Job, and its workers are started in the pod through the exec API."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpumatrix.config.hosts import KubernetesEntry
from gpumatrix.hosts import gpus as nvidia
from gpumatrix.hosts.base import Connection, Offer, Turn
from gpumatrix.hosts.kubernetes import job, nodes
from gpumatrix.hosts.kubernetes.api import Api
from gpumatrix.hosts.remote import images
from gpumatrix.hosts.remote.checks import as_expected, retried
from gpumatrix.hosts.remote.cluster import Queue
from gpumatrix.hosts.remote.environment import RemoteEnvironment
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.lock import Lock, OwnWheels
from gpumatrix.model.matrix import Cell, Host, Matrix
from gpumatrix.model.stack import Stack
from gpumatrix.probing.lanes import Room
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.runtimes.docker.container import ImageEnvironment
from gpumatrix.util import threads
from gpumatrix.util.errors import Unavailable

_DRIVER_FOLDER = "/usr/local/nvidia/lib64"  # On Google's nodes. NVIDIA's runtime tells the loader.


class Kubernetes(Connection):
    def __init__(self, host: Host, matrix: Matrix) -> None:
        super().__init__(host, matrix)
        self._settings: KubernetesEntry = host.settings
        self._queue = Queue(self._settings)
        self._api, self._kinds = threads.once(self._arrive), threads.once(self._list_kinds)

    def _arrive(self) -> Api:
        api = Api(self._settings)
        retried(lambda: job.reap(api))
        return api

    def _list_kinds(self) -> list[nodes.Kind]:
        api, wanted = self._api(), (f"{k}={v}" for k, v in self._settings.node_selector.items())
        selector = ",".join([nodes.PRODUCT, *wanted])
        return nodes.kinds(retried(lambda: api.nodes(selector)))

    def _kind(self) -> nodes.Kind:
        """A host is one model and one driver. Of several, the most capable."""
        if not (kinds := self._kinds()):
            raise Unavailable("No node offers a whole GPU with GPU Feature Discovery's labels.")
        if not (fitting := [kind for kind in kinds if nvidia.is_declared(self.host, kind.gpu)]):
            found = "; ".join(f"{kind.gpu.name} with {kind.gpu.driver}" for kind in kinds)
            raise Unavailable(
                f"No node has the GPU and driver of host {self.host.name}; found {found}."
            )
        return max(fitting, key=lambda kind: nvidia.rank(kind.gpu))

    def check(self, here: Runtimes) -> None:
        self._api()
        for stack in (cell.stack for cell in self.matrix.cells if cell.host.name == self.host.name):
            self._require_image(here, stack)

    def _require_image(self, here: Runtimes, stack: Stack) -> None:
        name = self.host.name
        if stack.interpreter or isinstance(here.docker(), Unavailable):
            raise Unavailable(f"Host {name} runs only images, which need Docker on this machine.")
        if not (stack.image or self.host.registry):
            raise Unavailable(f"Host {name} needs a `registry` from which to pull images.")

    def gpus(self) -> list[Gpu]:
        kind = self._kind()
        return [kind.gpu] * kind.most_gpus

    def offers(self) -> list[Offer]:
        return [
            Offer(kind.gpu, kind.nodes, {"gpu": kind.gpu.name, "driver": kind.gpu.driver})
            for kind in self._kinds()
        ]

    def prepare(
        self, here: Runtimes, stack: Stack, lock: Lock | None, own: OwnWheels
    ) -> Environment:
        self._require_image(here, stack)
        return here.prepare(stack, lock, own)

    def _reference(self, environment: ImageEnvironment) -> str:
        """By digest, so that what runs is what the record names."""
        engine, image = environment.docker.engine, environment.image.id
        if self.host.registry:
            return images.push(engine, image, self.host.registry)
        if not (digests := engine.image(image).attrs["RepoDigests"]):
            raise Unavailable(f"{environment.name} is in no registry; give the host a `registry`.")
        repository = environment.name.partition("@")[0].rsplit(":", 1)[0]
        return str(max(digests, key=lambda digest: digest.startswith(repository)))

    @contextmanager
    def turn(
        self, cell: Cell, environment: Environment, gpus: Sequence[Gpu], share: bool
    ) -> Iterator[Turn]:
        assert isinstance(environment, ImageEnvironment)
        count, labels = (cell.stack.gpus, self._kind().labels) if gpus else (0, {})
        if count > len(gpus):
            raise Unavailable(f"The stack needs {count} GPUs, and no node has over {len(gpus)}.")
        image = self._reference(environment)
        held = job.PodAllocation(self._api(), self._settings, image, count, labels)
        with self._queue.holding(held, count):
            ours = as_expected(nvidia.discover(held), gpus[0], count, held) if count else []
            room = Room(ours, *job.cores_and_memory(self._settings))
            yield RemoteEnvironment(cell.stack, environment, held, _DRIVER_FOLDER).turn(room)
