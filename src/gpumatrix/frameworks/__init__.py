"""How each framework is packaged. Its operations live in an adapter under probes/."""

import re

from gpumatrix.frameworks.base import Framework
from gpumatrix.frameworks.cudnn import Cudnn
from gpumatrix.frameworks.cupy import Cupy
from gpumatrix.frameworks.jax import Jax
from gpumatrix.frameworks.julia import Flux, Knet
from gpumatrix.frameworks.onnxruntime import Onnxruntime
from gpumatrix.frameworks.tensorflow import Tensorflow
from gpumatrix.frameworks.torch import Torch

FRAMEWORKS: dict[str, Framework] = {
    framework.name: framework
    for framework in (Torch(), Jax(), Cupy(), Tensorflow(), Onnxruntime(), Cudnn(), Flux(), Knet())
}
_ITS_LIBRARIES = re.compile(
    r"nvidia-(cu|nccl|nvjitlink|nvshmem|nvtx|nvvm).*|cuda-(toolkit|bindings)|.*triton|jaxlib|jax-cuda.*"
)


def moves_with_framework(package: str) -> bool:
    """Whether a release of the framework decides which release of this package will do."""
    return _ITS_LIBRARIES.fullmatch(package) is not None
