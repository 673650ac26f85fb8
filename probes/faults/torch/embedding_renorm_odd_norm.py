"""An embedding's `max_norm` leaves out the absolute value in norms other than the 1- and 2-norm.

operations: [nn.functional.embedding, nn.functional.embedding_bag]
trigger: A `max_norm`, an odd `norm_type` such as 3, and negative weights.
workaround: Leave `max_norm` out, and call `renorm` on the weights.
found_by: hunt
matches: ['^wrong: .*max_norm.*norm_type=3']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    weights, rows = torch.tensor([[-4.0, 3.0]], device=device), torch.tensor([0], device=device)
    if workaround:
        found = torch.nn.functional.embedding(rows, weights.renorm(3, 0, 1.0))
    else:
        found = torch.nn.functional.embedding(rows, weights, max_norm=1.0, norm_type=3.0)
    norm = found.cpu().norm(3)
    assert norm < 1.001, f"A row that is limited to a norm of 1 has one of {norm:.2f}."
