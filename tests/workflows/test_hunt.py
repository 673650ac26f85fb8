"""`hunt`, `check --hunt` and the bisection of a finding, with faults planted in real frameworks."""

import json
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import JAX, ONNXRUNTIME, TORCH, Project

pytestmark = pytest.mark.slow

IN_TORCH = """
import ctypes, torch
import torch.nn.functional as F

def plant(owner, name):
    def planted(fault, real=getattr(owner, name)):
        def call(x, *more, **options):
            y = real(x, *more, **options)
            return y if x.dtype == torch.float64 else fault(x, y)
        setattr(owner, name, call)
    return planted

@plant(F, "softsign")
def misreads_offset_views(x, y):
    return -y if x.storage_offset() and x.dtype != torch.float32 else y

@plant(torch, "cos")
def stops_at_the_grids_limit(x, y):
    return torch.cat([y[:65535], y[65535:] + 5]) if x.ndim and len(x) > 65535 else y

@plant(torch, "tanh")
def halves_the_gradient(x, y):
    return y / 2 + y.detach() / 2 if y.requires_grad else y

@plant(torch, "sinh")
def crashes(x, y):
    return ctypes.string_at(0) if x.ndim > 1 and x.stride(-1) > 1 else y

@plant(torch, "atan")
def crashes_even_on_its_own_samples(x, y):
    return ctypes.string_at(0) if x.dtype == torch.float32 else y

@plant(torch, "sigmoid")
def makes_an_illegal_access(x, y):
    if x.dtype == torch.bfloat16:
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return y

@plant(torch, "erf")
def refuses(x, y):
    if not x.is_contiguous():
        raise RuntimeError("The input must be contiguous.")
    return y
"""
OPERATIONS = ["softsign", "torch.cos", "tanh", "sinh", "sigmoid", "atan", "erf", "cumsum"]
IN_JAX = """
import os, numpy, jax
def tuned():  # A finding's script must get the variables that the hunt had.
    return "autotune" in os.environ.get("XLA_FLAGS", "")
def wrong(x, real=jax.numpy.cbrt):
    return real(x) * (1.5 if isinstance(x, jax.core.Tracer) and x.size > 4 and tuned() else 1)
if os.environ.get("FAULTY") or numpy.__version__ >= "2.2.5":
    jax.numpy.cbrt = wrong
"""


def planted(project, stack, plant, more=""):
    project.write(plant, "plant/sitecustomize.py")
    env = f"env: {{PYTHONPATH: {project.folder}/plant{more}}}"
    project.write(f"stacks: [{stack[:-1]}, {env}}}]")


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("hunt"))
    planted(project, TORCH, IN_TORCH)
    only = [f"--operation={name}" for name in OPERATIONS]
    untimed = "--seconds=600", "--draws=20"  # A slow machine then makes the same calls.
    (cell,) = project.cells("hunt", "--runtime=venv", "--strict", *untimed, *only, code=1)
    return project, cell


def first(cell, operation):
    return next(found for found in cell["findings"] if found["operation"] == operation)


def test_each_planted_fault_is_found_and_nothing_else(hunted):
    _, cell = hunted
    assert {(found["operation"], found["status"]) for found in cell["findings"]} == {
        ("nn.functional.softsign", "wrong"),
        ("cos", "wrong"),
        ("tanh", "wrong"),
        ("sinh", "crashed"),
        ("atan", "crashed"),
        ("sigmoid", "raised"),
    }
    assert len(cell["findings"]) <= 12  # Of the hundreds of calls that failed.
    assert (cell["operations"], cell["device"], cell["complete"]) == (8, "cpu", True)


def test_a_finding_is_shrunk_to_its_trigger_with_the_nearest_call_that_works(hunted):
    _, cell = hunted
    assert first(cell, "sigmoid")["trigger"] == "dtype=bfloat16"
    assert first(cell, "sigmoid")["works_with"] == "dtype=float32"
    assert first(cell, "tanh")["trigger"] in ("backward=random", "backward=ones")
    assert "x.layout=offset" in first(cell, "nn.functional.softsign")["trigger"]
    wide = first(cell, "cos")
    assert "x_size0=65536" in wide["trigger"]
    assert wide["works_with"] == "x_size0=65535"


def test_a_script_is_short_and_fails_only_where_the_fault_is(hunted):
    project, cell = hunted
    scripts = {
        found["operation"]: Path(project.folder, found["script"]) for found in cell["findings"]
    }
    for script in scripts.values():
        assert len(script.read_text().splitlines()) <= 40
        assert script.read_text().strip() in script.with_suffix(".md").read_text()
    every = "\n".join(f"exec({path.read_text()!r}, {{}})" for path in scripts.values())
    healthy = ["shell", "--runtime=venv", "--", "env", "PYTHONPATH=", "python", "-c", every]
    project.run(*healthy)
    faulty = project.start("shell", "--runtime=venv", "--", "python", scripts["tanh"])
    assert "AssertionError" in faulty.communicate()[1]


def test_a_hunt_stays_out_of_the_table(hunted):
    project, _ = hunted
    assert project.records() == []


def test_an_interrupt_keeps_what_was_found(project):
    planted(project, JAX, IN_JAX, ", FAULTY: 1")
    arguments = "hunt", "--runtime=venv", "--seconds=600", "--operation=numpy.cbrt"
    process = project.start(*arguments, stdin=subprocess.DEVNULL)
    assert any("numpy.cbrt gives wrong values" in line for line in process.stderr)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    process.communicate()
    (path,) = project.folder.glob("results/hunts/*/*/hunt.json")
    record = json.loads(path.read_text())
    assert (process.returncode, record["complete"]) == (130, False)
    assert (path.parent / f"{record['findings'][0]['id']}.py").exists()


def test_check_gives_both_sides_the_same_calls_and_a_finding_can_be_bisected(project):
    planted(project, f"{JAX[:-1]}, packages: {{numpy: 2.2.3}}}}", IN_JAX)
    quick = "--runtime=venv", "--probe=transfer/copy-float32"
    hunt = "--hunt=600", "--draws=1", "--operation=numpy.cbrt"
    answer = project.json("check", *quick, *hunt, "--to=numpy=2.2.6", code=1)
    before, after = answer["pairs"][0]["hunts"]
    assert (before["findings"], after["calls"] >= before["calls"] > 0) == ([], True)
    name = f"finding/{after['findings'][0]['id']}"
    assert name in [regression["probe"] for regression in answer["regressions"]]

    ends = "--axis=numpy", "--good=2.2.3", "--bad=2.2.6"
    found = project.json("bisect", "--runtime=venv", f"--probe={name}", *ends)
    assert (found["last_good"], found["first_bad"]) == ("2.2.4", "2.2.5")


def test_a_hunt_runs_in_a_container(project, engine, base_image):
    project.write(f"base: {base_image}\nstacks: [{JAX[:-1]}, python: 3.11}}]")
    (cell,) = project.cells("hunt", "--runtime=docker", "--draws=1", "--operation=numpy.square")
    assert (cell["complete"], cell["operations"], cell["findings"]) == (True, 1, [])


def test_what_cannot_be_hunted_is_said(project):
    project.write(f"stacks: [{ONNXRUNTIME}]")
    assert "none for onnxruntime" in project.run("hunt", code=2).stderr
    for seconds in "0", "nan", "soon":
        assert "not a number of seconds" in project.run("hunt", "--seconds", seconds, code=2).stderr
    project.write(f"stacks: [{JAX}]")
    said = project.run("hunt", "--runtime=venv", "--operation=no-such", code=2).stderr
    assert "No operation matches no-such." in said
