"""Attention in half precision misreads a float32 mask, and returns NaN.

operations: [nn.functional.scaled_dot_product_attention]
trigger: A float16 or bfloat16 query with a float32 additive mask, on cuDNN's back end.
source: https://github.com/pytorch/pytorch/pull/191612
workaround: Cast the mask to the query's dtype.
needs: {version: 2.0}
found_by: report
matches: ['^wrong: .*mask=float32']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    inputs = torch.randn(3, 2, 4, 32, 16).half()
    mask = torch.full((32, 32), -torch.inf).triu(1)
    expected = attention(*inputs.double(), attn_mask=mask.double())
    mask = mask.to(device, torch.float16 if workaround else torch.float32)
    error = (attention(*inputs.to(device), attn_mask=mask).cpu() - expected).abs().max()
    assert error < 0.05, f"The output is off by {error:.2g}."
