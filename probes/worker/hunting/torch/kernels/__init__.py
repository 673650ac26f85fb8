"""Generators for the kernels that carry real work, and for programs."""

from ...calls import Generator

GENERATORS: list[Generator] = []
