"""How each framework is packaged. Its operations live in probes/worker/adapters."""

from gpumatrix.frameworks.base import Framework
from gpumatrix.frameworks.cupy import Cupy
from gpumatrix.frameworks.jax import Jax
from gpumatrix.frameworks.torch import Torch

FRAMEWORKS: dict[str, Framework] = {
    framework.name: framework for framework in (Torch(), Jax(), Cupy())
}
