"""Sorting, searching and counting."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, applied, family, kernel, lines, shape_and_axis, switch


def _keys(dtype: str) -> dict[str, str]:
    keys = {"ordinary": "uniform * 120", "tied": "integers(0, 4)", "ascending": "ramp % 120"}
    if dtype != "uint8":
        keys["signed"] = "uniform * 240 - 120"
    if dtypes.is_inexact(dtype):
        keys["infinite"] = "xp.where(uniform < 0.2, normal * xp.inf, normal)"
    return keys


def _select(name: str, draw: Draw) -> Call:
    """Among ties any place may be named, so what is compared is the value there."""
    dtype, (shape, axis) = draw.dtype(dtypes.REALS), shape_and_axis(draw)
    draw.array("x", shape, dtype, _keys(dtype), gradient=False)
    options: dict[str, object] = {"dim": axis}
    if name == "sort":
        options["descending"] = switch(draw, "descending")
        if draw.flag("stable"):
            return draw.call(applied("x.sort", **options, stable=True))
    if name in ("topk", "kthvalue"):
        length = shape[axis]
        counts = {"1": 1, "2": 2, "33": 33, "300": 300, "half": length // 2 + 1, "all": length}
        options["k"] = min(length, draw.pick("k", counts))
    results = ["y", f"x.gather({axis}, at)"]
    if name == "topk":
        options["largest"] = not draw.flag("smallest")
        if draw.flag("unsorted"):
            options["sorted"], results = False, [f"{each}.sort({axis})[0]" for each in results]
    if name in ("sort", "topk"):
        results.append(f"(at.sort({axis})[0].diff(dim={axis}) == 0).sum()")  # Places named twice.
    else:
        options["keepdim"] = True
    return draw.call(lines(applied(f"y, at = x.{name}", **options), f"return {', '.join(results)}"))


def _quantile(draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(FULL), shape_and_axis(draw)
    draw.array("x", shape, dtype, "normal", gradient=False)
    way = draw.pick("interpolation", ("linear", "lower", "higher", "midpoint"))
    shares = "x.new_tensor([0, 0.25, 0.5, 1])"  # Each gives a rank that is exact.
    return draw.call(f'x.quantile({shares}, {axis}, interpolation="{way}")')


def _unique(name: str, draw: Draw) -> Call:
    dtype, shape = draw.dtype((*dtypes.REALS, "bool")), draw.shape((1, 2, 3))
    # Integers, since a nudge of the input would part its ties, and so excuse any answer.
    draw.array("x", shape, "int32", {"few": "integers(0, 2)", "many": "integers(0, 120)"})
    options = {key: switch(draw, key) for key in ("return_inverse", "return_counts")}
    axis = draw.pick("dim", (None, 0, -1), plain=0.3)
    draw.require(axis is None or shape[axis] <= 70001)  # The CPU makes a tensor of each slice.
    return draw.call(applied(f"torch.{name}", f"x.to(torch.{dtype})", **options, dim=axis))


def _search(name: str, draw: Draw) -> Call:
    dtype, length = draw.dtype(dtypes.REALS), draw.size("boundaries", 1025)
    rows, count = draw.size("rows", 33), draw.size("values", 257)
    lead = (rows,) if name == "searchsorted" and draw.flag("batched") else ()
    draw.array("x", (rows, count), dtype, "integers(0, 120)", gradient=False)
    has_sorter = name == "searchsorted" and draw.flag("sorter")
    order = "integers(1, 119)" + ".sort(-1)[0]" * (not has_sorter)
    draw.array("edges", (*lead, length), dtype, order, gradient=False)
    options: dict[str, object] = {key: switch(draw, key) for key in ("right", "out_int32")}
    draw.require(length < 2**31 or not options["out_int32"])
    if name == "bucketize":
        return draw.call(applied("torch.bucketize", "x", "edges", **options))
    sorter = "edges.argsort(-1)" if has_sorter else None
    return draw.call(applied("torch.searchsorted", "edges", "x", **options, sorter=sorter))


def _histc(draw: Draw) -> Call:
    bins = draw.pick("bins", (4, 1, 64, 256, 1024, 16384, 65536))
    # Each lies in the middle of a bin, or outside them all.
    x = draw.array("x", draw.shape(), draw.dtype(FULL), f"integers(-2, {bins + 2}) + 0.5", False)
    draw.require(x.dtype == "float64" or x.elements <= 2**24)  # It counts in that dtype.
    return draw.call(f"x.histc({bins}, 0, {bins})")


def _bincount(draw: Draw) -> Call:
    dtype, count = draw.dtype(dtypes.INTEGERS), draw.size("count", 1025)
    is_wide = dtypes.bytes_of(dtype) >= 4
    bins = draw.pick("bins", (4, 1, 100, 1000, 20000, 100000)[: 6 if is_wide else 3])
    draw.array("x", (count,), dtype, f"integers(0, {bins})")
    weights = None
    if kind := draw.pick("weights", {"none": "", **{each: each for each in FULL}}):
        weights = draw.array("weights", (count,), kind, "integers(-3, 4)", gradient=False)
    least = draw.pick("minlength", (None, 7, 5000))
    return draw.call(applied("x.bincount", weights=weights, minlength=least))


def _nonzero(draw: Draw) -> Call:
    densities = {"half": "uniform < 0.5", "few": "uniform < 0.02", "all": "uniform < 2"}
    draw.array("x", draw.shape(), draw.dtype(dtypes.EVERY), densities, gradient=False)
    forms = {"matrix": "x.nonzero()", "tuple": "x.nonzero(as_tuple=True)"}
    forms["static"] = "x.nonzero_static(size=100, fill_value=-2)"
    return draw.call(draw.pick("form", forms))


def _isin(draw: Draw) -> Call:
    dtype = draw.dtype(dtypes.INTEGERS)
    draw.array("x", draw.shape((1, 2)), dtype, "integers(0, 120)")
    draw.array("among", (draw.size("among", 257),), dtype, "integers(0, 100)")
    return draw.call(applied("torch.isin", "x", "among", invert=switch(draw, "invert")))


GENERATORS = [
    *family(_select, ("sort", "topk"), weight=2),
    *family(_select, ("kthvalue", "median")),
    *family(_unique, ("unique", "unique_consecutive")),
    *family(_search, ("searchsorted", "bucketize")),
    kernel("quantile", _quantile),
    kernel("histc", _histc),
    kernel("bincount", _bincount),
    kernel("nonzero", _nonzero),
    kernel("isin", _isin),
]
