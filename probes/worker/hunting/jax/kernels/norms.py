"""Norms, softmax and losses as models write them. XLA fuses each into one or two kernels."""

from __future__ import annotations

from ...calls import Call, Generator
from ...draws import Draw
from ..writing import REALS, jitted

_WIDENED = 'h = x.astype(jnp.promote_types(x.dtype, "float32"))'


def _norm(draw: Draw) -> Call:
    dtype, rows, width = draw.dtype(), draw.size("rows", 257), draw.size("width", 1025, least=4)
    rms = "h * lax.rsqrt((h * h).mean(-1, keepdims=True) + 1e-3)"
    forms = {
        "layer": ((rows, width), "jax.nn.standardize(h, -1, epsilon=1e-2)"),
        "rms": ((rows, width), rms),
        "batch": ((rows, 4, width), "jax.nn.standardize(h, (0, 1), epsilon=1e-2)"),
        "group": ((rows, 2, 3, width), "jax.nn.standardize(h, (1, 3), epsilon=1e-2)"),
        "two-pass": (
            (rows, width),
            "(h - h.mean(-1, keepdims=True)) / jnp.sqrt(h.var(-1, keepdims=True) + 1e-2)",
        ),
    }
    shape, normed = draw.pick("form", forms)
    draw.array("x", shape, dtype, {"ordinary": "normal", "large": "normal * 30"})
    if draw.flag("affine"):
        draw.array("w", (2, width), dtype, "normal")
        normed = f"{normed} * w[0] + w[1]"
    return jitted(draw, f"{_WIDENED}\nreturn ({normed}).astype(x.dtype)")


def _softmax(draw: Draw) -> Call:
    dtype, rows, width = draw.dtype(), draw.size("rows", 257), draw.size("width", 1025)
    values = {"ordinary": "normal", "large": "normal * 10", "far-below-zero": "normal - 100"}
    draw.array("x", (rows, width), dtype, values)
    forms = {
        "softmax": "jax.nn.softmax(h)",
        "columns": "jax.nn.softmax(h, 0)",
        "log": "jax.nn.log_softmax(h)",
        "causal": "jax.nn.softmax(jnp.where(jnp.tri(*h.shape, dtype=bool), h * 0.5, -np.inf))",
        "where": "jax.nn.softmax(h, where=jnp.arange(h.shape[1]) % 3 != 1)",
        "cross-entropy": "jnp.take_along_axis(jax.nn.log_softmax(h), labels[:, None], 1)",
        "one-hot": "(jax.nn.log_softmax(h) * jax.nn.one_hot(labels, h.shape[1])).sum(1)",
    }
    code = draw.pick("form", forms)
    if "labels" in code:
        draw.array("labels", (rows,), "int32", f"integers(0, {width})")
    return jitted(draw, f"{_WIDENED}\nreturn {code}.astype(x.dtype)")


def _reduction(draw: Draw) -> Call:
    """Rows, columns and several at once each have an emitter of their own."""
    dtype = draw.dtype(REALS)
    shape = draw.size("outer", 65), draw.size("middle", 1025), draw.size("inner", 257)
    draw.array("x", shape, dtype, "normal" if "float" in dtype else "")
    axes = draw.pick("axes", ((2,), (1,), (0,), (0, 2), (1, 2), (0, 1), (0, 1, 2)))
    total = f"x.sum({axes}, {'None' if 'float' in dtype else 'x.dtype'})"
    forms = {
        "sum": total,
        "max": f"x.max({axes})",
        "argmax": f"x.argmax({axes[0]})",
        "siblings": f"{total}, x.min({axes}), x + x",
        "transposed": f"x.transpose(2, 0, 1).max({axes}), x.transpose(0, 2, 1)",
        "any": f"(x > 2).any({axes}), (x > 2).sum({axes}, 'int32')",
    }
    return jitted(draw, draw.pick("form", forms))


GENERATORS = [
    Generator("nn.standardize", _norm, "kernel", 3),
    Generator("nn.softmax", _softmax, "kernel", 3),
    Generator("lax.reduce", _reduction, "kernel", 4),
]
