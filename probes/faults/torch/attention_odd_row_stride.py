r"""Flash attention makes a misaligned access on values that are cut from wider rows.

operations: [nn.functional.scaled_dot_product_attention]
trigger: An input whose rows lie apart by a number of bytes that is no multiple of 16.
workaround: Call `contiguous()` on the inputs.
needs: {version: 2.3, capability: 8.0}
found_by: hunt
matches: ['^raised: .*[qkv]\.layout=padded']
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    query, key = torch.randn(2, 1, 2, 8, 64).to(device, torch.float16)
    value = torch.randn(1, 2, 8, 67).to(device, torch.float16)[..., :64]
    expected = attention(*(each.cpu().double() for each in (query, key, value)))
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        output = attention(query, key, value.contiguous() if workaround else value)
    error = (output.cpu() - expected).abs().max()
    assert error < 0.05, f"The output is off by {error:.2g}."
