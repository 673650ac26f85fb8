"""What the worker asks of a framework."""

from __future__ import annotations

import contextlib
import functools
import re
from abc import ABC, abstractmethod
from typing import Any, Callable, Dict

from ..task import HostArray, Task, Tensor
from . import composites

Call = Callable[[Dict[str, Tensor]], Dict[str, Tensor]]


class Adapter(ABC):
    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The framework's `version` and, where the build says, its `cuda`."""

    @abstractmethod
    def start(self, device: str, frugal: bool) -> str:
        """Start up on "gpu" or "cpu", and return which it became. Frugal: hoard no memory."""

    @abstractmethod
    def upload(self, array: HostArray) -> Tensor: ...

    @abstractmethod
    def download(self, tensor: Tensor) -> Any:
        """A NumPy array; in float32 for a dtype that NumPy lacks."""

    @abstractmethod
    def device(self, tensor: Tensor) -> str:
        """Where the tensor was computed: "gpu" or "cpu"."""

    @abstractmethod
    def synchronize(self, outputs: dict[str, Tensor]) -> None: ...

    @abstractmethod
    def prepare(self, task: Task) -> Call:
        """The task's `with_gradients`, made to run in the task's modes."""

    def dtype(self, tensor: Tensor) -> str:
        return str(tensor.dtype)

    def in_new_thread(self) -> contextlib.AbstractContextManager[None]:
        """What a thread of its own needs around a call."""
        return contextlib.nullcontext()


def forward(operations: Any, task: Task) -> Call:
    """The task's operation, from named inputs to named outputs.

    `operations` has a method for each one, which takes the inputs and params as keywords.
    """
    if task.source:
        defined: dict[str, Any] = {}
        exec(compile(task.source, f"<{task.id}>", "exec"), defined)
        operation = functools.partial(defined[task.operation], operations)
    else:
        operation = getattr(operations, task.operation, None) or functools.partial(
            getattr(composites, task.operation), operations
        )

    def call(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        result = operation(**inputs, **task.params)
        return result if isinstance(result, dict) else {"y": result}

    return call


def with_gradients(operations: Any, task: Task, call: Call) -> Call:
    """Adds `dx`, for the gradient of x, to the outputs of a forward call."""
    if not task.gradients:
        return call

    def differentiated(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        fixed = {name: tensor for name, tensor in inputs.items() if name != "dy"}
        varied = {name: inputs[name] for name in task.gradients}
        outputs, gradients = operations.differentiate(
            lambda tensors: call({**fixed, **tensors}), varied, inputs["dy"]
        )
        return {**outputs, **{f"d{name}": gradient for name, gradient in gradients.items()}}

    return differentiated


def release(version: str) -> tuple[int, ...]:
    """(2, 9, 1) for "2.9.1+cu128"."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])
