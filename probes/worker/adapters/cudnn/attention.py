"""Fused attention. cuDNN picks its flash kernels by recognising exactly these graphs."""

from __future__ import annotations

import numpy as np

from ...task import Unsupported
from . import library
from .graph import Graph, Node
from .tensor import Tensor

_HIDDEN = -16384.0  # A bias that both half types hold, and softmax turns to zero.
_TILE = 128


def _hide_all_but(graph: Graph, logits: Node, visible: Node) -> Node:
    return graph.pointwise("select", logits, graph.number(float(np.finfo("float32").min)), visible)


def _positions(graph: Graph, logits: Node) -> list[Node]:
    return [graph.pointwise("index", logits, dtype="int32", axis=axis) for axis in (2, 3)]


def _logits(graph: Graph, products: Node, size: int, bias: Tensor | None, causal: bool) -> Node:
    logits = graph.pointwise("mul", products, graph.number(size**-0.5))
    if bias:
        logits = graph.pointwise("add", logits, graph.given(bias))
    if causal:
        visible = graph.pointwise("at_least", *_positions(graph, logits), dtype="bool")
        logits = _hide_all_but(graph, logits, visible)
    return logits


class _Padding:
    """Up to 9.15.0, NVIDIA's front end masks the padding of the last tile of keys by itself.

    Every framework goes through it, so a graph without that mask would fail where they do not.
    """

    def __init__(self, graph: Graph, q: Tensor, k: Tensor) -> None:
        self._graph, self._lengths = graph, {}
        if k.shape[2] % _TILE and library.version() <= (9, 15, 0):
            for name, tensor in (("queries", q), ("keys", k)):
                each = np.full((q.shape[0], 1, 1, 1), tensor.shape[2], "int32")
                self._lengths[name] = graph.given(Tensor.of(each, "int32"))

    def matmul(self, a: Node, b: Node, **sides: str) -> Node:
        lengths = {side: self._lengths[name] for side, name in sides.items() if self._lengths}
        return self._graph.matmul(a, b, "float32", **lengths)

    def hidden(self, logits: Node) -> Node:
        if not self._lengths:
            return logits
        graph = self._graph
        pairs = zip(_positions(graph, logits), self._lengths.values())
        inside = [graph.pointwise("less", *pair, dtype="bool") for pair in pairs]
        return _hide_all_but(graph, logits, graph.pointwise("and", *inside, dtype="bool"))


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor | None = None) -> Tensor:
    if library.version() < (9,):
        raise Unsupported("cuDNN before 9 has fused attention for a few shapes only.")
    bias = Tensor.of(np.where(mask.values(), 0, _HIDDEN), q.dtype) if mask else None
    graph = Graph()
    products = graph.matmul(graph.given(q), graph.given(k.transposed()))
    logits = _logits(graph, products, q.shape[-1], bias, causal)
    largest = graph.reduced(logits, 3, largest=True)
    powers = graph.pointwise("exp", graph.pointwise("sub", logits, largest))
    total = graph.reduced(powers, 3)
    log_total = graph.pointwise("add", largest, graph.pointwise("log", total))
    weights = graph.pointwise("div", powers, total)
    weights.dtype = q.dtype
    y = graph.stored(graph.matmul(weights, graph.given(v)), q.dtype)
    statistics = graph.stored(log_total, "float32")
    graph.run()
    result = y.detached()
    return result.from_([q, k, v], lambda dy: _backward(q, k, v, y, dy, statistics, bias, causal))


def _backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    y: Tensor,
    dy: Tensor,
    statistics: Tensor,
    bias: Tensor | None,
    causal: bool,
) -> list[Tensor]:
    graph, dtype = Graph(), q.dtype
    queries, keys, upstream = graph.given(q), graph.given(k.transposed()), graph.given(dy)
    one, scale = graph.number(1), graph.number(q.shape[-1] ** -0.5)

    def per_key_head(node: Node) -> Tensor:
        if node.shape[1] != k.shape[1]:
            node.dtype = dtype
            node = graph.reduced(node, 1, k.shape[1])
        return graph.stored(node, dtype)

    along_y = graph.reduced(graph.pointwise("mul", upstream, graph.given(y)), 3)
    along_y = graph.pointwise("mul", along_y, one)
    padding = _Padding(graph, q, k)
    products = padding.matmul(queries, keys, m="queries", n="keys")
    logits = padding.hidden(_logits(graph, products, q.shape[-1], bias, causal))
    logits = graph.pointwise("sub", logits, graph.given(statistics))
    weights = graph.pointwise(
        "exp", padding.hidden(logits) if library.version() < (9, 10) else logits
    )
    dv = per_key_head(
        padding.matmul(graph.transposed(weights, dtype), upstream, m="keys", k="queries")
    )

    dweights = padding.matmul(upstream, graph.given(v.transposed()), m="queries", n="keys")
    dweights = graph.pointwise("mul", dweights, one)
    dlogits = graph.pointwise("mul", graph.pointwise("sub", dweights, along_y), weights)
    dlogits = graph.pointwise("mul", dlogits, scale)
    dk = per_key_head(
        padding.matmul(graph.transposed(dlogits, dtype), queries, m="keys", k="queries")
    )

    # Blocks of keys add their shares of dq into a float32 scratch tensor.
    scratch = padding.matmul(dlogits, graph.transposed(keys, "float32"), m="queries", k="keys")
    scratch.tiled = True
    graph.stored(scratch, "float32").memory.cleared()
    dq = graph.stored(graph.pointwise("identity", scratch), dtype)
    graph.run()
    return [dq, dk, dv]
