"""The folder that a worker is started in: its own code, job.json and the inputs."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gpumatrix import storage
from gpumatrix.outcomes import Device, Tier
from gpumatrix.probes import gaps
from gpumatrix.probes.model import Probe
from gpumatrix.probing import arrays
from gpumatrix.probing.keys import WORKER

START_LIMIT = 300.0
_ENTRY = """\
from pathlib import Path

from gpumatrix_worker.main import main

main(Path(__file__).parent)
"""


@dataclass(frozen=True)
class Job:
    framework: str
    device: Device
    probes: Sequence[Probe]
    isolate: bool = False  # A fresh process for each probe.
    repeats: int = 4  # Further calls, for timing alone.
    timeout: float | None = None

    def time_limit(self, probe: Probe) -> float:
        return self.timeout or probe.time_limit

    @property
    def differentiates(self) -> bool:
        return self.framework not in gaps.FORWARD_ONLY


def _task(job: Job, probe: Probe, folder: Path) -> dict[str, object]:
    cached = arrays.folder_of(probe)
    (folder / "arrays" / cached.name).symlink_to(cached / "inputs")
    inputs = json.loads((cached / "inputs.json").read_text())
    return {
        "id": probe.id,
        "operation": probe.operation,
        "dtype": probe.dtype,
        "inputs": {
            name: {**spec, "file": f"arrays/{cached.name}/{name}"}
            for name, spec in inputs.items()
            if name != "dy" or job.differentiates
        },
        "params": dict(probe.params),
        "gradients": probe.gradients if job.differentiates else (),
        "mode": dict(probe.mode),
        "time_limit": job.time_limit(probe),
    }


@contextmanager
def job_folder(job: Job) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=storage.cache("tmp"), ignore_cleanup_errors=True) as name:
        folder = Path(name)
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(WORKER, folder / "gpumatrix_worker", ignore=ignore)
        (folder / "__main__.py").write_text(_ENTRY)
        (folder / "arrays").mkdir()
        description = {
            "framework": job.framework,
            "device": job.device,
            "isolate": job.isolate,
            "frugal": any(probe.tier == Tier.STRESS for probe in job.probes),
            "repeats": job.repeats,
            "start_limit": START_LIMIT,
            "tasks": [_task(job, probe, folder) for probe in job.probes],
        }
        (folder / "job.json").write_text(json.dumps(description))
        yield folder
