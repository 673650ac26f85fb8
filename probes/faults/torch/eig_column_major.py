r"""`linalg.eig` overwrites a matrix that is stored column by column.

operations: [linalg.eig, linalg.eigvals]
trigger: A transposed view of a contiguous matrix.
workaround: Pass a contiguous copy.
found_by: hunt
matches: ['^wrong: .*a\.layout=(transposed|column-major)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    original = torch.randn(8, 8)
    matrix = original.to(device, copy=True).mT
    torch.linalg.eig(matrix.contiguous() if workaround else matrix)
    change = (matrix.cpu() - original.mT).abs().max()
    assert change == 0, f"The input has changed by {change:.2g}."
