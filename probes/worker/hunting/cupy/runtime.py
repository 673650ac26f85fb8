"""CuPy's arrays, in a sandbox."""

from __future__ import annotations

from typing import Any

import cupy

from ..dialect import Runtime

_MOST_IDLE = 2**28


class CupyRuntime(Runtime):
    def start(self, device: str, memory: int) -> None:
        cupy.cuda.runtime.free(0)  # Creates the context.
        self._pool = cupy.get_default_memory_pool()
        self._pool.set_limit(size=memory)

    def reset(self) -> None:
        # A plan holds a work area, and a small array pins the huge block that it was cut from.
        if self._pool.total_bytes() > _MOST_IDLE:
            cupy.fft.config.get_plan_cache().clear()
            self._pool.free_all_blocks()

    def synchronize(self) -> None:
        cupy.cuda.Device().synchronize()

    def download(self, array: Any) -> tuple[Any, str]:
        values = cupy.asnumpy(array)
        name = values.dtype.name
        return values.astype("float32") if name == "bfloat16" else values, name

    def master(self, values: Any) -> Any:
        return values


RUNTIME = CupyRuntime
