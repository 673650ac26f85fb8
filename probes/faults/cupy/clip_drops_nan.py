"""`clip` loses a NaN that NumPy's keeps.

operations: [clip]
trigger: A NaN among the bounds; or among the values, where the upper bound is below the lower.
source: https://github.com/cupy/cupy/issues/9031
workaround: Use `minimum` and `maximum`.
found_by: hunt
matches: ['^wrong: .*values=non-finite']
"""

import cupy


def reproduce(device: str, workaround: bool) -> None:
    values, upper = cupy.array([cupy.nan, 2.0]), cupy.array([0.5, cupy.nan])
    clipped = cupy.minimum(cupy.maximum(values, 1), upper) if workaround else values.clip(1, upper)
    assert cupy.isnan(clipped).all(), f"It gave {clipped}, where NumPy gives NaN."
