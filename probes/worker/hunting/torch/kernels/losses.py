"""Losses."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, HALVES, affordable, applied, family, kernel, lines, sides, switch, word

_LOGITS = {"ordinary": "normal", "peaked": "normal * 20", "far-below-zero": "normal - 100"}
_PROBABILITIES = "uniform * 0.9 + 0.05"
_MOST_HALF_TERMS = 20_000  # The sum beneath a mean is kept in the input's dtype, and may overflow.


def _reduction(draw: Draw) -> str:
    return word(draw, "reduction", ("none", "mean", "sum"))


def _classification(name: str, draw: Draw) -> Call:
    dtype, batch, classes = draw.dtype(), draw.size("batch", 129), draw.size("classes", 257, 2)
    rank = draw.pick("image_rank", (0, 1, 2), plain=0.3)
    image = sides(draw, rank) if rank else []
    x = draw.array("x", (batch, classes, *image), dtype, _LOGITS)
    options: dict[str, object] = {"reduction": _reduction(draw)}
    is_reduced = options["reduction"] != '"none"'
    draw.require(not (dtype == "float16" and is_reduced and x.elements > _MOST_HALF_TERMS))
    is_entropy = name == "cross_entropy"
    if is_entropy and draw.flag("soft_targets", plain=0.5):
        draw.array("target", x.shape, dtype, "normal.softmax(1)")
    elif ignored := draw.pick("ignore_index", {"none": "", "a-class": "1", "negative": "-100"}):
        # The first target always counts, so that a mean is defined.
        kept = f"xp.where(ramp % 3 == 1, {ignored}, integers(0, {classes}) // 2 * 2)"
        draw.array("target", (batch, *image), "int64", kept)
        options["ignore_index"] = ignored
    else:
        draw.array("target", (batch, *image), "int64", f"integers(0, {classes})")
    if draw.flag("weight"):
        options["weight"] = draw.array("weight", (classes,), dtype, "uniform + 0.5", False)
    if is_entropy:
        options["label_smoothing"] = draw.pick("label_smoothing", (None, 0.1, 1.0), plain=0.3)
    return draw.call(applied(f"F.{name}", "x", "target", **options))


def _pointwise(name: str, draw: Draw) -> Call:
    dtype, shape = draw.dtype(), draw.shape()
    options: dict[str, object] = {"reduction": _reduction(draw)}
    values: str | dict[str, str] = "normal"
    targets = "normal"
    if name.startswith("binary"):
        targets = draw.pick("targets", {"soft": "uniform", "hard": "uniform < 0.5"})
        values = _LOGITS if name.endswith("logits") else _PROBABILITIES
        for key in ("weight", "pos_weight")[: 1 + name.endswith("logits")]:
            if draw.flag(key):
                options[key] = draw.array(key, shape[-1:], dtype, "uniform + 0.5", False)
    elif name == "kl_div":
        options["log_target"] = switch(draw, "log_target")
        targets = "-uniform" if options["log_target"] else _PROBABILITIES
    elif name == "poisson_nll_loss":
        options["log_input"], options["full"] = not draw.flag("rates"), switch(draw, "full")
        values, targets = "uniform + 0.5", "integers(0, 6) + 0.5"
    elif name == "soft_margin_loss":
        targets = "normal.sign()"
    elif key := {"huber_loss": "delta", "smooth_l1_loss": "beta"}.get(name, ""):
        options[key] = draw.pick(key, (None, 0.25, 3.0))
    x = draw.array("x", shape, dtype, values)
    draw.array("target", shape, dtype, targets, gradient=targets == "normal")
    is_reduced = options["reduction"] != '"none"'
    draw.require(not (dtype == "float16" and is_reduced and x.elements > _MOST_HALF_TERMS))
    return draw.call(applied(f"F.{name}", "x", "target", **options))


def _multi_margin(draw: Draw) -> Call:
    dtype, batch = draw.dtype(dtypes.FLOATS if draw.on_gpu else FULL), draw.size("batch", 129)
    classes = draw.size("classes", 257, stretches=dtype not in HALVES)
    # Whole scores and a margin between them keep every term off the hinge.
    draw.array("x", (batch, classes), dtype, "integers(-3, 4)")
    draw.array("target", (batch,), "int64", f"integers(0, {classes})")
    weight = (
        draw.array("weight", (classes,), dtype, "uniform", False) if draw.flag("weight") else None
    )
    p, margin = draw.pick("p", (1, 2)), draw.pick("margin", (0.5, 2.5))
    options = {"p": p, "margin": margin, "weight": weight, "reduction": _reduction(draw)}
    return draw.call(applied("F.multi_margin_loss", "x", "target", **options), dtype not in HALVES)


def _ctc(draw: Draw) -> Call:
    dtype, batch, classes = draw.dtype(FULL), draw.size("batch", 33), draw.size("classes", 65, 2)
    labels = draw.size("labels", 65, stretches=False)
    # Enough for a blank between each two labels. A longer sum of logarithms loses its digits.
    steps = 2 * labels + draw.size("spare_steps", 65, stretches=False)
    draw.array("x", (steps, batch, classes), dtype, "normal")
    blank = draw.pick("blank", {"first": 0, "last": classes - 1})
    kind = draw.pick("index_dtype", ("int64", "int32"))
    draw.array("target", (batch, labels), kind, f"integers(0, {classes - 1}) + {int(not blank)}")
    count = f"torch.arange(x.size(1), dtype=torch.{kind})"
    inputs = f"{steps} - {count} % {2 if draw.flag('uneven_inputs') else 1}"
    lengths = f"{labels} - {count} % {labels + 1 if draw.flag('uneven_targets') else 1}"
    target = "target"
    if draw.flag("concatenated"):  # cuDNN takes these, in int32 and on the host.
        target = f"target.cpu()[torch.arange({labels}) < lengths[:, None]]"
        target += ".to(x.device)" * (kind == "int64")
    options = {"reduction": _reduction(draw), "zero_infinity": switch(draw, "zero_infinity")}
    loss = applied("F.ctc_loss", "x.log_softmax(2)", target, inputs, "lengths", blank, **options)
    code = lines(f"lengths = {lengths}", f"return {loss}")
    call = draw.call(code, precision="float16" if dtype == "float32" else "")
    return affordable(draw, call, 50 * steps * batch * (2 * labels + classes))


_POINTWISE = (
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "kl_div",
    "mse_loss",
    "huber_loss",
    "smooth_l1_loss",
    "poisson_nll_loss",
    "soft_margin_loss",
)
GENERATORS = [
    *family(_classification, ("cross_entropy", "nll_loss"), "nn.functional.", weight=2),
    *family(_pointwise, _POINTWISE, "nn.functional."),
    kernel("nn.functional.multi_margin_loss", _multi_margin),
    kernel("nn.functional.ctc_loss", _ctc, weight=2),
]
