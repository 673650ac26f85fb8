"""How each framework is packaged. Its operations live in probes/worker/adapters."""

from gpumatrix.frameworks.base import Framework
from gpumatrix.frameworks.cudnn import Cudnn
from gpumatrix.frameworks.cupy import Cupy
from gpumatrix.frameworks.jax import Jax
from gpumatrix.frameworks.onnxruntime import Onnxruntime
from gpumatrix.frameworks.tensorflow import Tensorflow
from gpumatrix.frameworks.torch import Torch

FRAMEWORKS: dict[str, Framework] = {
    framework.name: framework
    for framework in (Torch(), Jax(), Cupy(), Tensorflow(), Onnxruntime(), Cudnn())
}
