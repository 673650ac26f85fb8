"""Operations that sum up, scan, order, search or count."""

from __future__ import annotations

from ...dtypes import FLOATS
from ..writing import EVERY, FULL, FULL_OR_COMPLEX, INEXACT, INTEGERS, NUMBERS, REALS
from .family import Family

_ALONG = "{x}, axis={axes}, keepdims={keepdims:False|True}"
_HOLES = {"ordinary": "normal", "holes": "xp.where(uniform < 0.2, xp.nan, normal)"}
# However many there are, their product stays in range.
_FACTORS = "xp.where(uniform < 0.5, 1, -1) * (1 + normal / 500)"
_TIES = {"ordinary": "normal * 4", "ties": "integers(-4, 9)"}
_METHODS = "method={method:'linear'|'lower'|'higher'|'midpoint'}"

ROWS = [
    *Family(EVERY).of(
        "numpy",
        {
            "sum": _ALONG + ", where={where:None|x != 0}",
            "any all count_nonzero": _ALONG,
            "array_equal": "{x}, {other:x|x[::-1]}",
        },
    ),
    *Family(NUMBERS).of(
        "numpy",
        {
            "mean": _ALONG,
            "cumsum": "{x}, {axis}",
            "diff": "{x}, {times:1|2|3}, {axis}",
            "ediff1d": "{x}",
        },
    ),
    *Family(INEXACT, {"ordinary": "normal", "shifted": "normal + 5"}, least=2).of(
        "numpy",
        {
            "var std": _ALONG + ", ddof={ddof:0|1}",
            "average": "{x}, {axes}, {weights}",
            "trapezoid": "{x}, dx={dx:1.0|0.25}, axis={axis}",
            "gradient": "{x}, axis={axis}",
        },
    ),
    *Family((*FULL_OR_COMPLEX, *INTEGERS), _FACTORS).of(
        "numpy", {"prod nanprod": _ALONG, "cumprod nancumprod": "{x}, {axis}"}
    ),
    *Family((*REALS, "bool")).of(
        "numpy",
        {
            "max min": _ALONG,
            "argmax argmin": "{x}, {axis}, keepdims={keepdims:False|True}",
            "sort argsort": "{x}, {axis}, descending={descending:False|True}",
        },
    ),
    *Family(REALS, _TIES).of(
        "numpy",
        {
            "ptp": _ALONG,
            "lexsort": "({x}, {z}), {axis}",
            "partition": "jnp.take($({x}, {position}, {axis}), {position}, {axis})",
            "searchsorted": "{edges}, {x}, {side:'left'|'right'}, "
            "method={method:'scan'|'sort'|'compare_all'|'scan_unrolled'}",
            "digitize": "{x}, {edges}, right={right:False|True}",
            "isin": "{x}, {short}, invert={invert:False|True}",
        },
    ),
    *Family(REALS, _TIES, differentiable=False).of(
        "numpy",
        {
            "unique": "{x}, {index:False|True}, {inverse:False|True}, {counts:False|True}, "
            "size={size}, fill_value=0",
            "union1d": "{x}, {short}, size={size}, fill_value=0",
            "nonzero flatnonzero argwhere": "{x} > 1, size={size}",
            "extract": "{mask}, {x}, size={size}",
            "bincount": "{labels}.ravel(), length={length:7|3|100}",
        },
    ),
    *Family(FLOATS, _HOLES).of(
        "numpy",
        {"nansum nanmean nanmax nanmin": _ALONG, "nanargmax nanargmin nancumsum": "{x}, {axis}"},
    ),
    *Family(FULL, _HOLES).of(
        "numpy",
        {
            "nanvar nanstd median nanmedian": _ALONG,
            # These quantiles fall on their positions with no rounding.
            "quantile nanquantile": "{x}, {q:0.5|0.25|0.0|1.0}, {axis}, " + _METHODS,
            "percentile": "{x}, {q:50|25|100}, {axis}",
        },
    ),
    *Family(FULL, "normal * 4", differentiable=False).of(
        "numpy",
        {
            "histogram": "{x}, {edges}",
            "histogram2d": "{x}.ravel(), {z}.ravel(), [{edges}, edges]",
            "interp": "{x}, jnp.arange(-4, {short}.size - 4, dtype=v.dtype), v",
            "sort_complex": "{x} + 1j * {z}",
        },
    ),
    *Family(FULL, "uniform * 2").of(
        "numpy", {"unwrap": "{x} + 2 * np.pi * {labels}.astype(x.dtype), axis={axis}"}
    ),
    *Family(REALS, _TIES).of(
        "lax",
        {
            "argmax argmin": "{x}, {axis}, {index:'int32'|'uint32'}",
            "reduce_max reduce_min": "{x}, ({axis},)",
        },
    ),
    *Family((*FULL, *INTEGERS)).of("lax", {"reduce_sum": "{x}, ({axis},)"}),
    *Family((*INTEGERS, "bool")).of("lax", {"reduce_and reduce_or reduce_xor": "{x}, ({axis},)"}),
    *Family((*FULL, *INTEGERS), "normal", differentiable=False).of(
        "lax",
        {
            "reduce": "({x}, {z}), (x.dtype.type(0), x.dtype.type(0)), "
            "lambda a, b: (a[0] + b[0], a[1] + b[1]), ({axis},)"
        },
    ),
    *Family(FLOATS).of(
        "nn", {"softmax log_softmax": "{x}, {axes}", "logsumexp logmeanexp": _ALONG}
    ),
    *Family(FLOATS, "normal").of(
        "nn",
        {
            "glu": "jnp.concatenate([{x}, {z}], {axis}), {axis}",
            "one_hot": "{labels}, {classes:7|3|8}, dtype={dtype}, axis={where:-1|0}",
        },
    ),
    *Family(FULL, "normal * 3").of("scipy.special", {"logsumexp": "{x}, {axes}, {weights}"}),
    *Family(FULL, _TIES, differentiable=False).of(
        "scipy.stats",
        {
            "rankdata": "{x}, {method:'average'|'min'|'max'|'dense'|'ordinal'}, axis={axis}",
            "mode": "{x}, {axis}",
        },
    ),
]
