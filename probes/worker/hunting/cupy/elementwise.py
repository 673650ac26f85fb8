"""Universal functions, and SciPy's special ones."""

from __future__ import annotations

import functools

from ..calls import Call, Generator
from ..draws import Draw
from . import domains as d
from .templates import Family

_UNARY = "$f($x)"
_BINARY = "$f($x, {other: $y|2})"
_EACH = Family(elementwise=True)
_REAL = _EACH._replace(dtypes=(*d.REALS, "bfloat16"))
_FLOAT = _EACH._replace(dtypes=d.FLOATS)
_BITS = _EACH._replace(dtypes=d.BITS)
_INTEGER = _EACH._replace(dtypes=d.INTEGERS)
_FINITE = _EACH._replace(dtypes=d.NUMBERS, values=d.finite)
_ANALYTIC = "exp expm1 exp2 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh"
_ANALYTIC += " arcsin arccos arctan arcsinh arccosh arctanh"


def _off_the_cuts(dtype: str) -> d.Recipes:
    """On a branch cut, the sign of a zero decides."""
    return "normal" if "complex" in dtype else ""


_UFUNCS = [
    *_EACH._replace(dtypes=d.STORED, values=_off_the_cuts).tables({_ANALYTIC: _UNARY}),
    *_EACH._replace(dtypes=d.STORED).tables(
        {
            "absolute negative positive conjugate real imag square rint": _UNARY,
            "isnan isinf isfinite isreal iscomplex": _UNARY,
            "subtract multiply equal not_equal": _BINARY,
            "less less_equal greater greater_equal": _BINARY,
        }
    ),
    *_REAL.tables(
        {
            "floor ceil trunc fix fabs cbrt sign signbit deg2rad rad2deg logical_not": _UNARY,
            "maximum minimum fmax fmin hypot arctan2 copysign logaddexp logaddexp2": _BINARY,
            "logical_and logical_or logical_xor heaviside": _BINARY,
            "clip": "$f($x, {low: 1|None}, {high: 3|$z})",
        }
    ),
    *_FLOAT.tables(
        {
            "modf isposinf isneginf": _UNARY,
            "nan_to_num": "$f($x, {nan=0.0|2.0}, posinf=7.0, neginf=-7.0)",
            "isclose": "$f($x, $y, {rtol=0.0|0.5}, atol=0.25, {equal_nan?})",
        }
    ),
    *_FLOAT._replace(values=d.finite).tables(
        {
            "sinc i0 frexp": _UNARY,
            "nextafter": "$f($x, $z)",
            "ldexp": "$f($x, $mask.astype('int32') * {exponent: 3|-3})",
        }
    ),
    *_EACH._replace(dtypes=d.BLAS, values=d.tame).tables({"angle": "$f($x, {deg?})"}),
    *_EACH._replace(dtypes=d.INEXACT, values=d.nonzero).tables({"reciprocal": _UNARY}),
    # Sixteenths are scaled exactly, so that each is rounded alike in any precision.
    *_EACH._replace(dtypes=d.WIDE_FLOATS, values=d.only("integers(-999, 999) / 16")).tables(
        {"around": "$f($x, {decimals=0|1|2})"}
    ),
    *_FINITE._replace(second=d.nonzero).tables({"divide": _BINARY}),
    *_FINITE._replace(dtypes=d.REALS, values=d.quarters, second=d.nonzero).tables(
        {"floor_divide remainder fmod divmod": _BINARY}
    ),
    *_FINITE._replace(values=d.nonzero, second=d.only("integers(0, 4)")).tables(
        {"power float_power": _BINARY}
    ),
    *_INTEGER._replace(values=d.whole).tables({"gcd lcm": _BINARY}),
    *_INTEGER._replace(second=d.only("integers(0, 7)")).tables({"left_shift right_shift": _BINARY}),
    *_INTEGER.tables({"bitwise_count": _UNARY}),
    *_BITS.tables({"invert": _UNARY, "bitwise_and bitwise_or bitwise_xor": _BINARY}),
    *_EACH._replace(dtypes=d.STORED).kernels(
        {"add": "$f($x, {other: $y|$z, out=$out|$z, out=$target|2})", "where": "$f($mask, $x, $y)"}
    ),
]

_ARGUMENTS = {
    "real": {"ordinary": "normal * 2", "small": "normal / 100", "wide": "uniform * 40 - 20"},
    "positive": {"ordinary": "uniform * 8 + 0.1", "wide": "uniform * 30 + 0.1"},
    "above-1": {"ordinary": "uniform * 8 + 1.1"},
    "unit": {"ordinary": "uniform * 0.98 + 0.01"},
    "few": {"ordinary": "integers(1, 5)"},
    "many": {"ordinary": "integers(5, 12)"},
}
_SPECIAL = {
    "real": "erf erfc erfcx expit log_expit ndtr log_ndtr expm1 exp2 exp10 exprel cbrt cosm1 sinc"
    " sindg cosdg tandg i0 i0e i1 i1e j0 j1 round gamma gammaln gammasgn rgamma digamma expi sici",
    "positive": "y0 y1 k0 k0e k1 k1e exp1 entr loggamma log1p shichi ellipkm1 cotdg lambertw",
    "above-1": "zetac",
    "unit": "erfinv erfcinv ndtri logit ellipk",
    "positive positive": "beta betaln gammainc gammaincc chdtr chdtrc pdtr pdtrc kl_div rel_entr",
    "positive unit": "gammaincinv gammainccinv chdtri poch boxcox boxcox1p inv_boxcox inv_boxcox1p",
    "positive real": "huber pseudo_huber",
    "real positive": "xlogy xlog1py",
    "real unit": "ellipj ellipkinc ellipeinc",
    "above-1 positive": "zeta",
    "above-1 unit": "binom",
    "few positive": "yn expn polygamma spherical_yn",
    "few unit": "pdtri",
    "real real real": "radian",
    "positive positive positive": "fdtr fdtrc gdtr gdtrc",
    "positive positive unit": "betainc betaincinv fdtri",
    "unit positive positive": "wright_bessel",
    "few many unit": "bdtr bdtrc bdtri nbdtr nbdtrc nbdtri lpmv",
}


def _special(name: str, arguments: str, draw: Draw) -> Call:
    shape, dtype = draw.shape((1, 2)), draw.dtype(d.WIDE_FLOATS)
    arrays = [
        draw.array(letter, shape, "int32" if kind in ("few", "many") else dtype, _ARGUMENTS[kind])
        for letter, kind in zip("xyz", arguments.split())
    ]
    code = f"cupyx.scipy.special.{name}({', '.join(map(str, arrays))})"
    return draw.call(code, differentiable=False, elementwise=True)


GENERATORS = _UFUNCS + [
    Generator(f"scipy.special.{name}", functools.partial(_special, name, arguments))
    for arguments, names in _SPECIAL.items()
    for name in names.split()
]
