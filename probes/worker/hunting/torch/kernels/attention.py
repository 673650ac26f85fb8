"""Scaled dot-product attention, in each of its back ends."""

from __future__ import annotations

import functools
from typing import Sequence

from ... import dtypes, layouts
from ...calls import Call, Input
from ...draws import Draw
from .common import HALVES, affordable, applied, kernel, lines, switch
from .masks import draw_mask

_BACK_ENDS = {
    "default": "",
    "efficient": "EFFICIENT_ATTENTION",
    "cudnn": "CUDNN_ATTENTION",
    "flash": "FLASH_ATTENTION",
    "math": "MATH",
}
_HEADS = (8, 12, 16, 24, 32, 33, 40, 72, 80, 96, 128)
_WIDE_HEADS = (160, 192, 256, 320, 512)
_ARRAYS = ("bool", "additive", "float32")  # The kinds of mask that are inputs.
_BUILT_IN = ("none", "causal")
# A length is rounded up to a multiple of the first number, plus the second.
_TILES = {"any": (1, 0), "one-over": (32, 1), "whole": (64, 0)}


def _lengths(draw: Draw) -> tuple[int, int]:
    """Of the queries and of the keys."""
    tile, over = draw.pick("tiles", _TILES)

    def length(name: str) -> int:
        size = draw.size(name, 257, plain=8)
        return size + (over - size) % tile

    relation = draw.pick("lengths", ("equal", "unequal", "one-query"), plain=0.1)
    if relation == "equal":
        return length("length"), length("length")
    return (length("queries") if relation == "unequal" else 1), length("keys")


def _shifted_scores(draw: Draw, dtype: str, scale: float) -> str:
    """One feature moves every score alike, which softmax ignores, so no digits need be lost."""
    shifts = {"ordinary": 0, "very-negative": -120, "very-large": 120, "negative": -20}
    if dtype != "float32":
        shifts["vastly-negative"] = -2000
    if not (shift := draw.pick("scores", shifts, plain=0.4)):
        return ""
    pairs = f"((q, 8), (k, {shift / 8 / scale:.0f}))"
    return f"q, k = (F.pad(t[..., 1:], (1, 0), value=c) for t, c in {pairs})"


def _head_sizes(draw: Draw, back_end: str) -> tuple[int, int]:
    """Of the keys and of the values."""
    most = 256 if back_end in ("FLASH_ATTENTION", "CUDNN_ATTENTION") else 512
    step = 8 if back_end in ("EFFICIENT_ATTENTION", "CUDNN_ATTENTION") else 1

    def head_size(name: str) -> int:
        # A size gives way first in a call that is too large, so the wide ones are a choice.
        wide = draw.pick(f"wide_{name}", [0, *(n for n in _WIDE_HEADS if n <= most)], plain=0.5)
        return wide or draw.size(name, 128, step=step, plain=64, stretches=False, among=_HEADS)

    is_unlike = back_end != "FLASH_ATTENTION" and draw.flag("other_value_size", plain=0.6)
    return head_size("head_size"), head_size("value_size" if is_unlike else "head_size")


def _for_fused(each: Input) -> str:
    """Fused kernels refuse a last stride other than 1."""
    step = layouts.placement(each.layout, each.shape).strides[-1]
    is_refused = step != 1 or each.layout == "broadcast-last"
    return f"{each}.contiguous()" if is_refused else each.name


def _masks(back_end: str, dtype: str, queries: int, keys: int) -> list[str]:
    """The kinds that the back end takes."""
    if back_end == "FLASH_ATTENTION":
        return ["none", "causal"][: 1 + (queries == keys)]
    kinds = ["none", "causal", "bool", "additive"]
    if dtype in HALVES and back_end != "EFFICIENT_ATTENTION":
        kinds.append("float32")
    return [*kinds, "causal-lower-right"] if not back_end and queries <= keys else kinds


def _any_attention(draw: Draw) -> Call:
    offered = list(_BACK_ENDS) if draw.on_gpu else ["default", "math"]
    return _attention(draw, _BACK_ENDS[draw.pick("back_end", offered)])


def _fused_attention(back_end: str, masks: Sequence[str], draw: Draw) -> Call:
    """These have so many paths of their own that a choice among the rest would seldom get there."""
    if draw.on_gpu and back_end != "default":
        draw.taken["back_end"] = back_end  # No choice here, but a part of any trigger.
    return _attention(draw, _BACK_ENDS[back_end] if draw.on_gpu else "", masks)


def _attention(draw: Draw, back_end: str, only: Sequence[str] = ()) -> Call:
    """`only` narrows the kinds of mask."""
    is_fused, is_efficient = back_end not in ("", "MATH"), back_end == "EFFICIENT_ATTENTION"
    kinds = (*HALVES, "float32", "float64")
    dtype = draw.dtype(kinds[: 2 + is_efficient] if is_fused else kinds)
    batch, heads = draw.size("batch", 3, plain=1), draw.size("heads", 8)
    queries, keys = _lengths(draw)
    width, value_width = _head_sizes(draw, back_end)
    sharings = ["none", "expanded-over-heads", "expanded-over-batch", "grouped"]
    sharing = draw.pick("shared_keys", sharings[: 3 if is_efficient else 4])
    groups = draw.pick("groups", (2, 3, 4, 8)) if sharing == "grouped" else 1
    lead = {sharings[1]: (batch, 1), sharings[2]: (1, heads)}.get(sharing, (batch, heads))
    # A misaligned view can end a process, so most calls have none.
    views = draw.flag("views", plain=0.8 if only else 0.3)
    inputs = [
        draw.array("q", (batch, heads * groups, queries, width), dtype, "normal", views=views),
        draw.array("k", (*lead, keys, width), dtype, "normal", views=views),
        draw.array("v", (*lead, keys, value_width), dtype, "normal", views=views),
    ]
    masks = _masks(back_end, dtype, queries, keys)
    kind = draw.pick("mask", [each for each in masks if each in only or not only])
    if kind in _ARRAYS:
        draw.taken["mask"] = kind
    setup, mask, wide_mask = "from torch.nn.attention import SDPBackend, sdpa_kernel", None, None
    if kind == "causal-lower-right":
        setup += ", bias"
        mask = "bias.causal_lower_right(q.size(2), k.size(2))"
        wide_mask = f"torch.ones({queries}, {keys}, dtype=torch.bool).tril({keys - queries})"
    elif kind in _ARRAYS:
        array = draw_mask(draw, kind, (batch, heads * groups, queries, keys), dtype, views)
        mask = _for_fused(array) if is_fused else "mask"
        if draw.flag("mask.expanded", plain=0.6):
            mask += ".expand(*q.shape[:3], -1)"
        wide_mask = "mask.to(q.dtype)" if dtypes.is_inexact(array.dtype) else "mask"
    factor = draw.pick("scale", {"default": 1, "half": 0.5, "double": 2, "negative": -1}, 0.6)
    scale = round(factor / width**0.5, 4)
    shift = _shifted_scores(draw, dtype, scale)
    options = {
        "is_causal": kind == "causal" or None,
        "scale": None if factor == 1 else scale,
        "enable_gqa": sharing == "grouped" or None,
    }

    def attended(names: list[str], mask: str | None, back_end: str) -> str:
        if sharing.startswith("expanded"):
            names = [names[0], *(f"{name}.expand(*q.shape[:2], -1, -1)" for name in names[1:])]
        text = applied("return F.scaled_dot_product_attention", *names, attn_mask=mask, **options)
        return lines(
            shift, f"with sdpa_kernel(SDPBackend.{back_end}):\n    " * bool(back_end) + text
        )

    tested = [_for_fused(each) if is_fused else each.name for each in inputs]
    call = draw.call(
        attended(tested, mask, back_end),
        reference=attended(["q", "k", "v"], wide_mask, "MATH"),
        setup=lines(setup, _determinism(draw)),
    )
    # The reference copies shared keys out, which costs as much as some tens of queries.
    work = batch * heads * groups * (queries + 30) * keys * (width + value_width + 50)
    return affordable(draw, call, work)


def _determinism(draw: Draw) -> str:
    """Attention heeds it only where it is more than a warning."""
    return "torch.use_deterministic_algorithms(True)" if switch(draw, "deterministic", 0.8) else ""


_OPERATION = "nn.functional.scaled_dot_product_attention"
GENERATORS = [
    kernel(_OPERATION, _any_attention, weight=12),
    *(
        kernel(_OPERATION, functools.partial(_fused_attention, back_end, masks), weight)
        for back_end, masks, weight in (
            ("default", _ARRAYS, 6),
            ("efficient", _ARRAYS, 14),
            ("cudnn", _ARRAYS, 10),
            ("cudnn", _BUILT_IN, 16),  # It compiles for each shape, and so makes few calls.
            ("flash", _BUILT_IN, 4),
        )
    ),
]
