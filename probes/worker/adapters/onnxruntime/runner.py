"""Runs ONNX operators one at a time, on values that stay on the device."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import onnxruntime

from ...task import Unsupported
from . import onnx

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
_DTYPES = {f"tensor({name})": dtype for dtype, (_, name) in onnx.TYPES.items()}


@functools.lru_cache(maxsize=None)
def _kernels() -> set[tuple[str, str, str]]:
    """ONNX Runtime's own registry, as (provider, operator, dtype)."""
    return {
        (kernel.provider, kernel.op_name, _DTYPES.get(kind, kind))
        for kernel in onnxruntime.capi._pybind_state.get_all_opkernel_def()
        if not kernel.domain and kernel.version_range[0] <= onnx.OPSET <= kernel.version_range[1]
        for kinds in kernel.type_constraints.values()
        for kind in kinds
    }


def whole(*numbers: int) -> Any:
    return np.array(numbers, "int64")


class Value:
    def __init__(self, runner: Runner, inner: Any) -> None:
        self._runner, self.inner = runner, inner
        self.shape, self.dtype = tuple(inner.shape()), _DTYPES[inner.data_type()]

    def __add__(self, other: Value) -> Value:
        return self._runner.one("Add", self, other)

    def __sub__(self, other: Value) -> Value:
        return self._runner.one("Sub", self, other)

    def __mul__(self, other: Value | float) -> Value:
        factor = other if isinstance(other, Value) else self._runner.constant(other, self.dtype)
        return self._runner.one("Mul", self, factor)

    def __getitem__(self, where: Any) -> Value:
        picked = self
        for axis, index in reversed(list(enumerate(np.index_exp[where]))):
            if isinstance(index, int):
                picked = self._runner.one("Gather", picked, np.array(index, "int64"), axis=axis)
        return picked


class Runner:
    def __init__(self, device: str) -> None:
        self.device = device
        self._options: dict[str, str] = {}
        self._sessions: dict[bytes, Any] = {}

    def configure(self, options: dict[str, str]) -> None:
        self._options = options if self.device == "cuda" else {}
        self._sessions.clear()

    def upload(self, array: Any, dtype: str) -> Value:
        # On the CPU an OrtValue only borrows the array, so it gets a copy of its own.
        inner = onnxruntime.OrtValue.ortvalue_from_numpy(np.array(array), self.device, 0)
        return self.cast(Value(self, inner), dtype)

    def constant(self, number: float, dtype: str) -> Value:
        return self.upload(np.array(number, "float32" if dtype == "bfloat16" else dtype), dtype)

    def cast(self, value: Value, dtype: str) -> Value:
        return value if value.dtype == dtype else self.one("Cast", value, to=onnx.TYPES[dtype][0])

    def one(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        provider = PROVIDERS[self.device]
        fed = {f"in{n}": value for n, value in enumerate(inputs) if isinstance(value, Value)}
        dtype = list(fed.values())[-1 if operator == "Where" else 0].dtype
        if (provider, operator, dtype) not in _kernels():
            raise Unsupported(f"{provider} has no {operator} kernel for {dtype}.")
        described = [(v.dtype, v.shape) if isinstance(v, Value) else v for v in inputs]
        session = self.session(onnx.model(operator, described, count, attributes))
        binding = session.io_binding()
        for name, value in fed.items():
            binding.bind_ortvalue_input(name, value.inner)
        for number in range(count):
            binding.bind_output(f"out{number}", self.device)
        session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return [Value(self, inner) for inner in binding.get_outputs()]

    def session(self, model: bytes) -> Any:
        if model not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = 3
            if self.device == "cuda":
                # A bound output is copied to the GPU wherever it was made: this is the proof.
                options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
            providers = [(PROVIDERS[self.device], self._options)]
            self._sessions[model] = onnxruntime.InferenceSession(model, options, providers)
            self._sessions[model].disable_fallback()
        return self._sessions[model]
