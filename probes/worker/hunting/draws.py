"""The choices that make a call. Each has a name, and its first option is the plainest.

A call can thus be made again from the choices that were not plain, and shrunk by dropping some.
Those that are left in the end are the fault's trigger.
"""

from __future__ import annotations

import random
from collections import defaultdict
from typing import Any, Dict, Mapping, NamedTuple, Sequence, TypeVar, Union

from . import dtypes, layouts
from .calls import Call, Input

Option = TypeVar("Option")
Choices = Dict[str, Union[str, int]]  # An option's label, or a size.

# Kernels change with the tiles that a size fills, and with the vectors that it divides into.
EDGES: tuple[int, ...] = (
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    12,
    15,
    16,
    17,
    24,
    31,
    32,
    33,
    40,
    48,
    63,
    64,
    65,
    72,
    80,
    96,
)
EDGES += (97, 127, 128, 129, 160, 192, 255, 256, 257, 384, 511, 512, 513, 768, 1023, 1024, 1025)
_NON_FINITE = "xp.where(uniform < 0.1, xp.nan, xp.where(uniform < 0.1, normal * xp.inf, normal))"


class Unfit(Exception):
    """These choices make no call."""


class Size(NamedTuple):
    value: int
    least: int
    step: int
    stretches: bool


class Pairs:
    """Steers one generator's choices towards pairs of options that it has not yet had together."""

    def __init__(self) -> None:
        self._met: defaultdict[str, set[str]] = defaultdict(set)

    def choose(self, labels: Sequence[str], earlier: set[str], rng: random.Random) -> int:
        weights = [1 + 2 * len(earlier - self._met[label]) for label in labels]
        return rng.choices(range(len(labels)), weights)[0]

    def meet(self, labels: set[str]) -> None:
        for label in labels:
            self._met[label] |= labels


class Explorer(NamedTuple):
    rng: random.Random
    pairs: Pairs
    calm: float = 0  # The chance that any choice stays plain.


class Setting(NamedTuple):
    """What calls are made for."""

    device: str  # "gpu" or "cpu".
    layouts: Sequence[str]
    revisits: int = 0  # How often a small call is drawn again with other values.


def _extremes(dtype: str) -> dict[str, str]:
    if dtype == "bool":
        return {}
    if not dtypes.is_inexact(dtype):
        high = 2 ** min(8 * dtypes.bytes_of(dtype) - 1, 62)
        return {"whole-range": f"integers({0 if dtype[0] == 'u' else 1 - high}, {high})"}
    vast = min(dtypes.PRECISIONS[dtype].largest / 10, 1e30)
    found = {
        "large": "normal * 50",
        "far-below-zero": "normal - 100",
        "far-above-zero": "normal + 100",
        "tiny": f"normal * {1 / vast:.0e}",
        "vast": f"normal * {vast:.0e}",
        "whole": "integers(-3, 4)",  # With ties and zeros.
    }
    return found if "complex" in dtype else {**found, "non-finite": _NON_FINITE}


def _ordinary(dtype: str) -> str:
    if dtypes.is_inexact(dtype):
        return "normal"
    return {"b": "uniform < 0.5", "u": "integers(0, 6)"}.get(dtype[0], "integers(-5, 6)")


class Draw:
    """Choices that are neither `fixed` nor left to an explorer are plain."""

    def __init__(self, setting: Setting, fixed: Choices, explorer: Explorer | None = None) -> None:
        self.on_gpu = setting.device == "gpu"
        self.taken: Choices = {}  # Those that were not plain.
        self.chosen: Choices = {}  # All of them.
        self.labels: set[str] = set()
        self.sizes: dict[str, Size] = {}
        self._layouts, self._fixed, self._explorer = setting.layouts, fixed, explorer
        self._picked: dict[str, Any] = {}
        self._inputs: list[Input] = []

    def _explored(self, name: str, labels: Sequence[object], plain: float) -> int:
        index, explorer = 0, self._explorer
        if explorer and len(labels) > 1 and explorer.rng.random() >= max(plain, explorer.calm):
            named = [f"{name}={label}" for label in labels]
            index = explorer.pairs.choose(named, self.labels, explorer.rng)
        self.labels.add(f"{name}={labels[index]}")
        return index

    def pick(
        self, name: str, options: Sequence[Option] | Mapping[str, Option], plain: float = 0
    ) -> Option:
        """One of the options, which a mapping labels. `plain` is an extra chance for the first."""
        if name not in self._picked:
            if not isinstance(options, Mapping):
                options = {str(option): option for option in options}
            self.require(bool(options))
            labels = list(options)
            label = str(self._fixed.get(name))
            if name not in self._fixed or label not in options:
                label = labels[self._explored(name, labels, plain)]
            self.chosen[name] = label
            if label != labels[0]:
                self.taken[name] = label
            self._picked[name] = options[label]
        picked: Option = self._picked[name]
        return picked

    def flag(self, name: str, plain: float = 0) -> bool:
        return self.pick(name, (False, True), plain)

    def size(
        self,
        name: str,
        most: int = 130,
        least: int = 1,
        step: int = 1,
        plain: int = 2,
        stretches: bool = True,
        calm: float = 0,
        among: Sequence[int] = (),
    ) -> int:
        """A length. If it stretches, some calls take it far past `most`, to billions.

        `calm` is an extra chance that it stays `plain`. `among` replaces the edges up to `most`.
        """
        if name not in self.sizes:

            def allowed(size: int) -> int:
                return -(-max(size, least) // step) * step

            if isinstance(value := self._fixed.get(name), int):
                value = allowed(value if stretches else min(value, most))
            else:
                offered = plain, *(among or (size for size in EDGES if size <= most))
                edges = list(dict.fromkeys(map(allowed, offered)))
                value = edges[self._explored(name, edges, calm)]
            self.chosen[name] = value
            if value != allowed(plain):
                self.taken[name] = value
            self.sizes[name] = Size(value, allowed(1), step, stretches)
        return self.sizes[name].value

    def shape(self, ranks: Sequence[int] = (2, 1, 3, 4), least: int = 1) -> tuple[int, ...]:
        """Its sizes are named from the last, `size-1`, so that they outlast a change of rank."""
        rank = self.pick("rank", ranks)
        most = {1: 1025, 2: 257, 3: 40}.get(rank, 17)
        return tuple(self.size(f"size{axis}", most, least) for axis in range(-rank, 0))

    def dtype(self, options: Sequence[str] = dtypes.FLOATS) -> str:
        return self.pick("dtype", options, plain=0.15)

    def array(
        self,
        name: str,
        shape: Sequence[int],
        dtype: str,
        values: str | Mapping[str, str] = "",
        gradient: bool = True,
        views: bool = True,
        mixed: Sequence[str] = (),
    ) -> Input:
        """An input in some layout, which at times has one of the `mixed` dtypes instead.

        With no `values` it may hold extreme ones. A mapping offers several recipes.
        """
        shape = tuple(shape)
        dtype = self.pick(f"{name}.dtype", [dtype, *mixed], plain=0.8)
        if not values:
            recipes = {"ordinary": _ordinary(dtype), **_extremes(dtype)}
            recipe = self.pick(f"{name}.values", recipes, plain=0.75)
        elif isinstance(values, str):
            recipe = values
        else:
            recipe = self.pick(f"{name}.values", values, plain=0.4)
        offered = layouts.possible(self._layouts if views else (), shape)
        if any(word in recipe for word in (";", "[", "ramp", "shuffled", "eye")):
            # Repeating one row would undo whatever structure the recipe made.
            offered = [each for each in offered if each not in layouts.BROADCAST]
        if offered and (fixed := self._fixed.get(f"{name}.layout")) in layouts.FAR:
            offered.append(str(fixed))
        layout = self.pick(f"{name}.layout", [layouts.DENSE, *offered], plain=0.5)
        is_extreme = not values and f"{name}.values" in self.taken
        gradient = gradient and dtypes.is_inexact(dtype) and "float8" not in dtype
        self._inputs.append(Input(name, shape, dtype, recipe, layout, gradient, is_extreme))
        return self._inputs[-1]

    def require(self, condition: object) -> None:
        if not condition:
            raise Unfit

    def call(self, code: str, differentiable: bool = True, **details: Any) -> Call:
        """The call of every array that was drawn. `details` are further fields of `Call`."""
        backward = ""
        # A gradient at NaN is each kernel's own affair.
        is_finite = not any("nan" in each.values for each in self._inputs)
        if differentiable and is_finite and any(each.gradient for each in self._inputs):
            backward = self.pick("backward", {"none": "", "random": "random", "ones": "ones"})
        return Call(tuple(self._inputs), code, backward=backward, **details)
