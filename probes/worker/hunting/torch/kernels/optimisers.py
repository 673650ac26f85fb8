"""Operations on lists of tensors, and the optimisers that are built from them."""

from __future__ import annotations

from typing import Mapping, Sequence

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, affordable, applied, family, lines, switch

_AWAY_FROM_ZERO = "(uniform + 0.5) * normal.sign()"
_DECAY = {"weight_decay": (0, 0.25), "maximize": (None, True)}
_ADAM = {"betas": (None, (0.5, 0.75)), "eps": (None, 0.1), **_DECAY}
_OPTIONS: Mapping[str, Mapping[str, Sequence[object]]] = {
    "Adam": {**_ADAM, "amsgrad": (None, True)},
    "AdamW": {**_ADAM, "amsgrad": (None, True)},
    "SGD": {"momentum": (None, 0.75), "dampening": (None, 0.5), **_DECAY},
    "Adagrad": {"lr_decay": (None, 0.5), "initial_accumulator_value": (None, 1.0), **_DECAY},
    "RMSprop": {"momentum": (0, 0.5), "centered": (None, True), "alpha": (0.75,), **_DECAY},
}
# `xs` and `ys` are lists, of which `x` and `y` are each a member: the call, and what it means.
_FOREACH = {
    "add": {
        "list": ("xs, ys, alpha=2", "x + 2 * y"),
        "scalar": ("xs, 3", "x + 3"),
        "scalars": ("xs, list(range(len(xs)))", "x + i"),
    },
    "mul": {"list": ("xs, ys", "x * y"), "tensor": ("xs, a.new_tensor(3)", "x * 3")},
    "div": {"list": ("xs, ys", "x / y"), "scalar": ("xs, 4", "x / 4")},
    "addcmul": {"scalar": ("xs, ys, ys, 2", "x + 2 * y * y")},
    "addcdiv": {"scalars": ("xs, xs, ys, list(range(len(xs)))", "x + i * x / y")},
    "lerp": {"scalar": ("xs, ys, 0.75", "x.lerp(y, 0.75)"), "list": ("xs, ys, ys", "x.lerp(y, y)")},
    "maximum": {"list": ("xs, ys", "x.maximum(y)")},
    "copy": {"list": ("xs, ys", "y")},
    "max": {"list": ("xs", "x.max()")},
    "norm": {
        "2": ("xs", "x.norm()"),
        "1": ("xs, 1", "x.norm(1)"),
        "infinite": ("xs, torch.inf", "x.abs().max()"),
    },
}


def _step(name: str, draw: Draw) -> Call:
    ways = ["foreach", *["fused"] * (name != "RMSprop" and not (draw.on_gpu and name == "Adagrad"))]
    way = draw.pick("implementation", ways)
    dtype, shape = draw.dtype(dtypes.FLOATS if way == "fused" else FULL), draw.shape((1, 2, 4))
    weight = draw.array("weight", shape, dtype, "uniform - 0.5", gradient=False)
    draw.require("broadcast" not in weight.layout)
    # The decay cannot cancel these, which would leave the direction of a step to rounding.
    draw.array("gradient", shape, dtype, "(uniform + 1) * normal.sign()", gradient=False)
    options = {key: draw.pick(key, values) for key, values in _OPTIONS[name].items()}
    if name == "SGD" and options["momentum"] and not options["dampening"]:
        options["nesterov"] = switch(draw, "nesterov")
    if "Adam" in name and dtype not in FULL:
        options["eps"] = 0.1  # A half cannot hold the usual one.
    copies = draw.pick("parameters", (1, 3, 40, 120), plain=0.3)
    capturable = "Adam" in name and draw.on_gpu and draw.flag("capturable", plain=0.5)
    # The oracle runs the same code, and on the CPU it then takes the plain loop.
    options[way] = "weight.is_cuda" if draw.on_gpu else True
    options["capturable"] = "weight.is_cuda" if capturable else None
    code = lines(
        f"ps = [*(weight.clone() for _ in range({copies - 1})), weight]",
        applied(f"optimiser = torch.optim.{name}", "ps", lr=0.25, **options),
        "for factor in (2, 1, 1.5):",
        "    for p in ps:",
        "        p.grad = torch.empty_like(p).copy_(gradient * factor)",
        "    optimiser.step()",
        "return ps[0], ps[-1]",
    )
    call = draw.call(code, precision="float32")
    return affordable(draw, call, 50 * copies * weight.elements)


def _foreach(name: str, draw: Draw) -> Call:
    dtype, shape = draw.dtype(), draw.shape((1, 2, 3))
    arguments, meaning = draw.pick("form", _FOREACH[name])
    a = draw.array("a", shape, dtype, "normal", gradient=False)
    draw.array("b", shape, dtype, _AWAY_FROM_ZERO, gradient=False)
    # A launch takes a limited number of tensors, and a limited number of their chunks.
    count = draw.pick("tensors", (1, 2, 37, 70, 130))
    lists = f"xs, ys = ([t[i % len(t):] for i in range({count})][::-1] for t in (a, b))"
    is_reduction = name in ("norm", "max")
    result = f"zs = torch._foreach_{name}({arguments})"
    if name == "copy" or (not is_reduction and draw.flag("in_place")):
        result = f"zs = xs = [x.clone() for x in xs]\ntorch._foreach_{name}_({arguments})"
    each = f"zs = [{meaning} for i, (x, y) in enumerate(zip(xs, ys))]"
    ending = "return torch.stack(zs)" if is_reduction else "return torch.cat(zs)"
    call = draw.call(lines(lists, result, ending), reference=lines(lists, each, ending))
    return affordable(draw, call, 100 * count * a.elements)


GENERATORS = [*family(_step, _OPTIONS, "optim."), *family(_foreach, _FOREACH, "_foreach_")]
