"""How many lanes the machine has room for, and how much memory each may take."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from .. import driver
from ..sandbox import START_LIMIT, Died, Sandbox
from .lanes import Allowance, Broken

_GIB = 2**30
_OVERHEAD = _GIB * 3 // 4  # Of the GPU: a process's context and libraries, which no limit covers.
_LANE = _GIB  # Of the GPU, for the arrays of ordinary calls.
_HOST_LANE, _MOST_HOST = 2 * _GIB, 8 * _GIB
_USED = 0.92  # The rest is for the fresh processes that confirm findings.


def _host_memory() -> int:
    found = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    free = int(found[1]) * 1024 if found else _MOST_HOST
    with suppress(OSError, ValueError):  # A container's or a job's own limit.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free


def shared_out(cores: int, host: int, gpu: int) -> list[Allowance]:
    """The first lane has whatever the others leave of the GPU, which is at least half."""
    lanes, gpu = min(cores, host // _HOST_LANE), int(gpu * _USED)
    if gpu:
        lanes = min(lanes, 1 + gpu // 2 // (_LANE + _OVERHEAD))
    others = max(lanes - 1, 0)
    own = max(2 * _HOST_LANE, min(_MOST_HOST, host // (others + 1)))  # Few use theirs at once.
    first = max(gpu - others * (_LANE + _OVERHEAD) - _OVERHEAD, gpu // 2)
    return [Allowance(first, own), *[Allowance(gpu and _LANE, own)] * others]


def allowances(sandbox: Sandbox, device: str, cores: int) -> list[Allowance]:
    try:
        free = sandbox.call(driver.free_memory, limit=START_LIMIT) if device == "gpu" else 0
    except Died as death:
        raise Broken(f"The driver did not say how much memory is free. {death}") from None
    finally:
        sandbox.close()
    return shared_out(cores, _host_memory(), free)
