"""Device memory, and converting values to and from the bytes that cuDNN holds."""

from __future__ import annotations

import collections
import ctypes
from typing import Any

import numpy as np

from ... import driver
from . import library

_LARGEST_POOLED = 16 << 20
_GRANULE = 512  # Compiled kernels work on whole rows, and may run on into this padding.
# Freed blocks by size. A graph capture allows no call to the driver's allocator.
_pool: dict[int, list[int]] = collections.defaultdict(list)


class Memory:
    address = 0

    def __init__(self, size: int) -> None:
        self.size = max(size, 1)
        padded = ctypes.c_size_t(-(-self.size // _GRANULE) * _GRANULE)
        self.address = (
            _pool[self.size].pop()
            if _pool[self.size]
            else driver.fetch(ctypes.c_uint64, "cuMemAlloc_v2", padded).value
        )
        self.pointer = ctypes.c_void_p(self.address)

    def __del__(self) -> None:
        if self.address and self.size <= _LARGEST_POOLED:
            _pool[self.size].append(self.address)
        elif self.address:
            driver.call("cuMemFree_v2", self.pointer)

    def cleared(self) -> Memory:
        driver.call(
            "cuMemsetD8Async", self.pointer, 0, ctypes.c_size_t(self.size), library.stream()
        )
        return self

    def write(self, data: bytes) -> Memory:
        driver.call("cuMemcpyHtoD_v2", self.pointer, data, ctypes.c_size_t(len(data)))
        return self

    def read(self) -> bytes:
        buffer = ctypes.create_string_buffer(self.size)
        driver.call("cuMemcpyDtoH_v2", buffer, self.pointer, ctypes.c_size_t(self.size))
        return buffer.raw


def copy(target: Any, source: Any, size: int) -> None:
    driver.call("cuMemcpyDtoDAsync_v2", target, source, ctypes.c_size_t(size), library.stream())


def _float8_values() -> Any:
    """The value of each byte as E4M3."""
    exponent, mantissa = np.divmod(np.arange(128), 8)
    positive = np.where(exponent, (8 + mantissa) * 2.0 ** (exponent - 10), mantissa * 2.0**-9)
    return np.concatenate([positive, -positive]).astype("float32")


def encode(values: Any, dtype: str) -> bytes:
    """`values` must have been rounded to `dtype` already."""
    if dtype == "bfloat16":
        values = (values.astype("float32").view("uint32") >> 16).astype("uint16")
    elif dtype == "float8_e4m3fn":
        codes = np.searchsorted(_float8_values()[:128], abs(values)) + 128 * np.signbit(values)
        values = codes.astype("uint8")
    else:
        values = values.astype(dtype)
    return bytes(values.tobytes())


def decode(data: bytes, dtype: str) -> Any:
    if dtype == "bfloat16":
        return (np.frombuffer(data, "uint16").astype("uint32") << 16).view("float32")
    if dtype == "float8_e4m3fn":
        return _float8_values()[np.frombuffer(data, "uint8")]
    return np.frombuffer(data, dtype)
