r"""Adaptive average pooling reads outside its input where a side is some tens of thousands long.

operations: [nn.functional.adaptive_avg_pool2d, nn.functional.adaptive_avg_pool1d,
  nn.functional.interpolate]
trigger: An input side and an output side whose product is past 2^31.
source: https://github.com/pytorch/pytorch/issues/176784
workaround: Pool on the CPU.
found_by: hunt
matches: ['^(raised|wrong): (?!.*mode=(?!area)).*(height|width)(=\d{5}| past)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    column = torch.arange(50_000.0).view(1, 1, -1, 1)
    source = column if workaround else column.to(device)
    doubled = torch.nn.functional.adaptive_avg_pool2d(source, (100_000, 1)).cpu()
    wrong = doubled != column.repeat_interleave(2, dim=2)
    assert not wrong.any(), f"{wrong.sum()} of {wrong.numel()} values are wrong."
