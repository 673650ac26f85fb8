"""PyTorch's tensors, in a sandbox."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Sequence

import torch
import torch.fx.experimental.symbolic_shapes  # Or each sandbox would, at its first gradient.
import torch.utils._pytree

from ..dialect import Runtime
from . import op_db


class TorchRuntime(Runtime):
    def start(self, device: str, memory: int) -> None:
        self._on_gpu = device == "gpu"
        if self._on_gpu:
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, memory / total))

    def reset(self) -> None:
        cudnn = torch.backends.cudnn
        cudnn.enabled, cudnn.benchmark, cudnn.deterministic = True, False, False
        cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        # Older releases have no such switch, or call its default by the library's name.
        for library in ("cublas", "default") if self._on_gpu else ():
            with contextlib.suppress(AttributeError, RuntimeError):
                torch.backends.cuda.preferred_blas_library(library)
        if torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(False)
        if (dynamo := sys.modules.get("torch._dynamo")) and dynamo.utils.counters:
            dynamo.reset()
            dynamo.utils.counters.clear()

    def synchronize(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()

    def download(self, array: Any) -> tuple[Any, str]:
        tensor = torch.as_tensor(array).detach().cpu().resolve_conj().resolve_neg()
        name = str(tensor.dtype).replace("torch.", "")
        if name.startswith(("bfloat", "float8", "complex32")):
            tensor = tensor.to(torch.complex64 if tensor.is_complex() else torch.float32)
        return tensor.numpy(), name

    def master(self, values: Any) -> Any:
        return torch.from_numpy(values)

    def to_survey(self, wanted: Sequence[str]) -> list[int]:
        return op_db.places(wanted)

    def survey(self, key: int, device: str, may_run: bool) -> Any:
        return op_db.entry(key, "cuda" if device == "gpu" else "cpu", may_run)


RUNTIME = TorchRuntime
