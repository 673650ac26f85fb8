"""Makes findings of the calls that fail: one for each operation and trigger, confirmed afresh."""

from __future__ import annotations

import hashlib
import re
import textwrap
import threading
import time
from collections import Counter, defaultdict
from typing import Any

from . import experiments, layouts
from .calls import Generator
from .cases import Case, Tried, spelled
from .draws import EDGES
from .experiments import Experiment
from .lanes import Lane
from .results import FAULTS
from .shrinking import Shrunk, shrink

_SHRINKING_SECONDS = {"table": 30, "kernel": 45, "program": 120}
_FRUITLESS = 3  # Times its weight: how often a generator's calls are looked into in vain.
_MOST_FINDINGS = 4  # Times its weight.
# One fault shows with several options of these, so only that they were not plain counts.
_ALIKE = ("dtype", "layout", "values", "arguments", "backward")
_TITLES = {"wrong": "is wrong", "raised": "fails", "crashed": "crashes", "timeout": "hangs"}


def _marks(case: Case) -> frozenset[str]:
    """The trigger, without what differs among the calls that meet one fault."""
    marks = {"past 32 bits"} if case.is_heavy else set()
    for name, choice in case.choices.items():
        if choice in layouts.FAR or str(choice).startswith("past "):
            continue
        if isinstance(choice, int):
            marks.update([f"long {name}"] * (choice > max(EDGES)))
        elif name.rpartition(".")[2] in _ALIKE:
            marks.add(name)
        else:  # A program's step is the same in any place.
            is_step = case.generator.kind == "program" and not re.fullmatch(r"True|\d+", choice)
            marks.add(choice if is_step else f"{name}={choice}")
    return frozenset(marks)


def _has_trigger(case: Case, known: Case) -> bool:
    def meets(name: str, choice: str | int) -> bool:
        own = case.choices.get(name)
        is_longer = isinstance(own, int) and isinstance(choice, int) and own > choice > max(EDGES)
        return own == choice or is_longer

    return bool(known.choices) and all(meets(*choice) for choice in known.choices.items())


def _described(experiment: Experiment) -> str:
    call = experiment.call
    notes = [
        f"{x}: {x.dtype} {list(shape)}{f', {x.layout}' * (x.layout != layouts.DENSE)}"
        for x, shape in zip(call.inputs, experiment.whole or [x.shape for x in call.inputs])
    ]
    notes += [f"run as {call.wrapped}"] * (call.wrapped != "call")
    notes += ["with its gradients"] * bool(call.backward)
    return "\n".join([*(f"# {note}" for note in notes), textwrap.dedent(call.code).strip()])


def _trigger(failing: Tried) -> str:
    """With the dtype where that is the generator's plainest, but not what a reader would assume."""
    dtype = failing.draw.chosen.get("dtype", "float32") if failing.draw else "float32"
    stated = {} if dtype == "float32" else {"dtype": dtype}
    return Case(failing.case.generator, {**stated, **failing.case.choices}).trigger or "any call"


def _difference(shrunk: Shrunk) -> str:
    """What the nearest call that works has instead."""
    if not (shrunk.working and shrunk.working.draw):
        return ""
    ours, theirs = shrunk.failing.case.choices, shrunk.working.case.choices
    chosen = {**shrunk.working.draw.chosen, **theirs}
    changed = [name for name in chosen if ours.get(name) != theirs.get(name)]
    return ", ".join(spelled(name, chosen[name]) for name in changed)


class Findings:
    """Shared by the lanes."""

    def __init__(self, framework: str) -> None:
        self._framework, self._lock = framework, threading.Lock()
        self._known: defaultdict[str, list[Tried]] = defaultdict(list)
        self._looks: Counter[Generator] = Counter()
        self.dismissed: Counter[str] = Counter()  # Calls that failed, by why they are no finding.

    def would_crash(self, case: Case) -> bool:
        """Whether it has the trigger of a finding that costs a process."""
        known = self._known[case.generator.operation]
        return any(x.result.status != "wrong" and _has_trigger(case, x.case) for x in known)

    def _is_known(self, tried: Tried) -> bool:
        is_wrong, marks = tried.result.status == "wrong", _marks(tried.case)
        return any(
            (known.result.status == "wrong") == is_wrong and _marks(known.case) <= marks
            for known in self._known[tried.case.generator.operation]
        )

    def _dismiss(self, why: str) -> None:
        with self._lock:
            self.dismissed[why] += 1

    def look_into(self, lane: Lane, first: Tried) -> dict[str, Any] | None:
        """A new finding, if that is what the failure turns out to be."""
        generator = first.case.generator
        operation = generator.operation
        with self._lock:
            found = sum(each.case.generator == generator for each in self._known[operation])
            is_tired = self._looks[generator] - found >= _FRUITLESS * generator.weight
            is_new = not self._is_known(first)
            is_worth = is_new and not is_tired and found < _MOST_FINDINGS * generator.weight
            self._looks[generator] += is_worth
        if not is_worth:
            self._dismiss("not looked into" if is_new else "repeated")
            return None
        until = min(lane.deadline, time.monotonic() + _SHRINKING_SECONDS[generator.kind])
        shrunk = shrink(lane.attempt, first, 0 if first.result.status == "timeout" else until)
        failing = shrunk.failing
        if shrunk.is_drift or self._is_known(failing):
            self._dismiss("rounding" if shrunk.is_drift else "repeated")
            return None
        assert failing.experiment
        trigger = _trigger(failing)
        title = f"{operation} {_TITLES[failing.result.status]}: {trigger}"
        source = experiments.script(
            lane.dialect, failing.experiment, failing.result.mismatch, title
        )
        ending = lane.confirm(failing.case, source)
        if ending.status not in FAULTS:
            self._dismiss("unconfirmed")
            return None
        with self._lock:
            if is_repeat := self._is_known(failing):  # Another lane has just found it.
                self.dismissed["repeated"] += 1
            else:
                self._known[operation].append(failing)
        identity = f"{self._framework} {operation} {ending.status} {sorted(_marks(failing.case))}"
        working = shrunk.working and shrunk.working.experiment
        finding = {
            "id": f"{operation}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}",
            "operation": operation,
            "trigger": trigger,
            "oracle": failing.experiment.call.oracle,
            "status": ending.status,
            "reason": (failing.result if ending.status == failing.result.status else ending).reason,
            "call": _described(failing.experiment),
            "works_with": _difference(shrunk),
            "working_call": _described(working) if working else "",
            "source": source,
        }
        return None if is_repeat else finding
