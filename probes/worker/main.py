"""The worker's processes: a parent that only watches, and a child for each batch of probes."""

from __future__ import annotations

import ctypes
import faulthandler
import json
import os
import platform
import signal
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import coexist, driver, inventory
from .events import Events

if TYPE_CHECKING:
    from .adapters.base import Adapter

PR_SET_PDEATHSIG = 1
_GRACE_SECONDS = 20
_COLD = "--cold"
# These start threads as they are imported, and a fork would lose them.
_NEVER_FORKED = ("onnxruntime", "tensorflow")


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text("utf-8"))
    _die_with_parent()
    events = Events()
    faulthandler.enable()
    tasks = job["tasks"]
    if job["isolate"] and len(tasks) > 1 and _COLD not in sys.argv:
        _import_once(job, events)
    for batch in [[task] for task in tasks] if job["isolate"] else [tasks]:
        if not (child := os.fork()):
            code = 1
            try:
                _die_with_parent()
                code = _run_batch(job, batch, folder, events)
            except BaseException:
                traceback.print_exc()
            finally:
                # Frameworks can hang or crash as they shut down, which is no probe's doing.
                sys.stdout.flush()
                os._exit(code)
        status = os.waitpid(child, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        events.send("exited", code=code)
    os._exit(0)


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _load(job: dict[str, Any]) -> Adapter:
    from .adapters import load  # Imports NumPy, which a broken stack may lack.

    return load(job["framework"])


def _import_once(job: dict[str, Any], events: Events) -> None:
    """Import the framework before forking, so that a fresh process costs little."""
    if job["framework"] in _NEVER_FORKED:
        return
    try:
        _load(job)
        forkable = not driver.is_initialised()
    except Exception:
        forkable = False
    if not forkable:
        os.dup2(events.descriptor, 1)
        os.execv(sys.executable, [sys.executable, *sys.argv, _COLD])


def _watchdog(seconds: float) -> None:
    """The orchestrator enforces time limits. This one holds when it has been killed."""
    faulthandler.dump_traceback_later(seconds + _GRACE_SECONDS, exit=True)


def _start(job: dict[str, Any], events: Events) -> Adapter | None:
    _watchdog(job["start_limit"])
    events.send("starting", python=platform.python_version(), packages=inventory.packages())
    stage, device = "import", None
    try:
        adapter = _load(job)
        events.send("imported", **adapter.versions())
        stage = "start"
        device = adapter.start(job["device"], frugal=job["frugal"])
        if device != job["device"]:
            raise RuntimeError(f"{job['framework']} found no GPU and went on with the CPU")
    except Exception:
        error = traceback.format_exc()
        if stage == "start" and job["device"] == "gpu":
            error = driver.complaint() + error
        events.send("loaded", libraries=inventory.loaded())
        events.send("broken", stage=stage, device=device, error=error)
        return None
    events.send("started", **(driver.describe() if device == "gpu" else {}))
    return adapter


def _run_batch(job: dict[str, Any], batch: list[Any], folder: Path, events: Events) -> int:
    if not (adapter := _start(job, events)):
        return 1
    from . import execute

    reported = None
    for entry, task in zip(batch, execute.read_tasks(batch, folder)):
        _watchdog(task.time_limit)
        events.begin(task.id)
        if "companion" in task.mode:
            report = coexist.attempt(job, entry, folder)
        else:
            report = execute.attempt(adapter, task, job["repeats"])
        if (loaded := inventory.loaded()) != reported:
            events.send("loaded", libraries=loaded)
            reported = loaded
        events.send("end", probe=task.id, **report)
        if report["outcome"] == "raised" and not execute.still_works(adapter):
            return 1  # After a sticky CUDA error every later probe would fail with it.
    return 0
