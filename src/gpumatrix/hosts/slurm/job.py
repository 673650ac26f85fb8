"""One Slurm job. submitit submits it, and all else goes through srun, scontrol and scancel.

Its Python gives way to a shell at once, so no result pickle is written, let alone read. Nothing
asks sacct, which many clusters lack.
"""

import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gpumatrix.config.hosts import SlurmEntry
from gpumatrix.hosts.remote.channel import Channel, Piped
from gpumatrix.hosts.remote.cluster import QueuedAllocation, extra
from gpumatrix.hosts.remote.tether import HOLD
from gpumatrix.util import owner, processes, storage
from gpumatrix.util.errors import Lost, Unavailable
from gpumatrix.util.logs import last_words
from gpumatrix.util.shells import PATIENCE, sh_command

_NAME = "gpumatrix"
_WAITING = ("PENDING", "CONFIGURING")
# These would describe the job that gpumatrix itself runs in, or reach into the cell's container.
_NOT_OURS = re.compile(
    r"SLURM_(?!CONF|JWT)|SRUN_|SQUEUE_|SINFO_|SCANCEL_|CUDA_VISIBLE_DEVICES"
    r"|(APPTAINER|SINGULARITY)(ENV_|_(BIND|MOUNT|NV|OVERLAY))"
)


def memory_of(settings: SlurmEntry) -> int:
    """In bytes. To Slurm a bare number is megabytes, and 0 is all that the node has."""
    size = f"{settings.mem}M" if settings.mem.isdigit() else settings.mem
    return int(size[:-1]) * 1024 ** " KMGT".index(size[-1]) or sys.maxsize


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_OURS.match(name)}


def ask(*command: str) -> str:
    done = processes.run(command, PATIENCE, _variables())
    if done.returncode:
        raise Lost(f"{command[0]} failed: {last_words(done.stderr or done.stdout)}")
    return done.stdout


def _cancel(job: str) -> None:
    with suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(["scancel", job], env=_variables(), capture_output=True, timeout=PATIENCE)


def _folders() -> Path:
    folder = storage.cache("slurm")
    if not re.fullmatch(r"[\w./+@-]+", str(folder)):
        raise Unavailable(
            f"sbatch or Apptainer cannot take the path {folder}; set GPUMATRIX_CACHE to another."
        )
    return folder


def reap() -> None:
    """Cancel the jobs of this machine's runs that were killed, and remove their folders."""
    listed = ask("squeue", "--noheader", f"--user={os.getuid()}", f"--name={_NAME}", "-o%i %k")
    for job, _, run in (line.partition(" ") for line in listed.splitlines()):
        if owner.has_ended(run):
            _cancel(job)
    for folder in _folders().iterdir():
        if owner.has_ended(folder.stem):
            shutil.rmtree(folder, ignore_errors=True)


class SlurmAllocation(QueuedAllocation):
    def __init__(self, settings: SlurmEntry, gpus: int) -> None:
        super().__init__()
        self._settings, self._gpus, self._id = settings, gpus, ""
        self._folder = _folders() / f"{owner.this_run()}.{secrets.token_hex(4)}"
        self.name, self.scratch = "the job", str(self._folder / "scratch")
        # Apart, because the tether runs outside the container and would follow a cell's links.
        self.spare = str(self._folder / "spare")

    def submit(self) -> None:
        submitit, settings = extra("slurm", "submitit"), self._settings
        self._folder.mkdir(mode=0o700)
        for folder in (self.scratch, self.spare):
            os.mkdir(folder)
        given = settings.model_dump(exclude={"gres", "options", "max_jobs", "queue_timeout"})
        if any(name.startswith("mem-per-") for name in settings.options):
            del given["mem"]  # sbatch takes one or the other.
        options = {
            **{name: value for name, value in given.items() if value},
            **({"gres": f"{settings.gres}:{self._gpus}"} if self._gpus else {}),
            **{n: True if v == "true" else v for n, v in settings.options.items()},
            "no_requeue": True,
            # submitit's warning of the time limit would go to the workers, and kill them.
            "signal": "B:CONT@0",
        }
        try:
            executor = submitit.SlurmExecutor(self._folder)
            executor.update_parameters(
                job_name=_NAME,
                comment=owner.this_run(),
                wckey=None,
                use_srun=False,
                stderr_to_stdout=True,
                additional_parameters=options,
            )
            hold = sh_command(HOLD, self.scratch)
            self._id = executor.submit(os.execv, hold[0], hold).job_id
        except RuntimeError as error:
            raise Unavailable(f"Slurm did not take the job: {last_words(str(error))}") from None
        self.name = f"job {self._id}"

    def _facts(self) -> dict[str, str]:
        line = ask("scontrol", "--oneliner", "show", "job", self._id)
        return dict(reversed(re.findall(r"(?<!\S)(\w+)=(\S*)", line)))

    def waiting_for(self) -> str:
        facts = self._facts()
        if facts["JobState"] in _WAITING:
            return f"Slurm's reason is {facts['Reason'].replace('_', ' ')}."
        self._check(facts)
        self.name = f"node {facts['NodeList']}"
        return ""

    def check_holder(self) -> None:
        self._check(self._facts())

    def _check(self, facts: dict[str, str]) -> None:
        state, reason = facts["JobState"], facts["Reason"]
        if state == "TIMEOUT" or reason == "TimeLimit":
            raise Unavailable(f"The job reached its limit of {facts['TimeLimit']}; raise `time`.")
        if state == "FAILED":
            log = "".join(f.read_text(errors="replace") for f in self._folder.glob("*_log.out"))
            raise Unavailable(
                f"The job failed on {facts['NodeList']}, which must share {sys.executable} and "
                f"{storage.cache_root()} with this machine. {last_words(log)}".strip(),
                log,
            )
        # A job that has notice to go, or was suspended for a while, is RUNNING too.
        if any(facts.get(f"{event}Time", "None") != "None" for event in ("Preempt", "Suspend")):
            state = "PREEMPTED"
        if state != "RUNNING":
            raise Lost(f"Slurm took the job away ({state.lower()}).")

    def connect(self, command: Sequence[str]) -> Channel:
        step = [f"--jobid={self._id}", "--overlap", "--ntasks=1", "--mpi=none"]
        srun = ["srun", *step, "--quiet", "--export=ALL", f"--chdir={self.scratch}"]
        return Piped([*srun, *command], _variables())

    @contextmanager
    def copy_of(self, job: Path) -> Iterator[str]:
        """On the shared file system. It has no links, which would lead the cell to the cache."""
        folder = shutil.copytree(job, self._folder / secrets.token_hex(6))
        try:
            yield str(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def cancel(self) -> None:
        if self._id:
            _cancel(self._id)
        shutil.rmtree(self._folder, ignore_errors=True)
