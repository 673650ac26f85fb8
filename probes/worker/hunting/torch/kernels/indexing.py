"""Reading and writing by index, and embeddings. A place is written twice only to accumulate."""

from __future__ import annotations

import math

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import (
    FEW_TERMS,
    HALVES,
    WHOLE,
    affordable,
    applied,
    determinism,
    family,
    resized,
    shape_and_axis,
    switch,
    word,
)

_KINDS = (*dtypes.FLOATS, "int32", "int64", "int8", "complex64")
_REALS = _KINDS[:-1]


def _index_dtype(draw: Draw) -> str:
    return draw.pick("index_dtype", ("int64", "int32"), plain=0.3)


def _indices(draw: Draw, name: str, shape: tuple[int, ...], length: int, dtype: str) -> None:
    draw.require(dtype == "int64" or length < 2**31)
    values = {"random": f"integers(0, {length})", "crowded": f"integers(0, 2) * {length - 1}"}
    draw.array(name, shape, dtype, values)


def _is_summable(dtype: str, terms: int) -> bool:
    """Atomic sums are kept in their own dtype, where a half stops growing."""
    return dtype not in HALVES or terms <= FEW_TERMS


def _read(name: str, draw: Draw) -> Call:
    dtype, (shape, axis), count = draw.dtype(_KINDS), shape_and_axis(draw), draw.size("count", 257)
    draw.array("x", shape, dtype, "uniform * 100")
    taken, is_gather = resized(shape, axis, count), name == "gather"
    kind = "int64" if is_gather else _index_dtype(draw)
    index = (count,)
    if is_gather and not draw.flag("expanded_index"):
        _indices(draw, "index", taken, shape[axis], kind)
        code = f"x.gather({axis}, index)"
    else:
        _indices(draw, "index", index, shape[axis], kind)
        spread = f"index.view({resized([1] * len(shape), axis, -1)}).expand({taken})"
        code = f"x.{name}({axis}, {spread if is_gather else 'index'})"
    if name == "__getitem__":
        at = f"index - {shape[axis]}" if draw.flag("negative") else "index"
        places = [at if i == axis % len(shape) else ":" for i in range(len(shape))]
        others = [i for i, place in enumerate(places) if place == ":"]
        if others and draw.flag("two_indices"):
            _indices(draw, "second", index, shape[others[0]], kind)
            places[others[0]] = "second"
        code = f"x[{', '.join(places)}]"
    call = draw.call(code, _is_summable(dtype, count), setup=determinism(draw))
    return affordable(draw, call, 50 * math.prod(taken))


def _write(name: str, draw: Draw) -> Call:
    is_reduce, is_scatter = name.endswith("reduce"), name.startswith("scatter")
    dtype, (shape, axis) = draw.dtype(_REALS if is_reduce else _KINDS), shape_and_axis(draw)
    options: dict[str, object] = {}
    is_sum = name.endswith("add") or (name == "index_put" and draw.flag("accumulate"))
    if is_reduce:
        ways = ("amax", "amin", "mean", "prod", *["sum"] * is_scatter)
        options["reduce"] = word(draw, "reduce", ways)
        options["include_self"] = not draw.flag("excluding_self")
        draw.require(dtypes.is_inexact(dtype) or options["reduce"] != '"mean"')
    if is_sum or is_reduce:
        is_half = dtype in HALVES
        count = draw.size("count", FEW_TERMS if is_half else 257, stretches=not is_half)
    else:
        count = min(draw.size("count", 257), shape[axis])
    given = resized(shape, axis, count)
    values = "integers(0, 2) * 2 - 1" if options.get("reduce") == '"prod"' else WHOLE
    draw.array("x", shape, dtype, values)
    draw.array("source", given, dtype, values)
    kind = "int64" if is_scatter or is_reduce or name == "index_copy" else _index_dtype(draw)
    if is_sum or is_reduce:
        _indices(draw, "index", given if is_scatter else (count,), shape[axis], kind)
    else:
        order = f"uniform.sort({axis if is_scatter else 0})[1] * {shape[axis] // count}"
        draw.array("index", given if is_scatter else (count,), kind, order)
    if name == "index_add":
        options["alpha"] = draw.pick("alpha", (None, 2, -1))
    code = applied(f"x.{name}", axis, "index", "source", **options)
    if name == "index_put":
        code = f"x.movedim({axis}, 0).index_put((index,), source.movedim({axis}, 0), {is_sum})"
    is_smooth = options.get("reduce") not in ('"amax"', '"amin"')  # Ties share their gradient.
    return draw.call(code, is_smooth, setup=determinism(draw))


def _masked(name: str, draw: Draw) -> Call:
    dtype, shape = draw.dtype(_KINDS), draw.shape()
    x = draw.array("x", shape, dtype, "uniform * 100")
    densities = {"half": "uniform < 0.5", "few": "uniform < 0.02", "all": "uniform < 2"}
    draw.array("mask", shape[-1:] if draw.flag("mask_of_rows") else shape, "bool", densities)
    if name == "masked_select":
        return draw.call("x.masked_select(mask)")
    draw.array("source", (x.elements,), dtype, WHOLE)
    return draw.call("x.masked_scatter(mask, source)")


def _embedding(name: str, draw: Draw) -> Call:
    dtype, rows, width = draw.dtype(), draw.size("rows", 257), draw.size("width", 257)
    bags, length, kind = draw.size("bags", 65), draw.size("length", 65), _index_dtype(draw)
    mode = word(draw, "mode", ("sum", "mean", "max")) if name == "embedding_bag" else None
    draw.array("weight", (rows, width), dtype, "normal")
    _indices(draw, "index", (bags, length), rows, kind)
    draw.require(kind == "int64" or bags * length < 2**31)
    padding = draw.pick("padding_idx", {"none": None, "first": 0, "last": -1}, plain=0.3)
    options: dict[str, object] = {"mode": mode, "padding_idx": padding}
    weight = "weight"
    if not mode:
        options["scale_grad_by_freq"] = switch(draw, "scale_grad_by_freq", plain=0.4)
    if draw.flag("max_norm", plain=0.7):  # It rewrites the rows that it reads.
        weight, options["max_norm"] = "weight.clone()", 1.5
        options["norm_type"] = draw.pick("norm_type", (2.0, 1.0, 3.0))
    flat = ""
    if mode and (step := draw.pick("offsets", {"none": 0, "even": 1, "with-empty-bags": 2})):
        options["include_last_offset"] = has_last = switch(draw, "include_last_offset")
        count = f"torch.arange({bags * step + bool(has_last)}, device=index.device)"
        options["offsets"], flat = f"({count} // {step} * {length}).to(index)", ".flatten()"
    if mode == '"sum"' and draw.flag("per_sample_weights"):
        options["per_sample_weights"] = (
            f"{draw.array('each', (bags, length), dtype, 'normal')}{flat}"
        )
    is_unique = mode != '"max"' or dtype not in HALVES  # Halves have ties.
    code = applied(f"F.{name}", f"index{flat}", weight, **options)
    call = draw.call(code, is_unique and _is_summable(dtype, bags * length // 4))
    return affordable(draw, call, 50 * bags * length * width)


_WRITES = ("scatter", "scatter_add", "scatter_reduce", "index_copy", "index_reduce")
GENERATORS = [
    *family(_read, ("gather", "index_select", "__getitem__"), weight=2),
    *family(_write, ("index_add", "index_put"), weight=2),
    *family(_write, _WRITES),
    *family(_masked, ("masked_select", "masked_scatter")),
    *family(_embedding, ("embedding", "embedding_bag"), "nn.functional.", weight=2),
]
