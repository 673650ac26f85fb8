"""cuDNN's attention with a window to the left also attends to every later position.

operations: [nn.dot_product_attention]
trigger: The implementation `cudnn`, a `local_window_size` of (n, 0), and no `is_causal`.
source: https://github.com/jax-ml/jax/pull/39576
workaround: Pass `is_causal=True` too.
needs: {version: 0.4.34, capability: 8.0}
found_by: hunt
matches: ['^wrong: (?!.*causal).*window=(left|far-left|own)']
"""

import jax
import numpy as np


def reproduce(device: str, workaround: bool) -> None:
    query, key, value = np.random.default_rng(0).standard_normal((3, 1, 16, 2, 64)).astype("f2")
    output = jax.nn.dot_product_attention(
        query, key, value, local_window_size=(3, 0), is_causal=workaround, implementation="cudnn"
    )
    error = np.abs(np.asarray(output)[:, 0] - value[:, 0]).max()  # It sees only itself.
    assert error < 0.05, f"The first position's output is off by {error:.2g}."
