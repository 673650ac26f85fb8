import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from gpumatrix import knowledge
from gpumatrix.knowledge.prediction.predict import predict
from gpumatrix.util import versions
from support import matrix_of


def predicted(stack, host="", resolved=None):
    stack = stack if "python" in stack else f"{stack}, python: 3.12"
    (cell,) = matrix_of(f"stacks: [{{framework: {stack}}}]\nhosts: [{{name: h, {host}}}]").cells
    return predict(cell, None, resolved or {})


@pytest.mark.parametrize(
    ("stack", "host", "cause", "words"),
    [
        ("torch, version: 2.11", "driver: 575.57.08", "driver-too-old", "needs driver 580"),
        ("jax, cuda: 12", "driver: 525.60.12", "driver-too-old", "525.60.13"),
        ("torch, version: 2.9.1, cuda: 13.0", "gpu: V100", "arch-unsupported", "no kernels"),
        ("torch, version: 2.8, cuda: 12.8", "gpu: GTX 1080 Ti", "arch-unsupported", "sm_70"),
        ("torch, version: 2.8, cuda: 12.6", "gpu: RTX 5090", "arch-unsupported", "no kernels"),
        ("torch, version: 2.8, cuda: 12.6", "gpu: B200", "arch-unsupported", "no kernels"),
        ("cupy, cuda: 13", "gpu: Tesla V100-SXM2-16GB", "arch-unsupported", "7.5 or higher"),
        ("torch, version: 2.8, cudnn: 9.11", "gpu: V100", "arch-unsupported", "cuDNN 9.11"),
        ("jax, cuda: 12", "gpu: P100, driver: 590", "arch-unsupported", "last driver"),
        ("torch, version: 2.11, cudnn: 9.14", "", "library-mismatch", "needs cuDNN 9.19"),
        ("torch, version: 2.3, cudnn: 9.1", "", "library-mismatch", "8.9 or a later 8.x"),
        ("jax, cuda: 13, cudnn: 9.10", "", "library-mismatch", "exists for CUDA 11 or 12"),
        ("torch, version: 2.8.0, cuda: 13.0", "", "unresolvable", "never built"),
        ("jax, version: 0.6, cuda: 13", "", "unresolvable", "never built"),
        ("jax, version: 0.6, cuda: 12.0", "", "unresolvable", "12.1 or a later"),
        ("torch, version: 2.9, python: 3.9", "", "unresolvable", "Python 3.10 to 3.14"),
        ("cupy, version: 13.6", "", "library-missing", "NVIDIA's wheels"),
        ("torch, version: 2.16", "gpu: V100", "arch-unsupported", "no kernels"),
        ("torch, version: 2.15", "driver: 570", "driver-too-old", "CUDA 13.2 needs driver 580"),
        ("torch, version: 2.16, cuda: 12.6", "", "unresolvable", "only for 13.0 or later"),
        ("torch, version: 2.15, python: 3.10", "", "unresolvable", "Python 3.11 to 3.15"),
        ("torch, version: 2.11, cuda: 12.8, cudnn: 9.17", "", "library-mismatch", "cuDNN 9.19"),
        ("torch, version: 2.14, cuda: 12.6", "gpu: GB200", "arch-unsupported", "for sm_80, 90."),
        ("jax, version: 0.12", "gpu: V100", "arch-unsupported", "7.5 or higher"),
        ("jax, version: 0.7.0, cuda: 13", "", "unresolvable", "never built"),
        ("jax, version: 0.7.1, cuda: 13", "", "unresolvable", "never built"),
        ("jax, version: 0.6.2, cuda: 12.4", "", "unresolvable", "CUDA 12.6 or later, not 12.4"),
        ("jax, version: 0.11.2, cuda: 12, cudnn: 9.8", "", "library-mismatch", "cuDNN 9.10"),
        ("tensorflow, version: 2.19, cuda: 12.8", "", "unresolvable", "CUDA 12.5, not 12.8"),
        ("tensorflow, version: 2.20", "gpu: RTX 5090", "arch-unsupported", "INVALID_PTX"),
        ("tensorflow, version: 2.17", "gpu: B200", "arch-unsupported", "cuDNN 8.9.7.29"),
        # Newer than the data.
        ("torch, version: 2.99", "gpu: V100", "arch-unsupported", "defaults to CUDA 13 or later"),
        ("jax, version: 0.99", "driver: 570", "driver-too-old", "needs driver 580"),
        ("torch, version: 2.99, cuda: 12.6", "", "unresolvable", "never built"),
        ("torch, version: 2.99, python: 3.10", "", "unresolvable", "or later, not 3.10"),
        ("torch, version: 2.14.9, cuda: 12.6", "gpu: B200", "arch-unsupported", "no kernels"),
        ("cupy, cuda: 13.9", "gpu: V100", "arch-unsupported", "7.5 or higher"),
    ],
)
def test_excluded(stack, host, cause, words):
    prediction = predicted(stack, host)
    assert (prediction.runnable, prediction.finding.cause) == (False, cause)
    assert words in prediction.finding.reason
    assert prediction.finding.fix


@pytest.mark.parametrize(
    ("stack", "host", "words"),
    [
        ("torch, version: 2.8, cuda: 12.8", "driver: 535, gpu: A100", "minor-version"),
        ("torch, version: 2.8, cuda: 12.8", "driver: 525", "minor-version"),
        ("torch, version: 2.8, cuda: 12.8", "driver: 570.124.06", "No rule"),
        ("torch, version: 2.6", "driver: 610, gpu: RTX 4090", "No rule"),  # sm_86 covers 8.9.
        ("torch, version: 2.0, python: 3.11", "gpu: L4", "No rule"),
        ("torch, version: 2.8, cuda: 12.6", "gpu: V100", "No rule"),
        ("torch, version: 2.9.1, cuda: 12.9", "", "No rule"),
        ("torch, version: 2.9.1, cudnn: 9.19", "gpu: T4", "No rule"),
        ("torch, version: 2.11, cuda: 12", "driver: 535", "minor-version"),
        ("torch, version: 2.11, cuda: none", "driver: 470, gpu: K80", "No rule"),
        ("tensorflow, version: 2.18", "gpu: B200", "No rule"),  # Through PTX.
        ("torch, version: 2.99, cuda: 14.1, cudnn: 10.2", "driver: 470, gpu: V100", "do not know"),
        ("torch, version: 2.11", "gpu: Z9000", "do not know the GPU"),
        ("torch, version: 2.99", "gpu: H100, driver: 580", "do not know torch 2.99"),
        ("torch, version: 2.99, cuda: none", "gpu: V100", "do not know torch 2.99"),
        ("torch, version: 2.16, cuda: 13.9", "", "do not know a build"),
        ("torch, version: 2", "gpu: V100", "do not know torch 2."),
        ("jax, version: 0.7.0", "driver: 570, gpu: V100", "No rule excludes it."),
        ("jax, version: 0.7, cuda: 13", "", "No rule excludes it."),
        ("jax, version: 0.4, python: 3.9, cudnn: 9.0", "", "No rule excludes it."),  # 0.4.30
        ("jax, version: 0.4.35, cuda: 12.4", "", "No rule excludes it."),
        ("jax, version: 0.6.2, cuda: 12.4, libraries: system", "", "No rule excludes it."),
        ("jax, version: 0.4.20", "", "only at https://storage.googleapis.com/"),
        ("torch, version: 2.8", "gpu: RTX 5090", "No rule excludes it."),
        ("cudnn, version: 9.5, cuda: 12.8", "gpu: RTX 5090", "cuDNN 9.5 predates RTX 5090"),
        ("cudnn, version: 9.7, cuda: 12.8", "gpu: RTX 5090", "No rule excludes it."),
        ("cupy, version: 14.2, cuda: 12.4", "gpu: RTX 5090", "CUDA 12.4 predates RTX 5090"),
        ("cupy, version: 14.2, cuda: 12.8", "gpu: B300", "CUDA 12.8 predates B300"),
        ("cupy, version: 14.2, cuda: 12", "gpu: B300", "No rule excludes it."),
        ("tensorflow, version: 2.19", "gpu: B200", "CUDA 12.5 and cuDNN 9.3.0.75 predate B200"),
        ("tensorflow, version: 2.21", "gpu: RTX 5090", "tensorflow 2.21 predates RTX 5090"),
        ("tensorflow, version: 2.20", "gpu: H100", "No rule excludes it."),
        # Arm has builds and architectures of its own.
        ("torch, version: 2.11", "gpu: sm_110", "No rule excludes it."),
        ("torch, version: 2.11", "gpu: GB10", "No rule excludes it."),
        ("torch, version: 2.9, cuda: 12.6", "gpu: GB200", "CUDA 12.6 predates GB200"),
        ("torch, version: 2.9", "gpu: GH200", "no CUDA build of torch 2.9 for aarch64"),
        ("tensorflow, version: 2.21", "gpu: GH200", "no CUDA build of tensorflow 2.21 for aarch64"),
    ],
)
def test_runnable(stack, host, words):
    prediction = predicted(stack, host)
    assert (prediction.runnable, prediction.finding.cause) == (True, "none")
    assert words in prediction.finding.reason


def test_the_fix_names_the_last_release_for_an_old_gpu():
    fix = predicted("torch, version: 2.16", "gpu: V100").finding.fix
    assert fix == "Use torch 2.14 for CUDA 12.6."


def test_a_lock_may_mix_the_wheels_of_two_toolkits():
    locked = {"version": "0.6.2", "cuda": "12.4", "cudnn": "9.8.0.87"}  # nvcc is a later one.
    assert predicted("jax, version: 0.6.2", "gpu: A100", locked).runnable


def test_a_real_arm_machine_is_judged_by_its_own_builds(project):
    project.write("stacks: [{framework: torch, version: 2.11, python: 3.12}]")
    project.pretend_gpus("NVIDIA T4G", capability="7.5")

    def planned(machine):
        code = f"import platform; platform.machine = lambda: {machine!r}; import gpumatrix.__main__"
        project.program = [sys.executable, "-c", code]
        return project.cells("plan")[0]["cause"]

    assert (planned("x86_64"), planned("aarch64")) == ("none", "arch-unsupported")


def test_every_note_is_about_a_release_and_a_build_that_exist():
    for kind in ("unlisted", "kernels"):
        for framework, notes in knowledge.table("frameworks")[kind].items():
            for note in notes:
                known = knowledge.releases(framework, note.get("machine", "x86_64"))
                meant = [r for r in known if versions.within(r.version, *note["releases"])]
                cudas = note["cuda"] if kind == "kernels" else [note["cuda"]]
                assert set(cudas) <= {build.cuda for r in meant for build in r.builds}, note


def test_a_lock_sharpens_the_prediction():
    assert predicted("jax, cuda: 12", "gpu: V100").runnable
    locked = {"version": "0.11.2", "cuda": "12.9", "cudnn": "9.29.0.40"}
    assert predicted("jax, cuda: 12", "gpu: V100", locked).finding.cause == "arch-unsupported"


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("NVIDIA A100-SXM4-80GB", "8.0"),
        ("NVIDIA A10", "8.6"),
        ("NVIDIA GeForce RTX 2080 Ti", "7.5"),
        ("rtx4090", "8.9"),
        ("Quadro RTX 6000", "7.5"),
        ("NVIDIA RTX 6000 Ada Generation", "8.9"),
        ("NVIDIA RTX PRO 6000 Blackwell", "12.0"),
        ("sm_120", "12.0"),
        ("A1000000", None),
    ],
)
def test_gpu_models(name, capability):
    assert knowledge.capability(name) == capability


NUMBERS = st.lists(st.integers(0, 200), min_size=3, max_size=3).map(lambda n: ".".join(map(str, n)))


@given(NUMBERS, NUMBERS)
def test_full_versions_order_as_packaging_orders_them(first, second):
    assert versions.older(first, second) == (Version(first) < Version(second))


@given(NUMBERS, st.integers(1, 3))
def test_a_series_is_neither_older_nor_newer_than_its_releases(version, parts):
    series = versions.shorten(version, parts)
    assert versions.in_series(version, series)
    assert not versions.older(version, series)
    assert not versions.older(series, version)


@given(st.sampled_from(["11.8", "12", "12.4", "12.8", "13.0"]), st.integers(400, 620))
def test_a_newer_driver_never_makes_a_stack_too_new(cuda, driver):
    stack = f"jax, cuda: {cuda}"
    before, after = (predicted(stack, f"driver: {d}").runnable for d in (driver, driver + 5))
    assert after or not before


def test_a_second_frameworks_cuda_is_not_taken_for_the_stacks():
    packages = {"jax": "0.6.2", "jax-cuda12-plugin": "0.6.2", "nvidia-cuda-runtime": "13.2.86"}
    packages |= {"nvidia-cuda-runtime-cu12": "12.9.79", "torch": "2.16.0"}
    assert [knowledge.axes_of(packages, name)["cuda"] for name in ("jax", "torch")] == [
        "12.9",
        "13.2",
    ]
