"""Operations on each element alone."""

from __future__ import annotations

from typing import Mapping, Sequence

from ...dtypes import COMPLEX, FLOATS
from ..writing import EVERY, FULL, INEXACT, INTEGERS, NUMBERS, REALS
from .family import Family

_POSITIVE = {"ordinary": "uniform * 4 + 0.1", "small": "uniform / 50 + 1e-3"}
_POSITIVE["large"] = "uniform * 60 + 1"
_MODERATE, _UNIT, _CHANCE = "uniform * 4 + 0.5", "uniform * 1.9 - 0.95", "uniform * 0.96 + 0.02"
_BITS = (*INTEGERS, "bool")


def _each(
    dtypes: Sequence[str], values: str | Mapping[str, str] = "", differentiable: bool = True
) -> Family:
    return Family(dtypes, values, (2, 1, 3, 4, 0), elementwise=True, differentiable=differentiable)


ROWS = [
    *_each(NUMBERS).of(
        "numpy",
        {
            "abs negative sign square conj real imag": "{x}",
            "add subtract multiply": "{x}, {y}",
            "divide": "{x}, {divisor}",
            "where": "{mask}, {x}, {y}",
            "select": "[{mask}, ~{mask} & ({z} != 0)], [{x}, {z}], 3",
        },
    ),
    *_each(INEXACT).of(
        "numpy",
        {
            "sin cos tan sinh cosh tanh arctan arcsinh exp exp2 expm1 reciprocal": "{x}",
            "isnan isinf isfinite": "{x}",
            "nan_to_num": "{x}, nan={nan:0.0|2.5}, posinf=9.0, neginf=-9.0",
        },
    ),
    *_each(INEXACT, _POSITIVE).of("numpy", {"sqrt log log2 log10 log1p": "{x}"}),
    *_each(INEXACT, _UNIT).of("numpy", {"arcsin arccos arctanh": "{x}"}),
    *_each(INEXACT, "uniform * 9 + 1.1").of("numpy", {"arccosh": "{x}"}),
    *_each(INEXACT, _MODERATE).of(
        "numpy", {"power": "{x}, {z}", "float_power": "{x}, {power:2|0.5|-1|3|-0.5|1.5}"}
    ),
    *_each(FLOATS).of(
        "numpy",
        {
            "floor ceil trunc rint fabs cbrt deg2rad rad2deg signbit isposinf isneginf": "{x}",
            "arctan2 hypot copysign logaddexp logaddexp2 heaviside": "{x}, {y}",
            "ldexp": "{x}, {exponents}",
        },
    ),
    *_each(FLOATS, "normal * 9", differentiable=False).of(
        "numpy", {"modf frexp round": "{x}", "nextafter": "{x}, {z}"}
    ),
    *_each(FULL, "normal * 3").of("numpy", {"sinc i0": "{x}", "isclose": "{x}, {z}, atol=1"}),
    *_each(COMPLEX, "normal").of("numpy", {"angle": "{x}, deg={degrees:False|True}"}),
    *_each(REALS).of(
        "numpy",
        {
            "maximum minimum fmax fmin": "{x}, {y}",
            "less less_equal greater greater_equal": "{x}, {y}",
            "clip": "{x}, {low:1|None|0}, {high:3|100}",
        },
    ),
    *_each((*FULL, *INTEGERS), "normal * 9", differentiable=False).of(
        "numpy", {"floor_divide remainder fmod divmod": "{x}, {divisor}"}
    ),
    *_each(EVERY).of(
        "numpy",
        {"equal not_equal logical_and logical_or logical_xor": "{x}, {y}", "logical_not": "{x}"},
    ),
    *_each(_BITS).of("numpy", {"bitwise_and bitwise_or bitwise_xor": "{x}, {y}", "invert": "{x}"}),
    *_each(INTEGERS).of(
        "numpy",
        {"left_shift right_shift": "{x}, {bits}", "gcd lcm": "{x}, {y}", "bitwise_count": "{x}"},
    ),
    *_each(INTEGERS).of(
        "lax",
        {
            "clz population_count": "{x}",
            "shift_left shift_right_logical shift_right_arithmetic": (
                "{x}, jnp.broadcast_to({bits}, x.shape)"
            ),
            "div rem": "{x}, jnp.broadcast_to({divisor}, x.shape)",
        },
    ),
    *_each(NUMBERS).of("lax", {"integer_pow": "{x}, {power:2|3|0|1|4|7}"}),
    *_each(REALS).of(
        "lax",
        {
            "clamp": "jnp.minimum({z}, 2), {x}, jnp.full_like(x, 2)",
            "select_n": "{exponents} % 3, {x}, {z}, x + z",
        },
    ),
    *_each(FLOATS).of(
        "lax",
        {
            "erf erfc logistic bessel_i0e bessel_i1e": "{x}",
            "round": "{x}, lax.RoundingMethod.{method:AWAY_FROM_ZERO|TO_NEAREST_EVEN}",
        },
    ),
    *_each(FLOATS, _POSITIVE).of("lax", {"rsqrt lgamma digamma": "{x}"}),
    *_each(FLOATS, _UNIT).of("lax", {"erf_inv": "{x}"}),
    *_each(FULL).of("lax", {"complex": "{x}, {z}"}),
    *_each(FULL, "normal", differentiable=False).of(
        "lax", {"reduce_precision": "{x}, {exponent:8|5|4}, {mantissa:7|10|3|1}"}
    ),
    *_each(FLOATS).of(
        "nn",
        {
            "relu relu6 sigmoid softplus soft_sign silu log_sigmoid hard_tanh selu mish": "{x}",
            "sparse_plus": "{x}",
            "leaky_relu elu celu": "{x}, {slope:1.0|0.25|2.0}",
            "gelu": "{x}, approximate={approximate:True|False}",
        },
    ),
    # In half precision their sums round onto a kink, or cancel.
    *_each(FULL).of("nn", {"hard_sigmoid hard_silu sparse_sigmoid squareplus": "{x}"}),
    *_each(FULL).of("scipy.special", {"erf erfc expit ndtr log_ndtr i0e i1e": "{x}"}),
    *_each(FULL, _CHANCE).of("scipy.special", {"logit ndtri erfinv entr": "{x}"}),
    *_each(FULL, _MODERATE).of(
        "scipy.special",
        {
            "gamma gammaln digamma i0 i1 factorial": "{x}",
            "xlogy xlog1py rel_entr kl_div betaln beta poch": "{x}, {z}",
            "polygamma": "{order:1|0|2|3}, {x}",
            "multigammaln": "{x} + 2, {dimension:2|1|4}",
        },
    ),
    # Their gradients take seconds to compile.
    *_each(FULL, _MODERATE, differentiable=False).of(
        "scipy.special",
        {
            "zeta": "{x} + 1, {z}",
            "gammasgn": "{x} - 3",
            "spence": "{x}",
            "gammainc gammaincc": "{x}, {z}",
            "betainc": "{x}, {z}, {limit:0.5|0.125|0.875}",
        },
    ),
    *_each(FULL, _MODERATE).of(
        "scipy.stats",
        {
            "norm.logpdf norm.cdf norm.logcdf cauchy.logpdf laplace.cdf logistic.cdf": "{x}, {z}",
            "gamma.logpdf chi2.cdf t.logpdf": "{x}, {z}",
        },
    ),
]
