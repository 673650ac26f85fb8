"""Checks a cell's companions. One that does not import fails the cell, and a wrong kernel makes
it partial."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gpumatrix.knowledge import companions as known
from gpumatrix.knowledge import signatures
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.record import ProbeResult
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import COMPANION_FAMILY, Cause, Device, Finding, Status, Tier
from gpumatrix.probes.worker import companions as worker_code
from gpumatrix.probing import interference, protocol
from gpumatrix.probing.job import START_LIMIT, Job, worker_folder
from gpumatrix.probing.lanes import Room
from gpumatrix.probing.results import brief
from gpumatrix.probing.supervisor import Observation
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import logs, storage, versions
from gpumatrix.util.errors import Unavailable

_MOST_LANES, _MOST_STEPS = 8, 5
_NEEDS_A_DRIVER = (Cause.NO_DEVICE, Cause.DRIVER_STATE, Cause.DRIVER_MISMATCH, Cause.DRIVER_TOO_OLD)
_UNTRIED = "This check has not yet been run on a GPU, so it may be at fault itself."


@cache
def _code_key(framework: str) -> str:
    code = storage.digest_files(Path(worker_code.__file__).parent.rglob("*.py"))
    kernels = {name: asdict(kernel) for name, kernel in known.kernels().items()}
    return storage.digest(code, kernels, known.clues(framework), length=8)


def key_of(stack: Stack) -> str:
    """Empty if it has no such check. An existing cuDNN leaves that to the framework beside it."""
    framework = FRAMEWORKS[stack.framework]
    is_checked = framework.language == "python" and not (stack.exists and framework.version_axis)
    return _code_key(framework.name) if is_checked else ""


@dataclass(frozen=True)
class CompanionRun:
    stack: Stack
    environment: Environment
    room: Room

    @property
    def _device(self) -> Device:
        return Device.GPU if self.room.gpus else Device.CPU

    def _lack(self, kernel: known.Kernel) -> str:
        return kernel.lack(self.room.gpus[0].capability if self.room.gpus else None)

    def _job(self) -> dict[str, Any]:
        clues, kernels = known.clues(self.stack.framework), known.kernels().items()
        return clues | {
            "device": self._device,
            "lanes": self.room.lanes(_MOST_LANES),
            "time_limit": START_LIMIT,
            "chosen": list(self.stack.chosen_packages),
            # An existing environment often serves several frameworks, which have a cell each.
            "elsewhere": list(clues["packages"]) if self.stack.exists else [],
            "kernels": {name: asdict(k) | {"runs": not self._lack(k)} for name, k in kernels},
        }

    @contextmanager
    def beside(self, job: Job) -> Iterator[Callable[[], Observation]]:
        """Gives `observe`. Where the job's probes leave room, the work begins at once."""
        has_room = self.room.has_spare(job, self.room.lanes(_MOST_LANES))
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(self.observe).result if has_room else self.observe

    def observe(self) -> Observation:
        seen, examined, event = Observation(), [], None
        with (
            worker_folder(self.stack.framework, "companions.main", self._job(), {}) as folder,
            self.environment.launch(folder, self.room.gpus) as worker,
        ):
            listener = protocol.Listener(worker)
            with suppress(TimeoutError):  # The worker keeps the limit of each step.
                while event := listener.next_event(time.monotonic() + _MOST_STEPS * START_LIMIT):
                    if isinstance(event, protocol.Startup):
                        seen.note(event)
                    elif isinstance(event, protocol.Examined):
                        examined.append(event)
                    elif isinstance(event, protocol.Exited):
                        break
                else:
                    interference.check_exit(worker.exit_code())
        if not isinstance(event, protocol.Exited):
            listener.drain()
            interference.check_log(log := listener.whole_log())
            raise Unavailable(f"The companions' check stopped. {logs.exception_line(log)}", log)
        examined.sort(key=lambda each: each.package)
        results = tuple(result for each in examined for result in self._results(each, seen.log))
        status = next((r.status for r in results if r.status.failed), Status.PASS)
        seen.results[COMPANION_FAMILY] = self._result(COMPANION_FAMILY, status, tests=results)
        return seen

    def _result(self, name: str, status: Status, **fields: object) -> ProbeResult:
        given = {"id": name, "key": key_of(self.stack), "tier": Tier.CORE, "tolerance": 0}
        return ProbeResult.model_validate(given | {"status": status} | fields)

    def _results(self, each: protocol.Examined, log: list[str]) -> Iterator[ProbeResult]:
        prefix = f"{COMPANION_FAMILY}/{each.package}"
        status, finding = self._ending(each, each.imported, "does not import", log)
        if status.failed and not self.room.gpus and finding.cause in _NEEDS_A_DRIVER:
            status, finding = Status.SKIPPED, Finding(Cause.NONE, "It needs NVIDIA's driver.")
        yield self._result(f"{prefix}/import", status, **vars(finding))
        if status == Status.PASS and (kernel := known.kernels().get(each.package)):
            status, finding, numbers = self._of_kernel(each, kernel, log)
            if status.failed and self.room.gpus and not kernel.tried_on_a_gpu:
                doubt = "" if finding.fix else f" {_UNTRIED}"
                finding = replace(finding, reason=finding.reason + doubt)
            fields = vars(finding) | numbers | {"tier": Tier.FULL, "tolerance": kernel.tolerance}
            yield self._result(f"{prefix}/{kernel.name}", status, **fields)

    def _of_kernel(
        self, each: protocol.Examined, kernel: known.Kernel, log: list[str]
    ) -> tuple[Status, Finding, dict[str, object]]:
        step = each.computed
        if versions.older(each.version, kernel.since):
            return Status.UNSUPPORTED, Finding(Cause.NONE, f"Its check needs {kernel.since}."), {}
        if not step:
            return Status.SKIPPED, Finding(Cause.NONE, self._lack(kernel)), {}
        if step.outcome != "done":
            return *self._ending(each, step, "fails in its kernel", log), {}
        errors = {name: brief(error) for name, error in step.errors.items()}
        worst = None if None in errors.values() else max(filter(None, errors.values()), default=0)
        numbers: dict[str, object] = {"outputs": errors, "error": worst, "device": self._device}
        for name, error in errors.items():
            if error is None or error > kernel.tolerance:
                how = "malformed or not finite" if error is None else f"off by {error:.2g}"
                why = f"{each.package} {each.version} gives a {name} that is {how}."
                return Status.WRONG, Finding(Cause.WRONG_RESULT, why), numbers
        return Status.PASS, Finding(Cause.NONE, ""), numbers

    def _ending(
        self, each: protocol.Examined, step: protocol.Step, failure: str, log: list[str]
    ) -> tuple[Status, Finding]:
        if step.outcome in ("done", "skipped"):
            status = Status.PASS if step.outcome == "done" else Status.SKIPPED
            return status, Finding(Cause.NONE, step.error)
        interference.check_exit(step.code)
        interference.check_log(f"{each.log}\n{step.error}")
        log += [*each.log.splitlines()[-12:], *step.error.splitlines()[-12:]]
        what = f"{each.package} {each.version} {failure}: {logs.exception_line(step.error)}"
        return Status(step.outcome), signatures.diagnose(what, step.error, each.log)
