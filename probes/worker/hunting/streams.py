"""The sequences of cases. The seed fixes each; the clock decides only how far each is followed."""

from __future__ import annotations

import contextlib
import random
import threading
from collections import defaultdict
from typing import Callable, Iterator, NamedTuple, Sequence

from . import huge, layouts
from .calls import Generator
from .cases import Case
from .draws import Draw, Explorer, Pairs, Setting, Unfit

# Where kernels split their work differently; then past the limits of a launch's grid.
LONG = (1024, 1025, 2047, 2048, 2049, 4096, 4097, 8192, 10000, 16384, 16385, 32768, 50257)
WIDE = (65536, 65537, 70001, 131072, 262145, 524288, 1048577, 2097153)
_MOST_ELEMENTS = {"small": 400_000, "long": 4_500_000, "program": 40_000_000}


class Turn(NamedTuple):
    """What a stream has to go by, as it makes one generator's next cases."""

    generator: Generator
    setting: Setting
    explorer: Explorer

    def explored(self, calm: float = 0, **fixed: str) -> tuple[Case, Draw]:
        draw = Case(self.generator, dict(fixed)).drawn(
            self.setting, self.explorer._replace(calm=calm)
        )[1]
        self.explorer.pairs.meet(draw.labels)
        return Case(self.generator, draw.taken), draw

    def fitted(self, case: Case, most: int, keep: str = "", at_worst: int = 0) -> Case:
        """Other sizes than `keep` give way, until the inputs have no more than `most` elements."""
        for _ in range(16):
            call, draw = case.drawn(self.setting)
            others = [(size.value, name) for name, size in draw.sizes.items() if name != keep]
            others = [(value, name) for value, name in others if value > draw.sizes[name].least]
            is_small = call.elements <= (most if others else max(most, at_worst))
            if is_small and not call.is_laborious:
                return case
            draw.require(others)
            value, name = max(others)
            case = case.but({name: value // (2 if call.elements < 4 * most else 6)})
        raise Unfit


def _stretching(draw: Draw) -> list[str]:
    return [name for name, size in draw.sizes.items() if size.stretches]


def _small(turn: Turn) -> Iterator[Case]:
    case = turn.explored(turn.explorer.rng.choice([0, 0, 0.3, 0.6]))[0]
    is_program = turn.generator.kind == "program"
    yield turn.fitted(case, _MOST_ELEMENTS["program" if is_program else "small"])


def _long(turn: Turn) -> Iterator[Case]:
    rng = turn.explorer.rng
    case, draw = turn.explored(0.3)
    draw.require(names := _stretching(draw))
    name, length = rng.choice(names), rng.choice(rng.choice([LONG, WIDE[:3], WIDE]))
    most = min(length * rng.choice([4, 16, 64, 1024]), _MOST_ELEMENTS["long"])
    yield turn.fitted(case.but({name: length}), most, name, _MOST_ELEMENTS["long"])


def _far(turn: Turn) -> Iterator[Case]:
    rng = turn.explorer.rng
    case = turn.fitted(turn.explored(0.5)[0], _MOST_ELEMENTS["small"])
    draw = case.drawn(turn.setting)[1]
    draw.require(names := [name for name in draw.chosen if name.endswith(".layout")])
    yield case.but({rng.choice(names): rng.choice(list(layouts.FAR))})


def _huge(turn: Turn) -> Iterator[Case]:
    """Each size in turn. Narrow dtypes are preferred, since they fit."""
    rng = turn.explorer.rng
    case, draw = turn.explored(0.4, dtype=rng.choice(["float16", "bfloat16", "uint8", "float32"]))
    odd = [n for n, c in case.choices.items() if n.endswith(".values") or c in layouts.BROADCAST]
    case = turn.fitted(case.without(*odd), _MOST_ELEMENTS["small"])
    names, highest = _stretching(draw), 32 if draw.on_gpu else 22
    for name in rng.sample(names, min(len(names), 4)):
        if rng.random() < 0.3:
            thin = case.but(dict.fromkeys(names, 1))
            yield thin.but({name: huge.label(rng.choice([highest - 1, highest]), False)})
        else:
            yield case.but({name: huge.label(highest, True)})


class Plan(NamedTuple):
    kinds: tuple[str, ...]  # Of its generators.
    share: float  # Of the time.
    cases: Callable[[Turn], Iterator[Case]]
    repeats: bool = True  # Whether a turn has several calls of one generator.
    is_heavy: bool = False  # It needs the one lane that may take much of the GPU's memory.


PLANS = {
    "tables": Plan(("table",), 0.14, _small),
    "kernels": Plan(("kernel",), 0.24, _small),
    "long tables": Plan(("table",), 0.07, _long),
    "long kernels": Plan(("kernel",), 0.12, _long),
    "programs": Plan(("program",), 0.26, _small, repeats=False),
    "huge kernels": Plan(("kernel",), 0.1, _huge, repeats=False, is_heavy=True),
    "huge tables": Plan(("table",), 0.05, _huge, repeats=False, is_heavy=True),
    "far strides": Plan(("table", "kernel"), 0.02, _far, repeats=False, is_heavy=True),
}


class Stream:
    def __init__(
        self, name: str, generators: Sequence[Generator], setting: Setting, seed: int, calls: int
    ) -> None:
        """`calls` is how many a turn has, where the plan repeats."""
        self.name, self.plan, self._setting = name, PLANS[name], setting
        self._rng = random.Random(f"{seed} {name}")
        # A generator's turns are spread evenly over a round.
        places = [
            ((lap + self._rng.random()) / each.weight, each)
            for each in generators
            for lap in range(each.weight * (each.kind in self.plan.kinds))
        ]
        self._order = [each for _, each in sorted(places, key=lambda place: place[0])]
        self._pairs: defaultdict[Generator, Pairs] = defaultdict(Pairs)
        self._calls, self._lock = calls if self.plan.repeats else 1, threading.Lock()
        self.turns, self.seconds = 0, 0.0

    def __bool__(self) -> bool:
        is_far = self.plan.cases is _far
        is_possible = not is_far or (self._setting.device == "gpu" and bool(self._setting.layouts))
        return bool(self._order) and is_possible

    def next_turn(self, last: float) -> list[Case]:
        """Nothing, once `last` turns have been taken."""
        with self._lock:
            if self.turns >= last:
                return []
            generator = self._order[self.turns % len(self._order)]
            self.turns += 1
            turn = Turn(generator, self._setting, Explorer(self._rng, self._pairs[generator]))
            cases: list[Case] = []
            for _ in range(self._calls):
                with contextlib.suppress(Unfit):
                    cases += self.plan.cases(turn)
            return cases
