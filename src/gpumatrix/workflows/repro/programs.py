"""The code of a Python script: it uploads `inputs`, defines `compute`, and checks the results."""

import ast
import itertools
import re
from typing import Any

from gpumatrix.probes import judge
from gpumatrix.probes.model import Probe
from gpumatrix.probes.worker.task import HostArray, Task
from gpumatrix.workflows.repro import tidy
from gpumatrix.workflows.repro.bundle import Bundle
from gpumatrix.workflows.repro.draft import compound
from gpumatrix.workflows.repro.lines import wrapped
from gpumatrix.workflows.repro.specialiser import Specialiser
from gpumatrix.workflows.repro.unknowns import Unknown, of_dtype, of_shape, unknown

_WORKER = "gpumatrix.probes.worker"
_LOAD = "saved = np.load(__file__[:-2] + 'npz')"
_ONLY_A_CALL = re.compile(r"def compute\(inputs\):\n    return (.*)\(inputs\)$", re.M)
_TWICE = "[*compute(inputs).items(), *compute(inputs).items()]"
# These two are `judge.compare`, given the saved sizes.
_EACH_ELEMENT = """
got, (right, size) = {got}, saved['expected ' + name]
error = (got - right) / size
print(f'{{name}} is off by {{abs(error).max():.2g}}, and the tolerance is {limits.element:g}')
assert got.shape == right.shape and abs(error).max() <= {limits.element!r}, 'WRONG'
"""
_BIAS = """
for along in right / size, np.ones(size.shape):
    allowed = {limits.bias!r} * np.sum(along**2) + {chance} * np.linalg.norm(error * along)
    assert abs(np.sum(error * along)) <= allowed, 'WRONG: the errors lean to one side'
"""
_INPUTS_UNCHANGED = """
for name, tensor in inputs.items():
    assert np.array_equal({download}, saved[name]), f'{{name}} changed'
"""
_WHOLE = """
from {worker}.adapters.{framework} import ADAPTER
from {worker}.execute import churn, crowded
from {worker}.task import HostArray, Task

{load}
given = {{name: HostArray(saved[name], *layout) for name, layout in {layouts}.items()}}
probe = Task({task.id!r}, {task.operation!r}, {task.dtype!r}, given, {task.params},
    {task.gradients}, {task.mode}, 0)
framework = ADAPTER()
assert framework.start({device!r}, {frugal}) == {device!r}, 'It found no GPU.'
inputs = {{name: framework.upload(array) for name, array in given.items()}}
compute = framework.prepare(probe)
"""
_CHURN = """
last, lost = churn(framework, compute, inputs, probe.mode['threads'])
results = [*compute(inputs).items(), *last.items(), ('leaked', np.array(lost))]
"""


def specialised(probe: Probe, task: Task, framework: str, version: str, device: str) -> str:
    """With the framework's own calls alone. It raises if the adapter cannot be followed."""
    if task.mode.keys() & {"threads", "headroom"}:
        raise NotImplementedError("The worker, and not the adapter, sees to these modes.")
    facts = {
        name: {**of_shape(array.values.shape), **of_dtype(array.dtype), "is_cuda": device == "gpu"}
        for name, array in task.inputs.items()
    }
    writer = Specialiser({f"{framework}.__version__": version} if version else {}, facts)
    adapter = writer.find(f"{_WORKER}.adapters.{framework}", "ADAPTER")()
    _insist_on(device, adapter.start(device, probe.tier == "stress"), writer)
    call = adapter.prepare(task)
    writer.write(_LOAD)
    _upload(task, adapter, writer)
    with writer.nested() as body:
        result = writer.code(writer.call(call, [writer.entries(unknown("inputs"), facts)], {}))
    writer.script.append(compound("def compute(inputs)", [*body, ast.Return(result)]))
    # A wider tensor, too, comes through the download that is made for the results' dtype.
    with writer.nested() as steps:
        downloaded = adapter.download(unknown("tensor", of_dtype(probe.result_dtype)))
    _check(probe, _TWICE, tidy.in_one_expression(steps, downloaded.code), writer)
    return _text(writer)


def bundled(probe: Probe, task: Task, framework: str, device: str) -> str:
    """With as much of the adapter and the worker as the probe reaches."""
    writer = Specialiser({}, {})
    layouts = {name: (array.dtype, array.channels_last) for name, array in task.inputs.items()}
    frugal = probe.tier == "stress"
    writer.write(_WHOLE.format(worker=_WORKER, load=_LOAD, **locals()))
    calls = ast.parse(_CHURN if "threads" in task.mode else f"results = {_TWICE}").body
    writer.script += [compound("with crowded(probe)", calls)] if "headroom" in task.mode else calls
    leak = "tensor if name == 'leaked' else " if "threads" in task.mode else ""
    _check(probe, "results", f"{leak}framework.download(tensor)", writer)
    text = Bundle(_text(writer), [probe.operation_name]).text()
    return "".join(f"{part}\n" for line in text.splitlines() for part in wrapped(line))


def _insist_on(device: str, started: str | Unknown, writer: Specialiser) -> None:
    """Where the adapter asks the framework for its device, the answer is known from then on."""
    match started:
        case Unknown(ast.IfExp(test, ast.Constant(first))):
            asked, holds = ast.unparse(test), first == device
            opposite = asked.replace(" == ", " != ") if " == " in asked else f"not {asked}"
            writer.known |= {asked: holds, opposite: not holds}
            writer.write(f"assert {asked if holds else opposite}, 'It needs the {device.upper()}.'")
        case _ if started != device:
            raise NotImplementedError(f"It starts on {started}.")


def _upload(task: Task, adapter: Any, writer: Specialiser) -> None:
    """The inputs that are uploaded in the same way share a statement."""
    ways: dict[str, list[str]] = {}
    for name, array in task.inputs.items():
        values = unknown("saved[name]", {"ndim": array.values.ndim})
        with writer.nested() as steps:
            tensor = adapter.upload(HostArray(values, array.dtype, array.channels_last))
        ways.setdefault(tidy.in_one_expression(steps, tensor.code), []).append(name)
    for place, (way, names) in enumerate(ways.items()):
        uploads = f"{{name: {way} for name in {names}}}"
        writer.write(f"inputs.update({uploads})" if place else f"inputs = {uploads}")


def _check(probe: Probe, results: str, download: str, writer: Specialiser) -> None:
    with writer.nested() as body:
        got = unknown(download)
        if probe.view:
            got = writer.named(got, "values")
            writer.write(f"assert np.isfinite({got}).all(), 'WRONG: some values are not finite'")
            view, name = writer.find(probe.view.__module__, probe.view.__name__), unknown("name")
            got = view({name: got})[name]
        lines = _EACH_ELEMENT + (_BIAS if probe.judges_each_element else "")
        writer.write(lines.format(got=got, limits=probe.limits, chance=judge.CHANCE))
    writer.script.append(compound(f"for name, tensor in {results}", body))
    writer.write(_INPUTS_UNCHANGED.format(download=download))


def _text(writer: Specialiser) -> str:
    body = _ONLY_A_CALL.sub(r"compute = \1", tidy.tidied(writer.script))
    used = {node.id for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)}
    imports = {line for name, line in writer.imports.items() if name in used} | {
        "import numpy as np"
    }
    early = ["import os", *writer.before_imports] if writer.before_imports else []
    lines = [*early, *sorted(line for line in imports - {*early} if line.startswith("import"))]
    members = sorted(line.split(" import ") for line in imports if line.startswith("from"))
    for origin, each in itertools.groupby(members, lambda member: member[0]):
        lines.append(f"{origin} import {', '.join(name for _, name in each)}")
    lines.append("")
    for line in body.splitlines():
        lines += [""] if line.endswith(f"{_TWICE}:") else []
        lines += wrapped(line) if line else []
    return "\n".join(lines) + "\n"
