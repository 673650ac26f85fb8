"""JAX: one plug-in per CUDA major, chosen by an extra."""

from collections.abc import Iterator

from gpumatrix import versions
from gpumatrix.frameworks.base import Framework, Origin
from gpumatrix.matrix.model import Stack


class Jax(Framework):
    name = "jax"
    packages = "jax"
    lanes = 8

    def origins(self, stack: Stack) -> Iterator[Origin]:
        yield Origin("jax")

    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        # Before 0.4.30, jax alone does not depend on jaxlib.
        plain = f"jax[cpu]=={version}" if versions.older(version, "0.4.30") else f"jax=={version}"
        if not stack.wants_gpu:
            return [plain]
        major = self.cuda_major(stack, version)
        if stack.uses_wheels:
            return [f"jax[cuda{major}]=={version}"]
        return [plain, f"jax-cuda{major}-plugin<={version}"]
