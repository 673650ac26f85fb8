"""The record of a hunt. docs/hunt.md describes each field."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from gpumatrix.model.record import Machine, Model
from gpumatrix.model.terms import Device

FORMAT = 1


class Found(Model):
    """A call that fails, shrunk and confirmed. It comes from the stack under test."""

    id: Annotated[str, Field(pattern=r"^\w[\w.-]{0,120}$")]  # It names files.
    operation: str
    trigger: str
    oracle: str
    status: Literal["wrong", "raised", "crashed", "timeout"]
    reason: str
    call: str
    works_with: str = ""  # The choice in which the nearest call that works differs.
    working_call: str = ""
    source: str  # Of its script.
    variables: dict[str, str] = Field(default_factory=dict)  # What it was found under.
    known: str | None = None  # The id of the known fault that it is.


class PlanCount(Model):
    calls: int
    seconds: float  # Summed over the lanes.


class Tally(Model):
    seconds: float = 0
    judged: dict[str, int] = Field(default_factory=dict)  # Calls, by operation.
    unjudged: dict[str, int] = Field(default_factory=dict)  # By why not.
    dismissed: dict[str, int] = Field(default_factory=dict)  # Failures, by why they do not count.
    unconfirmed: tuple[str, ...] = ()  # Those that a fresh process did not show.
    plans: dict[str, PlanCount] = Field(default_factory=dict)

    @property
    def calls(self) -> int:
        return sum(self.judged.values())


class HuntRecord(Model):
    format: int
    cell: str
    time: AwareDatetime
    framework: str
    host: Machine
    device: Device
    resolved: dict[str, str]
    pins: dict[str, str]  # Empty for a stack that has no lock.
    environment: str  # As in the cell's other records.
    seed: int
    operations: tuple[str, ...]  # The globs that were asked for.
    catalogue: bool  # Whether findings were looked up among the known faults.
    complete: bool = False
    tally: Tally = Tally()
    findings: tuple[Found, ...] = ()
