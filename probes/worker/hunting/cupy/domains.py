"""The dtypes that operations take, and the values for which they have one right answer."""

from __future__ import annotations

from typing import Callable, Mapping, Union

from ..dtypes import COMPLEX, is_inexact

Recipes = Union[str, Mapping[str, str]]
Domain = Callable[[str], Recipes]  # Of a dtype.

WIDE_FLOATS = ("float32", "float64")
FLOATS = (*WIDE_FLOATS, "float16")
BLAS = (*WIDE_FLOATS, *COMPLEX)
INEXACT = (*FLOATS, *COMPLEX)
INTEGERS = ("int32", "int64", "uint8", "int8", "int16", "uint16", "uint32", "uint64")
BITS = (*INTEGERS, "bool")
REALS = (*FLOATS, *INTEGERS)
NUMBERS = (*REALS, *COMPLEX)
ORDERED = (*REALS, "bool")
EVERY = (*NUMBERS, "bool")
STORED = (*EVERY, "bfloat16")
SIGNS = "xp.where(uniform < 0.5, 1, -1)"


def anything(dtype: str) -> Recipes:
    """Extreme values too."""
    return ""


def only(recipes: Recipes) -> Domain:
    return lambda dtype: recipes


def whole(dtype: str) -> str:
    """With ties and zeros. Their sums are exact in any order."""
    return {"b": "uniform < 0.5", "u": "integers(0, 6)"}.get(dtype[0], "integers(-5, 6)")


def tame(dtype: str) -> str:
    return "normal" if is_inexact(dtype) else whole(dtype)


def finite(dtype: str) -> Recipes:
    if not is_inexact(dtype):
        return whole(dtype)
    return {"ordinary": "normal", "whole": whole(dtype), "large": "normal * 50"}


def nonzero(dtype: str) -> str:
    size = "integers(1, 20) / 4" if is_inexact(dtype) else "integers(1, 6)"
    return size if dtype[0] in "bu" else f"{size} * {SIGNS}"


def quarters(dtype: str) -> str:
    """A quotient of these is whole, or far from it."""
    return "integers(-400, 401) / 4" if is_inexact(dtype) else whole(dtype)


def factors(dtype: str) -> str:
    """No order of multiplying them overflows. Odd integers wrap around, and never to zero."""
    if is_inexact(dtype):
        return f"xp.exp(normal / 256) * {SIGNS}"
    return "uniform < 0.99" if dtype == "bool" else "integers(0, 3) * 2 + 1"


def gappy(domain: Callable[[str], str]) -> Domain:
    """With NaNs. The judge excuses non-finite results if a recipe names one, so this does not."""
    return lambda dtype: f"xp.where(uniform < 0.2, xp.inf - xp.inf, {domain(dtype)})"


def mostly_zero(dtype: str) -> Recipes:
    shares = {"half": 0.5, "few": 0.02, "nearly-all": 0.99}
    return {label: f"(uniform < {share}) * integers(1, 6)" for label, share in shares.items()}
