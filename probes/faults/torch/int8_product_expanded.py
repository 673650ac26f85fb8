r"""On the CPU, the int8 matrix product is wrong for an expanded left operand.

operations: [_int_mm]
trigger: A left operand with a stride of 0.
source: https://github.com/pytorch/pytorch/issues/195066
workaround: Call `contiguous()` first.
devices: [cpu]
needs: {version: 2.3}
found_by: hunt
matches: ['^wrong: .*[ab]\.layout=broadcast']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    left = torch.arange(1, 18, device=device, dtype=torch.int8)[:, None].expand(17, 8)
    right = torch.ones(8, 8, device=device, dtype=torch.int8)
    product = torch._int_mm(left.contiguous() if workaround else left, right)
    assert torch.equal(product, 8 * left.int()), "The product is wrong."
