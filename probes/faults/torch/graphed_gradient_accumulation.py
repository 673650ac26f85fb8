"""Gradients do not add up over batches in a module from `make_graphed_callables`.

operations: [cuda.make_graphed_callables]
trigger: Two or more backward passes, starting with `.grad` set to None.
source: https://github.com/pytorch/pytorch/issues/181723
workaround: Give each parameter a `.grad` of zeros, and clear it with `set_to_none=False`.
found_by: report
matches: ['^wrong: .*gradients=(accumulated|zeroed)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    module = torch.nn.Linear(16, 8, bias=False, device=device)
    graphed = torch.cuda.make_graphed_callables(module, (torch.zeros(4, 16, device=device),))
    module.weight.grad = torch.zeros_like(module.weight) if workaround else None
    for value in (1.0, 10.0, 100.0):
        graphed(torch.full((4, 16), value, device=device)).sum().backward()
    error = (module.weight.grad - 4 * 111).abs().max()
    assert error < 1, f"The summed gradient, 444, is off by {error:.0f}."
