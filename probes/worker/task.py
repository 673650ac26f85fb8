"""One probe, as the worker is told of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

Tensor = Any  # The framework's own array.


@dataclass(frozen=True)
class HostArray:
    """Values in row-major order. Those of a dtype that NumPy lacks are held in float32."""

    values: Any
    dtype: str
    channels_last: bool = False


@dataclass(frozen=True)
class Task:
    id: str
    operation: str
    dtype: str
    inputs: dict[str, HostArray]  # With `dy`, the weights of the sum that is differentiated.
    params: dict[str, Any]
    gradients: list[str]
    mode: dict[str, Any]
    time_limit: float
    source: str = ""  # Defines the operation, where that is one of the user's own.


class Unsupported(Exception):
    """This release lacks the operation. Raised after a check of its version or registry only."""


class Skipped(Exception):
    """The environment lacks something that the probe needs, such as a C compiler."""
