"""The CUDA driver's own word, whatever the framework says."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import uuid
from pathlib import Path
from typing import Any, Iterator

_NOT_INITIALIZED = 3
_SMALLEST_BALLAST = 32 << 20


@functools.lru_cache(maxsize=None)
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: Any) -> None:
    if code := getattr(_library(), function)(*arguments):
        name = ctypes.c_char_p()
        _library().cuGetErrorName(code, ctypes.byref(name))
        known = name.value.decode() if name.value else "an unknown error"
        raise RuntimeError(f"{function} failed: {known} (error {code})")


def fetch(kind: Any, function: str, *arguments: Any) -> Any:
    """Call a function whose first parameter receives the result."""
    result = kind()
    call(function, ctypes.byref(result), *arguments)
    return result


def is_initialised() -> bool:
    if "/libcuda.so" not in Path("/proc/self/maps").read_text(errors="replace"):
        return False
    return bool(_library().cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)


def complaint() -> str:
    """Why the driver does not start, as a line; empty if it does."""
    try:
        call("cuInit", 0)
    except (OSError, RuntimeError) as error:
        return f"{error}\n"
    return ""


def describe() -> dict[str, Any]:
    call("cuInit", 0)
    identity = fetch(ctypes.c_ubyte * 16, "cuDeviceGetUuid", 0)
    version = fetch(ctypes.c_int, "cuDriverGetVersion").value
    return {
        "gpu": f"GPU-{uuid.UUID(bytes=bytes(identity))}",
        "driver_cuda": f"{version // 1000}.{version % 1000 // 10}",
    }


@functools.lru_cache(maxsize=None)
def _primary_context() -> Any:
    call("cuInit", 0)
    return fetch(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", 0)


def use_first_gpu() -> None:
    """Make current the context that every framework shares."""
    call("cuCtxSetCurrent", _primary_context())


def free_memory() -> int:
    use_first_gpu()
    return int(fetch(ctypes.c_size_t, "cuMemGetInfo_v2", ctypes.byref(ctypes.c_size_t())).value)


@contextlib.contextmanager
def all_memory_taken_but(headroom: int) -> Iterator[None]:
    blocks = []
    try:
        while (spare := free_memory() - headroom) > _SMALLEST_BALLAST:
            size = ctypes.c_size_t(min(spare, 4 << 30))
            blocks.append(fetch(ctypes.c_uint64, "cuMemAlloc_v2", size))
        yield
    finally:
        for block in blocks:
            _library().cuMemFree_v2(block)
