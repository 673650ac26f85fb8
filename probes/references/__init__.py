"""Each operation in plain NumPy float64.

A reference returns its result and a pullback. The result is the array `y`, or a mapping of named
outputs. The pullback takes `dy` and returns the gradient of sum(y * dy) for each input, by name.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Pullback = Callable[[Array], dict[str, Array]]
Differentiable = tuple[Array, Pullback]
Result = tuple[Array | dict[str, Array], Pullback]


def no_gradient(dy: Array) -> dict[str, Array]:
    return {}


def unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    """Sum a gradient over the axes along which an input of `shape` was broadcast."""
    gradient = gradient.sum(axis=tuple(range(gradient.ndim - len(shape))))
    spread = tuple(axis for axis, size in enumerate(shape) if size == 1)
    return np.asarray(gradient.sum(axis=spread, keepdims=True))
