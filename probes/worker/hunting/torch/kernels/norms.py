"""Normalisations, and softmax."""

from __future__ import annotations

import math

from ...calls import Call
from ...draws import Draw
from .common import HALVES, applied, cudnn_switch, family, kernel, lines, shape_and_axis, sides

_SPREADS = {"ordinary": "normal", "off-centre": "normal + 5", "wide": "normal * 300"}
# With fewer, the output hardly depends on the input, and its gradient is what rounding leaves.
_LEAST_NORMALISED = 4


def _affine(
    draw: Draw, names: tuple[str, ...], shape: tuple[int, ...], dtype: str
) -> dict[str, str]:
    present = [name for name in names if draw.flag(name)]
    return {name: draw.array(name, shape, dtype, "normal").name for name in present}


def _eps(draw: Draw) -> float:
    return draw.pick("eps", (1e-5, 1e-3, 0.5, 1e-8), plain=0.5)


def _over_rows(name: str, draw: Draw) -> Call:
    dtype, lead = draw.dtype(), [draw.size("rows", 257)]
    if draw.flag("batched"):
        lead.insert(0, draw.size("batch", 5))
    step = draw.pick("width_multiple", (1, 8))
    shape: tuple[int, ...] = (draw.size("width", 1025, _LEAST_NORMALISED, step, plain=8),)
    if draw.flag("two_axes", plain=0.6):
        shape = (draw.size("height", 9), *shape)
    draw.array("x", (*lead, *shape), dtype, _SPREADS)
    affine = _affine(
        draw, ("weight", "bias") if name == "layer_norm" else ("weight",), shape, dtype
    )
    return draw.call(
        applied(f"F.{name}", "x", f"x.shape[-{len(shape)}:]", **affine, eps=_eps(draw))
    )


def _image(draw: Draw, least_rank: int) -> list[int]:
    rank = draw.pick("rank", [rank for rank in (2, 1, 3, 0) if rank >= least_rank])
    return sides(draw, rank) if rank else []


def _group_norm(draw: Draw) -> Call:
    dtype, groups = draw.dtype(), draw.size("groups", 33)
    shape = (draw.size("batch", 17), groups * draw.size("group_channels", 33), *_image(draw, 0))
    draw.require(math.prod(shape[1:]) >= _LEAST_NORMALISED * groups)
    draw.array("x", shape, dtype, _SPREADS)
    affine = _affine(draw, ("weight", "bias"), shape[1:2], dtype)
    code = applied("F.group_norm", "x", groups, **affine, eps=_eps(draw))
    # The CPU cannot differentiate a bias that has no weight.
    affine.setdefault("weight", "x.new_ones(x.size(1))")
    return draw.call(code, reference=applied("F.group_norm", "x", groups, **affine, eps=_eps(draw)))


def _over_channels(name: str, draw: Draw) -> Call:
    dtype, is_batch = draw.dtype(), name == "batch_norm"
    shape = (draw.size("batch", 33), draw.size("channels", 129), *_image(draw, 1 - is_batch))
    draw.require(math.prod(shape[2:]) * (shape[0] if is_batch else 1) >= _LEAST_NORMALISED)
    draw.array("x", shape, dtype, _SPREADS)
    kind = "float32" if dtype in HALVES and draw.flag("float32_parameters") else dtype
    options: dict[str, object] = {**_affine(draw, ("weight", "bias"), shape[1:2], kind)}
    mode = draw.pick("mode", ("training", "tracking", "evaluation"))
    options["training" if is_batch else "use_input_stats"] = mode != "evaluation"
    options["eps"], setup = _eps(draw), cudnn_switch(draw)
    if mode == "training":
        return draw.call(applied(f"F.{name}", "x", None, None, **options), setup=setup)
    draw.array("mean", shape[1:2], kind, "normal", gradient=False)
    draw.array("var", shape[1:2], kind, "uniform + 0.5", gradient=False)
    momentum = draw.pick("momentum", (None, 0.9, 1.0))
    code = applied(f"F.{name}", "x", "mean", "var", **options, momentum=momentum)
    if mode == "tracking":
        # Updating a view whose elements share memory has no one answer.
        is_shared = any("broadcast" in str(draw.chosen[f"{x}.layout"]) for x in ("mean", "var"))
        copies = "mean, var = mean.contiguous(), var.contiguous()" * is_shared
        code = lines(copies, f"return {code}, mean, var")
    return draw.call(code, setup=setup)


def _local_response_norm(draw: Draw) -> Call:
    shape = (draw.size("batch", 9), draw.size("channels", 65), *_image(draw, 1))
    draw.array("x", shape, draw.dtype(("float32", "float64")), "normal")
    size, alpha = draw.pick("size", (2, 1, 3, 5)), draw.pick("alpha", (1.0, 0.1))
    return draw.call(applied("F.local_response_norm", "x", size, alpha, k=draw.pick("k", (1, 2))))


def _weight_norm(draw: Draw) -> Call:
    dtype, shape = draw.dtype(), draw.shape((2, 3, 4), least=_LEAST_NORMALISED)
    axis = draw.pick("dim", {"first": 0, "last": len(shape) - 1, "second": 1})
    draw.array("v", shape, dtype, "normal + 3")
    draw.array("g", [size if i == axis else 1 for i, size in enumerate(shape)], dtype, "normal")
    return draw.call(f"torch._weight_norm(v, g, {axis})")


def _softmax(name: str, draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(), shape_and_axis(draw)
    values = {
        "ordinary": "normal",
        "peaked": "normal * 30",
        "far-below-zero": "normal - 200",
        "far-above-zero": "normal + 200",
    }
    if name == "softmax":
        values["masked"] = f"xp.where(uniform.sort({axis})[1] % 2 == 0, normal, -xp.inf)"
    draw.array("x", shape, dtype, values)
    code = reference = f"x.{name}({axis})"
    if dtype in HALVES and draw.flag("to_float32"):
        code = f"x.{name}({axis}, dtype=torch.float32)"
    # Long rows have probabilities far below any tolerance, unless they are scaled up.
    factor = f" * {min(shape[axis], 1024)}" * (name == "softmax" and shape[axis] > 1025)
    return draw.call(code + factor, reference=reference + factor)


GENERATORS = [
    *family(_over_rows, ("layer_norm", "rms_norm"), "nn.functional.", weight=5),
    *family(_over_channels, ["batch_norm"], "nn.functional.", weight=3),
    *family(_over_channels, ["instance_norm"], "nn.functional."),
    *family(_softmax, ("softmax", "log_softmax"), weight=2),
    kernel("nn.functional.group_norm", _group_norm, weight=3),
    kernel("nn.functional.local_response_norm", _local_response_norm),
    kernel("_weight_norm", _weight_norm),
]
