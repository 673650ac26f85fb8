r"""Layer norm gets the rows wrong that lie past element 2^32.

operations: [nn.functional.layer_norm, native_layer_norm]
trigger: More than 2^32 elements, in rows whose width is a multiple of 4.
source: https://github.com/pytorch/pytorch/issues/181555
workaround: Normalise the rows in pieces of fewer than 2^32 elements.
huge: 20
found_by: report
matches: ['^(wrong|raised): .* past 2\^32 elements(?!.*backward)']
"""

import torch
from torch.nn.functional import layer_norm

ROWS, WIDTH = 2**22 + 128, 1024


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    x = torch.zeros(ROWS, WIDTH, device=device, dtype=torch.float16)
    tail = torch.randn(128, WIDTH).half()
    x[-128:] = tail.to(device)
    for piece in x.chunk(4 if workaround else 1):
        output = layer_norm(piece, [WIDTH])[-128:].cpu()
    error = (output - layer_norm(tail.double(), [WIDTH])).abs().max()
    assert error < 0.05, f"The last rows are off by {error:.2g}."
