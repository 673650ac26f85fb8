"""Arrays made on the device. The one input only says where, and in which dtype.

A sequence ends at the same value whatever its length, so that a huge one can be judged.
"""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, affordable, applied, family, kernel

_LIKE = {"dtype": "like.dtype", "device": "like.device"}


def _made(draw: Draw, dtype: str, code: str, elements: int) -> Call:
    draw.array("like", (1,), dtype, "uniform", gradient=False, views=False)
    return affordable(draw, draw.call(code), 100 * elements)


def _arange(draw: Draw) -> Call:
    dtype, length = draw.dtype(("int64", "int32", *dtypes.FLOATS)), draw.size("length", 1025)
    steps = [1, 3, -1, *[2**31 + 1] * (dtype == "int64"), *[0.25] * dtypes.is_inexact(dtype)]
    step = draw.pick("step", steps)
    is_exact = dtype in ("int64", "float64")
    draw.require(abs(step) * length < (2**62 if is_exact else 2**31 if dtype == "int32" else 2**22))
    draw.require(dtype != "float16" or abs(step) * length < 60000)
    return _made(draw, dtype, applied("torch.arange", -length * step, 0, step, **_LIKE), length)


def _spaced(name: str, draw: Draw) -> Call:
    dtype, length = draw.dtype((*FULL, "complex64")), draw.size("length", 1025)
    start, end = draw.pick("range", {"unit": (0, 1), "falling": (3, -2), "flat": (2, 2)})
    base = draw.pick("base", (None, 2, 0.5)) if name == "logspace" else None
    return _made(
        draw, dtype, applied(f"torch.{name}", start, end, length, base=base, **_LIKE), length
    )


def _eye(draw: Draw) -> Call:
    dtype, rows = draw.dtype(dtypes.EVERY), draw.size("rows", 257)
    columns = draw.size("columns", 257) if draw.flag("oblong") else rows
    return _made(draw, dtype, applied("torch.eye", rows, columns, **_LIKE), rows * columns)


def _full(draw: Draw) -> Call:
    dtype, rows, columns = draw.dtype(dtypes.EVERY), draw.size("rows"), draw.size("columns", 1025)
    return _made(draw, dtype, applied("torch.full", (rows, columns), 7, **_LIKE), rows * columns)


def _triangle(name: str, draw: Draw) -> Call:
    dtype, rows = draw.dtype(("int64", "int32")), draw.size("rows", 257)
    columns = draw.size("columns", 257) if draw.flag("oblong") else rows
    draw.require(dtype == "int64" or max(rows, columns) < 2**31)
    offset = draw.pick("offset", (0, 1, -1, 7, -40))
    code = applied(f"torch.{name}", rows, columns, offset, **_LIKE)
    return _made(draw, dtype, code, rows * columns)


def _randperm(draw: Draw) -> Call:
    """Whatever the order, each number is there once."""
    dtype, length = draw.dtype(("int64", "int32")), draw.size("length", 1025)
    draw.require(length < 2**31)
    return _made(draw, dtype, applied("torch.randperm", length, **_LIKE) + ".sort()[0]", length)


GENERATORS = [
    kernel("arange", _arange),
    kernel("eye", _eye),
    kernel("full", _full),
    kernel("randperm", _randperm),
    *family(_spaced, ("linspace", "logspace")),
    *family(_triangle, ("tril_indices", "triu_indices")),
]
