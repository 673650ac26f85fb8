"""`torch.compile` rounds the wrong way as it divides a remainder by a negative number.

operations: [compile]
trigger: The `fmod` of an integer `arange`, floor-divided by a negative constant.
workaround: Negate the dividend, and divide by the positive constant.
needs: {version: 2.2, capability: 7.0}
found_by: hunt
matches: ['^wrong: .*=fmod.*=negative-divisor']
"""

import torch


def reproduce(device: str, workaround: bool) -> None:
    def quotients() -> torch.Tensor:
        remainders = torch.fmod(torch.arange(12, device=device) - 5, 3)
        return -remainders // 3 if workaround else remainders // -3

    found, expected = torch.compile(quotients)(), quotients()
    assert torch.equal(found, expected), f"It gave {found.tolist()}, not {expected.tolist()}."
