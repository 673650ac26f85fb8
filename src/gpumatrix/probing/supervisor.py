"""Sees one job through: after a crash or a time-out, a new worker takes up at the next probe."""

import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from gpumatrix.knowledge import signatures
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.record import FaultResult, LoadedLibrary, ProbeResult
from gpumatrix.model.terms import Cause, Device, Finding, Status
from gpumatrix.probes.model import Probe
from gpumatrix.probing import interference, protocol, results
from gpumatrix.probing.job import START_LIMIT, Job, job_folder
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import logs
from gpumatrix.util.errors import Unavailable

# A GPU that hangs on everything would otherwise cost a time limit for each probe.
_MAX_TIMEOUTS = 5


@dataclass
class Observation:
    """All that one or more workers showed of a cell."""

    results: dict[str, ProbeResult] = field(default_factory=dict)
    faults: dict[str, FaultResult] = field(default_factory=dict)
    loaded: dict[LoadedLibrary, None] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    failure: Finding | None = None
    device: Device | None = None

    def note(self, event: protocol.Startup) -> None:
        self.packages |= event.packages
        self.facts |= event.model_dump(exclude={"packages"}, exclude_defaults=True)

    def absorb(self, other: "Observation") -> None:
        self.results |= other.results
        self.faults |= other.faults
        self.loaded |= other.loaded
        self.facts |= other.facts
        self.packages |= other.packages
        self.log += other.log
        if not self.failure:
            self.failure, self.device = other.failure, other.device


def ending(code: int) -> str:
    number = interference.signal_of(code)
    names = {member.value: member.name for member in signal.Signals}
    return f"died of {names[number]}" if number in names else f"exited with code {code}"


@dataclass
class _Launch:
    """One worker's life. Failures are explained at its end, when its whole log is in."""

    job: Job
    gpus: Sequence[Gpu]
    tick: Callable[[], None]
    seen: Observation = field(default_factory=Observation)
    current: Probe | None = None
    # By probe, or under "" for start-up: a status, a sentence and the error's full text.
    mishaps: dict[str, tuple[Status, str, str]] = field(default_factory=dict)

    def run(self, environment: Environment) -> Observation:
        with job_folder(self.job) as folder, environment.launch(folder, self.gpus) as worker:
            listener = protocol.Listener(worker)
            limit = START_LIMIT
            try:
                deadline = time.monotonic() + limit
                while event := listener.next_event(deadline):
                    self._handle(event)
                    if not isinstance(event, protocol.Loaded):
                        limit = self.job.time_limit(self.current) if self.current else START_LIMIT
                        deadline = time.monotonic() + limit
                self._ended(worker.exit_code())
            except TimeoutError:
                self._note(Status.TIMEOUT, f"It did not finish within {limit:.0f} s.")
        listener.drain()
        self._explain({name: str(log) for name, log in list(listener.logs.items())})
        return self.seen

    def _note(self, status: Status, what: str, error: str = "") -> None:
        self.mishaps.setdefault(self.current.id if self.current else "", (status, what, error))
        if self.current:
            self.current = None
            self.tick()

    def _ended(self, code: int) -> None:
        if self.current or not (self.seen.results or self.mishaps):
            interference.check_exit(code)
            self._note(Status.CRASHED, f"The process {ending(code)}.")

    def _handle(self, event: protocol.Event) -> None:
        match event:
            case protocol.Startup():
                self.seen.note(event)
                if event.event == "started":
                    self.seen.device = self.job.device
                    self._check_gpu(event.gpu)
            case protocol.Loaded():
                self.seen.loaded |= dict.fromkeys(event.libraries)
            case protocol.Broken():
                self.seen.device = event.device
                what = f"It does not {event.stage}: {logs.exception_line(event.error)}"
                self._note(Status.RAISED, what, event.error)
            case protocol.Begin():
                self.current = next((p for p in self.job.probes if p.id == event.probe), None)
            case protocol.End() if self.current and self.current.id == event.probe:
                if event.outcome in (Status.RAISED, Status.CRASHED):
                    interference.check_exit(event.code)
                    what = logs.exception_line(event.error)
                    self._note(Status(event.outcome), what, event.error)
                else:
                    self.seen.results[event.probe] = results.judged(self.job, self.current, event)
                    self.current = None
                    self.tick()
            case protocol.Exited():
                self._ended(event.code)

    def _check_gpu(self, used: str) -> None:
        given = [uuid for gpu in self.gpus for uuid in gpu.identities]
        if given and used not in given:
            self.seen.failure = Finding(
                Cause.NO_DEVICE,
                "It ran on another GPU than the one that this cell was given.",
                "Choose GPUs with a host's `devices`, not with CUDA_VISIBLE_DEVICES in `env`.",
            )

    def _explain(self, logs: dict[str, str]) -> None:
        self.seen.log = [line for log in logs.values() for line in log.splitlines()]
        probes = {probe.id: probe for probe in self.job.probes}
        for name, (status, what, error) in self.mishaps.items():
            log = logs.get(name, "")
            interference.check_log(f"{log}\n{error}")
            self.seen.log += error.splitlines()[-12:]
            finding = signatures.diagnose(what, error, log)
            if name:
                self.seen.results[name] = results.stated(self.job, probes[name], status, finding)
                continue
            # At start-up the framework's own error is the symptom, and its log has the cause.
            finding = signatures.diagnose(what, f"{log}\n{error}", "")
            if (found := signatures.recognise(f"{log}\n{error}")) and found[0].transient:
                raise Unavailable(finding.reason, f"{log}\n{error}")
            self.seen.failure = finding


def supervise(
    job: Job, environment: Environment, gpus: Sequence[Gpu], tick: Callable[[], None]
) -> Observation:
    seen = Observation()
    while remaining := [probe for probe in job.probes if probe.id not in seen.results]:
        seen.absorb(_Launch(replace(job, probes=remaining), gpus, tick).run(environment))
        timeouts = sum(result.status == Status.TIMEOUT for result in seen.results.values())
        if seen.failure or timeouts >= _MAX_TIMEOUTS:
            break
    return seen
