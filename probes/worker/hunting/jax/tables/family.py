"""Makes generators of a table's rows, each of which is some names and a template of arguments."""

from __future__ import annotations

import functools
import math
from typing import Mapping, NamedTuple, Sequence

from ... import dtypes
from ...calls import Call, Generator, Shape
from ...draws import Draw
from ..writing import Blanks, jitted, nonzero

_MODULES = {"numpy": "jnp", "lax": "lax"}


class Family(NamedTuple):
    """Operations that take the same dtypes and values."""

    dtypes: Sequence[str]
    values: str | Mapping[str, str] = ""  # Of the floating-point operands.
    ranks: Sequence[int] = (2, 1, 3, 4)
    least: int = 1
    elementwise: bool = False
    differentiable: bool = True

    def of(
        self, module: str, rows: Mapping[str, str], operands: type[Operands] | None = None
    ) -> list[Generator]:
        """A template with `$`, which is the function, is the whole code and not just arguments."""
        head, dot, rest = module.partition(".")
        path = _MODULES.get(head, f"jax.{head}") + dot + rest
        found = []
        for names, template in rows.items():
            for name in names.split():
                code = (template if "$" in template else f"$({template})").replace(
                    "$", f"{path}.{name}"
                )
                make = functools.partial(self._call, code, operands or Operands)
                found.append(Generator(f"{module}.{name}", make))
        return found

    def _call(self, template: str, kind: type[Operands], draw: Draw) -> Call:
        operands = kind(draw, self)
        code = operands.filled(template)
        elementwise = self.elementwise and not operands.broadcasts
        # Each operation has few calls, and gradients would take half of them.
        differentiable = self.differentiable and draw.pick("gradients", (False, True))
        return jitted(draw, code, differentiable, elementwise=elementwise)


class Operands(Blanks):
    """The blanks of a row. Each array is drawn when the template first has it."""

    def __init__(self, draw: Draw, family: Family) -> None:
        super().__init__(draw)
        self.family, self.own_dtype = family, draw.dtype(family.dtypes)
        self.broadcasts = False
        self._drawn: set[str] = set()

    def array(self, name: str, shape: Sequence[int], values: str = "", dtype: str = "") -> str:
        if name not in self._drawn:
            self._drawn.add(name)
            dtype = dtype or self.own_dtype
            usual = self.family.values if dtypes.is_inexact(dtype) else ""
            self.draw.array(name, shape, dtype, values or usual)
        return name

    def shape(self) -> Shape:
        return self.draw.shape(self.family.ranks, self.family.least)

    def _broadcast_shape(self) -> Shape:
        shape = self.shape()
        others = {"none": shape, "scalar": (), "row": shape[-1:], "column": (*shape[:-1], 1)}
        other = self.pick("broadcast", others, plain=0.3) if shape else shape
        self.broadcasts = other != shape
        return other

    def x(self) -> str:
        return self.array("x", self.shape())

    def y(self) -> str:
        """It broadcasts against `x`."""
        return self.array("y", self._broadcast_shape())

    def z(self) -> str:
        """It has the shape of `x`."""
        return self.array("z", self.shape())

    def divisor(self) -> str:
        return self.array("y", self._broadcast_shape(), nonzero(self.own_dtype))

    def bits(self) -> str:
        width = 8 * dtypes.bytes_of(self.own_dtype)
        return self.array("y", self._broadcast_shape(), f"integers(0, {width})")

    def exponents(self) -> str:
        return self.array("y", self.shape(), "integers(0, 5)", "int32")

    def mask(self) -> str:
        return self.array("mask", self.shape(), "uniform < 0.6", "bool")

    def weights(self) -> str:
        return self.array("weights", self.shape(), "uniform * 3 + 1")

    def short(self) -> str:
        """A vector that never stretches."""
        return self.array("v", (self.draw.size("length", 9, stretches=False),))

    def edges(self) -> str:
        count = self.draw.size("edges", 65, least=2, stretches=False)
        return self.array("edges", (count,), "xp.sort(integers(1, 90)) / 8")

    def axis(self) -> int:
        rank = len(self.shape())
        return self.pick("axis", range(-1, -rank - 1, -1)) % rank

    def axes(self) -> object:
        rank = len(self.shape())
        options = {"last": -1, "all": None, "first": 0}
        several = {"second": 1, "outer": (0, rank - 1), "leading": (0, 1), "trailing": (-2, -1)}
        return self.pick("axes", {**options, **several} if rank > 2 else options)

    def order(self) -> Shape:
        axes = tuple(range(len(self.shape())))
        swapped = axes[:-2] + axes[:-3:-1]
        return self.pick(
            "order", {"reversed": axes[::-1], "rolled": axes[1:] + axes[:1], "swapped": swapped}
        )

    def length(self) -> int:
        return self.shape()[self.axis()]

    def size(self) -> int:
        return math.prod(self.shape())

    def position(self) -> int:
        length = self.length()
        return self.pick("position", {"first": 0, "middle": length // 2, "last": length - 1})

    def indices(self) -> str:
        count = self.draw.size("count", 33, stretches=False)
        return self.array("i", (count,), f"integers(0, {self.length()})", "int32")

    def labels(self) -> str:
        return self.array("labels", self.shape(), "integers(0, 7)", "int32")

    def rows(self) -> int:
        return self.draw.size("rows", 1025)

    def columns(self) -> int:
        return self.draw.size("columns", 9, stretches=False)

    def dtype(self) -> str:
        return f'"{self.own_dtype}"'
