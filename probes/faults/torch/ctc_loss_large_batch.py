r"""`ctc_loss` fails to launch for a batch of many millions.

operations: [nn.functional.ctc_loss]
trigger: A batch of 11.6 million short sequences. One of 5.8 million works.
workaround: Take the loss of the batch in pieces.
huge: 24
found_by: hunt
matches: ['^raised: batch past 2\^3\d elements(, classes=\d+)?$']
"""

import math

import torch

BATCH = 11_569_200


def reproduce(device: str, workaround: bool) -> None:
    scores = torch.zeros(6, BATCH, 31, device=device)
    # Of the 31^6 paths, which are equally likely, 70 spell two different labels.
    expected = 6 * math.log(31) - math.log(70)
    for piece in scores.split(BATCH // 2, dim=1) if workaround else [scores]:
        count = piece.size(1)
        targets = torch.tensor([1, 2], device=device).repeat(count, 1)
        lengths = torch.full((count,), 6), torch.full((count,), 2)
        losses = torch.nn.functional.ctc_loss(
            piece.log_softmax(2), targets, *lengths, reduction="none"
        )
        error = (losses.cpu() - expected).abs().max()
        assert error < 0.01, f"A loss is off by {error:.2g}."
