"""An embedding's `max_norm` scales a row twice if it is looked up in several rows of a batch.

operations: [nn.functional.embedding, nn.functional.embedding_bag]
trigger: A `max_norm`, and indices of two or more dimensions that repeat from row to row.
source: https://github.com/pytorch/pytorch/issues/44792
workaround: Flatten the indices, and reshape the result.
found_by: hunt
matches: ['^wrong: (?=.*max_norm)(?=.*(bags|length|width)=)(?!.*norm_type)']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    torch.manual_seed(0)
    indices = torch.arange(8, device=device).repeat(512, 1)
    # Blocks race to scale the same row, so it takes a few tries to be sure of a loser.
    for width in (2, 64, 1024, 70_000) * 3:
        weights = (3 + torch.rand(8, width)).to(device)
        rows = indices[:8] if width > 1024 else indices
        torch.nn.functional.embedding(rows.flatten() if workaround else rows, weights, max_norm=1)
        error = (weights.norm(dim=1) - 1).abs().max()
        assert error < 0.01, f"A row's norm is off by {error:.2g}."
