"""How many workers run side by side in a cell, and which probes each of them gets."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.terms import Tier
from gpumatrix.probes.model import GIB, Probe
from gpumatrix.probing.job import Job

_GPU_MEMORY_EACH = 4 * GIB
_PROBES_PER_LANE = 4  # Fewer would not repay a worker's start-up.


@dataclass(frozen=True)
class Room:
    """What a cell has to itself on its host."""

    gpus: Sequence[Gpu]  # As the driver there reports them. Empty for a stack on the CPU.
    cores: int
    memory: int  # Bytes of main memory.

    @property
    def _most_workers(self) -> int:
        on_gpus = [1 if gpu.exclusive else gpu.memory // _GPU_MEMORY_EACH for gpu in self.gpus]
        return min([self.memory // (2 * GIB if self.gpus else GIB), *on_gpus])

    def lanes(self, useful: int, cores_each: int = 2) -> int:
        return max(1, min(useful, self.cores // cores_each, self._most_workers))

    def _lanes_of(self, job: Job) -> int:
        framework = FRAMEWORKS[job.framework]
        useful = min(framework.lanes, len(job.probes) // _PROBES_PER_LANE)
        return self.lanes(useful, framework.cores_per_lane)

    def shares(self, job: Job) -> list[list[Probe]]:
        """Probes on like inputs go to one worker, if it then tunes their common kernels once."""
        alike = defaultdict(list)
        by_kind = FRAMEWORKS[job.framework].tunes_kernels and not job.isolate
        for probe in job.probes:
            first_shape = next((spec.shape for spec in probe.inputs.values()), ())
            kind = probe.operation_name, probe.dtype, first_shape
            alike[kind if by_kind else (probe.id,)].append(probe)
        dealt: list[list[Probe]] = [[] for _ in range(min(self._lanes_of(job), len(alike)))]
        for group in sorted(alike.values(), key=len, reverse=True):
            min(dealt, key=len).extend(group)
        return [sorted(share, key=job.probes.index) for share in dealt]

    def has_spare(self, job: Job, more: int) -> bool:
        """Whether that many other workers may run beside the job's own."""
        if self.cores < 2 or any(probe.tier == Tier.STRESS for probe in job.probes):
            return False
        return self._lanes_of(job) + more <= self._most_workers
