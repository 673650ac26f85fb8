"""Tries reproducers in a cell, and says of each whether its fault is present."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from gpumatrix.knowledge import signatures
from gpumatrix.model.record import FaultResult, LoadedLibrary
from gpumatrix.model.terms import Cause, Device, Finding, Status, Tier
from gpumatrix.probes.model import GIB, Reproducer
from gpumatrix.probing import interference, protocol
from gpumatrix.probing.job import START_LIMIT, worker_folder
from gpumatrix.probing.lanes import Room
from gpumatrix.probing.supervisor import Observation
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import logs, versions

_MOST_LANES, _HUGE_LANES = 8, 3
_ABSENT = re.compile(r"\b(FileNotFound|ModuleNotFound|Attribute)Error:")


class _Doubt(NamedTuple):
    """Why a fault can be called neither present nor absent."""

    reason: str
    lasts: bool = True  # If not, its neighbours may have taken the memory that it lacked.


class _Round(NamedTuple):
    seen: Observation
    settled: set[str]  # The reproducers of which another try, alone, would show no more.


def _lacks_a_part(refusal: str) -> bool:
    known = signatures.recognise(refusal)
    return bool(_ABSENT.search(refusal) or (known and known[0].cause == Cause.TOOLCHAIN_MISSING))


def _result(reproducer: Reproducer, reason: str, **fields: object) -> FaultResult:
    given = {"id": reproducer.id, "key": reproducer.key, "present": None, "reason": reason}
    return FaultResult.model_validate(given | {"status": Status.SKIPPED} | fields)


@dataclass(frozen=True)
class ReproducerRun:
    environment: Environment
    room: Room
    mismatch: Callable[[Sequence[LoadedLibrary]], Finding | None]  # With what the stack asked for.

    def observe(self, reproducers: Sequence[Reproducer]) -> Observation:
        seen = Observation()
        for reproducer in reproducers:
            if lack := self._lack(reproducer):
                seen.faults[reproducer.id] = _result(reproducer, lack)
        runnable = [each for each in reproducers if each.id not in seen.faults]
        small = [each for each in runnable if each.tier != Tier.STRESS]
        share = self.room.gpus[0].memory // _HUGE_LANES if self.room.gpus else 0
        fitting = [each for each in runnable if each.tier == Tier.STRESS and each.memory <= share]
        settled: set[str] = set()
        for some, most in (small, _MOST_LANES), (fitting, _HUGE_LANES):
            if (lanes := self.room.lanes(min(most, len(some)))) > 1:
                together = self._launch(some, lanes)
                seen.absorb(together.seen)
                settled |= together.settled
        if alone := [each for each in runnable if each.id not in settled]:
            seen.absorb(self._launch(alone, 1).seen)
        return seen

    def _lack(self, reproducer: Reproducer) -> str:
        for gpu in self.room.gpus[:1]:
            if versions.older(gpu.capability, reproducer.capability):
                return f"It needs compute capability {reproducer.capability}."
            if gpu.memory < reproducer.memory:
                return f"It needs {reproducer.memory / GIB:.0f} GiB of GPU memory."
        return ""

    def _launch(self, reproducers: Sequence[Reproducer], lanes: int) -> _Round:
        framework, seen, settled = self.environment.framework, Observation(), set()
        tasks = [
            {"id": r.id, "script": r.script, "control": r.control, "time_limit": r.time_limit}
            | {"variables": dict(r.variables)}
            for r in reproducers
        ]
        device = Device.GPU if self.room.gpus else Device.CPU
        job = {"framework": framework, "device": device, "lanes": lanes, "tasks": tasks}
        # The worker keeps the time limits. This one is for a worker that hangs itself.
        patience = START_LIMIT + 2 * (START_LIMIT + max(r.time_limit for r in reproducers))
        waiting = {reproducer.id: reproducer for reproducer in reproducers}
        with (
            worker_folder(framework, "sandbox.reproduce", job, {}) as folder,
            self.environment.launch(folder, self.room.gpus) as worker,
        ):
            listener = protocol.Listener(worker)
            with suppress(TimeoutError):
                while waiting and (event := listener.next_event(time.monotonic() + patience)):
                    if isinstance(event, protocol.Startup):
                        seen.note(event)
                    elif isinstance(event, protocol.Tried) and event.id in waiting:
                        seen.note(event.plain.started)
                        result, is_settled = self._judged(waiting.pop(event.id), event)
                        seen.faults[event.id] = result
                        if is_settled:
                            settled.add(event.id)
                if waiting:
                    interference.check_exit(worker.exit_code())
        listener.drain()
        if waiting:
            log = listener.whole_log()
            interference.check_log(log)
            why = f"The worker stopped before it. {logs.exception_line(log)}".strip()
            seen.faults |= {name: _result(each, why) for name, each in waiting.items()}
        return _Round(seen, settled)

    def _judged(self, reproducer: Reproducer, tried: protocol.Tried) -> tuple[FaultResult, bool]:
        """Also whether the result stands if the reproducer had neighbours."""
        plain, control, seconds = tried.plain, tried.control, round(tried.seconds, 1)
        interference.check_log("\n".join(run.reason for run in (plain, control) if run))
        if doubt := self._doubt(reproducer, plain, control):
            return _result(reproducer, doubt.reason, seconds=seconds), doubt.lasts
        found = {"present": plain.status != "pass", "status": plain.status, "seconds": seconds}
        return _result(reproducer, plain.reason, **found), plain.status != "timeout"

    def _doubt(
        self, reproducer: Reproducer, plain: protocol.Script, control: protocol.Script | None
    ) -> _Doubt | None:
        if versions.older(plain.started.version, reproducer.since):
            return _Doubt(f"It needs {reproducer.framework} {reproducer.since}.")
        if plain.status == "refused":
            return _Doubt(plain.reason or "It was refused.", _lacks_a_part(plain.reason))
        given = [uuid for gpu in self.room.gpus for uuid in gpu.identities]
        if given and plain.started.gpu not in given:
            return _Doubt("It ran on another GPU than the one that this cell was given.")
        for run in filter(None, (plain, control)):
            if self.room.gpus and (mismatch := self.mismatch(run.loaded)):
                return _Doubt(mismatch.reason)
        if control and control.status != "pass":
            return _Doubt(f"It fails with the workaround too: {control.reason}", lasts=False)
        return None
