"""Builds a stack as a virtual environment, for machines without a Docker engine."""

from pathlib import Path

from gpumatrix import storage
from gpumatrix.build import pythons
from gpumatrix.errors import Unavailable
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Lock, requirements
from gpumatrix.matrix.model import Stack


def build_venv(stack: Stack, lock: Lock, source: uv.Source) -> Path:
    python = pythons.on_this_machine(stack.python)

    def fill(folder: Path) -> None:
        done = uv.run("venv", "--no-project", "--allow-existing", f"--python={python}", folder)
        if done.returncode:
            raise Unavailable(f"Cannot make a venv: {uv.complaint(done.stderr)}", done.stderr)
        uv.install(requirements(lock.pins), source, [f"--python={folder}"])

    # An interpreter that is upgraded in place is another Python build.
    status = python.stat()
    key = storage.digest(lock.digest, python, status.st_size, status.st_mtime_ns)
    return storage.make_once(storage.cache("venvs") / f"{stack.framework}-{key}", fill)
