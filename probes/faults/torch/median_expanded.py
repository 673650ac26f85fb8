r"""On the CPU, `median` along an expanded dimension reads the memory beside its input.

operations: [median, nanmedian]
trigger: A `dim` whose stride is 0.
workaround: Call `contiguous()` first.
devices: [cpu]
found_by: hunt
matches: ['^wrong: .*x\.layout=broadcast']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    row = torch.arange(64.0, device=device)[:4]
    rows = row.expand(9, 4)
    medians = (rows.contiguous() if workaround else rows).median(dim=0).values
    assert torch.equal(medians, row), f"The medians of equal rows are {medians.tolist()}."
