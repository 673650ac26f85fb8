"""JAX's source text. A call is jitted on the device, and its oracle runs it bare on the CPU."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .. import dtypes
from ..calls import Call, Generator, Input, Shape
from ..dialect import operand
from ..numpy_masters import NumpyMasters
from . import kernels, programs, tables

_VARIABLES = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    # Timing every algorithm takes seconds a call, so only the calls that ask for it do so.
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
}
_WIDE = re.compile(r"(int|float)64|complex128")
# Without the barrier, XLA would work out much of a backward pass on the host, as a constant.
_WITH_GRADIENTS = """\
def with_gradients(f, {inputs}):
    ys, pull = jax.vjp(lambda {marked}: jax.tree_util.tree_leaves(f({inputs})), {marked})
    dy = lambda y: lax.optimization_barrier({upstream})
    zero = lambda y: np.zeros(y.shape, jax.dtypes.float0)
    return [*ys, *pull([dy(y) if jnp.issubdtype(y.dtype, np.inexact) else zero(y) for y in ys])]"""
_UPSTREAM = {
    # Hashed positions, in eighths, which every dtype holds exactly.
    "random": '(lax.iota("uint32", y.size) ** 2 * np.uint32(2654435761) >> 28)'
    ".astype(y.dtype).reshape(y.shape) / 8 - 1",
    "ones": "jnp.ones(y.shape, y.dtype)",
    "output": "jnp.cos(y)",
}


def _needs_x64(call: Call) -> bool:
    return any(map(_WIDE.search, [call.code, *(each.dtype for each in call.inputs)]))


def _x64(is_on: bool) -> str:
    return f'jax.config.update("jax_enable_x64", {is_on})'


def _placed(each: Input, shape: Shape) -> str:
    if shape == each.shape:
        return f"jax.device_put({each})"
    return f"jnp.pad({each}, {[(whole - own, 0) for whole, own in zip(shape, each.shape)]})"


class JaxDialect(NumpyMasters):
    variables = _VARIABLES
    calls_per_turn, revisits = 2, 0  # Each call is compiled anew, so little is gained by staying.

    def generators(self, survey: Sequence[Any]) -> list[Generator]:
        return [*tables.GENERATORS, *kernels.GENERATORS, *programs.GENERATORS]

    def preamble(self, call: Call, body: str) -> str:
        if self.on_gpu:
            settings = (f'os.environ.setdefault("{k}", "{v}")' for k, v in _VARIABLES.items())
            lines = ["import os", *settings]
            # This raises where there is no GPU, so that the script cannot pass on the CPU.
            device = '"jax_default_device", jax.devices("gpu")[0]'
        else:
            lines, device = [], '"jax_platforms", "cpu"'
        lines += ["import jax", "from jax import lax, numpy as jnp", *self.masters_preamble(body)]
        lines.append(f"jax.config.update({device})")
        lines.append('jax.config.update("jax_default_matmul_precision", "highest")')
        if call.backward:
            inputs = ", ".join(each.name for each in call.inputs)
            marked = ", ".join(each.name for each in call.inputs if each.gradient)
            upstream = _UPSTREAM[call.backward]
            lines.append(_WITH_GRADIENTS.format(inputs=inputs, marked=marked, upstream=upstream))
        return "\n".join(lines)

    def tested(self, call: Call, whole: Sequence[Shape] = (), function: str = "") -> str:
        # A huge call needs 64-bit indices, and the small one beside it must have the same dtypes.
        is_wide = bool(whole or function) or _needs_x64(call)
        function = function or call.wrapped
        if call.backward:
            both = r"lambda *xs: with_gradients(\1, *xs)"
            function = re.sub(r"\b(call|reference)\b", both, function)
        arguments = map(_placed, call.inputs, whole or [each.shape for each in call.inputs])
        return f"{_x64(is_wide)}\ngot = {operand(function)}({', '.join(arguments)})"

    def expected(self, call: Call, function: str, wide: bool) -> str:
        arguments = [
            f'jax.device_put({each}.astype("{dtypes.widest(each.dtype)}"))'
            if wide and dtypes.is_inexact(each.dtype)
            else f"jax.device_put({each})"
            for each in call.inputs
        ]
        if call.backward:
            function, arguments = "with_gradients", [function, *arguments]
        return (
            f"{_x64(wide or _needs_x64(call))}\n"
            'with jax.default_device(jax.devices("cpu")[0]):\n'
            f"    want = {function}({', '.join(arguments)})"
        )

    def on_host(self, output: str, dtype: str) -> str:
        return f'np.asarray({output}).astype("{dtype}")'

    def wait(self) -> str:
        return "jax.block_until_ready(got)"


DIALECT = JaxDialect
