"""JAX's arrays, in a sandbox."""

from __future__ import annotations

import ctypes
import os
from typing import Any

import jax
import numpy as np

from ... import driver
from ..dialect import Runtime

# Each executable that JAX keeps has memory maps of its own, of which a process has only so many.
_CALLS_PER_CLEARING = 100


def _limit_gpu_memory(memory: int) -> None:
    """JAX takes its limit as a share of the GPU, and reads it as its back end starts."""
    driver.call("cuInit", 0)
    total = driver.fetch(ctypes.c_size_t, "cuDeviceTotalMem_v2", 0).value
    os.environ.pop("XLA_CLIENT_MEM_FRACTION", None)  # JAX refuses to have both names.
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{min(1.0, memory / total):.6f}"


class JaxRuntime(Runtime):
    def start(self, device: str, memory: int) -> None:
        if device == "gpu":
            _limit_gpu_memory(memory)
        else:
            jax.config.update("jax_platforms", "cpu")
        self._device, self._calls = jax.devices(device)[0], 0  # Raises if there is none.
        # The compilers start their threads now, before the host's memory is limited.
        for each in {self._device, jax.devices("cpu")[0]}:
            (jax.device_put(np.ones(2, "float32"), each) + 1).block_until_ready()

    def reset(self) -> None:
        self._calls += 1
        if self._calls % _CALLS_PER_CLEARING == 0:
            jax.clear_caches()

    def synchronize(self) -> None:
        np.asarray(jax.device_put(np.ones(1, "float32"), self._device))

    def download(self, array: Any) -> tuple[Any, str]:
        values = np.asarray(array)
        name = values.dtype.name
        return values.astype("float32") if name.startswith(("bfloat", "float8")) else values, name

    def master(self, values: Any) -> Any:
        return values


RUNTIME = JaxRuntime
