"""Generators for the kernels that carry real work, and have many paths."""

from . import attention, casts, convolution, indexing, matmul, norms, ordering, signals, sparse

_MODULES = attention, casts, convolution, indexing, matmul, norms, ordering, signals, sparse
GENERATORS = [each for module in _MODULES for each in module.GENERATORS]
