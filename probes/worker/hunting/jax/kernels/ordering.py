"""Sorts, selections and scans. XLA picks other kernels for long rows and for many."""

from __future__ import annotations

import functools

from ... import dtypes
from ...calls import Call, Generator
from ...draws import Draw
from ..writing import FULL, FULL_OR_COMPLEX, INTEGERS, REALS, jitted

_KEYS = {"ordinary": "normal", "ties": "integers(-3, 4)", "ascending": "ramp / 64"}
_KEYS["infinite"] = "xp.where(uniform < 0.2, normal * xp.inf, normal)"


def _rows(draw: Draw) -> tuple[tuple[int, ...], int]:
    """A shape, and the axis to work along."""
    length = draw.size("length", 1025) * draw.pick("times", (1, 9, 64), 0.4)
    rows = draw.size("rows", 65)
    forms = {"last": ((rows, length), 1), "only": ((length,), 0), "first": ((length, rows), 0)}
    return draw.pick("axis", {**forms, "middle": ((2, length, rows), 1)})


def _sort(draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype((*REALS, "uint16", "bool")), _rows(draw)
    keys = {**_KEYS, "nan": "xp.where(uniform < 0.2, xp.nan, normal)"}
    draw.array("x", shape, dtype, keys if dtypes.is_inexact(dtype) else "")
    form = draw.pick("form", ("keys", "unstable", "descending", "positions", "pairs", "two-keys"))
    if form in ("pairs", "two-keys"):
        other = draw.pick("v.dtype", ("int32", "float32", "float16", "uint8", "int64"))
        draw.array("v", shape, other, "integers(0, 100)")
    code = {
        "keys": f"lax.sort(x, {axis})",
        "unstable": f"lax.sort(x, {axis}, is_stable=False)",
        "descending": f"jnp.argsort(x, {axis}, descending=True)",
        "positions": f"jnp.argsort(x, {axis})",
        "pairs": f"lax.sort_key_val(x, v, {axis})",
        "two-keys": f"lax.sort((x, v), {axis}, num_keys=2)",
    }[form]
    return jitted(draw, code, form != "unstable")


def _top_k(draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(REALS), _rows(draw)
    shape = (*shape[:axis], *shape[axis + 1 :], shape[axis])
    draw.array("x", shape, dtype, _KEYS if dtypes.is_inexact(dtype) else "")
    k = min(draw.pick("k", (1, 2, 3, 7, 8, 16, 17, 64, 300)), shape[-1])
    forms = {"values": f"lax.top_k(x, {k})[0]", "with-positions": f"lax.top_k(x, {k})"}
    if dtypes.is_inexact(dtype):  # These are exact on all but a TPU.
        forms.update({f"approx_{end}": f"lax.approx_{end}_k(x, {k})[0]" for end in ("max", "min")})
    code = draw.pick("form", forms)
    return jitted(draw, code, "approx" not in code)


def _cumulative(name: str, draw: Draw) -> Call:
    exact = (*FULL_OR_COMPLEX, *INTEGERS)
    offered = {"cumprod": exact, "cumlogsumexp": FULL, "associative_scan": exact}
    dtype, (shape, axis) = draw.dtype(offered.get(name, REALS)), _rows(draw)
    values = "1 + normal / 2000" if name == "cumprod" else "normal"
    draw.array("x", shape, dtype, values if dtypes.is_inexact(dtype) else "")
    operands = "jnp.add, x" if name == "associative_scan" else "x"
    code = f"lax.{name}({operands}, axis={axis}, reverse={draw.flag('reverse')})"
    # The others' gradients unroll a scan, which takes seconds to compile.
    is_cheap = name == "cumsum" or shape[axis] < 10
    return jitted(
        draw, code, is_cheap, reference=code.replace("associative_scan(jnp.add, ", "cumsum(")
    )


GENERATORS = [
    Generator("lax.sort", _sort, "kernel", 4),
    Generator("lax.top_k", _top_k, "kernel", 3),
    Generator("lax.cumsum", functools.partial(_cumulative, "cumsum"), "kernel", 3),
    *(
        Generator(f"lax.{name}", functools.partial(_cumulative, name), "kernel")
        for name in ("cummax", "cummin", "cumprod", "cumlogsumexp", "associative_scan")
    ),
]
