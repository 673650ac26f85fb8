"""This machine's GPUs, as its driver reports them, and turns at using them."""

import csv
import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from gpumatrix import knowledge, processes, versions
from gpumatrix.errors import Unavailable
from gpumatrix.matrix.model import Host

# A process that has just ended can stay on the driver's list for a moment.
_IDLE_PATIENCE = 3.0
_POLL = 0.25


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    driver: str
    capability: str
    memory: int  # Bytes; 0 where it is shared with the CPU.
    bus: str = ""
    exclusive: bool = False  # The compute mode admits one process at a time.


def _smi(query: str) -> list[list[str]]:
    done = processes.run(["nvidia-smi", query, "--format=csv,noheader,nounits"], timeout=60)
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())
        raise Unavailable(f"nvidia-smi failed: {said[:300]}")
    return list(csv.reader(filter(None, done.stdout.splitlines()), skipinitialspace=True))


def _has_nvidia_hardware() -> bool:
    return any(
        (device / "vendor").read_text().strip() == "0x10de"
        and (device / "class").read_text().startswith("0x03")
        for device in Path("/sys/bus/pci/devices").glob("*")
    )


def discover() -> list[Gpu]:
    """Every GPU. A GPU whose driver does not answer is an error, not a machine without one."""
    has_nodes = any(Path("/dev").glob("nvidia[0-9]*"))
    if not shutil.which("nvidia-smi"):
        if has_nodes:
            raise Unavailable("This machine has an NVIDIA GPU, but nvidia-smi is not on PATH.")
        return []
    try:
        rows = _smi(
            "--query-gpu=index,uuid,name,driver_version,memory.total,pci.bus_id,compute_mode"
        )
    except Unavailable:
        if has_nodes or _has_nvidia_hardware():
            raise
        return []
    try:
        levels = {row[0]: row[1] for row in _smi("--query-gpu=uuid,compute_cap")}
    except Unavailable:  # Drivers before 510 do not know this field.
        levels = {}
    return [
        Gpu(
            index,
            uuid,
            name,
            driver,
            capability=levels.get(uuid) or knowledge.capability(name) or "",
            memory=int(mebibytes) << 20 if mebibytes.isdigit() else 0,
            bus=bus,
            exclusive=mode != "Default",
        )
        for index, uuid, name, driver, mebibytes, bus, mode in rows
    ]


def _is(gpu: Gpu, device: str) -> bool:
    return device == gpu.index or (device.startswith("GPU-") and gpu.uuid.startswith(device))


def _is_model(gpu: Gpu, declared: str) -> bool:
    by_level = declared.lower().lstrip("sm_").replace(".", "") == gpu.capability.replace(".", "")
    return by_level or knowledge.gpu_words(declared) <= knowledge.gpu_words(gpu.name)


def of_host(host: Host, present: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that a host entry means, checked against what it declares."""
    for device in host.devices:
        if not any(_is(gpu, device) for gpu in present):
            raise Unavailable(f"Host {host.name} declares GPU {device}, which is absent.")
    # A scheduler grants GPUs through this variable, so it bounds "every GPU".
    granted = os.environ.get("CUDA_VISIBLE_DEVICES")
    devices = host.devices or (None if granted is None else granted.replace(" ", "").split(","))
    chosen = [gpu for gpu in present if devices is None or any(_is(gpu, d) for d in devices)]
    if (host.driver or host.gpu) and not chosen:
        raise Unavailable(f"Host {host.name} declares a GPU or driver, and this machine has none.")
    if host.driver and not versions.in_series(chosen[0].driver, host.driver):
        raise Unavailable(
            f"Host {host.name} declares driver {host.driver}, but has {chosen[0].driver}."
        )
    if host.gpu and not (matching := [gpu for gpu in chosen if _is_model(gpu, host.gpu)]):
        raise Unavailable(f"Host {host.name} declares GPU {host.gpu}, but has {chosen[0].name}.")
    if host.gpu:
        chosen = matching
    # A host is one model. Of several, the most capable; `gpu:` or `devices:` picks another.
    best = max(chosen, key=lambda gpu: (versions.numbers(gpu.capability), gpu.memory), default=None)
    if host.devices and len({gpu.name for gpu in chosen}) > 1:
        raise Unavailable(f"Host {host.name} mixes GPU models; give each model its own host.")
    return [gpu for gpu in chosen if best and gpu.name == best.name]


def _busy() -> set[str]:
    # Inside a container the driver may list no processes, so memory in use counts too.
    working = {row[0] for row in _smi("--query-compute-apps=gpu_uuid")}
    filled = {
        uuid
        for uuid, used, total in _smi("--query-gpu=uuid,memory.used,memory.total")
        if used.isdigit() and total.isdigit() and int(used) > int(total) / 4
    }
    return working | filled


def _turn(gpu: Gpu) -> FileLock:
    # Outside the cache folder, so that runs by different users take turns too.
    return FileLock(Path(tempfile.gettempdir(), f"gpumatrix-{gpu.uuid}.lock"), mode=0o666)


@contextmanager
def lease(candidates: Sequence[Gpu], count: int, share: bool) -> Iterator[list[Gpu]]:
    """Hold `count` idle GPUs. This waits for other cells, but not for other programs."""
    if len(candidates) < count:
        raise Unavailable(f"The stack needs {count} GPUs, and the host has {len(candidates)}.")
    busy_since = None
    while True:
        processes.check_interrupt()
        with ExitStack() as held:
            chosen, waiting, busy = [], 0, None
            for gpu in candidates:
                with ExitStack() as trial:
                    try:
                        trial.enter_context(_turn(gpu).acquire(blocking=False))
                    except Timeout:
                        waiting += 1
                        continue
                    busy = busy if busy is not None else set() if share else _busy()
                    if gpu.uuid not in busy:
                        chosen.append(gpu)
                        held.push(trial.pop_all())
                if len(chosen) == count:
                    yield chosen
                    return
        if len(chosen) + waiting >= count:
            busy_since = None
        elif time.monotonic() - (busy_since := busy_since or time.monotonic()) > _IDLE_PATIENCE:
            raise Unavailable("The GPU is busy with another program; --share-gpu runs beside it.")
        time.sleep(_POLL)
