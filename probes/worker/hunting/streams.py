"""The sequences of cases. The seed fixes each; the schedule decides how far each is followed."""

from __future__ import annotations

import contextlib
import random
import threading
from typing import Callable, Iterator, NamedTuple

from . import huge, layouts
from .calls import Generator
from .cases import Case
from .draws import Draw, Explorer, Pairs, Setting, Unfit

# Where kernels split their work differently; then past the limits of a launch's grid.
LONG = (1024, 1025, 2047, 2048, 2049, 4096, 4097, 8192, 10000, 16384, 16385, 32768, 50257)
WIDE = (65536, 65537, 70001, 131072, 262145, 524288, 1048577, 2097153)
_OF_VALUES = ("values", "scores")  # How the names of the choices that pick values end.
_MOST_ELEMENTS = {"small": 400_000, "long": 4_500_000, "program": 40_000_000}


class Turn(NamedTuple):
    """What a stream has to go by, as it makes one generator's next cases."""

    generator: Generator
    setting: Setting
    explorer: Explorer

    def explored(self, calm: float = 0) -> tuple[Case, Draw]:
        draw = Case(self.generator, {}).drawn(self.setting, self.explorer._replace(calm=calm))[1]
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


def _with_other_values(turn: Turn, case: Case) -> Iterator[Case]:
    """The same shapes and options again, which then need no compiling or planning."""
    chosen = case.drawn(turn.setting)[1].chosen
    kept = {name: each for name, each in chosen.items() if not name.endswith(_OF_VALUES)}
    seen = [case.choices]
    for _ in range(turn.setting.revisits if len(kept) < len(chosen) else 0):
        with contextlib.suppress(Unfit):
            taken = Case(turn.generator, kept).drawn(turn.setting, turn.explorer)[1].taken
            if taken not in seen:
                seen.append(taken)
                yield Case(turn.generator, taken)


def _small(turn: Turn) -> Iterator[Case]:
    case = turn.explored(turn.explorer.rng.choice([0, 0, 0.3, 0.6]))[0]
    is_program = turn.generator.kind == "program"
    yield (case := turn.fitted(case, _MOST_ELEMENTS["program" if is_program else "small"]))
    if not is_program:
        yield from _with_other_values(turn, case)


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
    # A light generator has few paths, and may get only one draw.
    calm = 0.85 if turn.generator.weight == 1 else 0.4
    narrow = [*rng.sample(["uint8", "float16", "bfloat16"], 3), "float32"]
    case, draw = turn.explored(calm)
    for dtype in narrow if rng.random() < 0.8 else ():
        with contextlib.suppress(Unfit):
            if case.but({"dtype": dtype}).drawn(turn.setting)[1].chosen.get("dtype") == dtype:
                case = case.but({"dtype": dtype})
                break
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
    is_heavy: bool = False  # It needs a lane that may take much of the GPU's memory.


PLANS = {
    "tables": Plan(("table",), 0.14, _small),
    "kernels": Plan(("kernel",), 0.26, _small),
    "long tables": Plan(("table",), 0.05, _long),
    "long kernels": Plan(("kernel",), 0.1, _long),
    "programs": Plan(("program",), 0.23, _small),
    "huge kernels": Plan(("kernel",), 0.18, _huge, is_heavy=True),
    "huge tables": Plan(("table",), 0.025, _huge, is_heavy=True),
    "far strides": Plan(("table", "kernel"), 0.015, _far, is_heavy=True),
}


def plans_for(setting: Setting) -> list[str]:
    has_far_strides = setting.device == "gpu" and setting.layouts
    return [name for name, plan in PLANS.items() if has_far_strides or plan.cases is not _far]


class Stream:
    """One generator's cases under one plan."""

    def __init__(self, plan: str, generator: Generator, setting: Setting, seed: str) -> None:
        self.generator, self.draws = generator, 0
        self._cases, self._lock = PLANS[plan].cases, threading.Lock()
        self._turn = Turn(generator, setting, Explorer(random.Random(f"{seed} {plan}"), Pairs()))

    def next_cases(self) -> list[Case]:
        """Those of one more draw, which may be none."""
        with self._lock:
            self.draws += 1
            try:
                return list(self._cases(self._turn))
            except Unfit:
                return []
