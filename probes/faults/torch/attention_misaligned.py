r"""Attention makes a misaligned access on inputs that start one element into their storage.

operations: [nn.functional.scaled_dot_product_attention]
trigger: Contiguous float32 inputs whose addresses are not multiples of 16 bytes.
source: https://github.com/pytorch/pytorch/issues/183484
workaround: Clone the inputs. `contiguous()` is not enough, since it returns them as they are.
needs: {version: 2.0}
found_by: hunt
matches: ['^raised: .*[qkv]\.layout=offset']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    storage = torch.randn(1 + 3 * 2 * 4 * 16 * 32).to(device)
    inputs = storage[1:].view(3, 2, 4, 16, 32)
    expected = attention(*inputs.cpu().double())
    output = attention(*(inputs.clone() if workaround else inputs))
    error = (output.cpu() - expected).abs().max()
    assert error < 0.02, f"The output is off by {error:.2g}."
