r"""`cumsum` over a whole array of more than 2^31 elements makes an illegal memory access.

operations: [cumsum]
trigger: No `axis`, and more than 2^31 elements.
workaround: Sum pieces of 2^30 elements, and add the total so far to each.
huge: 20
found_by: suite
matches: ['^(wrong|raised): .* past 2\^31']
"""

import cupy

COUNT, SPACING = 65539 * 32771, 2**20


def reproduce(device: str, workaround: bool) -> None:
    marks = cupy.zeros(COUNT, "float32")
    marks[::SPACING] = 1
    total, step = 0.0, 2**30 if workaround else COUNT
    for start in range(0, COUNT, step):
        total += float(cupy.cumsum(marks[start : start + step])[-1])
    expected = len(range(0, COUNT, SPACING))
    assert total == expected, f"The sums end at {total:.0f}, not {expected}."
