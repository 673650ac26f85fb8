r"""On the CPU, a fused optimiser updates the wrong elements of a parameter that has gaps.

operations: [optim.Adam, optim.AdamW, optim.SGD, optim.Adagrad]
trigger: The option `fused=True`, and a parameter that is a strided slice of a larger tensor.
workaround: Leave `fused` off.
devices: [cpu]
needs: {version: 2.4}
found_by: hunt
matches: ['^wrong: .*implementation=fused.*weight\.layout=(strided|padded)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    parameter = torch.zeros(16, device=device)[::2].requires_grad_()
    parameter.grad = torch.ones_like(parameter)
    torch.optim.SGD([parameter], lr=1, fused=not workaround).step()
    assert (parameter == -1).all(), f"One step from 0 to -1 gave {parameter.tolist()}."
