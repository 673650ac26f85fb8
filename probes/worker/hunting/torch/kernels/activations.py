"""Activations that have options."""

from __future__ import annotations

from typing import Mapping, Sequence

from ...calls import Call
from ...draws import Draw
from .common import applied, family, kernel, resized, shape_and_axis

# Where an option is a threshold, every dtype holds it exactly.
_OPTIONS: Mapping[str, Mapping[str, Sequence[object]]] = {
    "softplus": {"beta": (None, 2, 0.25, -1, 64), "threshold": (None, 1, 0, 100, 1000)},
    "gelu": {"approximate": (None, '"tanh"')},
    "elu": {"alpha": (None, 0.5, 3.0), "inplace": (None, True)},
    "celu": {"alpha": (None, 0.5, 4.0), "inplace": (None, True)},
    "leaky_relu": {"negative_slope": (None, 0.5, -2.0, 0)},
    "hardtanh": {"min_val": (None, -3.0, 0.25), "max_val": (None, 0.5, 6.0)},
    "threshold": {"threshold": (0.5, -1.0), "value": (0, -7.0), "inplace": (None, True)},
    "softshrink": {"lambd": (None, 0, 2.0)},
    "hardshrink": {"lambd": (None, 0, 2.0)},
    "rrelu": {"lower": (None, 0.25), "upper": (None, 0.5)},
    "silu": {"inplace": (None, True)},
    "mish": {"inplace": (None, True)},
    "hardswish": {"inplace": (None, True)},
    "logsigmoid": {},
}


def _activation(name: str, draw: Draw) -> Call:
    draw.array("x", draw.shape(), draw.dtype())
    options = {key: draw.pick(key, values) for key, values in _OPTIONS[name].items()}
    given = "x.clone()" if options.get("inplace") else "x"
    return draw.call(applied(f"F.{name}", given, **options), elementwise=True)


def _prelu(draw: Draw) -> Call:
    dtype, shape = draw.dtype(), draw.shape((2, 3, 4))
    draw.array("x", shape, dtype, "normal")
    draw.array("weight", (shape[1] if draw.flag("per_channel") else 1,), dtype, "normal")
    return draw.call("F.prelu(x, weight)")


def _glu(draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(), shape_and_axis(draw)
    values = {"ordinary": "normal", "large": "normal * 50"}
    draw.array("x", resized(shape, axis, 2 * shape[axis]), dtype, values)
    return draw.call(f"F.glu(x, {axis})")


def _dropout(draw: Draw) -> Call:
    """Whichever values it drops, the others are scaled, and the gradient has the same gaps."""
    draw.array("x", draw.shape(), draw.dtype(), "uniform + 1", gradient=False)
    p = draw.pick("p", (0.5, 0.1, 0.9))
    code = f"""
        y = F.dropout(x.requires_grad_(), {p})
        (dx,) = torch.autograd.grad(y, x, x.detach())
        return [torch.where(y == 0, t + x, t * {1 - p:.1f}).detach() for t in (y, dx)]
    """
    return draw.call(code)


GENERATORS = [
    *family(_activation, _OPTIONS, "nn.functional."),
    kernel("nn.functional.prelu", _prelu),
    kernel("nn.functional.glu", _glu),
    kernel("nn.functional.dropout", _dropout),
]
