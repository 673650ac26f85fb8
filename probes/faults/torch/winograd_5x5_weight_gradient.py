"""cuDNN's Winograd kernel keeps only three digits of a 5x5 filter's float32 gradient.

operations: [nn.functional.conv2d]
trigger: A 5x5 filter in float32 with TF32 off, where cuDNN's search picks the Winograd kernel.
workaround: Turn cuDNN off for that layer, with `torch.backends.cudnn.flags(enabled=False)`.
found_by: suite
"""

import itertools

import torch


def reproduce(device: str, workaround: bool) -> None:
    def gradient(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        filters = x.new_zeros(weights.shape[1], x.shape[1], 5, 5, requires_grad=True)
        return torch.autograd.grad(torch.nn.functional.conv2d(x, filters), filters, weights)[0]

    torch.manual_seed(0)
    # The search goes by timing, so one shape would come and go. One of these many will pick it.
    for batch, channels, side in itertools.product((4, 32), (8, 32, 128), (14, 22, 31)):
        x = torch.randn(batch, channels, side, side, device=device)
        weights = torch.randn(batch, 2 * channels, side - 4, side - 4, device=device)
        expected = gradient(x.double(), weights.double())
        with torch.backends.cudnn.flags(enabled=not workaround, benchmark=True, allow_tf32=False):
            error = (gradient(x, weights) - expected).abs().max() / expected.abs().max()
        assert error < 1e-4, f"For an input of {tuple(x.shape)} it is off by {error:.2g}."
