"""Elementwise functions: cuDNN's ready-made activations, and formulas that it compiles."""

from __future__ import annotations

import ctypes
import math
from typing import Callable

from .graph import Graph, Node
from .library import Descriptor, call, handle, scalar
from .tensor import Tensor

_ACTIVATIONS = {"sigmoid": 0, "relu": 1, "tanh": 2}  # cudnnActivationMode_t
_ROW = 64  # The compiler takes only aligned matrices.


def _rows(count: int) -> tuple[int, ...]:
    return 1, -(-count // _ROW), _ROW


def compiled(formula: Callable[..., Node], *inputs: Tensor, dtype: str = "") -> Tensor:
    """`formula` takes a graph and a node for each input. All inputs have one shape."""
    graph, rows = Graph(), _rows(math.prod(inputs[0].shape))
    nodes = [graph.given(tensor.detached().laid_out().view(rows)) for tensor in inputs]
    result = graph.stored(formula(graph, *nodes), dtype or inputs[0].dtype)
    graph.run()
    return result.view(inputs[0].shape)


def converted(x: Tensor, dtype: str) -> Tensor:
    if x.dtype == dtype:
        return x
    return compiled(
        lambda graph, node: graph.pointwise("mul", node, graph.number(1)), x, dtype=dtype
    )


def _gelu_slope(graph: Graph, x: Node) -> Node:
    def times(node: Node, factor: float) -> Node:
        return graph.pointwise("mul", node, graph.number(factor))

    bell = graph.pointwise("exp", times(graph.pointwise("mul", x, x), -0.5))
    step = graph.pointwise(
        "add", times(graph.pointwise("erf", times(x, 0.5**0.5)), 0.5), graph.number(0.5)
    )
    return graph.pointwise(
        "add", step, times(graph.pointwise("mul", x, bell), (2 * math.pi) ** -0.5)
    )


def _sign(graph: Graph, x: Node) -> Node:
    return graph.pointwise("div", x, graph.pointwise("abs", x))


_SLOPES: dict[str, Callable[[Graph, Node], Node]] = {
    "exp": lambda graph, x: graph.pointwise("exp", x),
    "log": lambda graph, x: graph.pointwise("div", x, graph.pointwise("mul", x, x)),
    "sqrt": lambda graph, x: graph.pointwise(
        "div", graph.pointwise("sqrt", x), graph.pointwise("add", x, x)
    ),
    "sin": lambda graph, x: graph.pointwise("cos", x),
    "softplus": lambda graph, x: graph.pointwise("sigmoid", x),
    "gelu": _gelu_slope,
    "abs": _sign,
}


def elementwise(x: Tensor, function: str) -> Tensor:
    if function not in _ACTIVATIONS:
        y = compiled(lambda graph, node: graph.pointwise(function, node), x)
        return y.from_([x], lambda dy: [dy * compiled(_SLOPES[function], x)])
    settings = _ACTIVATIONS[function], 1, ctypes.c_double(0)
    how = Descriptor("Activation", "SetActivationDescriptor", *settings)
    x = x.laid_out(x.channels_last)
    y, one, zero = x.like(), scalar(1, x.dtype), scalar(0, x.dtype)
    call("ActivationForward", handle(), how, one, *x.described(), zero, *y.described())

    def pullback(dy: Tensor) -> list[Tensor]:
        dx, known = x.like(), (*y.described(), *dy.described(), *x.described())
        call("ActivationBackward", handle(), how, one, *known, zero, *dx.described())
        return [dx]

    return y.detached().from_([x], pullback)
