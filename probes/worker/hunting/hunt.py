"""The loop that each lane's thread runs, and the counts that they share."""

from __future__ import annotations

import threading
import time
from collections import Counter
from typing import Collection

from ..events import Events
from .cases import Case
from .findings import Findings
from .lanes import Lane
from .results import FAULTS
from .schedule import Account, Schedule
from .shrinking import is_fault
from .streams import PLANS

_LONGEST_TURN = 0.3
_MOST_UNCONFIRMED = 50


class Hunt:
    def __init__(self, schedule: Schedule, seconds: float, events: Events) -> None:
        self._schedule, self._events, self._findings = schedule, events, Findings()
        self._began, self._lock = time.monotonic(), threading.Lock()
        self.deadline = self._began + seconds
        self._judged: Counter[str] = Counter()
        self._unjudged: Counter[str] = Counter()
        self._calls_by_plan: Counter[str] = Counter()

    def run(self, lane: Lane, plans: Collection[str]) -> None:
        while time.monotonic() < self.deadline and (account := self._schedule.take(plans)):
            self._schedule.give_back(account, self._turn(lane, account))
        lane.close()

    def _turn(self, lane: Lane, account: Account) -> float:
        """A few draws of one stream. Returns their seconds, less those spent on findings."""
        spent = 0.0
        for _ in range(1 if PLANS[account.plan].is_heavy else lane.dialect.calls_per_turn):
            if spent > _LONGEST_TURN or not account.is_open or time.monotonic() > self.deadline:
                break
            spent += 0.001  # So that a stream whose draws make no call moves on too.
            for case in account.stream.next_cases():
                seconds, was_slow = self._try(lane, account.plan, case)
                spent += seconds
                if was_slow:  # Its other sizes would most likely be so too.
                    break
        return spent

    def _try(self, lane: Lane, plan: str, case: Case) -> tuple[float, bool]:
        if self._findings.would_crash(case):
            return 0, False
        operation, began = case.generator.operation, time.monotonic()
        tried = lane.attempt(case)
        seconds, status = time.monotonic() - began, tried.result.status
        with self._lock:
            if status == "pass" or status in FAULTS:
                self._judged[operation] += 1
                self._calls_by_plan[plan] += 1
            else:
                self._unjudged[status] += 1
        if is_fault(tried) and (found := self._findings.look_into(lane, tried)):
            with self._lock:
                self._events.send("caught", finding=found)
        return seconds, status == "slow"

    def report(self, is_over: bool) -> None:
        with self._lock:
            tally = {
                "seconds": round(time.monotonic() - self._began, 1),
                "judged": dict(sorted(self._judged.items())),
                "unjudged": dict(self._unjudged),
                "dismissed": dict(self._findings.dismissed),
                "unconfirmed": self._findings.unconfirmed[:_MOST_UNCONFIRMED],
                "plans": {
                    plan: {"calls": self._calls_by_plan[plan], "seconds": round(seconds, 1)}
                    for plan, seconds in self._schedule.seconds.items()
                },
            }
            draws = self._schedule.draws if is_over else {}
            self._events.send("hunting", tally=tally, is_over=is_over, draws=draws)
