"""Convolution and pooling."""

from __future__ import annotations

import math
from typing import Mapping, NamedTuple, Sequence

from ... import dtypes
from ...calls import Call, Generator, Shape
from ...draws import Draw
from ..writing import FULL, HALVES, jitted, matmul_precision

_SIDES = {"valid": (0, 0), "both": (1, 1), "uneven": (0, 2), "wide": (3, 2), "negative": (-1, 1)}
_MOST_TAPS = 150  # That are not zero. Their sum then stays within int8, where cuDNN would saturate.


class _Geometry(NamedTuple):
    arguments: str
    image: Shape
    filter: Shape
    bias: Shape
    taps: int


def _each_axis(draw: Draw, name: str, rank: int, options: Sequence[int], plain: float) -> Shape:
    usual = draw.pick(name, options, plain)
    return (*[usual] * (rank - 1), draw.pick(f"last {name}", [usual, *options], 0.7))


def _lengths(draw: Draw, window: Shape, dilation: Shape) -> list[int]:
    """Each has room for a window."""
    most = (257, 33, 9)[len(window) - 1]
    spans = [(size - 1) * step for size, step in zip(window, dilation)]
    return [draw.size(f"side{i - len(spans)}", most) + span for i, span in enumerate(spans)]


def _geometry(draw: Draw, kinds: Sequence[str] = ("none", "features", "batch")) -> _Geometry:
    rank = draw.pick("rank", (2, 1, 3), 0.3)
    kind = draw.pick("grouping", kinds)
    groups = 1 if kind == "none" else draw.pick("groups", (2, 3, 4, 8, 32))
    most = (64 if rank < 3 else 16) // min(groups, 4)
    channels, features = draw.size("channels", most), draw.size("features", most, stretches=False)
    window = _each_axis(draw, "window", rank, (1, 3, 2, 5, 4, 7)[: 6 if rank < 3 else 3], 0)
    strides = _each_axis(draw, "stride", rank, (1, 2, 3), 0.3)
    dilation = _each_axis(draw, "dilation", rank, (1, 2, 3), 0.6)
    spread = draw.pick("lhs_dilation", (1, 2, 3), 0.7)
    paddings: dict[str, object] = {name: [sides] * rank for name, sides in _SIDES.items()}
    if spread == 1:
        paddings.update(same="SAME", same_lower="SAME_LOWER")
    arguments = [str(strides), repr(draw.pick("padding", paddings))]
    if spread > 1:
        arguments.append(f"lhs_dilation={(spread,) * rank}")
    if max(dilation) > 1:
        arguments.append(f"rhs_dilation={dilation}")
    if groups > 1:
        arguments.append(f"{'batch' if kind == 'batch' else 'feature'}_group_count={groups}")
    space = "DHW"[-rank:]
    images = {"NCHW": f"NC{space}", "NHWC": f"N{space}C", "CHWN": f"C{space}N"}
    filters = {"OIHW": f"OI{space}", "HWIO": f"{space}IO", "OHWI": f"O{space}I"}
    image = draw.pick("image order", images)
    weights = draw.pick("filter order", {**filters, "IOWH": f"IO{space[::-1]}"})
    output = draw.pick("output order", {"same": image, **images}, 0.6)
    arguments.append(f"dimension_numbers={(image, weights, output)}")

    def laid_out(order: str, sizes: Mapping[str, int], lengths: Sequence[int]) -> Shape:
        return tuple({**sizes, **dict(zip(space, lengths))}[letter] for letter in order)

    batch = draw.size("batch", 17) * (groups if kind == "batch" else 1)
    sizes = {"N": batch, "C": channels * (groups if kind == "features" else 1)}
    return _Geometry(
        ", ".join(arguments),
        laid_out(image, sizes, _lengths(draw, window, dilation)),
        laid_out(weights, {"O": features * groups, "I": channels}, window),
        laid_out(output, {"N": 1, "C": features * groups}, [1] * rank),
        channels * math.prod(window),
    )


def _floating(draw: Draw) -> Call:
    dtype, geometry = draw.dtype((*dtypes.FLOATS, "complex64")), _geometry(draw)
    draw.array("x", geometry.image, dtype, "normal")
    draw.array("w", geometry.filter, dtype, f"normal * {geometry.taps**-0.5:.3g}")
    argument, precision = matmul_precision(draw, dtype)
    if is_widened := dtype in HALVES and draw.flag("float32 output", 0.6):
        argument += ', preferred_element_type=jnp.promote_types(x.dtype, "float32")'
    code = f"lax.conv_general_dilated(x, w, {geometry.arguments}{argument})"
    # XLA gives these to cuDNN along with the convolution.
    epilogues = {"none": "{}", "bias": "{} + b", "scale": "{} * 0.5 + b"}
    if dtype != "complex64":
        epilogues.update({name: f"jax.nn.{name}({{}} + b)" for name in ("relu", "elu", "relu6")})
    epilogue = draw.pick("epilogue", epilogues, 0.5)
    if "b" in epilogue:
        draw.array("b", geometry.bias, dtype, "normal")
    is_smooth = "relu" not in epilogue and not is_widened
    return jitted(draw, epilogue.format(code), is_smooth, untuned=0.2, precision=precision)


def _integral(draw: Draw) -> Call:
    dtype = draw.pick("dtype", ("int8", "int32", "uint8"), 0.75)
    geometry = _geometry(draw, ("none", "features"))
    low = 0 if dtype == "uint8" else -1
    sparse = f" * (uniform < {_MOST_TAPS / geometry.taps:.2g})" * (geometry.taps > _MOST_TAPS)
    draw.array("x", geometry.image, dtype, f"integers({2 * low}, 3)")
    draw.array("w", geometry.filter, dtype, f"integers({low}, 2){sparse}")
    code = f"lax.conv_general_dilated(x, w, {geometry.arguments}{matmul_precision(draw, dtype)[0]}"
    wide = f'{code}, preferred_element_type="int32")'
    outputs = {
        "own": wide if dtype == "uint8" else f"{code})",
        "int32": wide,
        "float32": f'{code}, preferred_element_type="float32")',
        "converted": f'{wide}.astype("float32")',
        "clamped": f'jnp.clip({wide}, -128, 127).astype("int8")',
        "relu": f'jnp.maximum({wide}.astype("float32") * 2 + b, 0)',
        "requantised": f'jnp.clip({wide}.astype("float32") * 2 + b, -128, 127).astype("int8")',
    }
    code = draw.pick("output", outputs, 0.35)
    if "+ b" in code:
        draw.array("b", geometry.bias, "int32", "integers(-9, 10)")
    return jitted(draw, code, untuned=0.1)


def _transposed(draw: Draw) -> Call:
    dtype, rank = draw.dtype(), draw.pick("rank", (2, 1, 3))
    channels, features = draw.size("channels", 33), draw.size("features", 33, stretches=False)
    window = _each_axis(draw, "window", rank, (2, 3, 1, 4), 0)
    sides = _lengths(draw, (1,) * rank, window)
    flips = draw.flag("transpose_kernel")
    ends = (features, channels) if flips else (channels, features)
    draw.array("x", (draw.size("batch", 9), *sides, channels), dtype, "normal")
    draw.array("w", (*window, *ends), dtype, "normal / 4")
    strides = _each_axis(draw, "stride", rank, (1, 2, 3)[: 3 if rank < 3 else 2], 0)
    padding, (argument, precision) = (
        draw.pick("padding", ("VALID", "SAME")),
        matmul_precision(draw, dtype),
    )
    code = f'lax.conv_transpose(x, w, {strides}, "{padding}", transpose_kernel={flips}{argument})'
    return jitted(draw, code, untuned=0.2, precision=precision)


def _pooling(draw: Draw) -> Call:
    dtype = draw.dtype((*dtypes.FLOATS, "int32", "int8", "uint8"))
    is_float, rank = dtypes.is_inexact(dtype), draw.pick("rank", (2, 1, 3))
    window = _each_axis(draw, "window", rank, (2, 3, 1, 5, 4)[: 5 if rank < 3 else 3], 0)
    strides = _each_axis(draw, "stride", rank, (1, 2, 3), 0)
    dilation = _each_axis(draw, "dilation", rank, (1, 2), 0.7)
    spread = (draw.pick("base_dilation", (1, 2), 0.8),) * rank
    channels_last = draw.flag("channels last")

    def whole(space: Sequence[object], batch: object = 1, channels: object = 1) -> list[object]:
        return [batch, *space, channels] if channels_last else [batch, channels, *space]

    batch, channels = draw.size("batch", 9), draw.size("channels", 33)
    lengths = _lengths(draw, window, dilation)
    shape = (batch, *lengths, channels) if channels_last else (batch, channels, *lengths)
    draw.array("x", shape, dtype, "normal" if is_float else "")
    paddings = {name: whole([sides] * rank, (0, 0), (0, 0)) for name, sides in _SIDES.items()}
    padding = draw.pick("padding", {**{k: str(v) for k, v in paddings.items()}, "same": '"SAME"'})
    reducer = draw.pick("reducer", ("add", "max", "min"))
    start = {"add": "0.0", "max": "-np.inf", "min": "np.inf"}[reducer]
    if not is_float:
        limit = {"max": "np.iinfo(x.dtype).min", "min": "np.iinfo(x.dtype).max"}.get(reducer, "0")
        start = f"np.array({limit}, x.dtype)"
    arguments = f"{whole(window)}, {whole(strides)}, {padding}"
    if is_dilated := max(*dilation, *spread) > 1:
        arguments += f", {whole(spread)}, {whole(dilation)}"
    # Half precision has ties, and any of those may get the gradient.
    is_unique = dtype in FULL and not is_dilated and draw.chosen["padding"] in ("valid", "same")
    code = f"lax.reduce_window(x, {start}, lax.{reducer}, {arguments})"
    return jitted(draw, code, reducer == "add" or is_unique)


GENERATORS = [
    Generator("lax.conv_general_dilated", _floating, "kernel", 6),
    Generator("lax.conv_general_dilated", _integral, "kernel", 6),
    Generator("lax.conv_transpose", _transposed, "kernel", 1),
    Generator("lax.reduce_window", _pooling, "kernel", 3),
]
