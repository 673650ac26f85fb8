"""Reproducers in real stacks: what counts as present, reuse, check and bisect."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from gpumatrix.config.load import load_matrix
from gpumatrix.model.options import Options, RuntimeChoice
from gpumatrix.model.terms import Device
from gpumatrix.probes.faults import catalogue
from gpumatrix.probes.model import Reproducer
from gpumatrix.workflows.run import context, flow
from gpumatrix.workflows.workspace import Workspace
from support import JAX, NO_SPINNING, ONNXRUNTIME, ROOT, TORCH

pytestmark = pytest.mark.slow

DFT = "onnxruntime-dft-prime-length"
QUICK = ("--runtime=venv", "--probe=transfer/copy-float32", "--probe=fault")
# Mends the real fault beneath the framework, and lets a variable or a release bring it back.
PLANT = """
import os, numpy, onnxruntime
def exact(session, names, feeds, real=onnxruntime.InferenceSession.run):
    if feeds["x"].shape != (1, 1009, 1):
        return real(session, names, feeds)
    spectrum = numpy.fft.fft(feeds["x"].astype("float64"), axis=1)
    return [numpy.concatenate([spectrum.real, spectrum.imag], axis=2)]
if not os.environ.get("FAULTY") and numpy.__version__ < "2.2.5":
    onnxruntime.InferenceSession.run = exact
"""
NOTE = "with open('{}', 'a') as note: note.write('x')"
ILLEGAL = "raise RuntimeError('CUDA error: an illegal memory access was encountered')"
# For each script, with its control if it has one: whether the fault is present, and the status.
SCRIPTS = {
    "passes": ("assert DEVICE == 'cpu'", "assert False", False, "pass"),
    "exits": ("raise SystemExit(0)", "", False, "pass"),
    "wrong": ("import torch; assert torch.ones(2).sum() == 3, 'off by 1'", "pass", True, "wrong"),
    "unequal": ("import torch; torch.testing.assert_close(1, 2)", "", True, "wrong"),
    "illegal": (ILLEGAL, "pass", True, "raised"),
    "crashes": ("import ctypes; ctypes.string_at(0)", "pass", True, "crashed"),
    "hangs": ("import time; time.sleep(1000)", "pass", True, "timeout"),
    "poisons": ("import torch; torch.ones = None", "", False, "pass"),
    "is-fresh": ("import torch; assert torch.ones", "", False, "pass"),
    "refused": ("import torch; torch.ones(2) @ torch.ones(3)", "pass", None, "skipped"),
    "refused-by-assertion": ("import torch; torch._assert(False, 'no')", "pass", None, "skipped"),
    "absent-api": ("import torch; torch.of_the_future()", "pass", None, "skipped"),
    "no-memory": ("raise RuntimeError('failed to launch: out of memory')", "", None, "skipped"),
    "killed": ("import os; os.kill(os.getpid(), 9)", "pass", None, "skipped"),
    "no-workaround": ("assert False", "assert False, 'still'", None, "skipped"),
}


def findings_in(project, stack, findings):
    """As a hunt has its findings checked."""
    matrix = load_matrix(project.write(f"stacks: [{stack}]"))
    workspace = Workspace(matrix, project.folder / "results", project.folder / "locks")
    run = replace(context.start(workspace, Options(RuntimeChoice.VENV), 1), asked=findings)
    (ran,) = flow.run_all(run, matrix.cells)
    return {result.name: result for result in ran.outcome.reproduced}


def planted(project, more=""):
    project.write(PLANT, "plant/sitecustomize.py")
    env = f"env: {{PYTHONPATH: {project.folder}/plant{more}}}"
    project.write(f"stacks: [{ONNXRUNTIME[:-1]}, packages: {{numpy: 2.2.3}}, {env}}}]")


def test_a_fault_is_present_only_if_its_script_fails_and_its_control_passes(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("gpumatrix.probes.worker.machine.cores", lambda: 7)  # Several at a time.
    findings = [
        Reproducer(f"finding/{name}", "torch", *scripts, time_limit=2 if name == "hangs" else 60)
        for name, (*scripts, _, _) in SCRIPTS.items()
    ]
    findings += [
        Reproducer("finding/too-new", "torch", "pass", since="2.10"),
        Reproducer("finding/of-the-gpu", "torch", "pass", devices=(Device.GPU,)),
        Reproducer("finding/of-another", "jax", "pass"),
    ]
    found = findings_in(project, TORCH, findings)
    expected = {name: each[2:] for name, each in SCRIPTS.items()} | {"too-new": (None, "skipped")}
    assert {name: (each.present, each.status) for name, each in found.items()} == expected
    assert found["wrong"].reason == "off by 1"
    assert found["crashes"].reason == "The process died of SIGSEGV."
    assert found["no-workaround"].reason == "It fails with the workaround too: still"
    assert found["too-new"].reason == "It needs torch 2.10."


def test_only_what_its_neighbours_may_have_spoilt_is_tried_again_alone(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("gpumatrix.probes.worker.machine.cores", lambda: 7)
    tries = {
        "pass": 1,
        "open('/no/such/file')": 1,
        "raise RuntimeError('Failed to find C compiler.')": 1,
        "raise RuntimeError('out of memory')": 2,
        "raise RuntimeError('cuFFT error: CUFFT_INTERNAL_ERROR')": 2,
    }
    notes = [project.folder / f"tries{number}" for number in range(len(tries))]
    findings = [
        Reproducer(f"finding/{note.name}", "onnxruntime", f"{NOTE.format(note)}\n{script}")
        for note, script in zip(notes, tries, strict=True)
    ]
    findings_in(project, ONNXRUNTIME, findings)
    assert [len(note.read_text()) for note in notes] == list(tries.values())


def test_neither_optimisation_nor_a_long_temporary_path_hides_a_fault(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (long := project.folder / ("long" * 30)).mkdir()
    stack = f"{JAX[:-1]}, env: {{PYTHONOPTIMIZE: 1, TMPDIR: {long}}}}}"
    real = replace(catalogue()["jax-nested-slices-unclamped"].reproducer, id="finding/real")
    assert findings_in(project, stack, [real])["real"].present


@pytest.mark.parametrize(("framework", "stack"), [("torch", TORCH), ("jax", JAX)])
def test_no_reproducer_of_a_gpu_fault_cries_wolf_on_the_cpu(project, monkeypatch, framework, stack):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    slow = {"compile", "nn.functional.conv2d"}
    findings = [
        Reproducer(f"finding/{fault.id}", framework, fault.reproducer.script)
        for fault in catalogue().values()
        if fault.framework == framework and fault.devices == (Device.GPU,)
        if not (fault.huge or slow & {*fault.operations})
    ]
    found = findings_in(project, f"{stack[:-1]}, {NO_SPINNING}}}", findings)
    assert {name: each.reason for name, each in found.items() if each.present} == {}
    assert False in {each.present for each in found.values()}


def test_a_gpu_cell_tries_the_huge_ones_in_the_stress_tier_and_only_on_its_own_gpu(project):
    driver = project.folder / "toy/libcuda.so.1"
    project.write((ROOT / "tests/released/toy_cupy.py").read_text(), "toy/cupy.py")
    project.write("Version: 14.0.0", "toy/cupy_cuda12x-14.0.0.dist-info/METADATA")
    # A `tri` that is wrong, and arrays that take no memory.
    plant = """
        import cupy
        class Ones:
            __getitem__ = __ge__ = get = lambda self, *_: self
            all = lambda self: True
        class Zeros(Ones):
            all = lambda self: False
        cupy.cuda.runtime.free = lambda _: cupy.ctypes.CDLL("libcuda.so.1").cuInit(0)
        cupy.tri, cupy.arange = lambda *_, **__: Zeros(), lambda *_, **__: Ones()
    """
    project.write(plant, "toy/sitecustomize.py")
    project.pretend_gpus("NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3")
    options = ["-shared", "-fPIC", f"-DOWNER={os.getpid()}", "-o", driver]
    subprocess.run(["cc", *options, ROOT / "tests/stand_ins/libcuda.c"], check=True)

    def measured(**more):
        env = dict.fromkeys(["PYTHONPATH", "LD_LIBRARY_PATH"], str(driver.parent)) | more
        stack = {"framework": "cupy", "interpreter": sys.executable, "env": env}
        project.write(json.dumps({"stacks": [stack], "hosts": [{"name": "a", "devices": [0]}]}))
        (cell,) = project.cells("run", "--tier=stress", "--probe=fault/cupy-tri-past-2e31")
        (fault,) = cell["faults"]
        return f"{fault['present']}: {fault['reason']}"

    assert measured() == "True: The last rows hold zeros below the diagonal."
    assert measured(CUDA_VISIBLE_DEVICES="1").startswith("None: It ran on another GPU")
    assert measured(CUDA_VISIBLE_DEVICES="").startswith("None: It does not start")
    refused = project.run("run", "--probe=fault/cupy-tri-past-2e31", code=2)
    assert "need --tier stress" in refused.stderr


def test_a_run_measures_only_the_faults_that_its_records_lack(project):
    project.write(f"stacks: [{ONNXRUNTIME}]")
    (core,) = project.cells("run", "--runtime=venv", "--tier=core")
    assert (core["verdict"], core["faults"]) == ("cpu-only", [])
    (cell,) = project.cells("run", *QUICK, "--strict")
    assert (cell["verdict"], cell["reused"]) == ("cpu-only", False)
    assert [(fault["id"], fault["present"]) for fault in cell["faults"]] == [(DFT, True)]
    kinds = [{"probes", "faults"} & {*json.loads(file.read_text())} for file in project.records()]
    assert sorted(map(list, kinds)) == [["faults"], ["probes"]]
    assert project.cells("run", *QUICK)[0]["reused"]
    assert "cpu-only (core), 1 known fault" in (project.folder / "results/matrix.md").read_text()


def test_check_says_which_faults_a_proposal_brings_and_mends(project):
    planted(project)
    report = project.json("check", *QUICK, "--to=env.FAULTY=1", "--to=numpy=2.2.4", code=1)
    assert (report["cause"], report["culprit"]) == ("known-bug", ["env"])
    assert ([fault["id"] for fault in report["brings"]], report["mends"]) == ([DFT], [])
    planted(project, ", FAULTY: 1")
    text = project.run("check", *QUICK, "--to=env.FAULTY=").stdout
    assert f"**Known faults that it mends:** {DFT} (" in text


def test_bisect_finds_the_release_that_brings_a_fault(project):
    planted(project)
    ends = ("--axis=numpy", "--good=2.2.3", "--bad=2.2.6")
    found = project.json("bisect", "--runtime=venv", f"--probe=fault/{DFT}", *ends)
    assert (found["last_good"], found["first_bad"]) == ("2.2.4", "2.2.5")
    assert (found["cause"], found["probes"]) == ("known-bug", [f"fault/{DFT}"])
