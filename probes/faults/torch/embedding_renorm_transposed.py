r"""An embedding's `max_norm` does not limit the rows of a transposed weight.

operations: [nn.functional.embedding, nn.functional.embedding_bag]
trigger: A `max_norm`, and a weight that is stored column by column.
source: https://github.com/pytorch/pytorch/pull/195208
workaround: Call `contiguous()` on the weight.
found_by: hunt
matches: ['^wrong: .*weight\.layout=(transposed|column-major).*max_norm']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    weight = torch.tensor([[3.0, 4.0], [4.0, 3.0]], device=device).T
    weight = weight.contiguous() if workaround else weight
    bags = torch.tensor([[0, 0], [1, 1]], device=device)
    sums = torch.nn.functional.embedding_bag(bags, weight, mode="sum", max_norm=1.5)
    error = (sums.cpu() - torch.tensor([[1.8, 2.4], [2.4, 1.8]])).abs().max()
    assert error < 0.01, f"The sums of the limited rows are off by {error:.2g}."
