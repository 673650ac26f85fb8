"""Kernels past 2^31 elements, which only the graph API takes in one call."""

from __future__ import annotations

from typing import Iterator

from ...task import Unsupported
from . import library, memory, pointwise
from .graph import Graph
from .tensor import Tensor

_SLAB = 1 << 28  # The input is formed, and the result summed, this many elements at a time.


def _slabs(x: Tensor) -> Iterator[tuple[int, Tensor]]:
    height, width = x.shape
    for row in range(0, height, _SLAB // width):
        yield row, x.view((min(_SLAB // width, height - row), width), offset=row * width)


def _put(part: Tensor, into: Tensor) -> None:
    memory.copy(into.pointer, part.pointer, part.size)


def huge(a: Tensor, b: Tensor, w: Tensor, kernel: str, rows: list[int]) -> dict[str, Tensor]:
    if library.version() < (9, 3):
        raise Unsupported("cuDNN before 9.3 ends at 2^31 elements.")
    height, width = a.shape[0], b.shape[1]
    x = Tensor((height, width), a.dtype)
    for row, slab in _slabs(x):
        _put(a.view((slab.shape[0], 1), offset=row) * b, slab)
    if kernel == "copy":
        y = pointwise.compiled(lambda graph, node: graph.pointwise("mul", node, graph.number(1)), x)
    else:
        graph = Graph()
        image, filters = x.view((height, 1, 1, width)), w.view((1, 1, 1, w.shape[-1]))
        convolved = graph.convolution(graph.given(image), graph.given(filters), [0, 1])
        y = graph.stored(convolved, x.dtype).view(x.shape)
        graph.run()
    sums = Tensor((height,), x.dtype)
    for row, slab in _slabs(y):
        _put(slab.reduced((slab.shape[0], 1)), sums.view((slab.shape[0],), offset=row))
    return {"sums": sums, **{f"row{row}": y[row].copied() for row in rows}}
