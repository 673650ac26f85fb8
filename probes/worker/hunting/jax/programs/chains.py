"""A program is a few chains of steps, each of which takes the result of the one before it."""

from __future__ import annotations

import math
import re
from typing import Callable, Mapping, NamedTuple, Sequence, Union

from ... import dtypes
from ...calls import Call, Shape
from ...draws import Draw
from ..writing import Blanks, jitted

_CHAINS, _STEPS = "ab", 6  # A second chain gets more from one compilation, and may fuse with it.
_MOST_ELEMENTS = 1_500_000


class Chain(Blanks):
    """The blanks of a step. In its text, `x` is the running result, of `shape`."""

    def __init__(self, draw: Draw, shape: Shape, dtype: str) -> None:
        super().__init__(draw)
        self.first_shape, self.shape, self.dtype = shape, list(shape), dtype
        self.indices: list[int] = []  # The input `k`.
        self.precision = ""
        self.is_smooth = True  # Whether its gradient outlasts a rounding.

    def has_room(self, growth: float) -> bool:
        return math.prod(self.shape) * growth <= _MOST_ELEMENTS

    def axis(self) -> int:
        return self.pick("axis", range(-1, -len(self.shape) - 1, -1), 0.3) % len(self.shape)

    def length(self) -> int:
        return self.shape[self.axis()]

    def traced(self, value: int) -> str:
        """The number as the compiler cannot know it, or at times as a constant."""
        if self.pick("constant", (False, True), 0.7):
            return str(value)
        self.indices.append(value)
        return f"k[{len(self.indices) - 1}]"

    def start(self, size: int = 1, axis: int | None = None) -> str:
        """Where `size` elements begin. JAX wraps a negative start once, and then clamps it."""
        length = self.length() if axis is None else self.shape[axis]
        last = length - size
        starts = {"inside": (last + 1) // 2, "first": 0, "last": last, "just-past": last + 1}
        starts.update({"end": length - 1, "far-past": 2 * length + 3, "negative": -1})
        starts["far-below"] = -2 * length - 1
        return self.traced(starts[self.pick("start", list(starts))])

    def shift(self) -> str:
        length = self.length()
        shifts = {"one": 1, "half": length // 2, "back": -2, "around": length + 3}
        return self.traced(self.pick("shift", shifts))

    def small(self) -> str:
        return self.traced(self.pick("number", (2, 0, 1, 3, 5)))

    def y(self) -> str:
        """The second input, in the running shape."""
        return "y" if tuple(self.shape) == self.first_shape else "jnp.resize(y, x.shape)"

    def iota(self) -> str:
        return f'lax.broadcasted_iota("int32", x.shape, {self.axis()})'

    def bits(self) -> int:
        return 8 * dtypes.bytes_of(self.dtype)

    def kink(self) -> str:
        """It writes nothing, and marks a step whose gradient jumps."""
        self.is_smooth = False
        return ""


Step = Union[str, Callable[[Chain], str]]  # A template, or what makes one.


class Theme(NamedTuple):
    steps: Mapping[str, Step]
    dtypes: Sequence[str]
    ranks: Sequence[int] = (1, 2, 3, 4)
    gradients: Sequence[str] = ()  # The dtypes that may have a backward pass.
    scales: Sequence[int] = (1, 8, 33)  # Of the first axis.

    def _shape(self, draw: Draw) -> Shape:
        rank = draw.pick("rank", self.ranks)
        most = {1: 1025, 2: 192, 3: 33}.get(rank, 12)
        shape = [draw.size(f"size{axis}", most, plain=6) for axis in range(-rank, 0)]
        return (shape[0] * draw.pick("scale", self.scales, 0.55), *shape[1:])

    def _statements(self, chain: Chain, name: str) -> list[str]:
        statements: list[str] = []
        chain.shape = list(chain.first_shape)
        for number in range(1, _STEPS + 1):
            chain.prefix = f"{name}{number}."
            offered: dict[str, Step] = {"nothing": "", **self.steps}
            step = chain.draw.pick(f"{name}{number}", offered, 0.1)
            if text := chain.filled(step if isinstance(step, str) else step(chain)):
                running = name if statements else "x"
                statements.append(f"{name} = " + re.sub(r"\bx\b", running, text))
        return statements

    def program(self, draw: Draw) -> Call:
        dtype, shape = draw.dtype(self.dtypes), self._shape(draw)
        chain = Chain(draw, shape, dtype)
        chains = {name: lines for name in _CHAINS if (lines := self._statements(chain, name))}
        # A chain has a line for each step if it is alone, as it mostly is once shrunk.
        lines = ["; ".join(x) if len(chains) > 1 else "\n".join(x) for x in chains.values()]
        code = "\n".join([*lines, f"return {', '.join(chains) or 'x'}"])
        values: str | Mapping[str, str] = "normal"
        if not dtypes.is_inexact(dtype):
            half = 2 ** (chain.bits() - 1)
            low, high = (0, 2 * half) if dtype[0] == "u" else (-half, half)
            whole = f'rng.integers({low}, {high}, {shape}, "{dtype}")'
            values = {"small": f"integers({max(low, -99)}, 100)", "whole-range": whole}
        draw.array("x", shape, dtype, values)
        if re.search(r"\by\b", code):
            draw.array("y", shape, dtype, values)
        if re.search(r"\bw\b", code):
            draw.array("w", (shape[-1],) * 2, dtype, f"normal * {shape[-1] ** -0.5:.3g}")
        if chain.indices:
            draw.array("k", (len(chain.indices),), "int32", str(chain.indices))
        has_gradients = dtype in self.gradients and chain.is_smooth and draw.flag("gradients", 0.3)
        return jitted(draw, code, has_gradients, 0.6, oracle="eager", precision=chain.precision)
