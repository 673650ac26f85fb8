"""Calls the project's PEP 517 back end. stdout gets one line of JSON, and then the wheel."""

from __future__ import annotations

import functools
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from . import scratch_copy, take_children_along

MARKER = b"gpumatrix-built "
_CHILD = (
    "import sys; sys.path[0] = sys.argv[1]; "
    "from gpumatrix_worker.project.build import call_backend; call_backend()"
)


def main(folder: Path) -> None:
    take_children_along()
    with scratch_copy(folder) as project:
        _build(folder, project)


def _build(folder: Path, project: Path) -> None:
    job, tools = json.loads((folder / "job.json").read_text("utf-8")), folder / "tools"
    env = {**os.environ, **job["variables"]}
    for name, first in (("PYTHONPATH", tools), ("PATH", tools / "bin")):
        env[name] = ":".join(filter(None, [str(first), env.get(name)]))
    done = subprocess.run(
        [sys.executable, "-c", _CHILD, str(folder), str(project.parent)],
        cwd=project / job["inside"],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    # The scratch folder's name is new each time, and would be all that a reader saw of a path.
    sys.stderr.buffer.write(done.stdout.replace(os.fsencode(f"{project}/"), b""))
    if done.returncode:
        sys.exit(128 - done.returncode if done.returncode < 0 else 1)
    report = (project.parent / "report.json").read_bytes()
    sys.stdout.buffer.write(b"\n" + MARKER + report + b"\n")
    if wheel := json.loads(report).get("wheel"):
        with (project.parent / wheel).open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)


def call_backend() -> None:
    job = json.loads(Path(sys.argv[1], "job.json").read_text("utf-8"))
    scratch = Path(sys.argv[2])
    sys.path[:1] = [os.path.abspath(entry) for entry in job["backend_path"]]
    module, _, inside = job["backend"].partition(":")
    backend = functools.reduce(
        getattr, filter(None, inside.split(".")), importlib.import_module(module)
    )
    asks = job["ask"] and hasattr(backend, "get_requires_for_build_wheel")
    if needs := asks and backend.get_requires_for_build_wheel():
        report = {"needs": needs}
    else:
        report = {"wheel": backend.build_wheel(str(scratch))}
    (scratch / "report.json").write_text(json.dumps(report))
