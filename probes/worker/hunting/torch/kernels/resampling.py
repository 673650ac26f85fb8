"""Padding, interpolation, sampling on a grid, and cutting images into patches."""

from __future__ import annotations

import math

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, WHOLE, affordable, applied, family, kernel, per_axis, sides, switch, word

_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
_LONGEST_EXACT = 2**21 + 1  # Coordinates are computed in float32.


def _lead(draw: Draw) -> tuple[int, int]:
    return draw.size("batch", 9), draw.size("channels", 33)


def _pad(draw: Draw) -> Call:
    mode = draw.pick("mode", ("constant", "reflect", "replicate", "circular"))
    rank, dtype = draw.pick("rank", (1, 2, 3)), draw.dtype((*dtypes.FLOATS, "complex64", "uint8"))
    amounts = (1, 0, 2, 3, -1) if mode != "circular" else (1, 0, 2, 3)
    before, after = (per_axis(draw, name, amounts, rank) for name in ("before", "after"))
    least = [max(0, a, b) + (a < 0) + (b < 0) for a, b in zip(before, after)]
    lengths = [side + more for side, more in zip(sides(draw, rank), least)]
    lead = (draw.size("channels", 33),) if draw.flag("unbatched", plain=0.6) else _lead(draw)
    draw.array("x", (*lead, *lengths), dtype, "uniform * 100")
    pads = tuple(amount for pair in reversed(list(zip(before, after))) for amount in pair)
    value = draw.pick("value", (None, 3)) if mode == "constant" else None
    call = draw.call(applied("F.pad", "x", pads, f'"{mode}"', value=value))
    padded = math.prod(n + a + b for n, a, b in zip(lengths, before, after))
    return affordable(draw, call, 20 * math.prod(lead) * padded)


def _interpolate(draw: Draw) -> Call:
    rank, dtype = draw.pick("rank", (2, 1, 3)), draw.dtype()
    modes = ["nearest", _LINEAR[rank], "nearest-exact", "area", *["bicubic"] * (rank == 2)]
    mode = draw.pick("mode", modes)
    options: dict[str, object] = {"mode": f'"{mode}"'}
    if mode in (_LINEAR[rank], "bicubic"):
        options["align_corners"] = switch(draw, "align_corners")
        options["antialias"] = switch(draw, "antialias") if rank == 2 else None
    factor = draw.pick("factor", {"2": 2, "0.5": 0.5, "4": 4, "1": 1, "odd-up": 0, "odd-down": -1})
    is_exact = factor > 0 and not options.get("align_corners")
    lengths = sides(draw, rank, stretches=is_exact)
    if factor > 0:
        lengths = [length * 2 if factor < 1 else length for length in lengths]
        output = tuple(int(length * factor) for length in lengths)
    else:
        # Odd and without a common factor, so that no sample lies on the edge between two pixels.
        lengths = [length | 1 for length in lengths]
        output = tuple(length // 2 + 1 if factor else 2 * length + 1 for length in lengths)
    draw.require(max(lengths) <= _LONGEST_EXACT)
    if factor > 0 and draw.flag("by_factor"):
        options["scale_factor"] = factor
        options["recompute_scale_factor"] = switch(draw, "recompute_scale_factor")
    else:
        options["size"] = output
    x = draw.array("x", (*_lead(draw), *lengths), dtype, "normal")
    growth = math.prod(output) / math.prod(lengths)
    # Gradients are added atomically, and in the input's own dtype.
    is_few = growth * (4 if mode == "bicubic" else 1) <= (16 if dtype == "float16" else 4)
    is_sound = dtype in FULL or mode.startswith("nearest") or is_few
    call = draw.call(applied("F.interpolate", "x", **options), is_sound)
    return affordable(draw, call, 50 * x.elements * growth)


def _grid_sample(draw: Draw) -> Call:
    rank, dtype = draw.pick("rank", (2, 3)), draw.dtype((*FULL, "float16"))
    (batch, channels), points = _lead(draw), sides(draw, rank)
    image = [draw.size(f"image{axis}", 17, 2, plain=4, stretches=False) for axis in range(rank)]
    draw.array("x", (batch, channels, *image), dtype, "normal")
    is_aligned, sizes = draw.flag("align_corners"), f"xp.tensor({image[::-1]})"
    # Some lie outside. None is near a pixel's centre or its edge, where the answer jumps.
    pixel = f"(((uniform * 2 - 0.5) * {sizes}).floor() + 0.15 + uniform * 0.2)"
    grid = f"2 * {pixel} / ({sizes} - 1) - 1" if is_aligned else f"(2 * {pixel} + 1) / {sizes} - 1"
    draw.array("grid", (batch, *points, rank), dtype, grid)
    mode = word(draw, "mode", ("bilinear", "nearest", "bicubic")[: 5 - rank])
    padding = word(draw, "padding_mode", ("zeros", "border", "reflection"))
    call = draw.call(
        applied("F.grid_sample", "x", "grid", mode, padding, is_aligned), dtype in FULL
    )
    return affordable(draw, call, 100 * batch * channels * math.prod(points))


def _affine_grid(draw: Draw) -> Call:
    rank, batch = draw.pick("rank", (2, 3)), draw.size("batch", 9)
    size = (batch, 1, *(side + 1 for side in sides(draw, rank)))
    draw.array("theta", (batch, rank, rank + 1), draw.dtype(FULL), "normal")
    call = draw.call(applied("F.affine_grid", "theta", size, draw.flag("align_corners")))
    return affordable(draw, call, 150 * math.prod(size))


def _patches(name: str, draw: Draw) -> Call:
    window = per_axis(draw, "kernel", (2, 1, 3, 5), 2)
    choices = {"dilation": (1, 2, 3), "padding": (0, 1, 2), "stride": (1, 2, 3)}
    options = {key: per_axis(draw, key, values, 2) for key, values in choices.items()}
    free, dtype = sides(draw, 2), draw.dtype((*dtypes.FLOATS, "complex64"))
    image = tuple(n + (k - 1) * gap for n, k, gap in zip(free, window, options["dilation"]))
    steps = zip(free, options["padding"], options["stride"])
    count = math.prod((n - 1 + 2 * pad) // stride + 1 for n, pad, stride in steps)
    batch, channels = _lead(draw)
    draw.require(batch < 2**18)  # Each entry may be a launch of its own.
    patches = (batch, channels * math.prod(window), count)
    draw.array("x", patches if name == "fold" else (batch, channels, *image), dtype, WHOLE)
    code = applied(f"F.{name}", "x", *[image] * (name == "fold"), window, **options)
    return affordable(draw, draw.call(code), 50 * math.prod(patches))


GENERATORS = [
    kernel("nn.functional.pad", _pad, weight=5),
    kernel("nn.functional.interpolate", _interpolate, weight=5),
    kernel("nn.functional.grid_sample", _grid_sample, weight=2),
    kernel("nn.functional.affine_grid", _affine_grid),
    *family(_patches, ("unfold", "fold"), "nn.functional."),
]
