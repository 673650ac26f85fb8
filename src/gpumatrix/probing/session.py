"""Runs a cell's probes: rules out what cannot run, shares out the rest, and repeats failures."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Cause, Finding, Status, Tier
from gpumatrix.probes.model import GIB, Probe
from gpumatrix.probing import results
from gpumatrix.probing.job import Job
from gpumatrix.probing.lanes import Room
from gpumatrix.probing.supervisor import Observation, supervise
from gpumatrix.runtimes.base import Environment


def ruled_out(job: Job, probe: Probe, gpus: Sequence[Gpu]) -> tuple[Status, str] | None:
    """Why a probe is not run, going by declarations alone."""
    if lack := FRAMEWORKS[job.framework].lack(probe, gpus[0].capability if gpus else None):
        return Status.UNSUPPORTED, lack
    needed = max(probe.needs.gpus, not FRAMEWORKS[job.framework].runs_on_cpu)
    if len(gpus) < needed:
        advice = f"It needs {needed} GPUs; set `gpus: {needed}` on the stack."
        return Status.SKIPPED, advice if needed > 1 else "It needs a GPU."
    if gpus and gpus[0].memory < probe.needs.memory:
        return Status.SKIPPED, f"It needs {probe.needs.memory / GIB:.0f} GiB of GPU memory."
    return None


def _run(job: Job, environment: Environment, room: Room, tick: Callable[[], None]) -> Observation:
    """Stress probes measure and fill the GPU's memory, so each runs alone, after the rest."""
    ordinary = replace(job, probes=[p for p in job.probes if p.tier != Tier.STRESS])
    stress = replace(job, probes=[p for p in job.probes if p.tier == Tier.STRESS], isolate=True)
    shares = [replace(job, probes=share) for share in room.shares(ordinary)]
    seen, gpus = Observation(), room.gpus
    with ThreadPoolExecutor(len(shares) or 1) as pool:
        for share in pool.map(lambda share: supervise(share, environment, gpus, tick), shares):
            seen.absorb(share)
    if stress.probes and not seen.failure:
        seen.absorb(supervise(stress, environment, gpus, tick))
    return seen


def observe(
    job: Job, environment: Environment, room: Room, tick: Callable[[], None]
) -> Observation:
    """`tick` is called as each probe ends for the first time."""
    declared = {}
    for probe in job.probes:
        if verdict := ruled_out(job, probe, room.gpus):
            status, reason = verdict
            declared[probe.id] = results.stated(job, probe, status, Finding(Cause.NONE, reason))
            tick()
    runnable = [probe for probe in job.probes if probe.id not in declared]
    seen = _run(replace(job, probes=runnable), environment, room, tick)
    if seen.failure:
        return seen

    first = dict(seen.results)
    if failed := [p for p in runnable if p.id in first and first[p.id].status.failed]:
        again = _run(replace(job, probes=failed, isolate=True), environment, room, lambda: None)
        seen.absorb(again)
        for probe in failed:
            seen.results[probe.id] = results.confirmed(first[probe.id], again.results.get(probe.id))
    seen.results |= declared
    return seen
