"""Reductions and scans."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import (
    FULL,
    HALVES,
    MODERATE,
    affordable,
    applied,
    determinism,
    family,
    kernel,
    lines,
    shape_and_axis,
    switch,
)

_SIGNS = "integers(0, 2) * 2 - 1"  # Their products neither overflow nor vanish.
_WITH_NAN = "xp.where(uniform < 0.1, xp.nan, normal)"
_TAKE_INTEGERS = ("sum", "prod", "amax", "amin", "count_nonzero", "any", "all")


def _reduce(name: str, draw: Draw) -> Call:
    dtype = draw.dtype(dtypes.REALS if name in _TAKE_INTEGERS else dtypes.FLOATS)
    shape = draw.shape(least=2 if name in ("var_mean", "std") else 1)
    axes: dict[str, object] = {"last": -1, "first": 0}
    if name != "prod":
        axes["all"] = tuple(range(len(shape)))
    if len(shape) > 2:
        axes["second"] = 1
    if len(shape) > 2 and name != "prod":
        axes.update({"outer": (0, -1), "last-two": (-2, -1), "first-two": (0, 1)})
    recipes = {
        "prod": _SIGNS,
        "nansum": _WITH_NAN,
        "any": "uniform < 0.02",
        "all": "uniform > 0.02",
        "count_nonzero": "uniform < 0.5",
    }
    draw.array("x", shape, dtype, recipes.get(name) or MODERATE)
    options = {"dim": draw.pick("dim", axes)}
    if name != "count_nonzero":
        options["keepdim"] = switch(draw, "keepdim", plain=0.5)
    if name in ("var_mean", "std"):
        options["correction"] = draw.pick("correction", (None, 0, 0.5))
    if name == "linalg.vector_norm":
        options["ord"] = draw.pick("ord", (2, 1, 3, 0, "torch.inf", "-torch.inf"))
    reference = applied(f"torch.{name}", "x", **options)
    if name in ("sum", "mean", "linalg.vector_norm") and dtype in HALVES and draw.flag("widened"):
        options["dtype"] = "torch.float32"
    # A spread of 0 has no one gradient.
    return draw.call(applied(f"torch.{name}", "x", **options), name != "std", reference=reference)


def _extreme(name: str, draw: Draw) -> Call:
    """Of tied values, the first is promised."""
    dtype, (shape, axis) = draw.dtype(dtypes.REALS), shape_and_axis(draw)
    values = {"ordinary": "uniform * 100", "tied": "integers(0, 3)"}
    if dtypes.is_inexact(dtype):
        values["negative"] = "-uniform - 1"
    draw.array("x", shape, dtype, values)
    if name in ("argmax", "argmin", "aminmax") and draw.flag("whole"):
        return draw.call(f"x.{name}()", False)
    code = applied(f"x.{name}", dim=axis, keepdim=switch(draw, "keepdim", plain=0.5))
    return draw.call(code, name in ("max", "min"))


def _scan(name: str, draw: Draw) -> Call:
    dtype = draw.dtype(dtypes.FLOATS if name == "logcumsumexp" else dtypes.REALS)
    shape, axis = shape_and_axis(draw)
    if name in ("cummax", "cummin"):
        draw.array("x", shape, dtype, "uniform * 100")
        found = f"x.gather({axis}, at)"
        return draw.call(lines(f"y, at = x.{name}({axis})", f"return y, {found}"), False)
    # A GPU keeps a running sum in the input's own dtype.
    draw.require(dtype not in HALVES or shape[axis] <= 65)
    draw.require(name != "logcumsumexp" or dtype == "float64" or shape[axis] <= 70001)
    values = {"cumprod": _SIGNS, "logcumsumexp": "normal"}.get(name, "integers(-3, 4)")
    draw.array("x", shape, dtype, values)
    is_sound = dtype in FULL or name == "cumsum"
    return draw.call(f"x.{name}({axis})", is_sound, setup=determinism(draw))


def _cdist(draw: Draw) -> Call:
    dtype, batch, width = draw.dtype(FULL), draw.size("batch", 5), draw.size("width", 129)
    rows, others = draw.size("rows", 65), draw.size("other_rows", 65)
    draw.array("x", (batch, rows, width), dtype, "normal")
    draw.array("y", (batch, others, width), dtype, "normal + 12")  # No pair nearly coincides.
    call = draw.call(applied("torch.cdist", "x", "y", draw.pick("p", (2.0, 1.0, 3.0, 0.0, 1.5))))
    return affordable(draw, call, batch * rows * others * (10 * width + 50))


_REDUCTIONS = (*_TAKE_INTEGERS, "mean", "nansum", "var_mean", "std", "logsumexp")
GENERATORS = [
    *family(_reduce, (*_REDUCTIONS, "linalg.vector_norm")),
    *family(_extreme, ("max", "min", "argmax", "argmin", "aminmax")),
    *family(_scan, ("cumsum", "cumprod", "cummax", "cummin", "logcumsumexp")),
    kernel("cdist", _cdist),
]
