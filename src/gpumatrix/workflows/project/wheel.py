"""Builds a wheel inside a stack, once for each state of its files."""

import glob
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from gpumatrix.config.own_files.entries import entries_of
from gpumatrix.config.stacks import fill, template_values
from gpumatrix.installers.sources import Snapshot
from gpumatrix.installers.uv import build_tools
from gpumatrix.installers.uv.solver import Solver
from gpumatrix.model.dependencies import Declared
from gpumatrix.model.lock import Lock
from gpumatrix.model.stack import Pairs, Stack
from gpumatrix.probes.worker.project.build import MARKER
from gpumatrix.probing import interference
from gpumatrix.probing.job import worker_folder
from gpumatrix.runtimes.base import Environment
from gpumatrix.util import seals, storage
from gpumatrix.util.errors import Unavailable
from gpumatrix.workflows.project import failures

_LOG = "failure.log"
_MOST_LOG_BYTES = 8 << 20
_WHEEL_NAME = re.compile(r"\w[\w.+!-]*\.whl", re.ASCII)
_ANY_GPU = "8.0"  # What a host with no GPU compiles for.


def ready_wheel(pattern: Path) -> Path:
    found = sorted(glob.glob(str(pattern).replace("[", "[[]")))
    if len(found) != 1:
        names = "".join(f"; {Path(name).name}" for name in found[:4])
        raise Unavailable(f"{len(found)} wheels match {pattern}, and the stack needs one{names}.")
    return Path(found[0])


@dataclass(frozen=True)
class Buildable:
    """The project, or a package that comes as source."""

    title: str  # As it reads after "the".
    declared: Declared
    sources: Snapshot
    inside: str  # Its folder among `sources`.
    build_base: str
    build_env: Pairs


@dataclass(frozen=True)
class WheelBuild:
    package: Buildable
    stack: Stack
    lock: Lock
    solver: Solver
    builder: Environment  # The stack, on the package's `build_base`.
    capability: str  # Of the host's GPU; empty if it has none.

    @property
    def variables(self) -> dict[str, str]:
        """A build sees no GPU, so it is told what it would have found."""
        level = self.capability or _ANY_GPU
        ours = {"TORCH_CUDA_ARCH_LIST": level, "CUDAARCHS": level.replace(".", "")}
        ours["SOURCE_DATE_EPOCH"] = "315532800"  # So that the same files give the same wheel.
        if self.capability:
            ours["FORCE_CUDA"] = "1"
        known = self.builder.folders | template_values(self.stack, self.lock.axes)
        return ours | {name: fill(text, known) for name, text in self.package.build_env}

    def wheel(self, retry: bool, announce: Callable[[], None]) -> Path:
        """Raises BuildFailed, which is remembered unless `retry`, or Unavailable."""
        package, builder = self.package, self.builder
        files = package.sources.digest, package.inside, package.declared.build_requirements
        key = storage.digest(files, builder.identity, builder.variables, self.variables)
        home = storage.cache("projects") / key
        if retry and (home / _LOG).exists():
            (home / seals.COMPLETE).unlink(missing_ok=True)

        def build(folder: Path) -> None:
            announce()
            self._build(folder)

        if (storage.make_once(home, build) / _LOG).exists():
            log = (home / _LOG).read_text("utf-8")
            raise failures.BuildFailed(
                failures.first_error(log, package.title), log, key, builder.runtime
            )
        return next(home.glob("*.whl"))

    def _build(self, into: Path) -> None:
        declared = self.package.declared
        report, log = self._attempt(declared, into, ask=True)
        if more := report.get("needs"):  # What the back end asks for once it has been loaded.
            wanted = declared.build_requirements + entries_of(more)
            report, log = self._attempt(replace(declared, build_requirements=wanted), into, False)
        if not any(into.glob("*.whl")):
            interference.check_log(log, failures.not_its_fault(self.package.title))
            (into / _LOG).write_text(log, "utf-8")

    def _attempt(
        self, declared: Declared, into: Path, ask: bool
    ) -> tuple[dict[str, list[str]], str]:
        description = {
            "backend": declared.backend,
            "backend_path": declared.backend_path,
            "inside": self.package.inside,
            "ask": ask,
            "variables": self.variables,
        }
        needed = declared.build_requirements
        tools = build_tools.folder_of(needed, self.stack, self.lock, self.solver)
        links = {"project": self.package.sources.folder, "tools": tools}
        output, log = into / "output", bytearray()
        with (
            worker_folder(self.stack.framework, "project.build", description, links) as job,
            self.builder.launch(job, []) as worker,
            output.open("wb") as stream,
        ):
            for out, err in worker.output:
                stream.write(out)
                log += err
                del log[_MOST_LOG_BYTES // 2 : -_MOST_LOG_BYTES // 2]  # Keeps its start and end.
            code = worker.exit_code()
        text = log.decode(errors="replace")
        interference.check_exit(code)
        return _unpack(output, into) if code == 0 else {}, text


def _unpack(output: Path, into: Path) -> dict[str, list[str]]:
    """The builder's report. What follows it is the wheel, which is put `into` that folder."""
    with output.open("rb") as stream:
        line = next((line for line in stream if line.startswith(MARKER)), MARKER + b"{}")
        report: dict[str, list[str]] = json.loads(line.removeprefix(MARKER))
        if _WHEEL_NAME.fullmatch(name := str(report.get("wheel"))):
            with (into / name).open("wb") as wheel:
                wheel.writelines(iter(lambda: stream.read(1 << 20), b""))
    output.unlink()
    return report
