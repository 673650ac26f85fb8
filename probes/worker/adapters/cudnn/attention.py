"""Fused attention. cuDNN picks its flash kernels by recognising exactly these graphs."""

from __future__ import annotations

import numpy as np

from ...task import Unsupported
from . import library
from .graph import Graph, Node
from .tensor import Tensor

_HIDDEN = -16384.0  # A bias that both half types hold, and softmax turns to zero.


def _logits(graph: Graph, q: Node, keys: Node, bias: Tensor | None, causal: bool) -> Node:
    logits = graph.pointwise("mul", graph.matmul(q, keys), graph.number(q.shape[-1] ** -0.5))
    if bias:
        logits = graph.pointwise("add", logits, graph.given(bias))
    if causal:
        row, column = (graph.pointwise("index", logits, dtype="int32", axis=a) for a in (2, 3))
        visible = graph.pointwise("at_least", row, column, dtype="bool")
        lowest = graph.number(float(np.finfo("float32").min))
        logits = graph.pointwise("select", logits, lowest, visible)
    return logits


def attention(q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor | None = None) -> Tensor:
    if library.version() < (9,):
        raise Unsupported("cuDNN before 9 has fused attention for a few shapes only.")
    bias = Tensor.of(np.where(mask.values(), 0, _HIDDEN), q.dtype) if mask else None
    graph = Graph()
    logits = _logits(graph, graph.given(q), graph.given(k.transposed()), bias, causal)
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
    logits = _logits(graph, queries, keys, bias, causal)
    weights = graph.pointwise("exp", graph.pointwise("sub", logits, graph.given(statistics)))
    dv = per_key_head(graph.matmul(graph.transposed(weights, dtype), upstream))

    dweights = graph.pointwise("mul", graph.matmul(upstream, graph.given(v.transposed())), one)
    dlogits = graph.pointwise("mul", graph.pointwise("sub", dweights, along_y), weights)
    dlogits = graph.pointwise("mul", dlogits, scale)
    dk = per_key_head(graph.matmul(graph.transposed(dlogits, dtype), queries))

    # Blocks of keys add their shares of dq into a float32 scratch tensor.
    scratch = graph.matmul(dlogits, graph.transposed(keys, "float32"))
    scratch.tiled = True
    graph.stored(scratch, "float32").memory.cleared()
    dq = graph.stored(graph.pointwise("identity", scratch), dtype)
    graph.run()
    return [dq, dk, dv]
