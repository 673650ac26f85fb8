"""Attention in its other forms: with its projections, and compiled from a score function."""

from __future__ import annotations

from ...calls import Call, Generator
from ...draws import Draw
from .common import HALVES, affordable, applied, kernel, lines, switch

# Each is written for indices `b`, `h`, `i` and `j`, so that a plain reference can use it too.
_SCORES = {
    "none": "",
    "relative": "s + (j - i) / 64",
    "alibi": "s - (i - j).abs() * (h + 1) / 32",
    "capped": "2 * (s / 2).tanh()",
    "per-batch": "s * (b + 1) / 2",
    "very-negative": "s - 120",
    "table": "s + table[j]",
}
_MASKS = {  # Each leaves every row a key.
    "none": "",
    "causal": "j <= i",
    "window": "(j - i % {keys}).abs() <= 20",
    "documents": "i % {keys} // 50 == j // 50",
    "prefix": "(j <= i) | (j < 40)",
    "per-head": "j <= i * (h + 1)",
    "per-batch": "j * (b + 1) < {keys}",
}


def _multi_head(draw: Draw) -> Call:
    dtype, heads = draw.dtype(), draw.pick("heads", (2, 1, 4, 3))
    width, batch = heads * draw.pick("head_size", (8, 16, 32, 64, 5)), draw.size("batch", 9)
    length, is_self = draw.size("length", 129), not draw.flag("cross")
    keys = length if is_self else draw.size("keys", 129)
    draw.array("x", (batch, length, width), dtype, "normal")
    memory = "x" if is_self else draw.array("memory", (batch, keys, width), dtype, "normal").name
    draw.array("w", (4 * width, width), dtype, f"normal / {width**0.5:.1f}")
    draw.array("bias", (4 * width,), dtype, "normal / 4")
    options: dict[str, object] = {"need_weights": draw.flag("need_weights")}
    if options["need_weights"]:
        options["average_attn_weights"] = not draw.flag("weights_per_head")
    hidden = f"(uniform < 0.4) & (ramp % {keys} > 0)"  # The first key is always seen.
    if draw.flag("attn_mask"):
        options["attn_mask"] = draw.array("mask", (length, keys), "bool", hidden)
    if draw.flag("key_padding_mask"):
        options["key_padding_mask"] = draw.array("padding", (batch, keys), "bool", hidden)
    # Only inference takes the fused path.
    is_inference, zero = draw.flag("inference"), switch(draw, "add_zero_attn", plain=0.7)
    layer = applied(
        "torch.nn.MultiheadAttention", width, heads, add_zero_attn=zero, batch_first=True
    )
    names = '"in_proj_weight", "out_proj.weight", "in_proj_bias", "out_proj.bias"'
    arguments = f"(x, {memory}, {memory})", applied("dict", **options)
    code = lines(
        f"layer = {layer}.train({not is_inference})",
        f"weights = dict(zip([{names}], [*w.split({3 * width}), *bias.split({3 * width})]))",
        applied("y = torch.func.functional_call", "layer", "weights", *arguments),
        f"return y[:{1 + bool(options['need_weights'])}]",
    )
    work = batch * (length * keys * (width + 50 * heads) + (length + keys) * 2 * width * width)
    return affordable(draw, draw.call(code, not is_inference), work)


def _flex(draw: Draw) -> Call:
    dtype = draw.dtype((*HALVES, "float32"))
    batch, heads = draw.size("batch", 3, stretches=False), draw.size("heads", 4, stretches=False)
    groups, width = (
        draw.pick("groups", (1, 2, 3, 4)),
        draw.pick("head_size", (64, 16, 40, 128, 256)),
    )
    value_width = draw.pick("value_size", (width, 32, 128), plain=0.6)
    # Few queries have a kernel of their own.
    keys = draw.size("keys", 513, plain=128, stretches=False)
    queries = (
        draw.size("queries", 257, plain=128, stretches=False) if draw.flag("unequal") else keys
    )
    draw.array("q", (batch, heads * groups, queries, width), dtype, "normal")
    lead = 1 if draw.flag("keys_shared_by_batch", plain=0.6) else batch
    draw.array("k", (lead, heads, keys, width), dtype, "normal")
    draw.array("v", (lead, heads, keys, value_width), dtype, "normal")
    score, kept = draw.pick("score_mod", _SCORES), draw.pick("mask", _MASKS).format(keys=keys)
    if "table" in score:
        draw.array("table", (keys,), "float32", "normal")
    scale = draw.pick("scale", (None, 0.0625), plain=0.5)
    options: dict[str, object] = {"scale": scale, "enable_gqa": groups > 1 or None}
    if score:
        options["score_mod"] = f"lambda s, b, h, i, j: {score}"
    if kept:
        sizes = batch, heads * groups, queries, keys
        block = draw.pick("block_size", (None, 256), plain=0.6)
        function = f"lambda b, h, i, j: {kept}"
        made = applied("create_block_mask", function, *sizes, "q.device", BLOCK_SIZE=block)
        options["block_mask"] = made
    reference = lines(
        "q, k, v = (t.double().repeat_interleave(q.size(1) // t.size(1), 1) for t in (q, k, v))",
        f"s = q @ k.mT * {scale or f'{width} ** -0.5'}",
        "b, h, i, j = torch.meshgrid(*map(torch.arange, s.shape), indexing='ij')"
        * bool(score or kept),
        f"s = {score}" * bool(score),
        f"s = s.masked_fill(~({kept}), -torch.inf)" * bool(kept),
        "return s.softmax(-1) @ v",
    )
    call = draw.call(
        applied("torch.compile(flex_attention, dynamic=False)", "q", "k", "v", **options),
        draw.on_gpu,  # The CPU has no backward pass.
        reference=reference,
        setup="from torch.nn.attention.flex_attention import create_block_mask, flex_attention",
    )
    draw.require(batch * heads * groups * queries * keys <= 4_000_000)
    return call


GENERATORS = [
    kernel("nn.MultiheadAttention", _multi_head, weight=2),
    Generator("nn.attention.flex_attention", _flex, "program", weight=3),
]
