"""A float8 matrix product ignores `scale_result`.

operations: [_scaled_mm]
trigger: A float8 output, and a `scale_result` other than 1.
source: https://github.com/pytorch/pytorch/issues/190449
workaround: Multiply `scale_a` by the result's scale, and leave `scale_result` out.
needs: {version: 2.5, capability: 8.9}
found_by: report
matches: ['^wrong: .*scale_result=']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    ones = torch.ones(64, 64, device=device).to(torch.float8_e4m3fn)
    one, half = torch.tensor(1.0, device=device), torch.tensor(0.5, device=device)
    scales = {"scale_a": half} if workaround else {"scale_a": one, "scale_result": half}
    product = torch._scaled_mm(ones, ones.t(), scale_b=one, out_dtype=ones.dtype, **scales)
    values = product.float().unique().tolist()
    # The documentation does not say whether the scale multiplies or divides.
    assert values in ([32], [128]), f"A sum of 64 ones, scaled by 0.5, came to {values}."
