"""Fourier transforms, and the resizing of images."""

from __future__ import annotations

import functools

from ...calls import Call, Generator
from ...draws import Draw
from ..writing import FULL, FULL_OR_COMPLEX, jitted

_TRANSFORMS = "fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn"
_LONGEST = 2**22  # No part of a longer transform ends like a short one's.


def _fft(name: str, draw: Draw) -> Call:
    is_real = "rfft" in name or "hfft" in name
    count = {"2": 2, "n": draw.pick("axes", (1, 2, 3)) if name[-1] == "n" else 1}.get(name[-1], 1)
    lengths = [draw.size(f"length{i}", (1025, 65, 17)[count - 1], least=2) for i in range(count)]
    draw.require(max(lengths) < _LONGEST)
    batch, is_batch_last = draw.size("batch", 33), draw.flag("batch last", 0.4)
    shape = (*lengths, batch) if is_batch_last else (batch, *lengths)
    draw.array("x", shape, draw.dtype(FULL if is_real else FULL_OR_COMPLEX), "normal")
    axes = tuple(axis + (not is_batch_last) for axis in range(count))
    change = draw.pick("resized by", (0, 3, -1), 0.4)
    sizes = tuple(max(2, length + change) for length in lengths)
    where = f"{sizes}, {axes}" if name[-1] in "2n" else f"{sizes[0]}, {axes[0]}"
    # Only the spectrum of a real signal has one right inverse.
    forward = {"hfft": "ihfft"}.get(name, name[1:] if name.startswith("irfft") else "")
    operand = f"jnp.fft.{forward}(x, {where})" if forward else "x"
    norm = draw.pick("norm", (None, "ortho", "forward"))
    return jitted(draw, f"jnp.fft.{name}({operand}, {where}, norm={norm!r})")


def _resize(draw: Draw) -> Call:
    method = draw.pick("method", ("linear", "nearest", "cubic", "lanczos3", "lanczos5"))
    sides = [draw.size(name, 65, stretches=False) for name in ("height", "width")]
    batch, channels = draw.size("batch", 5), draw.size("channels", 9)
    # By other factors, the nearest pixel may be a matter of rounding.
    factors = (2, 1, 3) if method == "nearest" else (2, 1, 0.5, 1.5, 0.3)
    resized = [
        max(1, int(side * draw.pick(f"factor{axis}", factors))) for axis, side in enumerate(sides)
    ]
    draw.array("x", (batch, *sides, channels), draw.dtype(), "normal")
    arguments = f'{(batch, *resized, channels)}, "{method}", {not draw.flag("aliased")}'
    return jitted(draw, f"jax.image.resize(x, {arguments})", precision="float32")


GENERATORS = [
    *(
        Generator(f"numpy.fft.{name}", functools.partial(_fft, name), kind)
        for name in _TRANSFORMS.split()
        for kind in ["kernel" if name in ("fft", "irfft", "rfftn", "ifftn") else "table"]
    ),
    Generator("image.resize", _resize, "kernel"),
]
