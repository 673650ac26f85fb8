"""Pooling."""

from __future__ import annotations

import math

from ...calls import Call
from ...draws import Draw
from .common import FULL, HALVES, affordable, applied, family, lines, per_axis, sides, switch

_DISTINCT = {"float16": 2048, "bfloat16": 256}  # Whole numbers that each holds.


def _lead(draw: Draw) -> tuple[int, ...]:
    channels = draw.size("channels", 65)
    return (channels,) if draw.flag("unbatched", plain=0.8) else (draw.size("batch", 9), channels)


def _maxima(draw: Draw, name: str, lengths: list[int], **options: object) -> Call:
    """Ties leave open which place wins, so only planes without any are differentiated."""
    dtype, rank, shape = draw.dtype(), len(lengths), (*_lead(draw), *lengths)
    is_distinct = math.prod(lengths) <= _DISTINCT.get(dtype, 2**24)
    values = f"uniform.flatten(-{rank}).sort(-1)[1].view({shape})" if is_distinct else "normal"
    if draw.flag("negative"):
        values = f"-({values}).abs()"
    draw.array("x", shape, dtype, values)
    if not draw.flag("return_indices"):
        return draw.call(applied(f"F.{name}", "x", **options), is_distinct)
    pooled = applied(f"y, at = F.{name}", "x", **options, return_indices=True)
    found = f"x.detach().flatten(-{rank}).gather(-1, at.flatten(-{rank})).view(y.shape)"
    return draw.call(lines(pooled, f"return y, {found}"), is_distinct)


def _windowed(name: str, draw: Draw) -> Call:
    rank, kind = int(name[-2]), name.partition("_")[0]
    window = per_axis(draw, "kernel", (2, 1, 3, 4, 5, 7)[: 6 if rank < 3 else 4], rank)
    options: dict[str, object] = {"kernel_size": window, "ceil_mode": switch(draw, "ceil_mode")}
    if draw.flag("strided"):
        options["stride"] = per_axis(draw, "stride", (1, 2, 3, 4), rank)
    dilation = (1,) * rank
    if kind == "max" and draw.flag("dilated"):
        options["dilation"] = dilation = per_axis(draw, "dilation", (2, 3, 1), rank)
    if kind != "lp" and draw.flag("padded"):
        padding = per_axis(draw, "padding", (1, 2, 3, 0), rank)
        options["padding"] = tuple(min(pad, size // 2) for pad, size in zip(padding, window))
    lengths = [n + (k - 1) * gap for n, k, gap in zip(sides(draw, rank), window, dilation)]
    if kind == "max":
        call = _maxima(draw, name, lengths, **options)
        return affordable(draw, call, call.elements * math.prod(window))
    if kind == "lp":
        options["kernel_size"] = window if rank > 1 else window[0]
        options["norm_type"] = draw.pick("norm_type", (2, 1, 3, 1.5))
    else:
        options["count_include_pad"] = False if draw.flag("excluding_padding") else None
        if rank > 1:
            options["divisor_override"] = draw.pick("divisor_override", (None, 1, 3), plain=0.4)
    dtype = draw.dtype()
    draw.array("x", (*_lead(draw), *lengths), dtype, "uniform + 0.5" if kind == "lp" else "normal")
    # In three dimensions, overlapping windows add their gradients in the input's own dtype.
    is_exact = dtype in FULL or rank < 3 or "stride" not in options or math.prod(window) <= 8
    call = draw.call(applied(f"F.{name}", "x", **options), is_exact)
    return affordable(draw, call, call.elements * math.prod(window))


def _adaptive(name: str, draw: Draw) -> Call:
    rank = int(name[-2])
    lengths = sides(draw, rank)
    if ratio := draw.pick("ratio", {"fixed": 0, "half": 0.5, "most": 0.75, "more": 1.5}, 0.4):
        output = tuple(math.ceil(length * ratio) for length in lengths)
    else:
        output = per_axis(draw, "output_size", (2, 1, 3, 5, 7), rank)
    # Gradients are added atomically, and in the input's own dtype.
    overlap = math.prod(math.ceil(out / length) for out, length in zip(output, lengths))
    draw.require(draw.dtype() not in HALVES or overlap <= 16)
    if "max" in name:
        call = _maxima(draw, name, lengths, output_size=output)
    else:
        draw.array("x", (*_lead(draw), *lengths), draw.dtype(), "normal + 1")
        call = draw.call(applied(f"F.{name}", "x", output))
    return affordable(draw, call, 50 * call.elements * math.prod(output) / math.prod(lengths))


def _unpool(name: str, draw: Draw) -> Call:
    rank, size = int(name[-2]), draw.pick("kernel", (2, 3))
    shape = (*_lead(draw), *(length + size - 1 for length in sides(draw, rank)))
    draw.array("x", shape, draw.dtype(FULL), "shuffled")
    pooled = f"*F.max_pool{rank}d(x, {size}, return_indices=True)"
    return draw.call(applied(f"F.{name}", pooled, size, output_size=f"x.shape[-{rank}:]"))


def _ranks(*kinds: str) -> list[str]:
    return [f"{kind}{rank}d" for kind in kinds for rank in (1, 2, 3)]


GENERATORS = [
    *family(_windowed, ("avg_pool2d", "max_pool2d"), "nn.functional.", weight=3),
    *family(_windowed, ("avg_pool3d", "max_pool3d"), "nn.functional.", weight=2),
    *family(_windowed, ("avg_pool1d", "max_pool1d", "lp_pool1d", "lp_pool2d"), "nn.functional."),
    *family(_adaptive, _ranks("adaptive_avg_pool", "adaptive_max_pool"), "nn.functional."),
    *family(_unpool, ("max_unpool2d", "max_unpool3d"), "nn.functional."),
]
