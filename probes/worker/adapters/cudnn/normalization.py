"""Batch, layer and group normalisation."""

from __future__ import annotations

import ctypes
import math

import numpy as np

from .graph import Graph
from .library import call, handle, scalar
from .tensor import Tensor

_EPSILON = 1e-5
_SPATIAL = 1  # cudnnBatchNormMode_t
_LAYER_NORM, _TRAINING = ("norm", 0), ("phase", 1)


def per_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector.reshaped((1, vector.shape[0], *[1] * (len(x.shape) - 2)))


def batchnorm(
    x: Tensor,
    gamma: Tensor,
    beta: Tensor,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
) -> Tensor:
    x, gamma, beta = x.laid_out(x.channels_last), per_channel(gamma, x), per_channel(beta, x)
    y, one, zero = x.like(), scalar(1, x.dtype), scalar(0, x.dtype)
    epsilon = ctypes.c_double(_EPSILON)
    common = handle(), _SPATIAL, one, zero, *x.described(), *y.described(), *gamma.described(), beta
    if mean and variance:
        call("BatchNormalizationForwardInference", *common, mean, variance, epsilon)
        # cuDNN has no backward pass for this mode, so the tape of the plain formula stands in.
        scale = Tensor.of((variance.values() + _EPSILON) ** -0.5, x.dtype)
        formula = (x - per_channel(mean, x)) * per_channel(scale, x) * gamma + beta
        return y.from_([formula], lambda dy: [dy])

    saved = gamma.like(), gamma.like()
    call(
        "BatchNormalizationForwardTraining",
        *common,
        ctypes.c_double(1),
        None,
        None,
        epsilon,
        *saved,
    )

    def pullback(dy: Tensor) -> list[Tensor]:
        dx, dgamma, dbeta = x.like(), gamma.like(), gamma.like()
        call(
            *("BatchNormalizationBackward", handle(), _SPATIAL, one, zero, one, zero),
            *(*x.described(), *dy.described(), *dx.described(), *gamma.described()),
            *(dgamma, dbeta, epsilon, *saved),
        )
        return [dx, dgamma, dbeta]

    return y.from_([x, gamma, beta], pullback)


def groupnorm(x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
    """Each group of each sample is one channel of a batch norm."""
    count = x.shape[0] * groups
    plain = (Tensor.of(np.full(count, value), "float32") for value in (1, 0))
    standard = batchnorm(x.reshaped((1, count, math.prod(x.shape) // count, 1)), *plain)
    return standard.reshaped(x.shape) * per_channel(gamma, x) + per_channel(beta, x)


def layernorm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    rows = x.reshaped((math.prod(x.shape[:-1]), x.shape[-1], 1, 1))
    gamma, beta = per_channel(gamma, rows), per_channel(beta, rows)
    y = rows.like()
    mean, inverse = (Tensor((rows.shape[0], 1, 1, 1), "float32") for _ in range(2))
    graph = Graph()
    tensors = {2002: rows, 2003: mean, 2004: inverse, 2005: gamma, 2006: beta, 2013: y}
    nodes = {number: graph.given(tensor) for number, tensor in tensors.items()}
    graph.add(29, {2000: _LAYER_NORM, 2001: _TRAINING, 2007: graph.number(_EPSILON), **nodes})
    graph.run()

    def pullback(dy: Tensor) -> list[Tensor]:
        graph, dx, dgamma, dbeta = Graph(), rows.like(), gamma.like(), beta.like()
        known = {2101: rows, 2102: mean, 2103: inverse, 2104: dy, 2105: gamma}
        tensors = {**known, 2107: dgamma, 2108: dbeta, 2109: dx}
        graph.add(30, {2100: _LAYER_NORM, **{n: graph.given(t) for n, t in tensors.items()}})
        graph.run()
        return [dx, dgamma, dbeta]

    return y.from_([rows, gamma, beta], pullback).reshaped(x.shape)
