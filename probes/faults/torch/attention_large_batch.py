r"""Flash attention fails to launch for a batch of 65,536 or more.

operations: [nn.functional.scaled_dot_product_attention]
trigger: Half precision, a batch past 65,535, and a head size that cuDNN does not take, such as 1.
source: https://github.com/pytorch/pytorch/issues/146704
workaround: Attend to the batch in pieces of at most 65,535.
needs: {version: 2.0, capability: 8.0}
found_by: hunt
matches: ['^raised: (?!.*back_end=(?!flash))dtype=b?float16, .*batch(=65536| past)']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    ones = torch.ones(2**16, 2, 8, 1, device=device, dtype=torch.float16)
    pieces = ones.split(2**15) if workaround else [ones]
    output = torch.cat([attention(piece, piece, piece) for piece in pieces])
    assert (output - 1).abs().max() < 0.01, "The mean of ones is not one."
