r"""cuDNN's attention gives NaN gradients of keys and values for one query with very low scores.

operations: [nn.functional.scaled_dot_product_attention]
trigger: A single query, every score below about -90, and the backward pass on cuDNN's back end.
source: https://github.com/NVIDIA/cudnn-frontend/issues/1072
workaround: Choose the memory-efficient back end with `sdpa_kernel`.
needs: {version: 2.5, capability: 8.0}
found_by: report
matches: ['^wrong: .*one-query(?!.*mask=).*scores=\w+-negative.*backward=']
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attention


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    query, key, value = (torch.randn(1, 2, length, 64) for length in (1, 128, 128))
    query *= 0.25
    query[..., 0], key[..., 0] = 8, -128  # With the scale of 1/8, each score is near -128.
    inputs = [each.to(device, torch.bfloat16).requires_grad_() for each in (query, key, value)]
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION if workaround else SDPBackend.CUDNN_ATTENTION):
        output = attention(*inputs)
        output.backward(torch.randn_like(output))
    broken = [name for name, each in zip("QKV", inputs) if not each.grad.isfinite().all()]
    assert not broken, f"The gradients of {' and '.join(broken)} are not finite."
