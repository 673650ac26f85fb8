r"""The fast path of `MultiheadAttention` makes a misaligned access on a bias at an offset.

operations: [nn.MultiheadAttention]
trigger: Self-attention in inference, `need_weights`, and biases 4 bytes into their storage.
workaround: Pass `need_weights=False`.
needs: {version: 2.0}
found_by: hunt
matches: ['^raised: .*bias\.layout=offset.*need_weights.*inference']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    def attend(tokens: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        layer = torch.nn.MultiheadAttention(16, 2, batch_first=True).eval()
        names = "in_proj_weight", "out_proj.weight", "in_proj_bias", "out_proj.bias"
        parameters = dict(zip(names, [*weight.split(48), *bias.split(48)]))
        options = {"need_weights": not workaround}
        return torch.func.functional_call(layer, parameters, (tokens,) * 3, options)[0]

    torch.manual_seed(0)
    tokens = torch.randn(2, 2, 16).to(device)
    weight = (torch.randn(64, 16) / 4).to(device)
    bias = (torch.randn(65) / 4).to(device)[1:]
    expected = attend(*(each.cpu().double() for each in (tokens, weight, bias)))
    error = (attend(tokens, weight, bias).cpu() - expected).abs().max()
    assert error < 0.02, f"The output is off by {error:.2g}."
