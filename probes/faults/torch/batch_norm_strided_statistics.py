r"""Batch normalisation with cuDNN does not update running statistics that have gaps.

operations: [nn.functional.batch_norm]
trigger: Training, a weight and a bias, and a running mean or variance that is not contiguous.
source: https://github.com/pytorch/pytorch/issues/33867
workaround: Leave `bias` out, and add it to the result.
found_by: hunt
matches: ['^wrong: .*weight, bias, mode=tracking.*(mean|var)\.layout=strided']
"""

import torch
from torch.nn.functional import batch_norm


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    images = 3 * torch.randn(2, 2, 4, 4)
    weight, bias = torch.randn(2).to(device), torch.randn(2).to(device)
    mean, variance = torch.zeros(2, device=device), torch.ones(3, device=device)[::2]
    given = None if workaround else bias  # The statistics do not depend on it.
    batch_norm(images.to(device), mean, variance, weight, given, training=True)
    error = (variance.cpu() - (0.9 + 0.1 * images.var((0, 2, 3)))).abs().max()
    assert error < 0.01, f"The running variance is off by {error:.2g}."
