"""What a sandbox says of an experiment."""

from __future__ import annotations

from typing import NamedTuple

from .experiments import Mismatch, Tail

UNCOMPARED = "uncompared"  # A huge call ran to its end, but has no output that the slice shares.
FAULTS = ("wrong", "raised", "crashed", "timeout")


class Result(NamedTuple):
    # As a script's ending; or "invalid", "no-reference" or "slow", where there is no answer.
    status: str
    reason: str = ""
    share: float = 0  # Of the tolerance.
    mismatch: Mismatch | None = None
    is_spent: bool = False  # The device is beyond use in this process.


class Rehearsal(NamedTuple):
    tails: list[Tail]  # Those that came out as in the small call.
    elements: list[int]  # Of each output.
    bytes: int
