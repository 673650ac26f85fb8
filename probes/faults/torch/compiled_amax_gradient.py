"""`torch.compile` gives NaN gradients through an `amax` whose input it computes again.

operations: [compile]
trigger: An `amax` of a fused result, which the backward pass recomputes with other rounding.
source: https://github.com/pytorch/pytorch/issues/186799
workaround: Use `max(dim).values`, which keeps the index.
needs: {version: 2.2, capability: 7.0}
found_by: hunt
matches: ['^wrong: .*=(less-peak|amax).*backward=']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    def less_peak(x: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        shift, scale = table.chunk(2, dim=1)
        h = torch.nn.functional.layer_norm(x, x.shape[-1:]) * (1 + scale) + shift
        return h - (h.max(-1, keepdim=True).values if workaround else h.amax(-1, keepdim=True))

    torch.manual_seed(0)
    x, table = torch.randn(1, 8, 16), torch.randn(1, 2, 16) / 4
    inputs = [each.to(device).requires_grad_() for each in (x, table)]
    compiled = torch.compile(less_peak, fullgraph=True, dynamic=True)
    gradient, _ = torch.autograd.grad(compiled(*inputs).sum(), inputs)
    assert gradient.isfinite().all(), "The gradient is not finite."
