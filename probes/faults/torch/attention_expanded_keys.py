"""Memory-efficient attention gets the last query wrong when keys are expanded over heads.

operations: [nn.functional.scaled_dot_product_attention]
trigger: Keys and values with a head stride of 0, a mask, a length of 32n + 1, and no gradient.
source: https://github.com/pytorch/pytorch/issues/191937
workaround: Make the expanded keys and values contiguous.
needs: {version: 2.3, capability: 8.0}
found_by: report
matches: ['^wrong: .*shared_keys=expanded-over-heads.*mask=']
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    query = torch.randn(1, 8, 97, 512).to(device, torch.bfloat16)
    key = torch.randn(1, 1, 97, 512).to(query).expand_as(query)
    value = torch.randn(1, 1, 97, 512).to(query).expand_as(query)
    if workaround:
        key, value = key.contiguous(), value.contiguous()
    mask = torch.ones(1, 1, 97, 97).tril().bool()
    expected = attention(*(each.cpu().double() for each in (query, key, value)), attn_mask=mask)
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        output = attention(query, key, value, attn_mask=mask.to(device))
    error = (output.cpu() - expected).abs().max()
    assert error < 0.15, f"The output is off by {error:.2g}."
