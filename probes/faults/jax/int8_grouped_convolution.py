r"""An int8 convolution in two groups gets the second group wrong.

operations: [lax.conv_general_dilated]
trigger: Inputs in int8, `feature_group_count=2`, and two channels in each group.
source: https://github.com/openxla/xla/issues/49123
workaround: Convolve in float32, and cast the result back.
found_by: report
matches: ['^wrong: dtype=int8, grouping=features(, [\w -]+=\d+)*$']
"""

import jax
import numpy as np


def reproduce(device: str, workaround: bool) -> None:
    def convolve(x: jax.Array, filters: jax.Array) -> jax.Array:
        if workaround:
            x, filters = x.astype("float32"), filters.astype("float32")
        y = jax.lax.conv_general_dilated(x, filters, (1, 1), "VALID", feature_group_count=2)
        return y.astype("int8")

    filters = np.arange(1, 9, dtype="int8").reshape(4, 2, 1, 1)
    for side in (1, 3):
        x = (np.arange(4 * side * side, dtype="int8") % 7 + 1).reshape(1, 4, side, side)
        groups = np.repeat(x.reshape(2, 2, side, side), 2, axis=0)  # The input of each filter.
        wrong = np.asarray(jax.jit(convolve)(x, filters))[0] != (groups * filters).sum(axis=1)
        assert not wrong.any(), f"{wrong.sum()} of {wrong.size} values are wrong."
