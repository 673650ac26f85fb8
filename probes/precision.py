"""How far a healthy kernel may stray, and rounding inputs to a dtype."""

import math

import numpy as np

from gpumatrix.probes.references import Array

# Half the gap between 1 and the next number.
UNIT_ROUNDOFF = {
    "float64": 2.0**-53,
    "float32": 2.0**-24,
    "tf32": 2.0**-11,
    "float16": 2.0**-11,
    "bfloat16": 2.0**-8,
}
# Products of these narrow types come out in a wider one.
WIDENED = {"int8": "int32", "float8_e4m3fn": "bfloat16"}
# Each one's significant bits, and the exponent of its smallest step.
_NOT_IN_NUMPY = {"bfloat16": (8, -133), "float8_e4m3fn": (4, -9)}


def tolerance(storage: str, terms: int, depth: int) -> float:
    """The bound on the largest difference over the largest reference value.

    Each of `depth` stages rounds its result to `storage`, and those errors add like a random
    walk. Each also sums up to `terms` values, in float32 or wider, and calls functions such as
    exp that are good to a few units in the last place.
    """
    if storage not in UNIT_ROUNDOFF:
        return 0.0
    accumulator = min(UNIT_ROUNDOFF[storage], UNIT_ROUNDOFF["float32"])
    stored = 4 * UNIT_ROUNDOFF[storage] * math.sqrt(depth)
    summed = accumulator * depth * (16 + 4 * math.sqrt(terms))
    return float(f"{stored + summed:.2g}")


def rounded(values: Array, dtype: str) -> Array:
    """`values` rounded to `dtype`, and held in float32 where NumPy lacks that type."""
    if dtype not in _NOT_IN_NUMPY:
        return values.astype(dtype)
    bits, smallest_step = _NOT_IN_NUMPY[dtype]
    step = 2.0 ** np.maximum(np.frexp(values)[1] - bits, smallest_step)
    return np.asarray(np.round(values / step) * step, np.float32)
