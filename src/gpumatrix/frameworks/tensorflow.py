"""TensorFlow: one build for each release, which takes NVIDIA's wheels through an extra."""

from collections.abc import Iterator

from gpumatrix.frameworks.base import Framework, Origin
from gpumatrix.matrix.model import Stack


class Tensorflow(Framework):
    name = "tensorflow"
    packages = "tensorflow(-[cg]pu)?"
    loads_wheels_since = "2.14"
    lanes = 4

    def origins(self, stack: Stack) -> Iterator[Origin]:
        yield Origin("tensorflow" if stack.wants_gpu else "tensorflow-cpu")

    def requirements(self, stack: Stack, origin: Origin, version: str) -> list[str]:
        extra = "[and-cuda]" if self.takes_wheels(stack, version) else ""
        return [f"{origin.package}{extra}=={version}"]
