"""Calls of billions of elements, which have no reference but the same call on their last slice.

One size is stretched. Each input is then zeros, with a small call's input at its far corner.
Rehearsals at two modest sizes show which outputs end as the small call's do, and how they grow.
"""

from __future__ import annotations

import math
import re
from typing import Callable, Sequence

from . import dtypes, experiments, layouts
from .calls import Call
from .cases import Case, Tried
from .dialect import Dialect
from .draws import Setting, Unfit
from .experiments import Experiment, Tail
from .results import Rehearsal, Result

LEAST_POWER = 20
_STRETCH = re.compile(r"past 2\^(\d+)( elements)?")
_PERIOD = 384  # Lengths that differ by this end alike, whatever a call's strides and windows.
_INDICES = re.compile(r"integers\(0, (\d+)\)")
_WORKING_ROOM = {False: 1.2, True: 1.7}  # Times the inputs and outputs; with a backward pass.


def label(power: int, of_elements: bool) -> str:
    """In place of a size: so long that it, or the call's largest array, is past 2^power."""
    return f"past 2^{power}{' elements' * of_elements}"


def stretch_of(case: Case) -> tuple[str, int, bool] | None:
    """The size's name, with the arguments of its label."""
    for name, choice in case.choices.items():
        if found := _STRETCH.fullmatch(str(choice)):
            return name, int(found[1]), bool(found[2])
    return None


def _shifts(small: Call, large: Call) -> list[int]:
    """Indices into the stretched size are moved to its end."""
    pairs = zip(*([_INDICES.fullmatch(x.values) for x in call.inputs] for call in (small, large)))
    return [int(after[1]) - int(before[1]) if before and after else 0 for before, after in pairs]


def _length_for(target: int, lengths: Sequence[int], elements: Sequence[int]) -> float:
    """Where an array that has these elements at these two lengths reaches the target."""
    if not 0 < elements[0] < elements[1]:
        return math.inf
    degree = max(1, round(math.log(elements[1] / elements[0], lengths[1] / lengths[0])))
    first, second, goal = (count ** (1 / degree) for count in (*elements, target))
    return float(lengths[0] + (lengths[1] - lengths[0]) * (goal - first) / (second - first))


def _trusted(rehearsals: Sequence[Rehearsal], periods: int) -> list[Tail]:
    """The tails of both rehearsals, which were one and two periods longer than the small call."""
    first, second = (each.tails for each in rehearsals)
    kept = [tail for tail in first if tail._replace(shift=2 * tail.shift) in second]
    return [tail._replace(shift=periods * tail.shift) for tail in kept]


def _bytes(call: Call, rehearsed: Sequence[Rehearsal], growth: float) -> float:
    spans = [layouts.placement(each.layout, each.shape).span for each in call.inputs]
    held = sum(span * dtypes.bytes_of(each.dtype) for span, each in zip(spans, call.inputs))
    degree = max(1, round(math.log2((rehearsed[1].bytes + 1) / (rehearsed[0].bytes + 1))))
    returned = rehearsed[0].bytes + (rehearsed[1].bytes - rehearsed[0].bytes) * growth**degree
    return float(held + returned) * _WORKING_ROOM[bool(call.backward)]


def prepare(
    case: Case,
    dialect: Dialect,
    setting: Setting,
    memory: int,
    rehearse: Callable[[Experiment], Rehearsal | Result],
) -> Tried:
    """With the experiment to run, at the highest power that fits; or else with why not."""
    name, power, of_elements = stretch_of(case) or ("", 0, False)
    small, draw = case.but({name: 48 if of_elements else 49}).drawn(setting)
    draw.require(name in draw.sizes and not _PERIOD % draw.sizes[name].step)
    draw.require(not any(each.layout in layouts.BROADCAST for each in small.inputs))
    start = draw.sizes[name].value

    def longer(periods: int) -> Call:
        call = case.but({name: start + periods * _PERIOD}).drawn(setting)[0]
        draw.require([len(x.shape) for x in call.inputs] == [len(x.shape) for x in small.inputs])
        for each, before in zip(call.inputs, small.inputs):
            draw.require(all(map(int.__ge__, each.shape, before.shape)))
        return call

    def experiment(call: Call, tails: Sequence[Tail] | None) -> Experiment:
        return experiments.of_slice(dialect, small, call, _shifts(small, call), tails)

    rehearsals, elements = [], []
    for call in longer(1), longer(2):
        if isinstance(seen := rehearse(experiment(call, None)), Result):
            return Tried(case, seen)
        rehearsals.append(seen)
        elements.append([*(each.elements for each in call.inputs), *seen.elements])
    lengths = start + _PERIOD, start + 2 * _PERIOD
    for fitting in range(power, LEAST_POWER - 1, -1):
        reached = (_length_for(2**fitting, lengths, pair) for pair in zip(*elements))
        length = min(reached, default=math.inf) if of_elements else 2**fitting
        draw.require(length < math.inf)
        periods = max(0, int(length * 1.002) // _PERIOD) + 2  # The last tiles lie wholly past it.
        try:
            large = longer(periods)
        except Unfit:  # The generator finds it too much work.
            continue
        if _bytes(large, rehearsals, periods) <= memory:
            draw.chosen[name] = start + periods * _PERIOD
            taken = Case(case.generator, {**draw.taken, name: label(fitting, of_elements)})
            return Tried(taken, Result(""), draw, experiment(large, _trusted(rehearsals, periods)))
    return Tried(case, Result("invalid", "It does not fit in the memory."))
