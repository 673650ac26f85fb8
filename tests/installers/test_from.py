"""Stacks that start from the user's own requirements, pylock.toml or uv.lock."""

import pytest

from small_index import lock
from source_packages import run_uv
from support import git

PYPROJECT = """
[project]
name = "trainer"
version = "1"
requires-python = ">=3.11"
dependencies = ["numpy<2"]
optional-dependencies.gpu = ["torch==2.9.0"]
[dependency-groups]
build = ["setuptools"]
"""


@pytest.fixture
def locked(indexed):
    """One environment, pinned in each of the three formats."""
    indexed.write(PYPROJECT, "pyproject.toml")
    run_uv(indexed, "lock")
    for name in ("requirements.txt", "pylock.toml"):
        run_uv(indexed, "export", "--extra=gpu", "--no-emit-project", "-o", name)
    return indexed


def pins(cell):
    axes = ("version", "cuda", "cudnn")
    return {name: version for name, version in cell["resolved"].items() if name not in axes}


AS_LOCKED = {
    "numpy": "1.26.4",
    "torch": "2.9.0",
    "nvidia-cuda-runtime-cu12": "12.8.90",
    "nvidia-cudnn-cu12": "9.10.2.21",
}
WITH_GPU = "{file: uv.lock, extras: gpu}"


def test_each_format_is_installed_as_it_stands(locked):
    files = f"requirements.txt, pylock.toml, {WITH_GPU}, {WITH_GPU[:-1]}, groups: build}}"
    *plain, grouped = map(pins, lock(locked, f"torch, from: [{files}]"))
    assert (plain, grouped) == ([AS_LOCKED] * 3, AS_LOCKED | {"setuptools": "80.0"})


def test_an_axis_overrides_its_pin_and_little_else_moves(locked):
    axes = ("version: 2.11", "cudnn: 9.19.0", "packages: {numpy: 2.2}")
    cells = lock(locked, *(f"torch, from: {WITH_GPU}, {axis}" for axis in axes))
    newer, cudnn, numpy = (pins(cell).items() - {("setuptools", "80.0")} for cell in cells)
    assert dict(newer) == {
        "numpy": "1.26.4",
        "torch": "2.11.0",
        "nvidia-cuda-runtime": "13.0.96",  # And nothing of CUDA 12, which it would overwrite.
        "nvidia-cudnn-cu13": "9.19.0.56",
    }
    assert dict(cudnn) == AS_LOCKED | {"nvidia-cudnn-cu12": "9.19.0.56"}
    assert dict(numpy) == AS_LOCKED | {"numpy": "2.2.6"}


def test_a_lock_follows_an_edit_of_the_file(indexed):
    found = []
    for text in ("torch==2.8.0\nnumpy<2", "torch==2.9.0  # newer\nnumpy"):
        indexed.write(text, "requirements.txt")
        found += lock(indexed, "torch, from: requirements.txt")
    assert [(c["resolved"]["torch"], c["resolved"]["numpy"]) for c in found] == [
        ("2.8.0", "1.26.4"),
        ("2.9.0", "1.26.4"),
    ]
    assert found[0]["id"] == found[1]["id"]


def test_the_rules_read_the_file_with_no_lock_and_no_network(project):
    project.write("torch==2.11.0\n", "requirements.txt")
    stacks = "[{framework: torch, from: requirements.txt}]"
    project.write(f"stacks: {stacks}\nhosts: [{{name: old, driver: 535, gpu: A100}}]")
    assert project.cells("plan")[0]["cause"] == "driver-too-old"


@pytest.mark.parametrize(
    ("named", "complaint"),
    [
        ("uv.lock", "uv.lock does not install torch; name the extras or groups"),
        ("{file: uv.lock, extras: cuda}", "cuda"),
        ("{file: uv.lock, extra: gpu}", "did you mean 'extras'?"),
        ("{file: requirements.txt, groups: build}", "has no extras or groups"),
        ("pyproject.toml", "name its lock, or give its folder as `project`"),
        ("absent.txt", "cannot read"),
        ("hg.txt", "`packages: {tool: none}` leaves it out"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(locked, named, complaint):
    locked.write("torch\ntool @ hg+https://me:hunter2@example.com/tool\n", "hg.txt")
    locked.write(f"stacks: [{{framework: torch, from: {named}}}]")
    said = locked.run("plan", code=2).stderr
    assert (complaint in said, "matrix.yaml:1" in said, "hunter2" in said) == (True, True, False)


def test_init_starts_from_the_lock_and_the_test_tools(indexed):
    text = PYPROJECT.replace('"numpy<2"', '"torch==2.9.0"').replace("build =", "dev =")
    indexed.write(text, "pyproject.toml")
    run_uv(indexed, "lock")
    indexed.run("init")
    (cell,) = indexed.cells("lock")
    assert pins(cell) == AS_LOCKED | {"numpy": "2.2.6", "setuptools": "80.0"}


def test_a_companion_comes_from_the_index_of_the_frameworks_build(indexed):
    indexed.write("torch\ntorchvision", "requirements.txt")
    (cell,) = lock(indexed, "torch, from: requirements.txt, version: 2.9.1, cuda: 12.6")
    assert cell["resolved"]["torchvision"] == "0.24.1+cu126"


@pytest.mark.slow
class TestCheck:
    QUICK = ("--runtime=venv", "--tier=core")
    OLD = "onnxruntime==1.17.1\nnumpy==1.26.4\nsympy==1.13.3\n"
    NEW = "onnxruntime==1.17.1\nnumpy==2.0.2\nsympy==1.14.0\n"

    def test_two_files_with_no_matrix(self, project):
        project.write(self.OLD, "old.txt")
        project.write(self.NEW, "new.txt")
        files = "--from=old.txt", "--to-file=new.txt", "--with=cuda=none"
        report = project.json("check", *self.QUICK, *files, code=1)
        assert (report["cause"], report["culprit"]) == ("abi-mismatch", ["numpy"])
        assert report["pairs"][0]["proposed"] == {"from": ["old.txt", "new.txt"]}
        assert {path.name for path in project.folder.iterdir()} == {"old.txt", "new.txt", "results"}

    def test_a_proposed_file_and_a_changed_one_with_a_matrix(self, project):
        project.write("stacks: [{framework: onnxruntime, cuda: none, from: pins.txt}]")
        project.write(self.OLD, "pins.txt")
        project.write(self.OLD.replace("1.13.3", "1.14.0"), "next/pins.txt")
        assert project.json("check", *self.QUICK, "--to-file=next/pins.txt")["verdict"] == "safe"
        git(project, "init")
        git(project, "add", "matrix.yaml", "pins.txt")
        git(project, "commit", "-m", "baseline")
        project.write(self.NEW, "pins.txt")
        assert project.json("check", *self.QUICK, "--against=HEAD", code=1)["culprit"] == ["numpy"]
