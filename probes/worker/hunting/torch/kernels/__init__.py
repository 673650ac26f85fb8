"""Generators for the kernels that carry real work, one file for each family."""

from __future__ import annotations

from ...calls import Generator
from . import (
    attention,
    convolution,
    indexing,
    losses,
    narrow_products,
    norms,
    pooling,
    products,
    resampling,
)

GENERATORS: list[Generator] = [
    *attention.GENERATORS,
    *convolution.GENERATORS,
    *indexing.GENERATORS,
    *losses.GENERATORS,
    *narrow_products.GENERATORS,
    *norms.GENERATORS,
    *pooling.GENERATORS,
    *products.GENERATORS,
    *resampling.GENERATORS,
]
