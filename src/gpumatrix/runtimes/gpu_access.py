"""The three ways to hand a GPU to a container, and finding the one that works."""

import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from docker.types import DeviceRequest, Mount

from gpumatrix.engine import Engine
from gpumatrix.errors import BadInput, Lost, Unavailable, suggest
from gpumatrix.gpus import Gpu
from gpumatrix.machines import Machine
from gpumatrix.runtimes import driver_files

DRIVER_FOLDER = "/run/host-driver"
# The toolkit's own check would refuse what minor-version compatibility allows.
NO_CHECK = {"NVIDIA_DISABLE_REQUIRE": "true"}
# NVIDIA's images ask for every GPU, and its runtime grants that even where nobody else did.
NO_GPU = {"NVIDIA_VISIBLE_DEVICES": "void"}


@dataclass(frozen=True)
class Grant:
    options: dict[str, Any] = field(default_factory=dict)  # For creating the container.
    library_folder: str = ""


def toolkit(gpus: Sequence[Gpu], machine: Machine) -> Grant:
    capabilities = [["gpu", "compute", "utility"]]
    request = DeviceRequest(device_ids=[gpu.uuid for gpu in gpus], capabilities=capabilities)
    return Grant({"device_requests": [request]})


def cdi(gpus: Sequence[Gpu], machine: Machine) -> Grant:
    names = [f"nvidia.com/gpu={gpu.index}" for gpu in gpus]
    return Grant({"device_requests": [DeviceRequest(driver="cdi", device_ids=names)]})


def devices(gpus: Sequence[Gpu], machine: Machine) -> Grant:
    mounts = [
        Mount(f"{DRIVER_FOLDER}/{name}", str(file), type="bind", read_only=True)
        for name, file in driver_files.libraries(gpus[0].driver, machine).items()
    ]
    nodes = [f"{node}:{node}:rw" for node in driver_files.device_nodes(gpus, machine)]
    return Grant({"devices": nodes, "mounts": mounts}, DRIVER_FOLDER)


WAYS: dict[str, Callable[[Sequence[Gpu], Machine], Grant]] = {
    "toolkit": toolkit,
    "cdi": cdi,
    "devices": devices,
}


class GpuAccess:
    """Each way is tried for real, because Podman accepts a request that it then ignores."""

    def __init__(self, engine: Engine, machine: Machine) -> None:
        self._engine, self._machine = engine, machine
        self._lock = threading.Lock()
        self._chosen = ""
        forced = os.environ.get("GPUMATRIX_GPU_ACCESS")
        if forced and forced not in WAYS:
            raise BadInput(f"GPUMATRIX_GPU_ACCESS={forced}: {suggest(forced, WAYS)}")
        self._candidates = [forced] if forced else list(WAYS)

    def grant(self, gpus: Sequence[Gpu], image: str, check: Sequence[str]) -> Grant:
        with self._lock:
            self._chosen = self._chosen or self._choose(gpus, image, check)
        return WAYS[self._chosen](gpus, self._machine)

    def _choose(self, gpus: Sequence[Gpu], image: str, check: Sequence[str]) -> str:
        failures = []
        for name in self._candidates:
            try:
                grant = WAYS[name](gpus, self._machine)
                env = {"LD_LIBRARY_PATH": grant.library_folder, **NO_CHECK}
                code, output = self._engine.output_of(
                    image, check, environment=env, **grant.options
                )
            except Lost:
                raise
            except Unavailable as error:
                code, output = 1, str(error)
            if code == 0:
                return name
            failures.append(f"{name}: {output.strip().rpartition(chr(10))[2]}")
        raise Unavailable(f"No container can reach the GPU ({'; '.join(failures)}).")
