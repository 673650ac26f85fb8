"""Checks one call of an operator against the same call in float64, with its real values."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import replace
from typing import Any, Callable, NamedTuple

import torch

from ...hunting import dtypes, experiments
from ...hunting.calls import Call, Input
from ...machine import host_memory
from ...sandbox.scripts import ending_of
from ..values import Compared
from . import attention, oracles
from .comparing import compared, nudged, wide_dtype
from .described import Described
from .made import Made, cuts, tensors_in

# In float64 these take other kernels than the program's, so the GPU may be their oracle.
_LABORIOUS = re.compile(r"mm|matmul|linear|einsum|attention|transformer|conv")
_MOST_ON_CPU, _MOST_ON_CPU_IF_LABORIOUS = 1 << 24, 1 << 18  # Elements.
_BYTES_PER_ELEMENT = 10  # In float64, with some room to work in.
_LEAST_ROOM = 1 << 28  # Bytes.


class Unchecked(Exception):
    """The call has no oracle. The message says why."""


class Outcome(NamedTuple):
    outputs: dict[int, Compared]
    oracle: str
    call: Made  # The whole call, or the part of it that failed.
    is_sequence: bool = True

    @property
    def failure(self) -> tuple[int, Compared] | None:
        """One that is not finite comes first."""
        wrong = [(index, each) for index, each in self.outputs.items() if each.reason]
        return min(wrong, key=lambda pair: pair[1].error is not None, default=None)

    @property
    def overflowed(self) -> bool:
        return any(each.overflowed for each in self.outputs.values())


@functools.lru_cache(256)
def _function(source: str) -> Callable[..., Any]:
    names = {"torch": torch}
    exec(source, names)
    function: Callable[..., Any] = names["function"]
    return function


def _listed(result: Any) -> list[Any]:
    return list(result) if isinstance(result, (list, tuple)) else [result]


def _hunted(call: Described) -> Call:
    """As the hunt's judge takes it."""
    inputs = tuple(Input(each.name, each.shape, each.dtype, "") for each in call.arrays)
    return Call(inputs, "", precision=call.precision, elementwise=call.is_pointwise, is_seen=True)


def _working_elements(call: Described, on_gpu: bool) -> int:
    """Of the largest array that the reference makes for itself."""
    given = call.arguments
    if attention.NAMES.fullmatch(call.name):
        query, key = given["query"].shape, given["key"].shape
        return int(3 * math.prod(query[:-3]) * query[-2] * key[-2])
    if "conv" in call.name and "weight" in given and not on_gpu:  # It unfolds its whole input.
        return math.prod(given["input"].shape) * math.prod(given["weight"].shape[2:]) // 2
    return 0


def _places(call: Made, described: Described, elements: int) -> list[Any]:
    """Where the reference may be computed, the best first."""
    device, cpu = call.device, torch.device("cpu")
    is_routine = described.is_pointwise or _LABORIOUS.search(described.name)
    is_small = elements <= (_MOST_ON_CPU_IF_LABORIOUS if is_routine else _MOST_ON_CPU)
    has_float64 = any(each.dtype in ("float64", "complex128") for each in described.arrays)
    is_same_kernel = has_float64 or re.search("rnn|lstm|gru", described.name)
    places = []
    if device.type == "cuda" and not is_same_kernel:
        # With what the program holds now, that is under twice its own peak.
        room = max(_LEAST_ROOM, 0.9 * torch.cuda.memory_allocated(device))
        if (elements + _working_elements(described, True)) * _BYTES_PER_ELEMENT < room:
            places.append(device)
    needed = (elements + _working_elements(described, False)) * _BYTES_PER_ELEMENT
    if needed < _LEAST_ROOM or needed < host_memory() / 3:
        places.insert(0 if is_small else len(places), cpu)
    return places


def _dense(tensor: Any, place: Any, dtype: Any) -> Any:
    """A copy. It is moved as it is, so that none of the GPU's kernels has a hand in the CPU's."""
    return tensor.detach().to(place).to(dtype, memory_format=torch.contiguous_format, copy=True)


def _checked(before: Made, after: Made, out: Any) -> Outcome:
    described, inputs = before.described(), before.tensors()
    oracle, call = oracles.oracle_of(described), _hunted(described)
    with_out = replace(call, inputs=(Input("out", (), "", ""), *call.inputs))
    shown = _function(experiments.function("function", with_out, oracle.shown))(
        out, *after.tensors()
    )
    got = _listed(shown)
    reference = _function(experiments.function("function", call, oracle.reference))
    words = oracle.words
    used = [x if each.name in words else None for x, each in zip(inputs, call.inputs)]
    rounding = dtypes.coarsest([call.precision, *(each.dtype for each in call.inputs)]).rounding

    def answer(place: Any, nudge: int = 0) -> list[Any]:
        wide = [x if x is None else _dense(x, place, wide_dtype(x)) for x in used]
        return _listed(reference(*(nudged(wide, rounding, nudge) if nudge else wide)))

    def second_opinion() -> list[Any]:
        """The CPU's, in the call's own dtypes. A large product would take it too long."""
        if before.device.type == "cpu" or (
            place.type != "cpu" and _LABORIOUS.search(described.name)
        ):
            return []
        try:
            return _listed(
                reference(*(x if x is None else _dense(x, "cpu", x.dtype) for x in used))
            )
        except RuntimeError:
            return []

    elements = sum(x.numel() for x in tensors_in([used, got]))
    why = "It is too large to compute in float64."
    for place in _places(before, described, elements):
        try:
            outputs = compared(
                call, got, answer(place), functools.partial(answer, place), second_opinion
            )
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            # The message is left out, as it may quote values.
            is_short = "memory" in ending_of(error).reason
            why = why if is_short else "No kernel computes it in float64."
        else:
            name = "float64" if place.type == "cpu" else "float64 on the GPU"
            return Outcome(outputs, name, before, isinstance(shown, (list, tuple)))
    raise Unchecked(why)


def check(before: Made, after: Made, out: Any) -> Outcome:
    """`before` has the inputs as they were, and `after` as the call left them."""
    if oracles.has_no_one_answer(before.described()):
        raise Unchecked("Its answer is not unique.")
    found: list[Compared] = []
    for cut in cuts(before):
        part = _checked(before.part(cut), after.part(cut), cut(out))
        if part.failure:
            if _is_race(part.call):
                raise Unchecked("It writes to one place twice, so its answer is not unique.")
            return part
        found += part.outputs.values()
    return Outcome(dict(enumerate(found)), part.oracle, before)


def _is_race(call: Made) -> bool:
    described = call.described()
    if not oracles.may_race(described):
        return False
    bound = call.bound
    indices = list(tensors_in([bound.get("indices"), bound.get("index")]))
    if any(x.dtype == torch.bool for x in indices):
        return False
    if described.name.startswith(("scatter", "max_unpool")):
        index = indices[0].cpu()
        index = index.movedim(bound["dim"], -1) if "dim" in bound else index.flatten(2)
        return bool((index.sort(-1)[0].diff(dim=-1) == 0).any())
    places = torch.stack(
        [x.flatten() for x in torch.broadcast_tensors(*(x.cpu() for x in indices))]
    )
    return bool(places.unique(dim=1).shape[1] < places.shape[1])
