"""How many workers run side by side in a cell, and which probes each of them gets."""

from collections import defaultdict
from collections.abc import Sequence

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Tier
from gpumatrix.probes.model import GIB, Probe
from gpumatrix.probing.job import Job
from gpumatrix.util.threads import cores

_MEMORY_PER_LANE = 4 * GIB
_PROBES_PER_LANE = 4  # Fewer would not repay a worker's start-up.


def _room_on(gpu: Gpu) -> int:
    return 1 if gpu.exclusive else gpu.memory // _MEMORY_PER_LANE


def room(gpus: Sequence[Gpu], most: int, cores_each: int = 2) -> int:
    return max(1, min(most, cores() // cores_each, *map(_room_on, gpus)))


def _count(job: Job, gpus: Sequence[Gpu]) -> int:
    framework = FRAMEWORKS[job.framework]
    useful = min(framework.lanes, len(job.probes) // _PROBES_PER_LANE)
    return room(gpus, useful, framework.cores_per_lane)


def shares(job: Job, gpus: Sequence[Gpu]) -> list[list[Probe]]:
    """Probes on like inputs go to one worker, which then tunes their common kernels once."""
    alike = defaultdict(list)
    for probe in job.probes:
        first_shape = next((spec.shape for spec in probe.inputs.values()), ())
        kind = probe.operation_name, probe.dtype, first_shape
        alike[(probe.id,) if job.isolate else kind].append(probe)
    dealt: list[list[Probe]] = [[] for _ in range(min(_count(job, gpus), len(alike)))]
    for group in sorted(alike.values(), key=len, reverse=True):
        min(dealt, key=len).extend(group)
    return [sorted(share, key=job.probes.index) for share in dealt]


def has_spare(job: Job, gpus: Sequence[Gpu], more: int) -> bool:
    """Whether that many other workers may run beside the job's own."""
    if cores() == 1 or any(probe.tier == Tier.STRESS for probe in job.probes):
        return False
    return all(_count(job, gpus) + more <= _room_on(gpu) for gpu in gpus)
