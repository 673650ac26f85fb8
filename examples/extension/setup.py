import os

import torch
from setuptools import setup
from torch.utils import cpp_extension

# A build in a container sees no GPU. FORCE_CUDA is the usual way to say that one will be there.
if os.environ.get("FORCE_CUDA") == "1" or torch.cuda.is_available():
    sources = ["csrc/swish.cpp", "csrc/swish_cuda.cu"]
    extension = cpp_extension.CUDAExtension("swish._kernels", sources)
else:
    extension = cpp_extension.CppExtension("swish._kernels", ["csrc/swish.cpp"])

setup(ext_modules=[extension], cmdclass={"build_ext": cpp_extension.BuildExtension})
