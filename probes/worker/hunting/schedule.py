"""Shares the time out: among the plans, and within each among its generators' streams.

Shares are of time, not of calls, so an operation that compiles at every call holds up no other.
"""

from __future__ import annotations

import math
import random
import threading
from dataclasses import dataclass
from typing import Collection, Mapping, Sequence

from .calls import Generator
from .draws import Setting
from .streams import PLANS, Stream, plans_for

_DRAW_SECONDS = 0.005  # What each draw is charged, on top of its time.
_FULL_WEIGHT = 16  # A plan whose generators weigh less in all has that much less of its share.


@dataclass
class Account:
    plan: str
    stream: Stream
    seconds: float
    last_draw: float
    lanes: int = 0  # Those that are at it now.

    @property
    def is_open(self) -> bool:
        return self.stream.draws < self.last_draw

    @property
    def served(self) -> float:
        charged = self.seconds + self.lanes + self.stream.draws * _DRAW_SECONDS
        return charged / self.stream.generator.weight


class Schedule:
    def __init__(
        self,
        generators: Sequence[Generator],
        setting: Setting,
        seed: int,
        warm_up: float,
        draws: Mapping[str, Sequence[int]] | int | None = None,
    ) -> None:
        """Each stream ends after `draws`, which is one number or another hunt's for each.

        `warm_up` is charged to the programs beforehand, or it could take all of a short hunt.
        """
        self._accounts: dict[str, list[Account]] = {}
        self._shares: dict[str, float] = {}
        self._lock, self._warm_up, rng = threading.Lock(), warm_up, random.Random(seed)
        for name in plans_for(setting):
            plan = PLANS[name]
            if not (own := [each for each in generators if each.kind in plan.kinds]):
                continue
            # Few huge calls fit in a hunt, so heavy generators get a second before all get a first.
            stagger = 3 if plan.is_heavy else 0.01
            ends = draws[name] if isinstance(draws, Mapping) else [draws or math.inf] * len(own)
            self._accounts[name] = [
                Account(
                    name, Stream(name, each, setting, f"{seed} {i}"), rng.random() * stagger, end
                )
                for i, (each, end) in enumerate(zip(own, ends))
            ]
            weight = sum(each.weight for each in own)
            is_slight = name == "programs" and weight < _FULL_WEIGHT
            self._shares[name] = plan.share * (weight / _FULL_WEIGHT if is_slight else 1)
        self.seconds = dict.fromkeys(self._accounts, 0.0)  # By plan, summed over the lanes.
        self._lanes = dict.fromkeys(self._accounts, 0)

    @property
    def draws(self) -> dict[str, list[int]]:
        return {name: [each.stream.draws for each in own] for name, own in self._accounts.items()}

    def _served(self, plan: str) -> float:
        charge = self._warm_up if plan == "programs" and not self.seconds[plan] else 0
        return (self.seconds[plan] + self._lanes[plan] + charge) / self._shares[plan]

    def take(self, plans: Collection[str]) -> Account | None:
        """The stream of these plans whose turn it is, unless all have ended. Give it back."""
        with self._lock:
            for plan in sorted(plans, key=self._served):
                open_ones = (each for each in self._accounts[plan] if each.is_open)
                if account := min(open_ones, key=lambda each: each.served, default=None):
                    account.lanes += 1
                    self._lanes[plan] += 1
                    return account
        return None

    def give_back(self, account: Account, seconds: float) -> None:
        with self._lock:
            account.lanes -= 1
            account.seconds += seconds
            self._lanes[account.plan] -= 1
            self.seconds[account.plan] += seconds
