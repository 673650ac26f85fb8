"""Attention. Every query keeps a key, since a row with none has no one right answer."""

from __future__ import annotations

import functools
import re

from ...calls import Call, Generator
from ...draws import Draw
from ...dtypes import FLOATS
from ..writing import HALVES, jitted

_SCORES = {
    "ordinary": ("normal", "normal"),
    "far-below-zero": ("normal * 0.3 + 4", "normal * 0.3 - 4"),
    "far-above-zero": ("normal * 0.3 + 4", "normal * 0.3 + 4"),
}
_WINDOWS = {"none": None, "left": (3, 0), "far-left": (70, 0), "own": (0, 0), "both": (5, 2)}


def _attention(implementation: str, draw: Draw) -> Call:
    is_cudnn = implementation == "cudnn"
    draw.require(draw.on_gpu or not is_cudnn)
    dtype = draw.dtype(HALVES if is_cudnn else FLOATS)
    window = draw.pick("window", _WINDOWS, 0.6)
    batch, heads = draw.size("batch", 4), draw.size("heads", 4)
    query_heads = heads * draw.pick("group", (1, 2, 4, 3), 0.3)
    widths = (64, 8, 16, 32, 40, 72, 96, 128, 256)
    width = draw.pick("width", widths if is_cudnn else (8, 1, 7, 33, 64))
    has_bias, has_mask = draw.flag("bias", 0.3), draw.flag("mask", 0.3)
    # With either, cuDNN's backward pass takes only even lengths.
    step = 2 if is_cudnn and (has_bias or has_mask) and not draw.flag("odd", 0.4) else 1
    # JAX makes a window's mask from a Python range.
    queries = draw.size("queries", 257, step=step, stretches=not window)
    queries = 1 if step == 1 and draw.flag("one query", 0.7) else queries
    keys = queries if window else draw.size("keys", 257, step=step)
    # By that name it stays plain in a huge call, whose zeros would at last outweigh any score.
    of_queries, of_keys = draw.pick("scores.values", _SCORES, 0.4)
    draw.array("q", (batch, queries, query_heads, width), dtype, of_queries)
    draw.array("k", (batch, keys, heads, width), dtype, of_keys)
    draw.array("v", (batch, keys, heads, width), dtype, "normal")
    shared = {"all": (1, 1), "batch": (1, query_heads), "heads": (batch, 1)}
    shared["none"] = batch, query_heads
    arguments = ["q", "k", "v"]
    if has_bias:
        shape = (*draw.pick("bias shared by", shared), queries, keys)
        draw.array("bias", shape, dtype, {"ordinary": "normal", "far-below-zero": "normal - 100"})
        arguments.append("bias=bias")
    if has_mask:
        kept = f"xp.eye({queries}, {keys}, dtype=bool) | (ramp % {keys} == 0)"
        shape = (*draw.pick("mask shared by", shared), queries, keys)
        draw.array("mask", shape, "bool", f"(uniform < 0.6) | {kept}")
        arguments.append("mask=mask")
    if draw.flag("causal") or (is_cudnn and window and window[1]):
        arguments.append("is_causal=True")
    if window:
        arguments.append(f"local_window_size={window}")
    if scale := draw.pick("scale", (None, 0.05, 0.125), 0.4):
        arguments.append(f"scale={scale}")
    code = "{}"
    lengths = draw.pick("lengths", ("none", "both", "keys", "queries"), 0.4)
    if lengths != "none":
        draw.array("n", (2, batch), "int32", f"uniform * [[{queries}], [{keys}]] + 1")
        if window or lengths != "queries":
            arguments.append(f"key_value_seq_lengths=n[{0 if window else 1}]")
        if window or lengths != "keys":
            arguments.append("query_seq_lengths=n[0]")
            # What the rows past a sequence's end hold is not specified.
            code = "jnp.where((jnp.arange(q.shape[1]) < n[0, :, None])[..., None, None], {}, 0)"
        # A huge call would have sequences of no length.
        draw.require(max(batch, queries, keys) < 2**22)
    opened = f"jax.nn.dot_product_attention({', '.join(arguments)}"
    tested = code.format(f'{opened}, implementation="{implementation}")')
    # Bare, its dozens of operations would each be compiled, which takes three times as long.
    inputs = ", ".join(re.findall(r"\b(q|k|v|bias|mask)\b(?!=)", opened) + ["n"] * ("n[" in opened))
    reference = f"jax.jit(lambda {inputs}: {code.format(opened + ')')})({inputs})"
    # JAX does its softmax in float32, whatever the dtype.
    return jitted(draw, tested, reference=reference, precision="float32")


GENERATORS = [
    Generator("nn.dot_product_attention", functools.partial(_attention, name), "kernel", weight)
    for name, weight in (("xla", 2), ("cudnn", 6))
]
