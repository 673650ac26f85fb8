r"""Batch normalisation makes a misaligned access on a float16 input at an odd offset.

operations: [nn.functional.batch_norm]
trigger: Training, a float32 weight and bias, and a float16 input 2 bytes into its storage.
workaround: Leave `bias` out, and add it to the result.
found_by: hunt
matches: ['^raised: (?=.*dtype=float16)(?=.*x\.layout=offset).*float32_parameters, weight, bias']
"""

import torch
from torch.nn.functional import batch_norm


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    images = torch.randn(65).to(device, torch.float16)[1:].view(2, 2, 4, 4)
    weight, bias = torch.randn(2).to(device), torch.randn(2).to(device)
    expected = batch_norm(images.cpu().float(), None, None, weight.cpu(), bias.cpu(), training=True)
    if workaround:
        output = batch_norm(images, None, None, weight, training=True) + bias.view(2, 1, 1)
    else:
        output = batch_norm(images, None, None, weight, bias, training=True)
    error = (output.cpu() - expected).abs().max()
    assert error < 0.05, f"The output is off by {error:.2g}."
