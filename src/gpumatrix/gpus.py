"""A machine's GPUs, as its driver reports them, and turns at using them."""

import csv
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from gpumatrix import knowledge, processes, versions
from gpumatrix.errors import Lost, Unavailable
from gpumatrix.machines import HERE, Machine
from gpumatrix.matrix.model import Host

# A process that has just ended can stay on the driver's list for a moment.
_IDLE_PATIENCE = 3.0
_NOT_FOUND = 127
_FIELDS = "index,uuid,name,driver_version,memory.total,pci.bus_id,compute_mode"
# Google's nodes give a pod the program, but leave it off the PATH.
_SMI = 'PATH=$PATH:/usr/local/nvidia/bin; nvidia-smi "$1" --format=csv,noheader,nounits'
_HAS_NODES = "ls /dev/nvidia[0-9]*"
_HAS_HARDWARE = """
for vendor in $(grep -lx 0x10de /sys/bus/pci/devices/*/vendor); do
  grep -q ^0x03 "${vendor%/*}/class" && exit
done
false"""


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


class _NoProgram(Unavailable):
    pass


def _smi(machine: Machine, kind: str, fields: str) -> list[list[str]]:
    done = machine.sh(_SMI, f"--query-{kind}={fields}")
    if done.returncode == _NOT_FOUND:
        raise _NoProgram(f"There is an NVIDIA GPU on {machine.name}, but no nvidia-smi on PATH.")
    if done.returncode:
        said = " ".join((done.stdout + done.stderr).split())
        raise Unavailable(f"nvidia-smi failed: {said[:300]}")
    rows = csv.reader(done.stdout.splitlines(), skipinitialspace=True)
    return [row for row in rows if len(row) == len(fields.split(","))]


def discover(machine: Machine = HERE) -> list[Gpu]:
    """Every GPU. A GPU whose driver does not answer is an error, not a machine without one."""
    try:
        rows = _smi(machine, "gpu", _FIELDS)
    except Lost:
        raise
    except Unavailable as error:
        signs = [_HAS_NODES] if isinstance(error, _NoProgram) else [_HAS_NODES, _HAS_HARDWARE]
        if any(machine.sh(sign).returncode == 0 for sign in signs):
            raise
        return []
    try:
        levels = {row[0]: row[1] for row in _smi(machine, "gpu", "uuid,compute_cap")}
    except Lost:
        raise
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


def among(present: Sequence[Gpu], devices: Sequence[str]) -> list[Gpu]:
    """Those that these indices or UUIDs name."""
    return [gpu for gpu in present if any(_is(gpu, device) for device in devices)]


def _is_model(gpu: Gpu, declared: str) -> bool:
    by_level = declared.lower().lstrip("sm_").replace(".", "") == gpu.capability.replace(".", "")
    return by_level or knowledge.gpu_words(declared) <= knowledge.gpu_words(gpu.name)


def is_declared(host: Host, gpu: Gpu) -> bool:
    of_driver = not host.driver or versions.in_series(gpu.driver, host.driver)
    return of_driver and (not host.gpu or _is_model(gpu, host.gpu))


def rank(gpu: Gpu) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    return versions.numbers(gpu.capability), gpu.memory, versions.numbers(gpu.driver)


def of_host(host: Host, present: Sequence[Gpu]) -> list[Gpu]:
    """The GPUs that a host entry means, checked against what it declares."""
    for device in host.devices:
        if not among(present, [device]):
            raise Unavailable(f"Host {host.name} declares GPU {device}, which is absent.")
    # A scheduler grants GPUs through this variable, so it bounds "every GPU".
    granted = os.environ.get("CUDA_VISIBLE_DEVICES") if host.via == "local" else None
    devices = host.devices or (None if granted is None else granted.replace(" ", "").split(","))
    chosen = list(present) if devices is None else among(present, devices)
    if (host.driver or host.gpu) and not chosen:
        where = "this machine" if host.via == "local" else "it"
        raise Unavailable(f"Host {host.name} declares a GPU or driver, and {where} has none.")
    if host.driver and not versions.in_series(chosen[0].driver, host.driver):
        raise Unavailable(
            f"Host {host.name} declares driver {host.driver}, but has {chosen[0].driver}."
        )
    if host.gpu and not (matching := [gpu for gpu in chosen if _is_model(gpu, host.gpu)]):
        raise Unavailable(f"Host {host.name} declares GPU {host.gpu}, but has {chosen[0].name}.")
    if host.gpu:
        chosen = matching
    # A host is one model. Of several, the most capable; `gpu:` or `devices:` picks another.
    best = max(chosen, key=rank, default=None)
    if host.devices and len({gpu.name for gpu in chosen}) > 1:
        raise Unavailable(f"Host {host.name} mixes GPU models; give each model its own host.")
    return [gpu for gpu in chosen if best and gpu.name == best.name]


def _busy(machine: Machine) -> set[str]:
    # Inside a container the driver may list no processes, so memory in use counts too.
    working = {row[0] for row in _smi(machine, "compute-apps", "gpu_uuid")}
    filled = {
        uuid
        for uuid, used, total in _smi(machine, "gpu", "uuid,memory.used,memory.total")
        if used.isdigit() and total.isdigit() and int(used) > int(total) / 4
    }
    return working | filled


def lock_name(gpu: Gpu) -> str:
    """In the temporary folder, not the cache, so that runs by different users take turns too."""
    return f"gpumatrix-{gpu.uuid.replace('/', '-')}.lock"


@contextmanager
def _turn_here(gpu: Gpu) -> Iterator[bool]:
    lock = FileLock(Path(tempfile.gettempdir(), lock_name(gpu)), mode=0o666)
    with suppress(Timeout):
        lock.acquire(blocking=False)
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def lease(
    candidates: Sequence[Gpu],
    count: int,
    share: bool,
    machine: Machine = HERE,
    turn: Callable[[Gpu], AbstractContextManager[bool]] = _turn_here,
) -> Iterator[list[Gpu]]:
    """Hold `count` idle GPUs. This waits for other cells, but not for other programs."""
    if len(candidates) < count:
        raise Unavailable(f"The stack needs {count} GPUs, and the host has {len(candidates)}.")
    busy_since = None
    while True:
        processes.check_interrupt()
        with ExitStack() as held:
            chosen, waiting, used = [], 0, None
            for gpu in candidates:
                with ExitStack() as trial:
                    if not trial.enter_context(turn(gpu)):
                        waiting += 1
                        continue
                    used = used if used is not None else set() if share else _busy(machine)
                    if gpu.uuid not in used:
                        chosen.append(gpu)
                        held.push(trial.pop_all())
                if len(chosen) == count:
                    yield chosen
                    return
        if len(chosen) + waiting >= count:
            busy_since = None
        elif time.monotonic() - (busy_since := busy_since or time.monotonic()) > _IDLE_PATIENCE:
            raise Unavailable("The GPU is busy with another program; --share-gpu runs beside it.")
        time.sleep(0.25 if machine is HERE else random.uniform(1, 3))
