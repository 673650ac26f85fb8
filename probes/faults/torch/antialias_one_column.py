"""On the CPU, antialiased resizing of a one-column image repeats its first row.

operations: [nn.functional.interpolate]
trigger: Mode `bilinear` with `antialias`, a width of 1, and another height.
workaround: Expand the image to two columns, and keep one of the result.
devices: [cpu]
found_by: hunt
matches: ['^wrong: .*antialias.*width=1(,|$)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    width = 2 if workaround else 1
    image = torch.arange(5.0, device=device).view(1, 1, 5, 1).repeat(1, 1, 1, width)
    smaller = torch.nn.functional.interpolate(image, (3, width), mode="bilinear", antialias=True)
    middle = smaller[0, 0, 1, 0]
    assert abs(middle - 2) < 0.01, f"The middle of a ramp from 0 to 4 is {middle:.2f}."
