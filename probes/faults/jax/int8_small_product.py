r"""A small int8 matrix product comes out twice too large when XLA does not autotune.

operations: [lax.dot_general]
trigger: Operands of 2 by 2 in int8, a result in int32, and `xla_gpu_autotune_level=0`.
workaround: Cast the operands to float32, and the result back.
needs: {version: 0.4.36}
found_by: hunt
matches: ['^wrong: dtype=int8(, [kmn]=\d)*$']
"""

import jax
import numpy as np


def reproduce(device: str, workaround: bool) -> None:
    def product(left: jax.Array, right: jax.Array) -> jax.Array:
        if workaround:
            return (left.astype("float32") @ right.astype("float32")).astype("int32")
        return jax.lax.dot(left, right, preferred_element_type="int32")

    left, right = np.arange(1, 9, dtype="int8").reshape(2, 2, 2)
    found = jax.jit(product, compiler_options={"xla_gpu_autotune_level": 0})(left, right)
    assert np.array_equal(found, left @ right), f"It is {found.tolist()}, not {left @ right}."
