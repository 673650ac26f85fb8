"""One probe of one Python cell, as a script for an upstream bug report, with its arrays."""

import io
import json

import numpy as np

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.terms import Device
from gpumatrix.probes import judge
from gpumatrix.probes.model import Probe
from gpumatrix.probes.worker.execute import read_tasks
from gpumatrix.probes.worker.task import Task
from gpumatrix.probing import arrays
from gpumatrix.results.outcome import Outcome
from gpumatrix.workflows.repro import header, programs


def _task(probe: Probe, differentiates: bool) -> Task:
    folder = arrays.folder_of(probe)
    listed = json.loads((folder / "inputs.json").read_text())
    entry = {
        "id": probe.id,
        "operation": probe.operation_name,
        "dtype": probe.dtype,
        "inputs": {k: {**v, "file": k} for k, v in listed.items() if k != "dy" or differentiates},
        "params": dict(probe.params),
        "gradients": list(probe.gradients) if differentiates else [],
        "mode": dict(probe.mode),
        "time_limit": probe.time_limit,
    }
    return next(read_tasks([entry], folder / "inputs"))


def saved_arrays(probe: Probe, framework: str) -> bytes:
    """The inputs, each output's right values, and the sizes that its errors are shares of."""
    task = _task(probe, FRAMEWORKS[framework].differentiates)
    answer, view = arrays.answer_of(probe, bool(task.gradients)), probe.view or dict
    saved = {name: array.values for name, array in task.inputs.items()}
    terms = view(answer.terms)
    for name, right in view(answer.values).items():
        sizes = judge.sizes_of(right, terms.get(name), probe.limits)
        saved[f"expected {name}"] = np.array([right, sizes], "float64")
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **saved)
    return file.getvalue()


def code(probe: Probe, framework: str, version: str, device: str) -> str:
    task = _task(probe, FRAMEWORKS[framework].differentiates)
    try:
        body = programs.specialised(probe, task, framework, version, device)
    except Exception:  # Adapters may hold any Python, and the long script follows all of it.
        body = programs.bundled(probe, task, framework, device)
    if companion := probe.mode.get("companion"):
        order = [companion, framework] if probe.mode["order"] == "first" else [framework, companion]
        imports = (f"import {name}\n" for name in order if not FRAMEWORKS[name].library_files)
        body = "".join(imports) + body.replace(f"import {framework}\n", "", 1)
    return body


def files(probe: Probe, outcome: Outcome) -> dict[str, str | bytes]:
    framework, device = outcome.record.requested["framework"], outcome.record.device or Device.GPU
    body = code(probe, framework, outcome.resolved.get("version", ""), str(device))
    return {
        ".py": header.commented(header.in_brief(probe, outcome)) + body,
        ".npz": saved_arrays(probe, framework),
        ".txt": "".join(f"{line}\n" for line in header.in_full(probe, outcome)),
    }
