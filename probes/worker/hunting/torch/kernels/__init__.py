"""Generators for the kernels that carry real work, one file for each family."""

from __future__ import annotations

from ...calls import Generator
from . import (
    activations,
    arranging,
    attention,
    attention_layers,
    convolution,
    factories,
    fourier,
    indexing,
    losses,
    narrow_products,
    norms,
    optimisers,
    ordering,
    pooling,
    products,
    recurrent,
    reductions,
    resampling,
    solvers,
    sparse,
)

GENERATORS: list[Generator] = [
    *activations.GENERATORS,
    *arranging.GENERATORS,
    *attention.GENERATORS,
    *attention_layers.GENERATORS,
    *convolution.GENERATORS,
    *factories.GENERATORS,
    *fourier.GENERATORS,
    *indexing.GENERATORS,
    *losses.GENERATORS,
    *narrow_products.GENERATORS,
    *norms.GENERATORS,
    *optimisers.GENERATORS,
    *ordering.GENERATORS,
    *pooling.GENERATORS,
    *products.GENERATORS,
    *recurrent.GENERATORS,
    *reductions.GENERATORS,
    *resampling.GENERATORS,
    *solvers.GENERATORS,
    *sparse.GENERATORS,
]
