"""Hosts and turns on GPUs, with a stand-in for nvidia-smi."""

import os
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from gpumatrix.hosts import gpus, lease
from gpumatrix.hosts.local import Local
from gpumatrix.model.matrix import Host
from gpumatrix.probes.worker import machine
from gpumatrix.runtimes import driver_files
from gpumatrix.runtimes.docker import gpu_access
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.shells import LOCAL_SHELL
from support import matrix_of


@pytest.fixture
def pretend(project, monkeypatch):
    def discover(*names, **facts):
        project.pretend_gpus(*names, **facts)
        monkeypatch.setenv("PATH", project.env["PATH"])
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        return gpus.discover()

    return discover


@pytest.mark.parametrize(
    ("host", "complaint"),
    [
        (Host(driver="535"), "declares driver 535, but has 580.95.05"),
        (Host(gpu="A10"), "declares GPU A10, but has NVIDIA A100"),
        (Host(devices=("1",)), "GPU 1, which is absent"),
    ],
)
def test_what_a_host_declares_is_checked(pretend, host, complaint):
    present = pretend("NVIDIA A100-SXM4-80GB")
    assert gpus.of_host(Host(driver="580", gpu="a100", devices=("0",)), present) == present
    with pytest.raises(Unavailable, match=complaint):
        gpus.of_host(host, present)


def test_a_schedulers_grant_bounds_every_gpu(pretend, monkeypatch):
    present = pretend("H100", "H100", "H100")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"0,{present[2].uuid}")
    assert [gpu.index for gpu in gpus.of_host(Host(), present)] == ["0", "2"]


@pytest.mark.parametrize(
    ("value", "indices"), [("", []), ("-1", []), (" 1, ", ["1"]), ("0,-1,1", ["0"])]
)
def test_an_empty_or_negative_entry_ends_the_grant(pretend, monkeypatch, value, indices):
    present = pretend("H100", "H100")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert [gpu.index for gpu in gpus.of_host(Host(), present)] == indices


@pytest.mark.parametrize("value", ["MIG-0123", "7", "0,GPU-0123x", "NoDevFiles"])
def test_a_grant_that_names_nothing_is_an_error_and_never_cpu_only(project, value):
    project.pretend_gpus("H100")
    project.env["CUDA_VISIBLE_DEVICES"] = value
    project.write(f"stacks: [{{framework: torch, interpreter: {sys.executable}}}]")
    (cell,) = project.cells("run", code=3)
    assert cell["verdict"] == "error"
    assert f"{value.removeprefix('0,')}, which is absent" in cell["reason"]


def test_what_a_driver_cannot_say_is_no_error(pretend):
    unknown = {0: {"memory.total": "[N/A]", "memory.used": "[N/A]"}}
    present = pretend("Tesla V100-SXM2-16GB", driver="440.33.01", capability="", fields=unknown)
    with lease.lease(present, 1, share=False) as (gpu,):
        assert (gpu.capability, gpu.memory) == ("7.0", 0)


def test_a_gpu_that_admits_no_process_is_passed_over_or_refused(pretend):
    present = pretend("H100", "H100", fields={0: {"compute_mode": "Prohibited"}})
    assert gpus.of_host(Host(), present) == present[1:]
    with pytest.raises(Unavailable, match="GPU 0 is in the compute mode Prohibited"):
        gpus.of_host(Host(devices=("0",)), present)


def test_one_cell_at_a_time_on_each_idle_gpu(pretend):
    present = pretend("H100", "H100", "H100", busy=[1])
    holding, seen = [], []

    def cell():
        with lease.lease(present, 1, share=False) as (gpu,):
            holding.append(gpu.index)
            seen.append(sorted(holding))
            while max(map(len, seen)) < 2:  # Only two side by side get past this.
                time.sleep(0.01)
            holding.remove(gpu.index)

    threads = [threading.Thread(target=cell, daemon=True) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(30)
    assert len(seen) == 5
    assert {tuple(held) for held in seen} <= {("0",), ("2",), ("0", "2")}
    assert ["0", "2"] in seen


def test_a_cell_that_waited_gets_the_memory_that_the_one_before_gave_back(pretend, monkeypatch):
    present = pretend("H100")
    matrix = matrix_of("stacks: [{framework: torch}]")
    (cell,) = matrix.cells
    with ExitStack() as before:
        before.enter_context(lease.lease(present, 1, share=False))
        free = [1]
        before.callback(free.append, 64)
        monkeypatch.setattr(machine, "host_memory", lambda: free[-1])
        monkeypatch.setattr(lease.time, "sleep", lambda _: before.close())
        with Local(cell.host, matrix).turn(cell, None, present, share=False) as turn:
            assert turn.room.memory == 64


def test_a_gpu_that_another_program_uses_is_an_error_unless_shared(pretend):
    present = pretend("H100", busy=[0])
    with pytest.raises(Unavailable, match="busy"), lease.lease(present, 1, share=False):
        pass
    with lease.lease(present, 1, share=True) as held:
        assert held == present


def test_the_plan_predicts_for_the_real_gpu(project):
    project.pretend_gpus("Tesla V100", driver="535.104.05", capability="7.0")
    project.write("stacks: [{framework: torch, version: [2.8, 2.11], python: 3.12}]")
    assert [cell["cause"] for cell in project.cells("plan")] == ["none", "driver-too-old"]


def test_init_suits_the_machine(project):
    project.pretend_gpus("Tesla V100", driver="535.104.05", capability="7.0")
    project.run("init")
    (cell,) = project.cells("plan")
    assert (cell["prediction"], cell["cuda"][:2]) == ("runnable", "12")
    assert "exists already" in project.run("init", code=2).stderr


def test_only_the_drivers_own_libraries_are_mounted(pretend, tmp_path, monkeypatch):
    (gpu,) = pretend("H100", driver="999.1.2")
    for folder, version in [("compat", "999.0.0"), ("lib", "999.1.2")]:
        (tmp_path / folder).mkdir()
        for name in (f"libcuda.so.{version}", f"libnvidia-nvvm.so.{version}", "libcudnn.so.9"):
            (tmp_path / folder / name).touch()
        (tmp_path / folder / "libcuda.so.1").symlink_to(f"libcuda.so.{version}")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}/compat:{tmp_path}/lib")
    driver_files.libraries.cache_clear()
    mounts = gpu_access.devices([gpu], LOCAL_SHELL).options["mounts"]
    assert {os.path.basename(mount["Target"]): mount["Source"] for mount in mounts} == {
        "libcuda.so.1": f"{tmp_path}/lib/libcuda.so.999.1.2",
        "libcuda.so.999.1.2": f"{tmp_path}/lib/libcuda.so.999.1.2",
        "libnvidia-nvvm.so.999.1.2": f"{tmp_path}/lib/libnvidia-nvvm.so.999.1.2",
    }
    assert all(mount["ReadOnly"] for mount in mounts)
