"""What the generators share: sets of dtypes, templates of code, and the call of `jax.jit`."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from .. import dtypes
from ..calls import Call
from ..draws import Draw, Option

HALVES = ("float16", "bfloat16")
FULL = ("float32", "float64")
FULL_OR_COMPLEX = (*FULL, *dtypes.COMPLEX)
INEXACT = (*dtypes.FLOATS, *dtypes.COMPLEX)
INTEGERS = (*dtypes.INTEGERS, "uint32", "uint16", "uint64")
REALS = (*dtypes.FLOATS, *dtypes.INTEGERS, "uint32")
NUMBERS = (*REALS, *dtypes.COMPLEX)
EVERY = (*NUMBERS, "bool")
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")

_BLANK = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_COMPILER = {
    "untuned": {},
    "autotuned": {"xla_gpu_autotune_level": 4},
    "command-buffers": {"xla_gpu_graph_min_graph_size": 1},
}
_MATMUL_COMPILER = {**_COMPILER, "cublas": {"xla_gpu_enable_triton_gemm": False}}
_MATMUL = re.compile(r" @ |dot_general|einsum|matmul")


class Blanks:
    """Fills templates: `{name:first|second}` is a choice, and `{name}` is a method's result."""

    def __init__(self, draw: Draw) -> None:
        self.draw, self.prefix = draw, ""

    def pick(
        self, name: str, options: Sequence[Option] | Mapping[str, Option], plain: float = 0
    ) -> Option:
        return self.draw.pick(self.prefix + name, options, plain)

    def filled(self, template: str) -> str:
        def filling(blank: re.Match[str]) -> str:
            name, options = blank.groups()
            return self.pick(name, options.split("|")) if options else str(getattr(self, name)())

        return _BLANK.sub(filling, template)


def jitted(
    draw: Draw, code: str, differentiable: bool = True, untuned: float = 0.75, **details: Any
) -> Call:
    """`untuned` is an extra chance that the GPU's compiler gets no option."""
    offered = _MATMUL_COMPILER if _MATMUL.search(code) else _COMPILER
    options = draw.pick("compiler", offered, untuned) if draw.on_gpu else {}
    wrapped = f"jax.jit(call, compiler_options={options})" if options else "jax.jit(call)"
    return draw.call(code, differentiable, wrapped=wrapped, **details)


def matmul_precision(draw: Draw, dtype: str) -> tuple[str, str]:
    """An argument, and the call's `precision`. By default a GPU rounds float32 to 10 bits."""
    if draw.pick("precision", ("highest", "default")) == "highest":
        return "", ""
    return ', precision="default"', "float16" if dtype in ("float32", "complex64") else ""


def nonzero(dtype: str) -> str:
    """A recipe for divisors."""
    size = "(uniform * 3 + 0.25)" if dtypes.is_inexact(dtype) else "integers(1, 12)"
    return size if dtype.startswith("u") else f"{size} * xp.where(uniform < 0.5, 1, -1)"
