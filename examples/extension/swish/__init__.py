"""x * sigmoid(x) as one kernel, for float32 tensors."""

import importlib.util

import torch

torch.ops.load_library(importlib.util.find_spec("swish._kernels").origin)


class _Swish(torch.autograd.Function):
    @staticmethod
    def forward(context, x: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x)
        return torch.ops.swish.forward(x)

    @staticmethod
    def backward(context, dy: torch.Tensor) -> torch.Tensor:
        (x,) = context.saved_tensors
        gate = x.sigmoid()
        return dy * gate * (1 + x * (1 - gate))


swish = _Swish.apply
