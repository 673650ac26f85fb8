"""The arrays and numbers that a template can name. Each is drawn when it is first used."""

from __future__ import annotations

import itertools
import math
from functools import cached_property
from typing import NamedTuple, Sequence

from .. import dtypes, layouts
from ..calls import Input, Shape
from ..draws import Draw
from .domains import Domain, tame

_INDEX_DTYPES = ("int32", "uint32", "uint8")


class Operands(NamedTuple):
    dtypes: Sequence[str]
    values: Domain
    second: Domain  # The values of `y`.
    ranks: Sequence[int]
    least: int
    stretches: bool


class Terms:
    views = True  # Whether the operands come in every layout.

    def __init__(self, draw: Draw, operands: Operands) -> None:
        self.draw, self.operands = draw, operands

    def array(self, name: str, shape: Shape, values: Domain | None = None) -> Input:
        recipes = (values or self.operands.values)(self.dtype)
        return self.draw.array(name, shape, self.dtype, recipes, views=self.views)

    def indices(self, name: str, shape: Shape, below: int) -> Input:
        # Narrower dtypes wrap these around, to others that are in range.
        return self.draw.array(name, shape, "int64", f"integers(0, {below})", mixed=_INDEX_DTYPES)

    def writable(self, array: Input) -> Input:
        self.draw.require(array.layout not in layouts.BROADCAST)
        return array

    @cached_property
    def dtype(self) -> str:
        return self.draw.dtype(self.operands.dtypes)

    @property
    def wide(self) -> str:
        return dtypes.widest(self.dtype) if dtypes.is_inexact(self.dtype) else "int64"

    @cached_property
    def shape(self) -> Shape:
        ranks, least = self.operands.ranks, self.operands.least
        if self.operands.stretches:
            return self.draw.shape(ranks, least)
        axes = range(-self.draw.pick("rank", ranks), 0)
        return tuple(self.draw.size(f"size{axis}", 40, least, stretches=False) for axis in axes)

    @cached_property
    def x(self) -> Input:
        return self.array("x", self.shape)

    @property
    def target(self) -> Input:
        """`x`, to be written to."""
        return self.writable(self.x)

    @cached_property
    def y(self) -> Input:
        """It broadcasts against `x`, and may have another dtype."""
        shape = self.shape
        shapes = {"same": shape, "row": shape[-1:], "column": (*shape[:-1], 1), "scalar": ()}
        shape = self.draw.pick("y.shape", shapes, plain=0.5)
        # NumPy promotes bfloat16 with few other dtypes.
        others = [each for each in self.operands.dtypes if "bfloat16" not in (each, self.dtype)]
        dtype = self.draw.pick("y.dtype", [self.dtype, *others], plain=0.65)
        return self.draw.array("y", shape, dtype, self.operands.second(dtype), views=self.views)

    @cached_property
    def z(self) -> Input:
        """Another like `x`."""
        return self.array("z", self.shape)

    @cached_property
    def out(self) -> Input:
        return self.writable(self.array("out", self.shape, tame))

    @cached_property
    def mask(self) -> Input:
        shares = {"half": "uniform < 0.5", "few": "uniform < 0.02", "most": "uniform < 0.98"}
        return self.draw.array("mask", self.shape, "bool", shares, views=self.views)

    @cached_property
    def weights(self) -> Input:
        return self.draw.array("weights", self.shape, "float64", "uniform + 0.5")

    @cached_property
    def axis(self) -> int:
        return self.draw.pick("axis", range(-1, -len(self.shape) - 1, -1))

    @property
    def axis_or_none(self) -> int | None:
        return None if self.draw.flag("flattened", plain=0.4) else self.axis

    @property
    def axes(self) -> int | Shape | None:
        every = range(-1, -len(self.shape) - 1, -1)
        several = [axes[::-1] for n in (2, 3) for axes in itertools.combinations(every, n)]
        options: list[int | Shape | None] = [*every, None, *several]
        return self.draw.pick("axis", options)

    @property
    def permutation(self) -> Shape:
        return self.draw.pick("axes", list(itertools.permutations(range(len(self.shape))))[::-1])

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    @property
    def before(self) -> str:
        """The part of a subscript that comes before that of `axis`."""
        return ":, " * (len(self.shape) + self.axis)

    @cached_property
    def vector(self) -> Input:
        return self.array("v", (self.length,))

    @property
    def count(self) -> int:
        return self.draw.size("count", 130)

    @cached_property
    def index(self) -> Input:
        return self.indices("i", (self.count,), self.length)

    @cached_property
    def flat_index(self) -> Input:
        return self.indices("i", (self.count,), math.prod(self.shape))

    @cached_property
    def first_index(self) -> Input:
        return self.indices("i", (self.count,), self.shape[0])

    @cached_property
    def last_index(self) -> Input:
        return self.indices("j", (self.count,), self.shape[-1])

    @cached_property
    def index_along(self) -> Input:
        shape = list(self.shape)
        shape[self.axis] = self.draw.size("count", 9, stretches=False)
        return self.indices("i", tuple(shape), self.length)

    @cached_property
    def points(self) -> Input:
        """Values to look up."""
        return self.array("v", (self.count,))

    @cached_property
    def small(self) -> Input:
        """A window or a block, of the rank of `x`."""
        axes = range(-len(self.shape), 0)
        shape = [self.draw.size(f"window{axis}", 5, plain=3, stretches=False) for axis in axes]
        return self.array("w", tuple(shape), tame)

    @cached_property
    def footprint(self) -> Input:
        shape = (3,) * len(self.shape)
        return self.draw.array("w", shape, "bool", "(uniform < 0.6) | (ramp == 0)")

    @cached_property
    def taps(self) -> Input:
        return self.array("w", (self.draw.size("taps", 9, plain=3, stretches=False),), tame)
