"""check and bisect, with real packages."""

import os
import pty
import subprocess

import pytest

from support import ONNXRUNTIME, git

pytestmark = pytest.mark.slow

QUICK = ("--runtime=venv", "--tier=core")


def old_onnxruntime(numpy="1.26.4", sympy="1.13.3"):
    packages = f"packages: {{numpy: '{numpy}', sympy: '{sympy}'}}"
    return f"stacks: [{{framework: onnxruntime, version: 1.17.1, cuda: none, {packages}}}]"


def on_a_terminal(project, *arguments):
    ours, theirs = pty.openpty()
    subprocess.run(
        [*project.program, *arguments], cwd=project.folder, env=project.env, stdout=theirs
    )
    shown = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    return shown


def test_numpy_2_is_the_culprit_and_the_harmless_change_is_not(project):
    project.write(old_onnxruntime())
    report = project.json("check", *QUICK, "--to=sympy=1.14.0", "--to=numpy=2.0.2", code=1)
    assert (report["verdict"], report["cause"]) == ("regression", "abi-mismatch")
    assert report["culprit"] == ["numpy"]
    assert report["pairs"][0]["command"] == "pip install numpy==1.26.4"
    assert {found["cause"] for found in report["regressions"]} == {"abi-mismatch"}
    assert r"Run \`pip" in project.run("check", *QUICK, "--to=numpy=2.0.2", code=1).stdout
    assert "Run `pip" in on_a_terminal(project, "check", *QUICK, "--to=numpy=2.0.2")
    harmless = project.json("check", *QUICK, "--to=sympy=1.14.0")
    assert (harmless["verdict"], harmless["pairs"][0]["reused"][0]) == ("safe", True)
    assert len(project.cells("table")) == 1  # No trial reaches the table.


def test_only_the_proposal_and_what_it_forces_move(project):
    project.write(old_onnxruntime().replace("sympy: '1.13.3'", "flatbuffers: '24.3.25'"))
    (locked,) = project.cells("lock")
    # The same pins, under a stack that no longer asks for that old flatbuffers.
    project.write(old_onnxruntime().replace(", sympy: '1.13.3'", ""))
    (fresh,) = project.cells("lock")
    assert fresh["resolved"]["flatbuffers"] != "24.3.25"
    (project.folder / fresh["lock"]).write_text((project.folder / locked["lock"]).read_text())
    (pair,) = project.json("check", *QUICK, "--to=version=1.17.3")["pairs"]
    assert (pair["proposed"], pair["forced"]) == ({"version": ["1.17.1", "1.17.3"]}, {})


def test_against_a_git_revision(project):
    project.write(old_onnxruntime(numpy=">=1.26"))
    (new,) = project.cells("lock")
    project.write(old_onnxruntime())
    (old,) = project.cells("lock")
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "-m", "baseline")
    assert project.json("check", *QUICK, "--against=HEAD", code=3)["pairs"] == []
    assert "nope" in project.run("check", "--against=nope", code=2).stderr

    project.write(old_onnxruntime("2.0.2", "1.14.0"))
    assert project.json("check", *QUICK, "--against=HEAD", code=1)["culprit"] == ["numpy"]

    project.write(old_onnxruntime())  # Only the lock differs now.
    (project.folder / old["lock"]).write_text((project.folder / new["lock"]).read_text())
    assert project.json("check", *QUICK, "--against=HEAD", code=1)["culprit"] == ["numpy"]


def test_bisect_lands_on_the_first_numpy_2_and_resumes(project):
    project.write(old_onnxruntime())
    ends = ("--axis=numpy", "--good=1.25.2", "--bad=2.1.0")
    found = project.json("bisect", *QUICK, *ends)
    assert (found["last_good"], found["first_bad"]) == ("1.26.4", "2.0.0")
    assert [step["value"] for step in found["tried"][:2]] == ["1.25.2", "2.1.0"]
    again = project.json("bisect", *QUICK, *ends)
    assert [step["reused"] for step in again["tried"]] == [True] * (len(found["tried"]) - 2) + [
        False
    ] * 2
    fine = project.json("bisect", *QUICK, "--axis=numpy", "--good=1.25.2", "--bad=1.26.4", code=3)
    assert fine["first_bad"] is None


def test_a_real_slowdown_warns_and_fails_only_when_asked(project):
    project.write(
        """
        import importlib, itertools, os, time
        def pause(calls=itertools.count()):
            # The second call is the first that is timed. Its hiccup must not hide the slowdown.
            time.sleep(0.05 * (next(calls) == 1) + float(os.environ.get("DELAY", 0)))
        def import_module(name, package=None, original=importlib.import_module):
            module = original(name, package)
            if module.__name__.endswith("adapters.onnxruntime"):
                plain = module.Operations.scan
                module.Operations.scan = lambda *a, **k: pause() or plain(*a, **k)
            return module
        importlib.import_module = import_module
        """,
        "slow/sitecustomize.py",
    )
    project.write(f"stacks: [{ONNXRUNTIME[:-1]}, env: {{PYTHONPATH: {project.folder}/slow}}}}]")
    check = ["check", "--runtime=venv", "--probe=scan/long-float32", "--probe=transfer/copy-int8"]
    check.append("--to=env.DELAY=0.02")
    warned = project.json(*check)
    assert [found["probe"] for found in warned["slowdowns"]] == ["scan/long-float32"]
    assert project.json(*check, "--max-slowdown=2", code=1)["regressions"][0]["after"] == "slower"
