r"""cuDNN's attention reads the wrong values from a query that is not aligned to 16 bytes.

operations: [nn.functional.scaled_dot_product_attention]
trigger: Half precision, and a query that starts 8 bytes into its storage. No error is raised.
workaround: Clone the query.
needs: {version: 2.0, capability: 8.0}
found_by: hunt
matches: ['^wrong: (?!.*back_end=(efficient|flash|math)).*[qkv]\.layout=offset']
"""

import torch
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    key, value = torch.randn(2, 1, 2, 8, 64).to(device, torch.float16)
    query = torch.randn(4 + 2 * 8 * 64).to(device, torch.float16)[4:].view(1, 2, 8, 64)
    expected = attention(*(each.cpu().double() for each in (query, key, value)))
    output = attention(query.clone() if workaround else query, key, value)
    error = (output.cpu() - expected).abs().max()
    assert error < 0.05, f"The output is off by {error:.2g}."
