"""Fused attention gives NaN for a negative `scale`.

operations: [nn.functional.scaled_dot_product_attention]
trigger: Half precision, and a `scale` below zero.
workaround: Negate the query, and pass the scale's absolute value.
needs: {version: 2.1}
found_by: hunt
matches: ['^wrong: .*scale=negative']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 2, 8, 64).to(device, torch.float16)
    if workaround:
        output = attention(-query, key, value, scale=0.125)
    else:
        output = attention(query, key, value, scale=-0.125)
    expected = (query.float() @ key.float().mT / -8).softmax(-1) @ value.float()
    error = (output - expected).abs().max()
    assert error < 0.05, f"The output is off by {error:.2g}."
