"""The user's own package, built against each stack."""

import shutil

import pytest

from support import ONNXRUNTIME, ROOT, make_wheel, statuses

pytestmark = pytest.mark.slow

OWN = ("--runtime=venv", "--probe=command", "--probe=swish")
PYPROJECT = """
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"
[project]
name = "mine"
version = "1.0"
dependencies = ["onnxruntime>=1.20", "six"]
optional-dependencies.test = ["pytest"]
[tool.setuptools]
packages = ["mine"]
"""


def append(file, text):
    file.write_text(file.read_text() + text)


def test_a_cpp_extension_against_two_torch_releases(project):
    shutil.copytree(ROOT / "examples/extension", project.folder, dirs_exist_ok=True)
    matrix = project.folder / "matrix.yaml"
    text = (
        matrix.read_text().replace("[2.9, 2.11]", "[2.8.0, 2.9.1]").replace("[12.8, 13.0]", "12.8")
    )
    matrix.write_text(text.replace("    python: [3.11, 3.12]\n", ""))
    for cell in project.cells("run", *OWN):
        assert cell["counts"] == {"pass": 5, "skipped": 3}, cell["reason"]
        assert cell["project"]["requires"] == {"torch": ">=2.6", "python": ">=3.10"}

    planted = "#include <torch/version.h>\n#if TORCH_VERSION_MINOR == 8\nint a = planted;\n#endif\n"
    append(project.folder / "csrc/swish.cpp", planted)
    test = "\n\ndef test_planted():\n    assert not torch.__version__.startswith('2.9')\n"
    append(project.folder / "tests/test_swish.py", test)
    old, new = project.cells("run", *OWN, "--strict", code=1)
    assert (old["version"], old["verdict"], old["cause"]) == ("2.8.0", "fail", "build-failed")
    assert "csrc/swish.cpp:20:9: error: " in old["reason"]
    assert (new["version"], new["verdict"], new["cause"]) == ("2.9.1", "fail", "user-code")
    assert statuses(new)["command/unit/tests.test_swish::test_planted"] == "wrong"
    assert new["counts"] == {"pass": 5, "wrong": 1, "skipped": 3}
    assert [cell["status"] for cell in project.cells("build", OWN[0])] == ["fail", "built"]


@pytest.fixture
def package(project):
    project.write(PYPROJECT, "pyproject.toml")
    project.write("ANSWER = 1\n", "mine/__init__.py")
    return project


def test_an_edit_rebuilds_only_the_projects_layer(package, engine, base_image):
    setup = "import os, setuptools\nassert os.environ['BUILT_FOR'] == '1.26.0'\nsetuptools.setup()"
    package.write(setup, "setup.py")
    variables = "{BUILT_FOR: '{version}', SOME_TOKEN: hush-hush}"
    own = f"{{build_env: {variables}, build_base: {base_image}}}"
    check = "cd / && python -c 'import mine, six; assert mine.ANSWER == 2'"
    package.write(
        f"base: {base_image}\nstacks: [{ONNXRUNTIME[:-1]}, python: 3.11, project: {own}}}]\n"
        f'commands: [{{name: answer, run: "{check}"}}]'
    )
    (before,) = package.cells("run", "--runtime=docker", "--probe=command")
    package.write("ANSWER = 2\n", "mine/__init__.py")
    (after,) = package.cells("run", "--runtime=docker", "--probe=command")
    assert [statuses(cell)["command/answer"] for cell in (before, after)] == ["raised", "pass"]
    old, new = (engine.image(cell["image"]).attrs["RootFS"]["Layers"] for cell in (before, after))
    assert (old[:-1], old[-1] != new[-1]) == (new[:-1], True)
    assert not any("hush-hush" in record.read_text() for record in package.records())


def test_a_ready_wheel_is_found_by_its_template(project):
    for release in ("1.26.0", "1.17.1"):
        files = {"mine.py": f"BUILT_FOR = '{release}'"}
        make_wheel(project.folder / "dist", "mine", f"1.0+ort{release}", "six", files=files)
    check = "python -c 'import mine, six, onnxruntime as o; assert mine.BUILT_FOR == o.__version__'"
    stack = "framework: onnxruntime, version: [1.26.0, 1.25.0], cuda: none"
    project.write(
        f"stacks: [{{{stack}, project: 'dist/mine-*+ort{{version}}-*.whl'}}]\n"
        f'commands: [{{name: fits, run: "{check}"}}]'
    )
    found, lacking = project.cells("run", *OWN[:2], code=3)
    assert statuses(found) == {"command/fits": "pass"}
    assert (lacking["verdict"], "0 wheels match" in lacking["reason"]) == ("error", True)


def test_a_missing_compiler_is_no_fault_of_the_project(package):
    package.write("int a;", "a.c")
    setup = "from setuptools import *\nsetup(ext_modules=[Extension('a', ['a.c'])])"
    package.write(setup, "setup.py")
    package.write(f"stacks: [{ONNXRUNTIME[:-1]}, project: {{build_env: {{CC: /no/gcc}}}}}}]")
    (cell,) = package.cells("run", "--runtime=venv", code=3)
    assert (cell["verdict"], "found no C++ compiler" in cell["reason"]) == ("error", True)


def test_a_release_outside_the_declared_range_is_ruled_out(package):
    package.write("stacks: [{framework: onnxruntime, version: [1.19, 1.21], project: .}]")
    outside, inside = package.cells("plan")
    assert outside["reason"] == "mine requires onnxruntime>=1.20, not 1.19."
    assert inside["prediction"] == "runnable"


def test_init_writes_a_matrix_that_runs_as_it_is(package):
    package.write(PYPROJECT.replace("onnxruntime>=1.20", "torch>=2.8,<2.10"), "pyproject.toml")
    package.write("import mine\ndef test_it(): assert mine.ANSWER", "tests/test_mine.py")
    package.run("init")
    _oldest, _middle, newest = package.cells("plan")
    (cell,) = package.cells("run", "--runtime=venv", "--tier=core", f"--only=id={newest['id']}")
    assert (cell["verdict"], cell["version"]) == ("cpu-only", "2.9.1")
    assert statuses(cell)["command/tests/tests.test_mine::test_it"] == "pass"


def test_init_suits_the_gpu_and_the_sources(project):
    shutil.copytree(ROOT / "examples/extension", project.folder, dirs_exist_ok=True)
    (project.folder / "matrix.yaml").unlink()
    project.pretend_gpus("Tesla V100", driver="535.183.01", capability="7.0")
    project.run("init")
    cells = project.cells("plan")
    assert [(c["prediction"], c["resolved"]["cuda"][:2]) for c in cells] == [("runnable", "12")] * 3
    assert "-devel-" in (project.folder / "matrix.yaml").read_text()


def test_the_platform_example_runs(project):
    shutil.copytree(ROOT / "examples/platform", project.folder, dirs_exist_ok=True)
    here, fleet = project.cells("run", "--runtime=venv", "--tier=core")
    assert (here["verdict"], here["version"], fleet["verdict"]) == ("cpu-only", "2.8.0", "untested")
    assert statuses(here)["command/training"] == "pass"
    report = project.json("check", "--only=host=a100-pool", "--to=torch=2.11", code=1)
    assert report["cause"] == "driver-too-old"
