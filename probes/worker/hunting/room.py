"""How many lanes the machine has room for, and how much memory each may take."""

from __future__ import annotations

import math
from typing import NamedTuple

from .. import driver
from ..machine import cores, host_memory
from ..sandbox import START_LIMIT, Died, Sandbox
from .lanes import Allowance, Broken

_GIB = 2**30
_OVERHEAD = _GIB * 3 // 4  # Of the GPU: a process's context and libraries, which no limit covers.
_LANE, _PROGRAM_LANE = _GIB * 3 // 4, 3 * _GIB  # Of the GPU, for arrays.
_HEAVY_LANE = 40 * _GIB  # Enough for most calls of 2^32 elements.
_HOST_LANE, _MOST_HOST = 2 * _GIB, 8 * _GIB
_USED = 0.92  # The rest is for the fresh processes that confirm findings.


def compiles(index: int, lanes: int) -> bool:
    """Whether a lane runs programs. Only the last few do, and keep their compilers warm."""
    return index >= lanes - math.ceil(lanes / 3)


class Room(NamedTuple):
    lanes: list[Allowance]
    # Lanes that only run the others' huge calls. With none, each lane runs its own.
    heavy: list[Allowance]


def shared_out(cores: int, host: int, gpu: int) -> Room:
    """About half of the GPU, or more, is left for the huge calls."""
    gpu, most = int(gpu * _USED), max(1, min(cores, host // _HOST_LANE))
    own = max(2 * _HOST_LANE, min(_MOST_HOST, host // most))  # Few use theirs at once.
    if not gpu:
        return Room([Allowance(0, own)] * most, [])
    for lanes in range(most, 1, -1):
        shares = [_PROGRAM_LANE if compiles(index, lanes) else _LANE for index in range(lanes)]
        if (left := gpu - sum(shares) - lanes * _OVERHEAD) >= gpu * 0.45:
            heavy = max(1, min(left // _HEAVY_LANE, lanes // 4))
            large = Allowance(left // heavy - _OVERHEAD, own)
            return Room([Allowance(share, own) for share in shares], [large] * heavy)
    return Room([Allowance(max(gpu - _OVERHEAD, gpu // 2), own)], [])


def measured(sandbox: Sandbox, device: str, is_exclusive: bool) -> Room:
    """A GPU in exclusive mode takes one process at a time."""
    try:
        free = sandbox.call(driver.free_memory, limit=START_LIMIT) if device == "gpu" else 0
    except Died as death:
        raise Broken(f"The driver did not say how much memory is free. {death}") from None
    finally:
        sandbox.close()
    return shared_out(1 if is_exclusive else cores(), host_memory(), free)
