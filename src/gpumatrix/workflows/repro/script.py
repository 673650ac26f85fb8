"""One probe of one cell, as a script for an upstream bug report."""

import re
import textwrap
from collections.abc import Callable

from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.terms import Device
from gpumatrix.probes.answers import seed_of
from gpumatrix.probes.model import Probe
from gpumatrix.probing import arrays
from gpumatrix.results.outcome import Outcome
from gpumatrix.util.text import plain
from gpumatrix.workflows.repro.bundle import Bundle

_WITH_FRAMEWORKS = (each.reported_with for each in FRAMEWORKS.values() if each.reported_with)
_OF_CONDA = [name for each in FRAMEWORKS.values() for name in each.conda_packages]
_RELEVANT = re.compile(
    "|".join(["nvidia-|cuda|numpy|ml-dtypes", *FRAMEWORKS, *_WITH_FRAMEWORKS, *_OF_CONDA])
)
_MAIN = """
import sys
import numpy as np
from gpumatrix.probes.answers import evaluated
from gpumatrix.probes.answers import widened
from gpumatrix.probes.judge import compare
from gpumatrix.probes.precision import Limits
from gpumatrix.probes.precision import rounded
from gpumatrix.probes.references.sensitivity import term_sizes
from gpumatrix.probes.worker.adapters.{framework} import ADAPTER
from gpumatrix.probes.worker.execute import churn
from gpumatrix.probes.worker.execute import crowded
from gpumatrix.probes.worker.task import HostArray
from gpumatrix.probes.worker.task import Task
{imports}

random = np.random.default_rng({seed})
given = dict()
{inputs}
params = {params!r}
in_float64 = {{k: widened(v.values) for k, v in given.items()}}
reference_of = lambda arrays: evaluated({reference}, params, {wanted!r}, arrays)
expected = reference_of(in_float64)
sizes_of_terms = {terms}
allowed_errors = {limits!r}
probe = Task({id!r}, {operation!r}, {dtype!r}, given, params, {wanted!r}, {mode!r}, 0)
framework = ADAPTER()
assert framework.start({device!r}, {frugal}) == {device!r}, "It found no GPU."
compute = framework.prepare(probe)
on_device = {{k: framework.upload(v) for k, v in given.items()}}
wrong = False
for attempt in ("first call", "second call"):
    {call}
    for key, right in expected.items():
        ours = np.asarray(got[key], "float64")
        non_finite = ours.size - np.isfinite(ours).sum()
        off, fault = compare({viewed}, sizes_of_terms.get(key), allowed_errors)
        wrong |= bool(non_finite or fault)
        fault = fault or f"is off by {{off:.2g}}"
        print(f"{{attempt}}: {{key}} {{fault}}, with {{non_finite}} non-finite values")
for key in given:
    if not np.array_equal(framework.download(on_device[key]), given[key].values):
        print(f"The input {{key}} was changed.")
        wrong = True
sys.exit("WRONG: the tolerance is {tolerance:g}" if wrong else 0)
"""
_CALL = "got = {k: framework.download(v) for k, v in compute(on_device).items()}"
_CHURN = """got, lost = churn(framework, compute, on_device, probe.mode["threads"])
        got = dict(y=framework.download(got["y"]), leaked=lost)"""


def _main(probe: Probe, framework: str, device: str) -> str:
    imports = set()

    def named(function: Callable[..., object]) -> str:
        module = function.__module__
        imports.add("from {} import {}".format(*module.rsplit(".", 1)))
        return f"{module.rpartition('.')[2]}.{function.__name__}"

    def given(name: str, values: str, dtype: str, rank: str) -> str:
        last = f", {rank} in (4, 5)" if probe.mode.get("channels_last") else ""
        return f"given[{name!r}] = HostArray(rounded({values}, {dtype!r}), {dtype!r}{last})"

    inputs = []
    for name, spec in probe.inputs.items():
        options = "".join(f", {key}={value!r}" for key, value in spec.options.items())
        values = f"{named(spec.fill)}(random, {spec.shape}{options})"
        inputs.append(given(name, values, spec.dtype or probe.dtype, str(len(spec.shape))))
    wanted = list(probe.gradients) if FRAMEWORKS[framework].differentiates else []
    if wanted:
        shape = arrays.answer_of(probe).values["y"].shape
        values = f"np.asarray({named(probe.dy)}(random, {shape}))"
        inputs.append(given("dy", values, probe.result_dtype, str(len(shape))))
    exact = [name for name, spec in probe.inputs.items() if spec.exact]
    terms = f"term_sizes(reference_of, in_float64, expected, {exact})"
    call = _CHURN if "threads" in probe.mode else _CALL
    view = named(probe.view) if probe.view else ""
    return _MAIN.format(
        **{name: getattr(probe, name) for name in ("id", "operation", "dtype", "tolerance")},
        framework=framework,
        device=device,
        frugal=probe.tier == "stress",
        seed=seed_of(probe),
        inputs="\n".join(inputs),
        params=dict(probe.params),
        mode=dict(probe.mode),
        reference=named(probe.reference),
        wanted=wanted,
        terms=f"{view}({terms})" if probe.judges_each_element else "dict()",
        limits=probe.limits,
        call=f"with crowded(probe):\n        {call}" if probe.needs.memory else call,
        viewed=f"*({view}({{key: a}})[key] for a in (ours, right))" if view else "ours, right",
        imports="\n".join(sorted(imports)),
    )


def header(probe: Probe, outcome: Outcome) -> str:
    record = outcome.record
    result = next(result for result in outcome.probes if result.id == probe.id)
    packages = record.installed | record.pins
    host = record.host
    facts = {
        "Probe": probe.id,
        "Seen": f"{result.status}: {result.reason}",
        "GPU": f"{host.gpu}, driver {host.driver}" if host.gpu else "none; it ran on the CPU",
        "Python": outcome.resolved.get("python", ""),
        "Julia": outcome.resolved.get("julia", ""),
        "Variables": " ".join(f"{k}={v}" for k, v in record.env.items()),
        "Packages": " ".join(f"{k}=={v}" for k, v in packages.items() if _RELEVANT.match(k)),
        "Loaded": " ".join(f"lib{file.name} {file.version}" for file in outcome.loaded),
    }
    wrap = textwrap.TextWrapper(96, subsequent_indent="  ", break_on_hyphens=False).wrap
    lines = [line for k, text in facts.items() if text for line in wrap(f"{k}: {plain(text)}")]
    lines += ["", "It compares the framework with NumPy in float64; start reading at the end."]
    return "".join(f"# {line}".rstrip() + "\n" for line in lines)


def script(probe: Probe, outcome: Outcome) -> str:
    framework = outcome.record.requested["framework"]
    main = _main(probe, framework, str(outcome.record.device or Device.GPU))
    body = Bundle(main, [probe.operation_name]).text()
    if companion := probe.mode.get("companion"):
        order = [companion, framework] if probe.mode["order"] == "first" else [framework, companion]
        imports = (f"import {name}\n" for name in order if not FRAMEWORKS[name].library_files)
        body = "".join(imports) + body
    return f"{header(probe, outcome)}\n{body}"
