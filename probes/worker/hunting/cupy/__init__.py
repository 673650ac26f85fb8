"""CuPy's source text. With other module names, it is that of the reference."""

from __future__ import annotations

import re
from typing import Any, Sequence

from .. import dtypes, layouts
from ..calls import Call, Generator, Input, Shape
from ..dialect import first_row
from ..numpy_masters import NumpyMasters
from . import algebra, creation, elementwise, filters, moves, programs, reductions, spectra

_FAMILIES = (algebra, creation, elementwise, filters, moves, programs, reductions, spectra)
_SCIPY_MODULE = re.compile(r"\bcupyx\.(scipy(?:\.\w+)+)\.\w+\(")
# What the host lays out needs no kernel, and so no compilation.
_PLACE = """\
def place(x, shape, strides, offset, span):
    xp, strides = np if span < 2**24 else cp, [x.itemsize * step for step in strides]
    buffer, corner = xp.zeros(span, x.dtype), tuple(slice(-n, None) for n in x.shape)
    xp.lib.stride_tricks.as_strided(buffer[offset:], shape, strides)[corner] = xp.asarray(x)
    return cp.lib.stride_tricks.as_strided(cp.asarray(buffer)[offset:], shape, strides)"""


def _scipy_modules(code: str) -> list[str]:
    return sorted(set(_SCIPY_MODULE.findall(code)))


def _placed(each: Input, shape: Shape) -> str:
    if each.layout in layouts.BROADCAST and shape == each.shape:
        return f"cp.broadcast_to(cp.array({first_row(each)}), {shape})"
    if each.layout == layouts.DENSE and shape == each.shape:
        return f"cp.array({each})"
    strides, offset, span = layouts.placement(each.layout, shape)
    return f"place({each}, {shape}, {strides}, {offset}, {span})"


class CupyDialect(NumpyMasters):
    layouts = (*layouts.VIEWS, *layouts.REVERSED)
    calls_per_turn = 4  # Most calls compile a kernel, and every operation should have its turn.

    def generators(self, survey: Sequence[Any]) -> list[Generator]:
        return [each for module in _FAMILIES for each in module.GENERATORS]

    def preamble(self, call: Call, body: str) -> str:
        imports = ["import cupy as cp", *(f"import cupyx.{name}" for name in _scipy_modules(body))]
        helpers = [_PLACE] if re.search(r"(?<![\w.])place\(", body) else []
        return "\n".join([*imports, *self.masters_preamble(body), *helpers])

    def reference(self, call: Call) -> str:
        code = call.reference or call.code
        # SciPy may be missing, and then only this function may fail.
        imports = [f"import {name}" for name in _scipy_modules(code)]
        code = re.sub(r"\bcp\.", "np.", code).replace("cupyx.scipy.", "scipy.")
        if imports and not re.search(r"^return\b", code, re.M):
            code = f"return {code}"
        return "\n".join([*imports, code])

    def tested(self, call: Call, whole: Sequence[Shape] = (), function: str = "") -> str:
        shapes = whole or [each.shape for each in call.inputs]
        return f"got = {function or call.wrapped}({', '.join(map(_placed, call.inputs, shapes))})"

    def expected(self, call: Call, function: str, wide: bool) -> str:
        def argument(each: Input) -> str:
            dtype = dtypes.widest(each.dtype) if wide else each.dtype
            # Either way it is a copy, since a call may write to its inputs.
            return f"{each}.copy()" if dtype == each.dtype else f"{each}.astype(np.{dtype})"

        return f"want = {function}({', '.join(map(argument, call.inputs))})"

    def on_host(self, output: str, dtype: str) -> str:
        return f"cp.asnumpy({output}).astype(np.{dtype})"

    def wait(self) -> str:
        return "cp.cuda.Device().synchronize()"


DIALECT = CupyDialect
