"""Generators for the kernels that carry real work, one file for each family."""

from __future__ import annotations

from ...calls import Generator
from . import attention, convolution, narrow_products, products

GENERATORS: list[Generator] = [
    *attention.GENERATORS,
    *convolution.GENERATORS,
    *narrow_products.GENERATORS,
    *products.GENERATORS,
]
