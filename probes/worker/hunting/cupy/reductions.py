"""Reductions, scans, statistics, sorting and searching."""

from __future__ import annotations

from ..dtypes import COMPLEX
from . import domains as d
from .templates import Family

_REDUCED = "$f($x, axis=$axes, {keepdims?})"
_TOTAL = "$f($x, axis=$axes, dtype={accumulator: None|'$wide'}, {keepdims?})"
_SPREAD = "$f($x, axis=$axes, {ddof=0|1}, {keepdims?})"
_SCAN = "$f($x, axis=$axis_or_none, dtype={accumulator: None|'$wide'})"
_POSITION = "$f($x, axis=$axis_or_none, {keepdims?})"
_CUMULATIVE = "$f($x, axis=$axis, {include_initial?})"
_METHOD = "{method='linear'|'lower'|'higher'|'midpoint'}, {keepdims?}"
# Powers of two make each edge exact, in any precision.
_BINS = "{bins=8|1|64|4096}, range=(-4, 4)"

_ANY = Family()
_PICKS = Family(d.ORDERED, elementwise=True)  # Each result is one of the inputs.
_PRODUCTS = Family((*d.BLAS, *d.BITS), d.factors)
_GAPPY = Family(d.FLOATS, d.gappy(d.tame))
_TRUTHS = Family(values=d.mostly_zero)
_TIES = Family(d.REALS, d.finite)
_STATISTICS = Family(d.WIDE_FLOATS, d.finite, least=3)

_REDUCTIONS = [
    *_ANY.kernels({"sum": _TOTAL, "cumsum": _SCAN}, weight=4),
    *_ANY.kernels({"mean": _REDUCED, "var": _SPREAD}),
    *_PICKS.kernels({"max": _REDUCED, "argmax": _POSITION}, weight=3),
    *_PICKS.tables({"min": _REDUCED, "argmin": _POSITION}),
    *_PRODUCTS.kernels({"cumprod": _SCAN}),
    *_PRODUCTS.tables({"prod": _TOTAL, "cumulative_prod": _CUMULATIVE}),
    *_TRUTHS.kernels({"any": _REDUCED, "count_nonzero": "$f($x, axis=$axes)"}),
    *_TRUTHS.tables({"all": _REDUCED}),
    *_ANY.tables(
        {
            "std": _SPREAD,
            "cumulative_sum": _CUMULATIVE,
            "add.reduce": "$f($x, axis=$axis, {keepdims?})",
            "add.accumulate": "$f($x, axis=$axis)",
            "diff": "$f($x, {n=1|2|3}, axis=$axis{ends: |, prepend=$z|, append=$z})",
            "array_equal": "$f($x, {other: x.copy()|$z})",
        }
    ),
    *Family(d.NUMBERS, d.tame).tables(
        {
            "ediff1d": "$f($x)",
            "average": "$f($x, axis=$axis_or_none, {weights=None|$weights}, {keepdims?})",
        }
    ),
    *Family(d.NUMBERS, d.tame, ranks=(2, 3, 4)).tables(
        {"trace": "$f($x, {offset=0|1|-1}, {axis1=0|-2}, axis2=-1)"}
    ),
    # CuPy takes differences of running sums, which only whole numbers keep exact.
    *Family((*d.WIDE_FLOATS, "int32", "int64"), d.whole).tables(
        {"add.reduceat": "$f($x, cp.arange(0, $length, {step: 2|5|64}), axis=$axis)"}
    ),
    *_GAPPY.tables(
        {
            "nansum nanmean nanmax nanmin": _REDUCED,
            "nanvar nanstd": _SPREAD,
            "nanargmax nanargmin": _POSITION,
            "nancumsum": _SCAN,
        }
    ),
    *_GAPPY._replace(dtypes=d.WIDE_FLOATS).kernels({"nanmedian": _POSITION}),
    *Family(d.WIDE_FLOATS, d.gappy(d.factors)).tables({"nanprod": _TOTAL, "nancumprod": _SCAN}),
    *_TIES.tables({"ptp": _REDUCED, "allclose": "$f($x, {other: x.copy()|$z}, 0, 0.25)"}),
    *_STATISTICS.tables(
        {
            "gradient": "$f($x, {spacing: 1.0|0.25}, axis=$axes, {edge_order=1|2})",
            "trapezoid": "$f($x, {dx=1.0|0.25}, axis=$axis)",
            "scipy.special.logsumexp": _REDUCED,
            "scipy.special.softmax scipy.special.log_softmax": "$f($x, axis=$axes)",
            "scipy.stats.trim_mean": "$f($x, 0.25, axis=$axis)",
            "scipy.stats.entropy": "$f($weights, axis=$axis)",
        }
    ),
    *Family(d.WIDE_FLOATS, d.only("ramp % 7 + uniform"), ranks=(2, 1), least=3).tables(
        {
            "scipy.stats.zscore": "$f($x, axis=$axis, {ddof=0|1})",
            "unwrap": "$f($x, axis=$axis, {period=8.0|4.0})",
        }
    ),
    *Family(d.BLAS, d.only("normal + ramp % 2"), ranks=(2,), least=5, stretches=False).tables(
        {"cov": "$f($x, {rowvar?}, {bias?})", "corrcoef": "$f($x, {rowvar?})"}
    ),
]

_SORTED = Family((*d.ORDERED, *COMPLEX), elementwise=True)
_FLAT = _TIES._replace(ranks=(1,))
# A huge call is mostly zeros, so each histogram is also returned without their bin.
_ORDERS = [
    *_SORTED.kernels(
        {"sort": "$f($x, axis=$axis_or_none)", "argsort": "$f($x, $axis_or_none, kind='stable')"},
        weight=3,
    ),
    # Within each side of a partition, any order is right.
    *_TIES._replace(elementwise=True).kernels(
        {
            "partition": "k = {kth: $length // 2|0|$length - 1|min(3, $length - 1)}; "
            "p = $f($x, k, $axis); return p[@k], cp.sort(p[@k:], $axis)",
            "argpartition": "k = {kth: $length // 2|0|$length - 1|min(3, $length - 1)}; "
            "return cp.take_along_axis($x, $f(x, k, $axis), $axis)[@k]",
        }
    ),
    *_TIES.kernels(
        {
            "unique": "return [v.ravel() for v in "
            "$f($x, {return_index?}, {return_inverse?}, return_counts=True)]",
            "quantile": f"$f($x, {{q: 0.5|0.25|1.0|[0.0, 0.75]}}, axis=$axes, {_METHOD})",
            "histogram": f"h, edges = $f($x, {_BINS}, {{weights=None|$weights}}, {{density?}}); "
            "return h, edges, h[len(h) // 2 + 1 :]",
            "isin": "$f($x, $points, {invert?})",
        }
    ),
    *_TIES.tables(
        {
            "median": _REDUCED,
            "percentile": f"$f($x, {{q: 50|25|100|[0, 75]}}, axis=$axes, {_METHOD})",
            "unique_values": "cp.sort($f($x))",
            "digitize": "$f($x, cp.arange(-3, 4), {right?})",
        }
    ),
    *_FLAT.kernels({"searchsorted": "$f(cp.sort($x), $points, {side='left'|'right'})"}, weight=2),
    *_FLAT.tables(
        {
            "intersect1d union1d setdiff1d setxor1d": "$f($x, $points)",
            "lexsort": "$f(cp.stack([$x, $z]))",
            "sort_complex": "$f($x)",
            "histogram2d": "$f($x, $z, bins=[cp.arange(-4.0, 5), cp.arange(-2.0, 3)])[0]",
            "histogramdd": "$f(cp.stack([$x, $z], 1), {bins=4|16}, range=[(-4, 4)] * 2)[0]",
        }
    ),
    *_FLAT._replace(dtypes=d.WIDE_FLOATS, values=d.tame).kernels(
        {"interp": "$f($points, cp.arange(1.0 - $length, 1) + 2, $x{ends: |, left=3, right=4})"}
    ),
    *Family(d.INTEGERS[:-1], d.only("integers(0, 100)"), ranks=(1,)).kernels(
        {"bincount": "h = $f($x, {weights=None|$weights}, {minlength=1|300}); return h, h[1:]"},
        weight=2,
    ),
    *_TRUTHS.kernels({"nonzero": "$f($x)"}, weight=2),
    *_TRUTHS.tables({"argwhere flatnonzero": "$f($x)"}),
    *_TRUTHS._replace(ranks=(1,)).tables({"trim_zeros": "$f($x, {trim='fb'|'f'|'b'})"}),
]

GENERATORS = _REDUCTIONS + _ORDERS
