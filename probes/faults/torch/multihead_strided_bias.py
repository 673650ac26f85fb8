r"""The fast path of `MultiheadAttention` is wrong for a bias that has gaps.

operations: [nn.MultiheadAttention]
trigger: Self-attention in inference, and biases that are strided slices of a larger tensor.
workaround: Call `contiguous()` on the biases.
needs: {version: 2.0}
found_by: hunt
matches: ['^wrong: .*bias\.layout=strided.*inference']
"""

import torch


def attend(tokens: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    layer = torch.nn.MultiheadAttention(16, 2, batch_first=True).eval()
    names = "in_proj_weight", "out_proj.weight", "in_proj_bias", "out_proj.bias"
    parameters = dict(zip(names, [*weight.split(48), *bias.split(48)]))
    return torch.func.functional_call(layer, parameters, (tokens,) * 3, {"need_weights": False})[0]


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    tokens = torch.randn(16, 2, 2).to(device).permute(2, 1, 0)
    weight = (torch.randn(64, 16) / 4).to(device)
    bias = (torch.randn(127) / 4).to(device)[::2]
    expected = attend(*(each.cpu().double().contiguous() for each in (tokens, weight, bias)))
    output = attend(tokens, weight, bias.contiguous() if workaround else bias)
    error = (output.cpu() - expected).abs().max()
    assert error < 0.02, f"The output is off by {error:.2g}."
