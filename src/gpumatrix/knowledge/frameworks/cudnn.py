"""cuDNN with no framework. Its version is the stack's `version`, or else its `cudnn`."""

from collections.abc import Iterator

from gpumatrix import knowledge
from gpumatrix.knowledge.frameworks.base import Framework, Origin
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import DEFAULT, LATEST
from gpumatrix.probes.gaps import gap
from gpumatrix.util import versions


def _huge(*kernels: str) -> list[str]:
    return [f"huge kernel={kernel}" for kernel in kernels]


class Cudnn(Framework):
    name = "cudnn"
    packages = r"nvidia-cudnn-cu\d+"
    conda_packages = ("cudnn", "libcudnn")
    conda_needs = ("numpy", "cuda-cudart", "cuda-nvrtc")
    runs_on_cpu = False
    version_axis = "cudnn"
    library_files = "nvidia/cudnn/lib/libcudnn.so*"
    lanes = 4
    gaps = (
        gap(
            "cuDNN has no such operation.",
            *("solve", "factor", "sparse", "fft", "sort", "topk", "scan", "gather", "scatter"),
            *("random", "allreduce", "concatenate_and_roll", "function=argmax"),
            *_huge("fill", "range", "scan-down", "scan-across", "scan-flat", "argmax"),
        ),
        gap("cuDNN has no autocast, and no compiler for programs.", "autocast", "compile"),
        gap("cuDNN's attention is for half precision.", "attention float32", "backend=plain"),
        gap("cuDNN compiles no float64 kernels.", "kernel float64", "function=exp float64"),
        gap(
            "cuDNN has this in its imperative API, which ends at 2^31 elements.",
            *_huge("transpose", "sum-down", "sum-across", "sum-all", "softmax"),
        ),
    )

    def wanted_version(self, stack: Stack) -> str:
        return stack.version if stack.cudnn == DEFAULT else stack.cudnn

    def origins(self, stack: Stack) -> Iterator[Origin]:
        known = knowledge.cudnn(self.wanted_version(stack)) or knowledge.cudnn("9")
        assert known
        yield Origin(f"nvidia-cudnn-cu{versions.shorten(stack.cuda, 1) or known.cuda[-1]}")

    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        # Its graph API compiles kernels with NVRTC, which the wheel does not ask for.
        toolkit = f"cuda-toolkit[cublas,cudart,nvrtc]=={origin.package[-2:]}.*"
        return [f"{origin.package}=={version}", toolkit, "numpy"]

    def faults(self, stack: Stack) -> Iterator[tuple[str, str]]:
        yield from super().faults(stack)
        if stack.cudnn != DEFAULT and stack.version not in (LATEST, DEFAULT):
            yield "cudnn", "is this stack's `version` too; give one of the two"
        if stack.libraries == "system":
            yield "libraries", "to test the system's cuDNN, use an `image` or `interpreter` stack"
