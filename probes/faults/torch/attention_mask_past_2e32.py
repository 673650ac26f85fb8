r"""Memory-efficient attention reads the wrong rows of a mask with more than 2^32 elements.

operations: [nn.functional.scaled_dot_product_attention]
trigger: An explicit mask, where queries times keys is more than 2^32.
source: https://github.com/pytorch/pytorch/issues/187227
workaround: Split the queries, and the mask's rows with them.
huge: 20
needs: {version: 2.3, capability: 8.0}
found_by: report
matches: ['^wrong: .*(length|queries|keys) past 2\^32.*mask=']
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention

LENGTH = 2**16 + 1024


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    query, key, value = torch.randn(3, 1, 1, LENGTH, 64).to(device, torch.bfloat16)
    # Only the diagonal is open, so attention must hand the values back.
    mask = query.new_full((1, 1, LENGTH, LENGTH), -10_000)
    mask.diagonal(dim1=2, dim2=3).fill_(0)
    parts = 4 if workaround else 1
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        pieces = zip(query.chunk(parts, dim=2), mask.chunk(parts, dim=2))
        output = torch.cat([attention(q, key, value, attn_mask=m) for q, m in pieces], dim=2)
    right = int(torch.isclose(output, value, atol=0.1).all(dim=3).sum())
    assert right == LENGTH, f"{LENGTH - right} of {LENGTH} rows are wrong."
