"""The stages that do the work. Each raises Unavailable where the machine lets it down."""

import itertools
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from gpumatrix.installers.locks import ensure_lock
from gpumatrix.model.matrix import Command, Workload
from gpumatrix.model.terms import COMPANION_FAMILY, Cause, Finding
from gpumatrix.probes.model import Companions, Probe, Reproducer
from gpumatrix.probes.worker import machine
from gpumatrix.probing import arrays, interference, session
from gpumatrix.probing.companions import CompanionRun, key_of
from gpumatrix.probing.job import Job
from gpumatrix.probing.reproducers import ReproducerRun
from gpumatrix.reports.words import counted
from gpumatrix.results import libraries
from gpumatrix.util.errors import Conflict, Unavailable
from gpumatrix.util.threads import side_by_side
from gpumatrix.workflows.project.failures import BuildFailed
from gpumatrix.workflows.project.install import Wish, has_builds
from gpumatrix.workflows.run.attempt import Attempt, Stop
from gpumatrix.workflows.run.context import Run
from gpumatrix.workflows.run.programs import command_run, workload_run


def find_gpu(run: Run, attempt: Attempt) -> Attempt:
    return replace(attempt, gpu=next(iter(run.workspace.gpus_for(attempt.cell)), None))


def plan(run: Run, attempt: Attempt) -> Attempt:
    """Ask the rules, before anything is fetched."""
    existing = None if attempt.request.locker else run.workspace.existing_lock(attempt.cell.stack)
    attempt = _predicted(run, replace(attempt, lock=existing))
    is_left_out = not attempt.end and attempt.cell.id in run.options.left_out
    return replace(attempt, prediction=None, end=Stop.NOT_SAMPLED) if is_left_out else attempt


def _predicted(run: Run, attempt: Attempt) -> Attempt:
    prediction = run.workspace.predict(attempt.cell, attempt.lock)
    if prediction.runnable:
        return replace(attempt, prediction=None)
    end = None if attempt.request.force else Stop.RULED_OUT
    return replace(attempt, prediction=prediction.finding, end=end)


def lock(run: Run, attempt: Attempt) -> Attempt:
    """Resolve the stack, and ask the rules again about the versions that it came to."""
    stack, locker = attempt.cell.stack, attempt.request.locker
    locks, wheels = run.workspace.locks, run.workspace.matrix.wheels
    if stack.exists or attempt.lock:
        return attempt
    run.progress.step(attempt.cell.id, "locking", minor=bool(locker))
    try:
        with run.lock_slots:
            made = locker() if locker else ensure_lock(stack, locks, wheels)
    except Conflict as conflict:
        why = attempt.prediction or Finding(Cause.UNRESOLVABLE, str(conflict))
        return replace(attempt, prediction=why, conflict=True, end=Stop.RULED_OUT)
    except Unavailable:
        # That the source lacks a build which never existed is no error.
        if attempt.prediction and attempt.prediction.cause == Cause.UNRESOLVABLE:
            return replace(attempt, end=Stop.RULED_OUT)
        raise
    return _predicted(run, replace(attempt, lock=made))


def read_project(run: Run, attempt: Attempt) -> Attempt:
    """Note which sources are about to be compiled, for the record of a build that fails."""
    stack = attempt.cell.stack
    if not attempt.cell.host.reachable:
        return attempt
    return replace(attempt, sources=run.projects.digest(stack, attempt.lock))


def build(run: Run, attempt: Attempt) -> Attempt:
    cell, stack = attempt.cell, attempt.cell.stack
    if not cell.host.reachable:
        return replace(attempt, end=Stop.UNREACHABLE)
    likely_built = stack.exists or bool(attempt.request.store.records(cell.id))
    run.progress.step(cell.id, "building", minor=likely_built)
    if not (attempt.lock and has_builds(stack, attempt.lock)):
        built = run.workspace.connection(cell.host).prepare(run.runtimes, stack, attempt.lock, ())
        return replace(attempt, environment=built)
    gpu = next(iter(run.workspace.gpus_for(cell)), None)
    wish = Wish(
        gpu.capability if gpu else "",
        retry=attempt.request.rerun,
        announce=lambda name: run.progress.step(cell.id, f"compiling the {name}"),
    )
    try:
        installed = run.projects.install(cell, attempt.lock, wish)
    except BuildFailed as failed:
        return replace(attempt, end=failed)
    except Conflict as conflict:  # Only a wheel said all that it needs.
        why = Finding(Cause.UNRESOLVABLE, str(conflict))
        return replace(attempt, prediction=why, conflict=True, end=Stop.RULED_OUT)
    return replace(
        attempt, environment=installed.environment, lock=installed.lock, built=installed.declared
    )


def probe(run: Run, attempt: Attempt) -> Attempt:
    """Run the checks that are not on record. Each output meets its reference here."""
    assert attempt.environment
    cell, timeout = attempt.cell, run.options.timeout
    step = partial(run.progress.step, cell.id)
    probes = [check for check in attempt.missing if isinstance(check, Probe)]
    job = Job(cell.stack.framework, attempt.device, probes, timeout=timeout)
    step("computing references", minor=True)
    present = run.workspace.gpus_for(cell)[: cell.stack.gpus]
    runnable = [each for each in probes if not session.ruled_out(job, each, present)]
    side_by_side(arrays.folder_of, runnable, machine.cores())
    done = itertools.count(1)

    def tick() -> None:
        step(f"probing {next(done)}/{len(probes)}", minor=True)

    with run.turn(cell, attempt.environment) as turn:
        gpus, environment = turn.gpus, turn.environment
        where = f"GPU {', '.join(gpu.index for gpu in gpus)}" if gpus else "the CPU"
        step(f"running {counted(len(probes), 'probe')} on {where}", minor=not probes)
        taken = turn.memory_taken()
        companions = CompanionRun(cell.stack, environment, turn.room)
        with companions.beside(job) if Companions() in attempt.missing else nullcontext() as check:
            seen = session.observe(job, environment, turn.room, tick)
            if check and not seen.failure:
                step("checking its companions", minor=True)
                seen.absorb(check())
        for command in attempt.missing if not seen.failure else ():
            if isinstance(command, Workload):
                step(f"watching {command.name} on {where}", minor=command.in_place)
                seen.absorb(workload_run(run, cell, attempt.lock, command, turn).observe())
            elif isinstance(command, Command):
                step(f"running {command.name} on {where}")
                seen.absorb(command_run(run, cell, command, turn).observe())
        reproducers = [check for check in attempt.missing if isinstance(check, Reproducer)]
        if reproducers and not seen.failure:
            step(f"trying {len(reproducers)} reproducers on {where}", minor=bool(probes))
            pins = attempt.lock.versions if attempt.lock else {}
            mismatch = partial(libraries.mismatch, cell.stack.axes, pins)
            seen.absorb(ReproducerRun(environment, turn.room, mismatch).observe(reproducers))
        needs, results = {each.id: each.needs.memory for each in probes}, seen.results.values()
        interference.check_neighbours(
            seen.failure, results, needs, gpus, lambda: max(taken, turn.memory_taken())
        )
        if seen.failure or any(result.status.failed for result in results):
            environment.check_intact("\n".join(seen.log))
    return replace(attempt, gpu=next(iter(gpus), None), seen=seen)


def find_causes(run: Run, attempt: Attempt) -> Attempt:
    """Look into the files of a stack, or of a companion, that did not start."""
    assert attempt.seen
    companions = attempt.seen.results.get(COMPANION_FAMILY)
    has_failed = attempt.seen.failure or (companions and companions.status.failed)
    if not (has_failed and key_of(attempt.cell.stack)):
        return attempt
    from gpumatrix.workflows.run import causes  # Slow to import, and seldom needed.

    return replace(attempt, seen=causes.with_causes(attempt))
