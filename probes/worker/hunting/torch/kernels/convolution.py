"""Convolutions and their transposes."""

from __future__ import annotations

import math

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import MODERATE, affordable, applied, cudnn_switch, family, lines, per_axis, sides

_KERNELS = {1: (3, 1, 2, 4, 5, 6, 7), 2: (3, 1, 2, 4, 5, 6, 7), 3: (3, 1, 2, 4, 5)}


def _channels(draw: Draw, rank: int) -> tuple[int, int, int]:
    """The groups, and the channels into and out of each."""
    grouping = draw.pick("grouping", ("none", "grouped", "depthwise"))
    if grouping == "depthwise":
        return draw.size("channels", 129), 1, draw.pick("multiplier", (1, 2, 3), plain=0.5)
    groups = draw.pick("groups", (2, 3, 4, 8, 32)) if grouping == "grouped" else 1
    most = 129 if groups == 1 and rank < 3 else 33
    return groups, draw.size("in_channels", most), draw.size("out_channels", most)


def _convolution(name: str, draw: Draw) -> Call:
    rank, is_transposed = int(name[-2]), "transpose" in name
    dtype, setup = draw.dtype((*dtypes.FLOATS, "complex64")), cudnn_switch(draw)
    groups, fan_in, fan_out = _channels(draw, rank)
    # Without cuDNN the batch is a loop, which sums the gradients in their own dtype.
    is_loop = "enabled" in setup
    batch = draw.size("batch", 9 if is_loop else 33, stretches=not is_loop)
    draw.require(groups <= 129 or not (is_loop and is_transposed))
    window = per_axis(draw, "kernel", _KERNELS[rank], rank)
    stride = per_axis(draw, "stride", (1, 2, 3), rank)
    dilation = per_axis(draw, "dilation", (1, 2, 3), rank)
    padding = per_axis(draw, "padding", (0, 1, 2, 3), rank)
    reach = [(size - 1) * gap for size, gap in zip(window, dilation)]
    options: dict[str, object] = {"stride": stride, "padding": padding, "dilation": dilation}
    mode, padded = "zeros", ""
    if is_transposed:
        least = [max(0, 2 * pad - far) for pad, far in zip(padding, reach)]
        filters = groups * fan_in, fan_out
        if draw.flag("output_padding"):
            options["output_padding"] = tuple(step - 1 for step in stride)
    else:
        modes = ["zeros", "reflect", "replicate", "circular", *["same"] * (max(stride) == 1)]
        mode = draw.pick("padding_mode", modes, plain=0.6)
        least = [max(0, far - 2 * pad) for pad, far in zip(padding, reach)]
        filters = groups * fan_out, fan_in
    if mode == "same":
        options["padding"], least = '"same"', [0] * rank
    elif mode != "zeros":  # As the modules do it.
        least = list(map(max, least, padding))
        both = tuple(pad for pad in reversed(padding) for _ in range(2))
        padded = f'x = F.pad(x, {both}, "{mode}")'
        del options["padding"]
    lengths = [side + more for side, more in zip(sides(draw, rank), least)]
    lead = [] if draw.flag("unbatched", plain=0.85) else [batch]
    arrays = [
        draw.array("x", (*lead, groups * fan_in, *lengths), dtype, MODERATE),
        draw.array("weight", (*filters, *window), dtype, "normal"),
    ]
    if draw.flag("bias"):
        arrays.append(draw.array("bias", (groups * fan_out,), dtype, "normal"))
    given = {k: v for k, v in options.items() if v != (0 if "padding" in k else 1,) * rank}
    code = applied(f"return F.{name}", *arrays, **given, groups=groups if groups > 1 else None)
    places = batch * groups * math.prod(n + 2 * pad for n, pad in zip(lengths, padding))
    spread = math.prod(stride) if is_transposed else 1
    work = places * ((fan_in + 8) * (fan_out + 8) * math.prod(window) / 4 + 50 * fan_out * spread)
    work += 2500 * groups  # In float64 the CPU loops over them.
    return affordable(draw, draw.call(lines(padded, code), setup=setup), work)


GENERATORS = [
    *family(_convolution, ["conv2d"], "nn.functional.", weight=5),
    *family(_convolution, ["conv1d", "conv3d", "conv_transpose2d"], "nn.functional.", weight=3),
    *family(_convolution, ["conv_transpose1d", "conv_transpose3d"], "nn.functional.", weight=2),
]
