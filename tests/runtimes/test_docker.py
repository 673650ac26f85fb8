"""Real images on a real engine. ONNX Runtime is the smallest real framework."""

import json
import shutil
import signal
import socket
import tarfile
import time
from pathlib import Path

import pytest

from support import containers, failures, make_wheel

pytestmark = pytest.mark.slow

SMALL = "framework: onnxruntime, version: 1.26.0, cuda: none, python: 3.11"


@pytest.fixture
def docker(project, base_image):
    def write(*stacks):
        project.write(f"base: {base_image}\nstacks: [{', '.join(f'{{{s}}}' for s in stacks)}]")
        return project

    return write


def test_from_the_file_to_the_table_and_then_reuse(docker, engine):
    project = docker(f"{SMALL}, packages: {{numpy: [2.2.6, 2.3.5]}}")
    cells = project.cells("run", "--tier=core", "--runtime=docker")
    for cell, numpy in zip(cells, ("2.2.6", "2.3.5"), strict=True):
        assert (cell["verdict"], cell["tier"], cell["device"]) == ("cpu-only", "core", "cpu")
        assert (cell["resolved"]["numpy"], cell["reused"], failures(cell)) == (numpy, False, {})
    table = (project.folder / "results/matrix.md").read_text()
    assert table.count("○ cpu-only (core)") == 2
    assert not containers(engine)

    first, second = (engine.image(cell["image"]).attrs["RootFS"]["Layers"] for cell in cells)
    assert (first[:-1], first[-1] != second[-1]) == (second[:-1], True)

    assert project.cells("run", "--tier=core") == [cell | {"reused": True} for cell in cells]
    assert len(project.records()) == 2
    project.run("run", "--only=numpy=2.2", "--probe=scan/long-float32")
    ran = [
        [probe["id"] for probe in json.loads(f.read_text())["probes"]] for f in project.records()
    ]
    assert sorted(ran, key=len)[0] == ["scan/long-float32"]
    project.run("run", "--tier=core", "--strict")  # `cuda: none` is meant for the CPU.


def test_an_image_stands_alone_and_a_cell_has_no_network(docker, engine):
    project = docker(f"{SMALL}, env: {{WHERE: '{{site_packages}}', SOME_TOKEN: s3cr3t-value}}")
    (built,) = project.cells("build")
    # The log is read once it has ended: Podman can close a followed one before its last line.
    plain = engine.client.containers.run(
        built["image"], ["f2py", "-v"], network_mode="none", detach=True
    )
    code, said = plain.wait()["StatusCode"], plain.logs().decode().strip()
    plain.remove()
    assert (code, said) == (0, built["resolved"]["numpy"])
    assert "#   onnxruntime==1.26.0\nCOPY framework/" in Path(built["dockerfile"]).read_text()
    assert "s3cr3t" not in json.dumps(engine.image(built["image"]).attrs)

    script = "echo $WHERE; ls /sys/class/net | grep -E '^(lo|eth)'; exit 7"
    done = project.run("shell", built["id"], "--", "sh", "-c", script, code=7)
    assert done.stdout.split() == ["/opt/venv/lib/python3.11/site-packages", "lo"]
    if shutil.which("docker"):
        assert "/opt/venv" in project.run("shell", stdin="echo $VIRTUAL_ENV\n").stdout

    project.write(f"stacks: [{{framework: onnxruntime, image: '{built['image']}'}}]")
    (cell,) = project.cells("run", "--tier=core")
    assert (cell["verdict"], cell["version"]) == ("cpu-only", "1.26.0")
    project.run("run", "--tier=core", "--strict", code=3)  # Its GPU is untested.


def test_one_failed_build_does_not_stop_the_others(docker):
    project = docker(f"{SMALL}, system_packages: no-such-package", f"{SMALL}, system_packages: ed")
    broken, sound = project.cells("run", "--tier=core", code=3)
    assert (broken["verdict"], sound["verdict"]) == ("error", "cpu-only")
    assert "Unable to locate package no-such-package" in broken["reason"]
    assert "GNU ed" in project.run("shell", sound["id"], "--", "ed", "--version").stdout


def test_a_base_out_of_reach_is_an_error_that_names_a_way_forward(docker):
    with socket.create_server(("127.0.0.1", 0)) as closed:
        base = f"127.0.0.1:{closed.getsockname()[1]}/base"
    (cell,) = docker(f"{SMALL}, base: '{base}'").cells("run", "--tier=core", code=3)
    assert cell["reason"].startswith(f"Docker could not pull {base}")
    assert cell["reason"].endswith("or use --runtime venv.")


def test_a_stack_that_does_not_import_fails_with_its_cause(docker):
    project = docker(SMALL.replace("1.26.0", "1.17.1") + ", packages: {numpy: 2.0.2}")
    (cell,) = project.cells("run", "--tier=core")
    assert (cell["verdict"], cell["cause"]) == ("fail", "abi-mismatch")
    assert project.cells("run", "--strict", code=1)[0]["reused"]
    with (project.folder / "matrix.yaml").open("a") as file:
        file.write("\nexpect: [{numpy: 2, reason: built against NumPy 1}]")
    project.run("run", "--strict")


def test_a_gpu_that_no_container_can_reach_is_an_error(docker):
    project = docker(SMALL)
    image = project.cells("build")[0]["image"]
    project.write(f"stacks: [{{framework: onnxruntime, image: '{image}'}}]")
    project.pretend_gpus("H100", driver="999.1.2")
    (cell,) = project.cells("run", "--tier=core", code=3)
    assert cell["verdict"] == "error"
    assert all(f"{way}: " in cell["reason"] for way in ("toolkit", "cdi", "devices"))


def test_an_image_without_that_python_gets_it_from_uv(docker, base_image, engine):
    """uv is pointed at a mirror whose "3.12" is really the base image's own Python, relabelled."""
    project = docker()
    home = project.folder / "python"
    (home / "lib/python3.12").mkdir(parents=True)
    (home / "lib/python3.12/_sysconfigdata__linux_x86_64-linux-gnu.py").write_text(
        "# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n"
    )
    project.write('#!/bin/sh\nexec /usr/bin/python3 "$@"\n', "python/bin/python3.12").chmod(0o755)
    with tarfile.open(project.folder / "python.tar.gz", "w:gz") as archive:
        archive.add(home, "python")
    entry = {
        "name": "cpython",
        "arch": {"family": "x86_64", "variant": None},
        "os": "linux",
        "libc": "gnu",
        "major": 3,
        "minor": 12,
        "patch": 1,
        "prerelease": "",
        "variant": None,
        "url": (project.folder / "python.tar.gz").as_uri(),
        "sha256": None,
    }
    listing = project.write(json.dumps({"cpython-3.12.1-linux-x86_64-gnu": entry}), "pythons.json")
    project.env["UV_PYTHON_DOWNLOADS_JSON_URL"] = str(listing)
    project.env["GPUMATRIX_CACHE"] = str(project.folder / "cache")
    make_wheel(project.folder / "wheels", "onnxruntime", "1.26.0", files={"onnxruntime.py": ""})
    stack = SMALL.replace("3.11", "3.12")
    project.write(f"base: {base_image}\nwheelhouse: wheels\nstacks: [{{{stack}}}]")
    files = ["/opt/python/bin/python3.12", "/opt/venv/lib/python3.12/site-packages/onnxruntime.py"]
    assert project.run("shell", "--", "ls", *files).stdout.split() == files


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_an_interrupted_run(docker, engine, base_image, ending):
    project = docker()
    hangs = {"onnxruntime.py": "import time; time.sleep(200)", "numpy.py": ""}
    make_wheel(project.folder / "wheels", "onnxruntime", "0.1.0", files=hangs)
    stack = SMALL.replace("1.26.0", "0.1.0")
    project.write(f"base: {base_image}\nwheelhouse: wheels\nstacks: [{{{stack}}}]")
    project.run("build")
    process = project.start("run", "--tier=core")
    while not [c for c in containers(engine) if c.attrs["State"] == "running"]:
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(ending)
    process.communicate()
    if ending == signal.SIGKILL:
        assert containers(engine)
        project.run("build")
    else:
        assert process.returncode == 130
    assert (containers(engine), project.records()) == ([], [])


def test_clean_removes_only_what_gpumatrix_made(docker, engine, base_image):
    project = docker(SMALL)
    image = project.cells("build")[0]["image"]
    project.env["GPUMATRIX_CACHE"] = str(project.folder / "cache")
    mine = project.write("", "cache/images/mine.png")
    project.run("lock", "--update")
    project.run("clean")
    assert (engine.find_image(image), bool(engine.find_image(base_image))) == (None, True)
    assert list((project.folder / "cache").rglob("*")) == [mine.parent, mine]
    assert list(project.folder.glob("images/locks/*.txt"))
