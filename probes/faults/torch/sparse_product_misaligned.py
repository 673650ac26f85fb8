"""A batched product of sparse matrices and single columns makes a misaligned access.

operations: [sparse.bmm]
trigger: A dense operand of one column, and a matrix whose entries start unaligned in the batch.
source: https://github.com/pytorch/pytorch/issues/119076
workaround: Multiply the matrices one at a time, each from a sparse tensor of its own.
found_by: hunt
matches: ['^raised: (.*, )?columns=1(,|$)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)  # It decides where the second matrix's entries start.
    left = torch.randn(2, 2, 3541) * (torch.rand(2, 2, 3541) < 0.3)
    right = torch.randn(2, 3541, 1)
    size = 1 if workaround else 2
    pairs = zip(left.split(size), right.split(size))
    product = torch.cat([a.to(device).to_sparse().bmm(b.to(device)) for a, b in pairs])
    error = (product.cpu() - left @ right).abs().max()
    assert error < 0.01, f"The product is off by {error:.2g}."
