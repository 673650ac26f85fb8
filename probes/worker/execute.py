"""Runs one task on an adapter, in the ways that bring out state left behind."""

from __future__ import annotations

import base64
import contextlib
import threading
import time
import traceback
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from . import driver
from .adapters.base import Adapter, Call
from .task import HostArray, Skipped, Task, Tensor, Unsupported

_DIRTY_BYTES = (1 << 9, 1 << 12, 1 << 15, 1 << 18, 1 << 20, 1 << 22)
_WARM_THREADS = 8
_SECONDS_PER_REPEAT = 0.004  # Slow probes are repeated less.
_FEWEST_TIMINGS = 3
_LONGEST_HICCUP = 0.25  # Seconds.


def read_tasks(entries: list[dict[str, Any]], folder: Path) -> Iterator[Task]:
    for entry in entries:
        inputs = {
            name: HostArray(
                np.fromfile(folder / spec["file"], spec["stored"]).reshape(spec["shape"]),
                spec["dtype"],
                entry["mode"].get("channels_last", False) and len(spec["shape"]) in (4, 5),
            )
            for name, spec in entry["inputs"].items()
        }
        yield Task(**{**entry, "inputs": inputs})


def attempt(adapter: Adapter, task: Task, repeats: int) -> dict[str, Any]:
    try:
        return {"outcome": "done", **run(adapter, task, repeats)}
    except Unsupported as lack:
        return {"outcome": "unsupported", "error": str(lack)}
    except Skipped as need:
        return {"outcome": "skipped", "error": str(need)}
    except Exception:
        return {"outcome": "raised", "error": traceback.format_exc()[-20_000:]}


def still_works(adapter: Adapter) -> bool:
    try:
        tensor = adapter.upload(HostArray(np.ones(4, "float32"), "float32"))
        adapter.synchronize({"y": tensor})
        adapter.download(tensor)
    except Exception:
        return False
    return True


def run(adapter: Adapter, task: Task, repeats: int) -> dict[str, Any]:
    """Call twice on dirty memory, then see whether the inputs are as they were."""
    call = adapter.prepare(task)
    inputs = {name: adapter.upload(array) for name, array in task.inputs.items()}
    for name, array in task.inputs.items():
        if (dtype := adapter.dtype(inputs[name])) != array.dtype:
            raise TypeError(f"{name} was to be {array.dtype}, and the framework made it {dtype}")

    calls, devices = [], set()
    with crowded(task):
        for _ in range(2):
            _dirty_allocator(adapter, task)
            outputs, elapsed = _timed(adapter, call, inputs)
            devices |= {adapter.device(tensor) for tensor in outputs.values()}
            calls.append({name: _encode(adapter.download(t)) for name, t in outputs.items()})
            del outputs
        seconds = [elapsed]
        while _worth_repeating(seconds, repeats):
            seconds.append(_timed(adapter, call, inputs)[1])
        if task.mode.get("threads"):
            last, leaked = churn(adapter, call, inputs, task.mode["threads"])
            calls[1] = {name: _encode(adapter.download(t)) for name, t in last.items()}
            calls = [{**outputs, "leaked": _encode(np.array(leaked))} for outputs in calls]

    changed = [
        name
        for name, array in task.inputs.items()
        if not np.array_equal(adapter.download(inputs[name]), array.values)
    ]
    return {
        "calls": calls[:1] if calls[0] == calls[1] else calls,
        "changed": changed,
        "devices": sorted(devices),
        "seconds": min(seconds),  # Whatever else runs can only add time.
    }


def _worth_repeating(seconds: list[float], repeats: int) -> bool:
    # A hiccup of the machine can use up the time, and as a baseline it would hide a slowdown.
    doubtful = len(seconds) < _FEWEST_TIMINGS and min(seconds) < _LONGEST_HICCUP
    return len(seconds) <= repeats and (doubtful or sum(seconds) < repeats * _SECONDS_PER_REPEAT)


def _timed(adapter: Adapter, call: Call, inputs: dict[str, Tensor]) -> tuple[dict[str, Any], float]:
    started = time.perf_counter()
    outputs = call(inputs)
    adapter.synchronize(outputs)
    return outputs, time.perf_counter() - started


def _dirty_allocator(adapter: Adapter, task: Task) -> None:
    """Leave NaNs in free blocks of the likely sizes, for a kernel that reads stale memory."""
    sizes = [*_DIRTY_BYTES, *(array.values.nbytes for array in task.inputs.values())]
    blocks = (HostArray(np.full(size // 4 + 1, np.nan, "float32"), "float32") for size in sizes)
    adapter.synchronize({str(n): adapter.upload(block) for n, block in enumerate(blocks)})


def crowded(task: Task) -> contextlib.AbstractContextManager[None]:
    headroom = task.mode.get("headroom")
    return driver.all_memory_taken_but(headroom) if headroom else contextlib.nullcontext()


def churn(
    adapter: Adapter, call: Call, inputs: dict[str, Tensor], threads: int
) -> tuple[dict[str, Tensor], int]:
    """Call from one short-lived thread after another: the last outputs, and the bytes lost."""
    latest: list[Any] = [None]

    def work() -> None:
        try:
            with adapter.in_new_thread():
                latest[0] = _timed(adapter, call, inputs)[0]
        except Exception as error:
            latest[0] = error

    free_when_warm = 0
    for number in range(threads):
        if number == _WARM_THREADS:
            free_when_warm = driver.free_memory()
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        if isinstance(latest[0], Exception):
            raise latest[0]
    return latest[0], free_when_warm - driver.free_memory()


def _encode(array: Any) -> dict[str, Any]:
    array = np.asarray(array)
    data = base64.b64encode(array.tobytes()).decode()
    return {"stored": array.dtype.name, "shape": list(array.shape), "data": data}
