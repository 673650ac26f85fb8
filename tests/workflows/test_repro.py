"""repro: its scripts are short, stand alone, and give the judge's verdict."""

import builtins
import json
import subprocess
import symtable

import pytest
from probing.sabotage import sitecustomize as sabotage

from gpumatrix import languages
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.stack import slug
from gpumatrix.probes import suite
from gpumatrix.results.outcome import Outcome
from gpumatrix.workflows.repro import lines, script
from support import JAX, ONNXRUNTIME, TORCH, make_record

PROBES = {probe.id: probe for probe in suite.all_probes()}
# Runs scripts in one process, with `compute` sabotaged if asked, and prints how each ended.
RUNNER = """
import contextlib, io, json, re, runpy, sys
ways, endings = runpy.run_path(sys.argv[1])["WAYS"], {}
ways["matmul/odd-float16"] = None, lambda call, x: {k: v * 1.001 for k, v in call(x).items()}
def overwrite_at_last(call, x, steps=[1, 0]):
    y = call(x)
    x["x"].view(-1)[3] += steps.pop()
    return y
ways["pool/average-2d-float32"] = None, overwrite_at_last
for probe, path in json.loads(sys.argv[2]).items():
    before, check = re.split(r"(?=^for name, tensor in \\[)", open(path).read(), flags=re.M)
    names = {"__file__": path}
    exec(before, names)
    if sys.argv[3] == "sabotaged":
        names["compute"] = lambda x, call=names["compute"]: ways[probe][1](call, x)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            exec(check, names)
        endings[probe] = ""
    except AssertionError as error:
        endings[probe] = str(error)
print(json.dumps(endings))
"""


def endings(python, framework, version, probes, folder, how="healthy"):
    paths = {probe: folder / f"{slug(probe)}.py" for probe in probes}
    for probe, path in paths.items():
        path.write_text(script.code(PROBES[probe], framework, version, "cpu"))
        path.with_suffix(".npz").write_bytes(script.saved_arrays(PROBES[probe], framework))
    command = [python, "-I", "-c", RUNNER, sabotage.__file__, json.dumps(paths, default=str), how]
    return json.loads(subprocess.check_output(command))


@pytest.mark.slow
def test_scripts_fail_when_sabotaged_and_only_then(venv_of, tmp_path):
    # These two lie in the worker: an output that it drops, and a probe's place in its process.
    wrong = {probe for probe, (status, _) in sabotage.WAYS.items() if status == "wrong"}
    probes = sorted(wrong - {"softmax/rows-float32", "scan/long-float32"})
    probes += ["matmul/odd-float16", "pool/average-2d-float32"]
    stack = venv_of(TORCH), "torch", "2.9.1", probes, tmp_path
    assert endings(*stack) == dict.fromkeys(probes, "")
    said = endings(*stack, "sabotaged")
    assert said.pop("pool/average-2d-float32") == "x changed"
    assert said["matmul/odd-float16"] == "WRONG: the errors lean to one side"
    assert [probe for probe, ending in said.items() if not ending.startswith("WRONG")] == []


@pytest.mark.slow
def test_scripts_that_hand_functions_to_the_framework_pass(venv_of, tmp_path):
    probes = ["lstm/masked-float32", "batchnorm/2d-bfloat16", "attention/masked-bfloat16"]
    assert endings(venv_of(JAX), "jax", "0.10.2", probes, tmp_path) == dict.fromkeys(probes, "")


@pytest.mark.parametrize(
    ("framework", "version", "probe", "call"),
    [
        ("torch", "2.11.0", "pool/average-2d-float32", "functional.avg_pool2d(x, "),
        ("torch", "2.11.0", "huge/softmax-past-2e31", ".softmax(-1)"),
        ("torch", "2.11.0", "compiler/layernorm-float32", "torch.compile("),
        ("jax", "0.11.2", "convolution/2d-bfloat16", "lax.conv_general_dilated("),
        ("cupy", "14.2.0", "graph/elementwise-float32", "stream.begin_capture()"),
        ("cupy", "14.2.0", "kernel/compiled-float32", 'extern "C" __global__'),
    ],
)
def test_a_gpu_records_script_is_the_frameworks_calls_in_40_lines(framework, version, probe, call):
    resolved = {"version": version, "cuda": "13.0", "cudnn": "9.19.0.56"}
    pins = {framework: version, "nvidia-cublas": "13.1.0.3"}
    record = make_record([probe], asked={"framework": framework}, resolved=resolved, pins=pins)
    files = script.files(PROBES[probe], Outcome(record, tuple(record.probes)))
    text = files[".py"].splitlines()
    assert call in files[".py"]
    assert len(text) <= 40
    assert max(map(len, text)) <= lines.WIDTH
    assert "nvidia-cublas" in files[".txt"]


def test_a_script_sets_the_switches_of_its_probe_and_its_release():
    searching = next(p for p in PROBES.values() if p.mode == {"search": True})
    new, old = (script.code(searching, "torch", version, "gpu") for version in ("2.9.1", "2.8.0"))
    assert "torch.backends.cudnn.benchmark = True" in new
    assert ("fp32_precision = 'ieee'" in new, "allow_tf32" in new) == (True, False)
    assert ("fp32_precision" in old, "allow_tf32 = " in old) == (False, True)


@pytest.mark.slow
def test_a_standalone_script_gives_the_probes_own_numbers(project, venv_of):
    project.write(f"stacks: [{TORCH}]")
    chosen = [
        "lstm/masked-float32",
        "attention/extreme-logits-192-bfloat16",
        "training/lenet-float32",
    ]
    options = [f"--probe={probe}" for probe in chosen]
    (cell,) = project.cells("run", "--runtime=venv", *options)
    errors = {probe["id"]: probe["outputs"]["y"] for probe in cell["probes"]}
    assert project.json("repro")["scripts"] == []
    written = project.json("repro", *options)["scripts"]
    assert len(written) == len(chosen)
    for entry in written:
        path = project.folder / entry["path"]
        assert "torch==2.9.1" in path.read_text()
        shown = subprocess.check_output([venv_of(TORCH), "-I", path], text=True)
        off = float(shown.partition("y is off by ")[2].partition(",")[0])
        assert off == pytest.approx(errors[entry["probe"]], rel=0.06)


@pytest.mark.slow
def test_a_failed_probes_script_shows_the_fault(project, venv_of):
    """ONNX Runtime's FFT of prime length is really 15 times less exact than the bound."""
    project.write(f"stacks: [{ONNXRUNTIME}]")
    project.run("run", "--runtime=venv", "--probe=fft/fft-1009-float32")
    (entry,) = project.json("repro")["scripts"]
    done = subprocess.run(
        [venv_of(ONNXRUNTIME), project.folder / entry["path"]], capture_output=True
    )
    assert (done.returncode, b"WRONG" in done.stderr) == (1, True)


@pytest.mark.parametrize("framework", [f for f in FRAMEWORKS if languages.of(f).name == "python"])
def test_scripts_define_every_name_that_they_use(framework):
    possible = [p for p in PROBES.values() if not FRAMEWORKS[framework].lack(p, "9.0")]
    examples = {p.operation: p for p in reversed(possible)}  # The first of each is a small one.
    for probe in list(examples.values())[::4]:
        text = script.code(probe, framework, "2.11.0", "gpu")
        table = symtable.symtable(text, probe.id, "exec")
        defined = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        assert set(global_names(table)) <= defined | {*dir(builtins), "__file__"}
        assert "gpumatrix" not in text


def global_names(table):
    yield from (s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced())
    for child in table.get_children():
        yield from global_names(child)
