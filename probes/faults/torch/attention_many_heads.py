r"""Memory-efficient attention fails to launch for 65,536 heads or more.

operations: [nn.functional.scaled_dot_product_attention]
trigger: More than 65,535 heads, on the back end that float32 gets by default.
source: https://github.com/pytorch/pytorch/issues/142228
workaround: Attend to the heads in pieces of at most 65,535.
needs: {version: 2.0}
found_by: hunt
matches: ['^raised: .*heads(=\d{5}| past)']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    ones = torch.ones(1, 2**16, 8, 64, device=device)
    pieces = ones.split(2**15, dim=1) if workaround else [ones]
    output = torch.cat([attention(piece, piece, piece) for piece in pieces], dim=1)
    assert (output - 1).abs().max() < 0.01, "The mean of ones is not one."
