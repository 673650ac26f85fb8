"""Tries reproducers in a cell, and says of each whether its fault is present."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpumatrix.model.record import FaultResult, LoadedLibrary
from gpumatrix.model.terms import Device, Finding, Status, Tier
from gpumatrix.probes.model import GIB, Reproducer
from gpumatrix.probing import interference, protocol
from gpumatrix.probing.job import START_LIMIT, worker_folder
from gpumatrix.probing.lanes import Room
from gpumatrix.probing.supervisor import Observation
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import logs, versions

_MOST_LANES, _HUGE_LANES = 8, 3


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
        for some, most in (small, _MOST_LANES), (fitting, _HUGE_LANES):
            if (lanes := self.room.lanes(min(most, len(some)))) > 1:
                seen.absorb(self._launch(some, lanes))

        def is_settled(result: FaultResult | None) -> bool:
            """Its neighbours may have taken the memory or the time that it lacked."""
            return bool(result and result.present is not None and result.status != Status.TIMEOUT)

        if alone := [each for each in runnable if not is_settled(seen.faults.get(each.id))]:
            seen.absorb(self._launch(alone, 1))
        return seen

    def _lack(self, reproducer: Reproducer) -> str:
        for gpu in self.room.gpus[:1]:
            if versions.older(gpu.capability, reproducer.capability):
                return f"It needs compute capability {reproducer.capability}."
            if gpu.memory < reproducer.memory:
                return f"It needs {reproducer.memory / GIB:.0f} GiB of GPU memory."
        return ""

    def _launch(self, reproducers: Sequence[Reproducer], lanes: int) -> Observation:
        framework, seen = self.environment.framework, Observation()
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
                        seen.faults[event.id] = self._judged(waiting.pop(event.id), event)
                if waiting:
                    interference.check_exit(worker.exit_code())
        listener.drain()
        if waiting:
            log = listener.whole_log()
            interference.check_log(log)
            why = f"The worker stopped before it. {logs.exception_line(log)}".strip()
            seen.faults |= {name: _result(each, why) for name, each in waiting.items()}
        return seen

    def _judged(self, reproducer: Reproducer, tried: protocol.Tried) -> FaultResult:
        plain, control, seconds = tried.plain, tried.control, round(tried.seconds, 1)
        interference.check_log("\n".join(run.reason for run in (plain, control) if run))
        if doubt := self._doubt(reproducer, plain, control):
            return _result(reproducer, doubt, seconds=seconds)
        present = plain.status != "pass"
        return _result(
            reproducer, plain.reason, present=present, status=plain.status, seconds=seconds
        )

    def _doubt(
        self, reproducer: Reproducer, plain: protocol.Script, control: protocol.Script | None
    ) -> str:
        """Why the fault can be called neither present nor absent."""
        if versions.older(plain.started.version, reproducer.since):
            return f"It needs {reproducer.framework} {reproducer.since}."
        if plain.status == "refused":
            return plain.reason or "It was refused."
        given = [uuid for gpu in self.room.gpus for uuid in gpu.identities]
        if given and plain.started.gpu not in given:
            return "It ran on another GPU than the one that this cell was given."
        for run in filter(None, (plain, control)):
            if self.room.gpus and (mismatch := self.mismatch(run.loaded)):
                return mismatch.reason
        if control and control.status != "pass":
            return f"It fails with the workaround too: {control.reason}"
        return ""
