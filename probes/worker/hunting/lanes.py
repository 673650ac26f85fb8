"""One sandbox of the hunt, which tries cases one after another and is replaced when it dies."""

from __future__ import annotations

import signal
import threading
import time
from typing import Callable, NamedTuple, TypeVar

from ..sandbox import START_LIMIT, Died, Sandbox
from ..sandbox.scripts import Ending, ending_of_death, run_script
from . import child, experiments, huge, layouts
from .cases import Case, Tried
from .dialect import Dialect
from .draws import EDGES, Setting, Unfit
from .experiments import Experiment
from .results import UNCOMPARED, Rehearsal, Result

Answer = TypeVar("Answer")
_HANG = 20.0  # A small call that takes this long has hung, if its script takes thrice that.
# A compiler or a huge call may be slow by right. These only keep them from holding up the hunt.
_PROGRAM_LIMIT, _LONG_LIMIT, _HUGE_LIMIT = 120.0, 10.0, 5.0
_CALLS_PER_PROCESS = 20_000  # Frameworks keep what they compile, without bound.


class Broken(Exception):
    """The framework does not start."""


class Allowance(NamedTuple):
    """Bytes."""

    gpu: int
    host: int


class Lane:
    def __init__(
        self,
        framework: str,
        dialect: Dialect,
        setting: Setting,
        sandbox: Sandbox,
        allowance: Allowance,
    ) -> None:
        self.dialect, self._framework, self._setting = dialect, framework, setting
        self._sandbox, self._allowance = sandbox, allowance
        self._calls = 0
        self.deadline = float("inf")  # No call runs past it.
        self.heavy = self  # The lane with the memory for its huge calls, which others may share.
        self._in_use = threading.Lock()

    def started(self) -> Sandbox:
        if not self._sandbox.is_running:
            arguments = self._framework, self._setting.device, *self._allowance
            try:
                problem = self._sandbox.call(child.start, *arguments, limit=START_LIMIT)
            except Died as death:
                problem = str(death)
            if problem:
                self.close()
                raise Broken(problem)
        return self._sandbox

    def close(self) -> None:
        self._sandbox.close()
        self._calls = 0

    def _ask(
        self, function: Callable[[Experiment], Answer], experiment: Experiment, limit: float
    ) -> Answer | Result:
        with self._in_use:
            return self._answer(function, experiment, limit)

    def _answer(
        self, function: Callable[[Experiment], Answer], experiment: Experiment, limit: float
    ) -> Answer | Result:
        if time.monotonic() > self.deadline:
            return Result("slow", "The hunt is over.")
        sandbox, left = self.started(), max(0.1, self.deadline - time.monotonic())
        may_hang = limit == _HANG  # It is then seen out, or a short hunt could find no hang.
        try:
            answer = sandbox.call(
                function, experiment, limit=limit if may_hang else min(limit, left)
            )
        except Died as death:
            ending = ending_of_death(death)
            has_hung = may_hang and death.phase == child.TESTED
            if death.code == -signal.SIGVTALRM or (ending.status == "timeout" and not has_hung):
                return Result("slow", ending.reason)
            return Result(*ending) if death.phase == child.TESTED else Result("invalid", str(death))
        self._calls += 1
        if getattr(answer, "is_spent", False) or self._calls > _CALLS_PER_PROCESS:
            self.close()
        return answer

    def attempt(self, case: Case) -> Tried:
        try:
            return self._huge(case) if huge.stretch_of(case) else self._ordinary(case)
        except Unfit:
            return Tried(case, Result("invalid", "These choices make no call."))

    def _lane_for(self, case: Case) -> Lane:
        return self.heavy if case.is_heavy else self

    def _ordinary(self, case: Case) -> Tried:
        call, draw = case.drawn(self._setting)
        experiment, limit = experiments.of_call(self.dialect, call), _HANG
        if case.generator.kind == "program":
            limit = _PROGRAM_LIMIT
        elif any(size.value > max(EDGES) for size in draw.sizes.values()):
            limit = _LONG_LIMIT
        lane = self._lane_for(case)
        result = lane._ask(child.attempt, experiment, limit)
        if result.status == "no-reference" and any(x.layout != layouts.DENSE for x in call.inputs):
            experiment = experiments.of_layout(self.dialect, call)
            result = lane._ask(child.attempt, experiment, limit)
        return Tried(Case(case.generator, draw.taken), result, draw, experiment)

    def _huge(self, case: Case) -> Tried:
        memory = self.heavy._allowance.gpu or self._allowance.host // 4

        def rehearse(experiment: Experiment) -> Rehearsal | Result:
            return self._ask(child.rehearse, experiment, _LONG_LIMIT)

        ready = huge.prepare(case, self.dialect, self._setting, memory, rehearse)
        if not ready.experiment:
            return ready
        result = self.heavy._ask(child.attempt, ready.experiment, _HUGE_LIMIT)
        if result.status == "pass" and not ready.experiment.tails:
            result = Result(UNCOMPARED)
        return ready._replace(result=result)

    def confirm(self, tried: Tried, source: str) -> Ending:
        """Run its script in a fresh process, which takes a lane's place on the GPU."""
        lane, has_hung = self._lane_for(tried.case), tried.result.status == "timeout"
        with lane._in_use:
            lane.close()
            ending = run_script(lane._sandbox, source, 3 * _HANG if has_hung else _PROGRAM_LIMIT)
        return ending if has_hung or ending.status != "timeout" else Ending("slow", ending.reason)
