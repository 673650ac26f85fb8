"""Compiles and runs a jaxpr's references, on the CPU where that is affordable."""

from __future__ import annotations

import contextlib
import functools
import random
from typing import Any, Callable, Iterator

import jax
import numpy as np
from jax._src import xla_bridge

from ...hunting import dtypes
from ...machine import host_memory
from . import arrays, attention, contents
from .rounding import Draw, Exact, Rounded, drawn

_SMALL_WORK, _MOST_BESIDE_A_GPU, _MOST_WORK = 3e8, 1e9, 2e10
_HOST_BYTES_PER_OUTPUT = 48  # What comparing holds for each value.
# Most answers are explained by the first few. A fault must stand out from them all.
_COARSENESS = (0, 0, 1, 1) + (2,) * 14 + (0, 0)
_STRICT = {"xla_allow_excess_precision": False}  # Else XLA drops a cast down and up again.
# Where compiling takes far longer than running. On a CPU cell it also makes for other code.
_UNOPTIMISED = {"xla_backend_optimization_level": 0}


class Unaffordable(Exception):
    pass


@functools.lru_cache(maxsize=None)
def _cpu() -> Any:
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:  # JAX_PLATFORMS left it out. This one stays unknown to the program.
        return xla_bridge._init_backend("cpu").local_devices()[0]


def lowered(function: Callable[..., Any], device: Any, inputs: Any) -> Any:
    sharding = jax.sharding.SingleDeviceSharding(device)
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), inputs
    )
    return jax.jit(function, out_shardings=sharding, keep_unused=True).lower(*shapes)


class Reference:
    def __init__(self, jaxpr: Any, inputs: list[Any], tested: Any) -> None:
        self._jaxpr, self._inputs, self._tested = jaxpr, inputs, tested
        work = contents.work(jaxpr)
        # With nothing to widen, the same device and compiler would only agree with themselves.
        is_narrow = any(dtypes.widest(name) != name for name in contents.floats(jaxpr))
        is_for_gpu = is_narrow and tested.platform != "cpu" and work > _MOST_BESIDE_A_GPU
        if not is_for_gpu and work > _MOST_WORK:
            raise Unaffordable("Its reference would take too long.")
        self._device = tested if is_for_gpu else _cpu()
        self._options = {**_STRICT, **(_UNOPTIMISED if work < _SMALL_WORK or not is_narrow else {})}

    def _compiled(self, function: Callable[..., Any], *first: Any) -> Callable[..., list[Any]]:
        compiled = lowered(function, self._device, (*first, *self._inputs)).compile(self._options)
        needed = _HOST_BYTES_PER_OUTPUT * sum(aval.size for aval in self._jaxpr.out_avals)
        if self._device.platform == "cpu":
            needed += compiled.memory_analysis().temp_size_in_bytes
        if needed > 2**28 and needed > host_memory() / 2:
            raise Unaffordable("Its reference would take too much memory.")
        return lambda *first: list(map(np.asarray, compiled(*first, *self._inputs)))

    def exact(self) -> list[Any]:
        return self._compiled(arrays.as_function(self._jaxpr, Exact()))()

    def healthy(self) -> Iterator[tuple[list[Any], bool]]:
        """Other right answers, each with whether it is as precise as the computation itself."""
        if not contents.floats(self._jaxpr):
            return

        def rounded(draw: Draw, *inputs: Any) -> list[Any]:
            return arrays.as_function(self._jaxpr, Rounded(draw, self._tested.platform))(*inputs)

        run, seeds = self._compiled(rounded, drawn(None, 0)), random.Random(0)
        for turn, coarseness in enumerate(_COARSENESS):
            yield run(drawn(seeds if turn else None, coarseness)), not coarseness
        if self._device.platform != self._tested.platform:  # Else it has the kernels under test.
            with contextlib.suppress(Exception):  # A CPU lacks kernels for some narrow dtypes.
                yield self._compiled(arrays.as_function(self._jaxpr, attention.Unfused()))(), True
