"""On the CPU, a compiled uint8 subtraction stops at 0 where it should wrap around.

operations: [jit]
trigger: Subtracting a maximum from some thousands of uint8 values, under `jit`.
workaround: Subtract in int32, and cast the result back.
devices: [cpu]
found_by: hunt
matches: ['^wrong: dtype=uint8.*(centre|peak|max)']
"""

import jax
import numpy as np


def reproduce(device: str, workaround: bool) -> None:
    def less_peak(x: jax.Array) -> jax.Array:
        x = x.astype("int32") if workaround else x
        return (x - x.max(2, keepdims=True)).astype("uint8")

    x = np.random.default_rng(0).integers(0, 100, (198, 6, 6)).astype("uint8")
    wrong = np.asarray(jax.jit(less_peak)(x)) != x - x.max(2, keepdims=True)
    assert not wrong.any(), f"{wrong.sum()} of {wrong.size} values are wrong."
