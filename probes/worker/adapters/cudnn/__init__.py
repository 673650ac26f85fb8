"""cuDNN itself, from 8.0, through ctypes. It tells a broken cuDNN from a broken framework."""

from __future__ import annotations

import contextlib
import ctypes
from typing import Any

from ... import driver
from ...task import HostArray, Task, Tensor
from ..base import Adapter, Call, forward, with_gradients
from . import library, memory, tensor
from .operations import Operations

_RELAXED_CAPTURE = 2


class CudnnAdapter(Adapter):
    def __init__(self) -> None:
        library.load()

    def versions(self) -> dict[str, str]:
        return {"version": ".".join(map(str, library.version()))}

    def start(self, device: str, frugal: bool) -> str:
        library.open_handle()
        return "gpu"

    def upload(self, array: HostArray) -> Tensor:
        return tensor.Tensor.of(array.values, array.dtype, array.channels_last)

    def download(self, tensor: Tensor) -> Any:
        return tensor.values()

    def device(self, tensor: Tensor) -> str:
        return "gpu"  # Its memory came from cuMemAlloc.

    def synchronize(self, outputs: dict[str, Tensor]) -> None:
        driver.call("cuCtxSynchronize")

    def in_new_thread(self) -> contextlib.AbstractContextManager[None]:
        return library.own_handle()

    def prepare(self, task: Task) -> Call:
        operations = Operations(task.mode)
        call = with_gradients(operations, task, forward(operations, task))
        if task.mode.get("stream"):
            return _on_side_stream(call)
        return _replayed(call) if task.mode.get("graph") else call


def _on_side_stream(call: Call) -> Call:
    def on_stream(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        with library.side_stream():
            return call(inputs)

    return on_stream


def _replayed(call: Call) -> Call:
    def replay(inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        with library.side_stream() as stream:
            # Captured on zeros, so that only the replay can give the right answer.
            slots = {name: given.like() for name, given in inputs.items()}
            for slot in slots.values():
                slot.memory.cleared()
            call(slots)
            graph = ctypes.c_void_p()
            driver.call("cuStreamBeginCapture_v2", stream, _RELAXED_CAPTURE)
            try:
                outputs = call(slots)
            finally:
                driver.call("cuStreamEndCapture", stream, ctypes.byref(graph))
            for name, given in inputs.items():
                memory.copy(slots[name].pointer, given.pointer, given.size)
            no_flags = ctypes.c_uint64(0)
            ready = driver.fetch(ctypes.c_void_p, "cuGraphInstantiateWithFlags", graph, no_flags)
            driver.call("cuGraphLaunch", ready, stream)
        driver.call("cuGraphExecDestroy", ready)
        driver.call("cuGraphDestroy", graph)
        return outputs

    return replay


ADAPTER = CudnnAdapter
