"""A compiled slice of a slice reads the wrong window when its start is out of range.

operations: [jit]
trigger: A traced `roll` or dynamic slice, and then a dynamic slice whose start has to be clamped.
source: https://github.com/openxla/xla/issues/49121
workaround: Clip the start yourself, with `jnp.clip`.
devices: [gpu, cpu]
found_by: report
matches: ['^wrong: .*=(dynamic_slice|block|roll).*=(dynamic_slice|block|roll)']
"""

import jax
import numpy as np
from jax import numpy as jnp


def reproduce(device: str, workaround: bool) -> None:
    def window(values: jax.Array, shift: jax.Array, start: jax.Array) -> jax.Array:
        start = jnp.clip(start, 0, len(values) - 4) if workaround else start
        return jax.lax.dynamic_slice(jnp.roll(values, shift), [start], [4])

    values = np.arange(10, dtype="int32")
    output, expected = jax.jit(window)(values, 3, 9).tolist(), np.roll(values, 3)[-4:].tolist()
    assert output == expected, f"It read {output}, not {expected}."
