"""Completes a stack with the wheels that are built inside it, and with what only they say."""

import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from gpumatrix import installers
from gpumatrix.config import stacks
from gpumatrix.config.own_files import metadata
from gpumatrix.installers import sources
from gpumatrix.installers.base import Contents
from gpumatrix.installers.sources import Snapshot
from gpumatrix.installers.uv import checkouts, resolution, resolve
from gpumatrix.installers.uv.solver import Solver
from gpumatrix.model.dependencies import Declared
from gpumatrix.model.lock import NOWHERE, Form, Lock, OwnWheel, OwnWheels, Pin
from gpumatrix.model.matrix import Cell
from gpumatrix.model.stack import Stack
from gpumatrix.probes.worker import machine
from gpumatrix.runtimes.base import Environment
from gpumatrix.runtimes.choose import Runtimes
from gpumatrix.util import storage, threads
from gpumatrix.util.errors import Unavailable
from gpumatrix.workflows.project import buildables
from gpumatrix.workflows.project.wheel import Buildable, WheelBuild, ready_wheel
from gpumatrix.workflows.workspace import Workspace


@dataclass(frozen=True)
class Installed:
    environment: Environment
    lock: Lock
    declared: Declared | None  # By the project's wheel.


@dataclass(frozen=True)
class Wish:
    """How one cell wants its wheels built."""

    capability: str  # Of the host's GPU; empty if it has none.
    retry: bool
    announce: Callable[[str], None]


def has_builds(stack: Stack, lock: Lock) -> bool:
    return bool(stack.project or lock.of_form(Form.SOURCE))


class Projects:
    def __init__(self, workspace: Workspace, runtimes: Runtimes) -> None:
        self.workspace, self.runtimes = workspace, runtimes
        self.compile_slots = threading.Semaphore(max(2, machine.cores() // 8))
        self.snapshot_of = threads.once(self._snapshot)

    def _snapshot(self, folder: Path) -> Snapshot:
        workspace, matrix = self.workspace, self.workspace.matrix
        ours = [workspace.results, workspace.lock_folder, storage.cache_root(), matrix.wheels]
        ours += [matrix.folder / name for name in (matrix.file_name, "results", "repro")]
        return sources.snapshot(folder, list(filter(None, ours)))

    def snapshot(self, stack: Stack) -> Snapshot:
        """The project's files; with no project, or a ready wheel, those beside the matrix."""
        matrix, project = self.workspace.matrix, stack.project
        folder = matrix.path(project.path) if project and not project.is_wheel else matrix.folder
        return self.snapshot_of(folder)

    def digest(self, stack: Stack, lock: Lock | None) -> str:
        """Of the user's own files that are about to be compiled."""
        own = [self.snapshot(stack).digest] if stack.project and not stack.project.is_wheel else []
        for pin in lock.of_form(Form.SOURCE) if lock else ():
            if checkout := checkouts.of_folder(pin, stack.folder):
                own.append(self.snapshot_of(checkout.folder).digest)
        return storage.digest(own) if len(own) > 1 else "".join(own)

    def install(self, cell: Cell, lock: Lock, wish: Wish) -> Installed:
        """Raises BuildFailed, Conflict or Unavailable."""
        stack, builds = cell.stack, _Builds(self, cell.stack, lock, wish)
        lock, own = builds.with_sources(lock)
        declared = None
        if project := stack.project:
            declared, wheel = builds.project()
            lock = builds.completed(lock, resolve.needs_of(declared, stack, project.extras))
            lock, own = builds.with_sources(lock)
            own += (wheel,)
        connection = self.workspace.connection(cell.host)
        return Installed(connection.prepare(self.runtimes, stack, lock, own), lock, declared)


class _Builds:
    """Those of one stack. Each runs in the stack as it was locked."""

    def __init__(self, projects: Projects, stack: Stack, lock: Lock, wish: Wish) -> None:
        self._projects, self._stack, self._lock, self._wish = projects, stack, lock, wish
        self._wheels = projects.workspace.matrix.wheels
        self._axes = stacks.template_values(stack, lock.axes)
        self._built: dict[str, tuple[Declared, OwnWheel]] = {}
        self._under_way: set[str] = set()

    @cached_property
    def _solver(self) -> Solver:
        stack, lock = self._stack, self._lock
        return replace(
            resolve.solver_for(stack, self._wheels, NOWHERE),
            source=resolve.source_of(stack, lock, self._wheels),
            present=installers.of(stack).python_packages(Contents(stack, lock)),
        )

    def project(self) -> tuple[Declared, OwnWheel]:
        stack, matrix = self._stack, self._projects.workspace.matrix
        assert stack.project
        path = matrix.path(stacks.fill(stack.project.path, self._axes))
        if stack.project.is_wheel:
            return _kept(ready_wheel(path))
        return self._wheel(
            buildables.of_project(stack.project, path, self._projects.snapshot(stack))
        )

    def with_sources(self, lock: Lock) -> tuple[Lock, OwnWheels]:
        """With each source's real name and version, and with what its wheel turns out to need."""
        stack, built = self._stack, {pin: self._of_source(pin) for pin in lock.of_form(Form.SOURCE)}
        real = {pin: replace(pin, name=d.name, version=d.version) for pin, (d, _) in built.items()}
        lock = replace(lock, pins=tuple(real.get(pin, pin) for pin in lock.pins))
        if not (stack.pinned and stack.pinned.pins.complete):
            needs = [line for d, _ in built.values() for line in resolve.needs_of(d, stack)]
            lock = self.completed(lock, needs)
        if len(lock.of_form(Form.SOURCE)) > len(built):
            return self.with_sources(lock)
        return lock, tuple(wheel for _, wheel in built.values())

    def completed(self, lock: Lock, needs: list[str]) -> Lock:
        def solve() -> str:
            return replace(lock, pins=resolution.completed(lock.pins, needs, self._solver)).text

        folder = storage.cache("projects") / storage.digest(lock.digest, needs, self._stack.python)
        text = storage.text_once(folder, solve)
        return installers.of(self._stack).parse_lock(lock.package, text)

    def _of_source(self, pin: Pin) -> tuple[Declared, OwnWheel]:
        if (key := pin.url or pin.name) not in self._built:
            self._under_way.add(pin.name)
            checkout = checkouts.of(pin, self._solver)
            if pin.hashes:  # An archive holds just what it should, and never changes.
                snapshot = Snapshot(checkout.folder, storage.digest(pin.hashes))
            else:
                snapshot = self._projects.snapshot_of(checkout.folder)
            self._built[key] = self._wheel(buildables.of_pin(pin, self._stack, checkout, snapshot))
            self._under_way.remove(pin.name)
        return self._built[key]

    def _wheel(self, package: Buildable) -> tuple[Declared, OwnWheel]:
        """The sources that its build needs are built first, unless they are waiting for it."""
        stack, lock, wish = self._stack, self._lock, self._wish
        needed = {lock.package, *(entry.name for entry in package.declared.build_requirements)}
        first = [p for p in lock.of_form(Form.SOURCE) if p.name in needed - self._under_way]
        own = tuple(self._of_source(pin)[1] for pin in first)
        base = stacks.fill(package.build_base, self._axes)
        builder = self._projects.runtimes.prepare_to_build(stack, lock, base, own)
        tools = replace(self._solver, wheels_only=None)
        build = WheelBuild(package, stack, lock, tools, builder, wish.capability)
        with self._projects.compile_slots:
            return _kept(build.wheel(wish.retry, lambda: wish.announce(package.title)))


def _kept(wheel: Path) -> tuple[Declared, OwnWheel]:
    """Apart from its neighbours, of which uv might prefer another."""
    try:
        declared = metadata.of_wheel(wheel)
    except ValueError as error:
        raise Unavailable(f"{error}.") from None
    sha256 = storage.sha256_of(wheel).hex()

    def copy(folder: Path) -> None:
        shutil.copyfile(wheel, folder / wheel.name)

    home = storage.make_once(storage.cache("projects") / storage.digest(sha256, wheel.name), copy)
    pin = Pin(declared.name, declared.version, (f"sha256:{sha256}",))
    return declared, OwnWheel(home / wheel.name, pin)
