import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from gpumatrix import knowledge, versions
from gpumatrix.plan.predict import predict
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
    ],
)
def test_runnable(stack, host, words):
    prediction = predicted(stack, host)
    assert (prediction.runnable, prediction.finding.cause) == (True, "none")
    assert words in prediction.finding.reason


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
