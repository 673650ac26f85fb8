"""The cores and main memory that this process may use."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from pathlib import Path

_ASSUMED_MEMORY = 8 * 2**30


def cores() -> int:
    found = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # A container's or a job's own limit.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        found = min(found, math.ceil(quota / period))
    return found


def host_memory() -> int:
    found = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    free = int(found[1]) * 1024 if found else _ASSUMED_MEMORY
    with suppress(OSError, ValueError):  # A container's or a job's own limit.
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free
