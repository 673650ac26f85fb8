"""The hunt's root process: a thread for each lane, which takes turns from the streams."""

from __future__ import annotations

import json
import math
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Sequence

from ..events import Events
from ..main import _die_with_parent
from ..sandbox import START_LIMIT, Died, sandboxes
from . import child, room
from .calls import matching
from .cases import Case
from .dialect import dialect_of, runtime_module
from .draws import Setting
from .findings import Findings
from .lanes import Broken, Lane
from .results import FAULTS
from .shrinking import is_fault
from .streams import PLANS, Stream

_ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_SURVEYORS, _REHEARSERS = 8, 3
_OVERTIME = 10.0  # For the calls that are under way at the end, and for shrinking the last one.
_TOO_SLOW = 2  # After so many calls that ran out of time, a stream leaves an operation alone.


class Hunt:
    def __init__(self, job: dict[str, Any], streams: Sequence[Stream], events: Events) -> None:
        self._streams, self._events = streams, events
        self._warm_up = dialect_of(job["framework"], job["device"]).compiler_warm_up
        # Another hunt's turns, if this one is to make the same calls.
        self._turns: dict[str, int] | None = job["turns"]
        self._began = time.monotonic()
        self.deadline = self._began + job["seconds"]
        self._findings, self._lock = Findings(job["framework"]), threading.Lock()
        self._judged: Counter[str] = Counter()
        self._unjudged: Counter[str] = Counter()
        self._slow: Counter[tuple[str, str]] = Counter()
        self._calls_by_stream: Counter[str] = Counter()

    def _last_turn(self, stream: Stream) -> float:
        return math.inf if self._turns is None else self._turns.get(stream.name, 0)

    def _served(self, stream: Stream) -> float:
        """A compiler's first use is charged beforehand, or it could take all of a short hunt."""
        charge = self._warm_up if stream.name == "programs" and not stream.turns else 0
        return (stream.seconds + charge) / stream.plan.share

    def run(self, lane: Lane, streams: Sequence[Stream]) -> None:
        while time.monotonic() < self.deadline:
            with self._lock:
                if not (left := [each for each in streams if each.turns < self._last_turn(each)]):
                    break
                stream = min(left, key=self._served)
                stream.seconds += (advance := stream.seconds / (stream.turns + 1) + 0.01)
            for case in stream.next_turn(self._last_turn(stream)):
                self._try(lane, stream, case)
            with self._lock:
                stream.seconds -= advance - 0.001
        lane.close()

    def _try(self, lane: Lane, stream: Stream, case: Case) -> None:
        operation, began = case.generator.operation, time.monotonic()
        is_slow = self._slow[stream.name, operation] >= _TOO_SLOW * case.generator.weight
        if began > self.deadline or is_slow or self._findings.would_crash(case):
            return
        tried = lane.attempt(case)
        status = tried.result.status
        with self._lock:
            stream.seconds += time.monotonic() - began
            self._slow[stream.name, operation] += status in ("slow", "timeout")
            if status == "pass" or status in FAULTS:
                self._judged[operation] += 1
                self._calls_by_stream[stream.name] += 1
            else:
                self._unjudged[status] += 1
        if status == "slow":  # For the log.
            print(f"slow: {operation}: {case.trigger}")
        if is_fault(tried) and (found := self._findings.look_into(lane, tried, lane.deadline)):
            with self._lock:
                self._events.send("caught", finding=found)

    def report(self, is_over: bool) -> None:
        with self._lock:
            streams = {
                each.name: {
                    "turns": each.turns,
                    "calls": self._calls_by_stream[each.name],
                    "seconds": round(each.seconds, 1),
                }
                for each in self._streams
            }
            tally = {
                "seconds": round(time.monotonic() - self._began, 1),
                "judged": dict(sorted(self._judged.items())),
                "unjudged": dict(self._unjudged),
                "dismissed": dict(self._findings.dismissed),
                "streams": streams,
            }
            self._events.send("hunting", tally=tally, is_over=is_over)


def _survey(job: dict[str, Any], lanes: Sequence[Lane]) -> list[Any]:
    def share(index: int) -> list[Any]:
        arguments = job["operations"], index, len(some), job["device"]
        try:
            return some[index].started().call(child.survey, *arguments, limit=START_LIMIT)
        except Died as death:
            raise Broken(f"The framework's own list of operations failed. {death}") from None
        finally:
            some[index].close()  # Looking may have changed the framework's switches.

    some = lanes[:_SURVEYORS]
    with ThreadPoolExecutor(len(some)) as pool:
        found = [entry for entries in pool.map(share, range(len(some))) for entry in entries]
    return sorted(found, key=json.dumps)


def _streams_for(index: int, lanes: int, streams: Sequence[Stream]) -> list[Stream]:
    """Heavy calls take turns in one sandbox, so a few lanes are enough to rehearse them."""
    is_all_programs = [each.name for each in streams] == ["programs"]
    return [
        each
        for each in streams
        if (index < _REHEARSERS or not each.plan.is_heavy)
        and (room.compiles(index, lanes) or is_all_programs or each.name != "programs")
    ]


def _hunt(folder: Path, job: dict[str, Any], events: Events) -> None:
    framework, device = job["framework"], job["device"]
    dialect = dialect_of(framework, device)
    for name, value in {**dict.fromkeys(_ONE_THREAD, "1"), **dialect.variables}.items():
        os.environ.setdefault(name, value)
    setting = Setting(device, dialect.layouts)
    maker = sandboxes(folder, framework, [runtime_module(framework), child.__name__])
    allowances = room.allowances(maker(), device, job["is_exclusive"])
    lanes = [Lane(framework, dialect, setting, maker(), each) for each in allowances]
    survey = job["survey"]
    if survey is None:
        survey = _survey(job, lanes) if dialect.surveys else []
    offered = dialect.generators(survey)
    wanted = matching({each.operation for each in offered}, job["operations"])
    generators = [each for each in offered if each.operation in wanted]
    events.send("surveyed", survey=survey, operations=len(wanted))
    every = (Stream(n, generators, setting, job["seed"], dialect.calls_per_turn) for n in PLANS)
    streams = list(filter(None, every))
    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(Lane.started, lanes if streams else ()))
    hunt = Hunt(job, streams, events)
    for lane in lanes:
        lane.deadline = hunt.deadline + _OVERTIME
        lane.heavy = lanes[0] if device == "gpu" else lane
    if device == "gpu":
        lanes = lanes[1:] or lanes
    pool = ThreadPoolExecutor(len(lanes))
    running = {
        pool.submit(hunt.run, lane, _streams_for(index, len(lanes), streams))
        for index, lane in enumerate(lanes)
    }
    while running:
        done, running = wait(running, timeout=1, return_when=FIRST_EXCEPTION)
        for each in done:
            each.result()
        hunt.report(is_over=not running)


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text("utf-8"))
    _die_with_parent()
    events = Events()
    try:
        _hunt(folder, job, events)
    except Broken as error:
        events.send("broken", stage="start", device=None, error=str(error))
    except Exception:
        sys.excepthook(*sys.exc_info())
    sys.stdout.flush()
    os._exit(0)
