"""A worker that tries reproducers, each in a fresh process that has proved its device."""

from __future__ import annotations

import json
import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from .. import driver, inventory
from ..events import Events
from ..main import _die_with_parent
from . import START_LIMIT, Died, Sandbox, sandboxes
from .scripts import Ending, ending_of, run_in


def _start(job: dict[str, Any], variables: dict[str, str]) -> dict[str, str]:
    """In a child: facts on the framework and the GPU, or else the `error` that it starts with."""
    os.environ.update({**variables, **os.environ})
    try:
        from ..adapters import load

        adapter = load(job["framework"])
        if adapter.start(job["device"], frugal=False) != job["device"]:
            return {"error": "It found no GPU."}
        return {**adapter.versions(), **(driver.describe() if job["device"] == "gpu" else {})}
    except Exception as error:
        return {"error": f"It does not start: {ending_of(error).reason}"}


def _run(
    sandbox: Sandbox, job: dict[str, Any], task: dict[str, Any], script: str
) -> dict[str, Any]:
    limit = task["time_limit"]
    facts: dict[str, str] = {}
    libraries = []
    try:
        facts = sandbox.call(_start, job, task["variables"], limit=START_LIMIT)
        if "error" in facts:
            ending = Ending("refused", facts.pop("error"))
        else:
            device = "cuda" if job["device"] == "gpu" else "cpu"
            ending = run_in(sandbox, script, limit, DEVICE=device)
            libraries = sandbox.call(inventory.loaded, limit=limit) if sandbox.is_running else []
    except Died as death:
        ending = Ending("refused", f"Outside the reproducer: {death}")
    finally:
        sandbox.close()
    return {**ending._asdict(), "started": {"event": "started", **facts}, "loaded": libraries}


def _try(sandbox: Sandbox, job: dict[str, Any], task: dict[str, Any]) -> dict[str, Any]:
    began = time.monotonic()
    plain = _run(sandbox, job, task, task["script"])
    report = {"id": task["id"], "plain": plain}
    if task["control"] and plain["status"] not in ("pass", "refused"):
        report["control"] = _run(sandbox, job, task, task["control"])
    return {**report, "seconds": time.monotonic() - began}


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text("utf-8"))
    _die_with_parent()
    events = Events()
    events.send("starting", python=platform.python_version(), packages=inventory.packages())
    new_sandbox = sandboxes(folder, job["framework"])
    with ThreadPoolExecutor(job["lanes"]) as pool:
        tries = [pool.submit(_try, new_sandbox(), job, task) for task in job["tasks"]]
        for done in as_completed(tries):
            events.send("tried", **done.result())
    os._exit(0)
