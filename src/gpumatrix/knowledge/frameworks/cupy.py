"""CuPy: one package per CUDA major."""

from collections.abc import Iterator

from gpumatrix.knowledge.frameworks.base import Framework, Origin
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import DEFAULT
from gpumatrix.probes.gaps import gap
from gpumatrix.util import versions

_PACKAGES_BEFORE_11_2 = {"10.2": "cupy-cuda102", "11.0": "cupy-cuda110", "11.1": "cupy-cuda111"}


class Cupy(Framework):
    name = "cupy"
    packages = r"cupy(-cuda\w+)?"
    conda_packages = ("cupy", "cupy-core")
    loads_wheels_since = "14"
    runs_on_cpu = False
    uses_cudnn = False
    lanes = 4
    differentiates = False
    gaps = (
        gap(
            "CuPy has no neural-network layers.",
            *("convolution", "pooling", "batchnorm", "layernorm", "groupnorm", "recurrent"),
            *("attention", "loss", "upsample_block", "lenet", "wide_network", "huge_volume"),
            "kernel=convolution",
        ),
        gap("CuPy has no int8 or float8 products.", "matmul int8", "matmul float8_e4m3fn"),
        gap("CuPy has no autocast.", "autocast"),
        gap("CuPy's compiler fuses elementwise formulas only.", "compile concatenate_and_roll"),
        gap("CuPy does not capture cuBLAS calls in a graph.", "graph matmul"),
    )

    def origins(self, stack: Stack) -> Iterator[Origin]:
        by_major = f"cupy-cuda{self.cuda_major(stack, stack.version)}x"
        yield Origin(_PACKAGES_BEFORE_11_2.get(versions.shorten(stack.cuda, 2), by_major))

    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        if versions.older(version, self.loads_wheels_since):
            return [f"{origin.package}=={version}"]
        extra = "[ctk]" if stack.uses_wheels else ""
        # CuPy's bfloat16 is the one that ml_dtypes defines.
        return [f"{origin.package}{extra}=={version}", "ml-dtypes"]

    def faults(self, stack: Stack) -> Iterator[tuple[str, str]]:
        yield from super().faults(stack)
        if stack.cudnn != DEFAULT:
            yield "cudnn", "cannot affect CuPy, whose arrays do not use cuDNN"
