"""The terms of templates for linear algebra."""

from __future__ import annotations

from functools import cached_property

from ..calls import Input, Shape
from . import domains as d
from .terms import Terms


class Factors(Terms):
    """`a` times `b` is a product of matrices, which have a batch if the rank is above 2."""

    def _size(self, name: str) -> int:
        return self.draw.size(name, 129)

    @cached_property
    def batch(self) -> Shape:
        count = self.draw.pick("rank", self.operands.ranks) - 2
        stretches = self.operands.stretches
        return tuple(self.draw.size(f"batch{i}", 9, stretches=stretches) for i in range(count))

    @cached_property
    def a(self) -> Input:
        return self.array("a", (*self.batch, self._size("m"), self._size("k")))

    @cached_property
    def b(self) -> Input:
        batches = {"same": self.batch, "none": (), "ones": (1,) * len(self.batch)}
        shape = (*self.draw.pick("b.batch", batches, plain=0.5), self._size("k"), self._size("n"))
        dtype = self.draw.pick("b.dtype", [self.dtype, *self.operands.dtypes], plain=0.8)
        return self.draw.array("b", shape, dtype, self.operands.values(dtype))

    @cached_property
    def v(self) -> Input:
        return self.array("v", (self._size("k"),))

    @cached_property
    def c(self) -> Input:
        """Another like `a`."""
        return self.array("c", self.a.shape)

    @cached_property
    def product(self) -> Input:
        shape = (*self.batch, self._size("m"), self._size("n"))
        return self.writable(self.array("out", shape, d.tame))


class Systems(Factors):
    """Each matrix is near the identity, and so is well-conditioned."""

    def _size(self, name: str) -> int:
        return self.draw.size(name, 65, stretches=False)

    def _near_identity(self, rows: int, columns: int, then: str = "") -> Input:
        noise = f"normal / {8 * max(rows, columns) ** 0.5:.3g}"
        recipe = f"{noise} + xp.eye({rows}, {columns}){then}"
        return self.draw.array("a", (*self.batch, rows, columns), self.dtype, recipe)

    @cached_property
    def square(self) -> Input:
        return self._near_identity(self._size("k"), self._size("k"))

    @cached_property
    def pivoted(self) -> Input:
        return self._near_identity(self._size("k"), self._size("k"), "; xp.roll(a, 1, -2)")

    @cached_property
    def definite(self) -> Input:
        symmetric = "; (a + a.conj().swapaxes(-1, -2)) / 2"
        return self._near_identity(self._size("k"), self._size("k"), symmetric)

    @cached_property
    def oblong(self) -> Input:
        return self._near_identity(self._size("k"), self._size("m"))

    @cached_property
    def sides(self) -> Input:
        return self.array("b", (*self.batch, self._size("k"), self._size("n")))
