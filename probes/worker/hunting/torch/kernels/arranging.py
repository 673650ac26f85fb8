"""Operations that only move values about: joins, shifts, copies and casts."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import affordable, applied, family, kernel, lines, resized, shape_and_axis

_VALUES = "integers(0, 100)"  # Every dtype holds them.
_FLOAT8 = ("float8_e4m3fn", "float8_e5m2")


def _join(name: str, draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(dtypes.EVERY), shape_and_axis(draw)
    other = resized(shape, axis, draw.size("other", 65)) if name == "cat" else shape
    draw.array("a", shape, dtype, _VALUES)
    draw.array("b", other, dtype, _VALUES, mixed=("float32", "float16", "int64"))
    parts = {
        "two": "[a, b]",
        "three": "[a, b, a]",
        "many": "[a, b] * 35",
        "very-many": "[b, a] * 70",
    }
    if name == "cat":
        parts["with-an-empty"] = f"[a, a.narrow({axis}, 0, 0), b]"
    chosen = draw.pick("parts", parts)
    is_many = "*" in chosen
    call = draw.call(f"torch.{name}({chosen}, {axis})", not is_many or dtype == "float32")
    return affordable(draw, call, call.elements * (3000 if is_many else 50))


def _move(name: str, draw: Draw) -> Call:
    is_matrix = name in ("tril", "triu", "rot90")
    dtype, shape = draw.dtype(dtypes.EVERY), draw.shape((2, 3, 4) if is_matrix else (2, 1, 3, 4))
    x = draw.array("x", shape, dtype, _VALUES)
    axes = {"last": (-1,), "first": (0,), "all": tuple(range(len(shape)))}
    if name in ("tril", "triu"):
        diagonal = draw.pick("diagonal", (0, 1, -1, 5, -33, 2**31 + 1, -(2**32)))
        is_in_place = draw.flag("in_place") and "broadcast" not in x.layout
        return draw.call(f"x.{name}{'_' * is_in_place}({diagonal})", not is_in_place)
    if name == "rot90":
        return draw.call(f"x.rot90({draw.pick('turns', (1, 2, 3))}, (-2, -1))")
    if name == "flip":
        return draw.call(f"x.flip({draw.pick('dims', axes)})")
    shift = draw.pick("shift", (1, -1, 7, -40, 1000))
    if not (dims := draw.pick("dims", {**axes, "flattened": ()})):
        return draw.call(f"x.roll({shift})")
    return draw.call(f"x.roll({(shift,) * len(dims)}, {dims})")


def _repeat_interleave(draw: Draw) -> Call:
    dtype, (shape, axis) = draw.dtype(dtypes.EVERY), shape_and_axis(draw)
    draw.array("x", shape, dtype, _VALUES)
    repeats: object = draw.pick("repeats", (2, 1, 3, "int64", "int32"))
    if isinstance(repeats, str):
        repeats = draw.array("repeats", (shape[axis],), repeats, "integers(-1, 3) + 1")
    return draw.call(f"x.repeat_interleave({repeats}, {axis})")


def _shuffle(name: str, draw: Draw) -> Call:
    factor = draw.pick("factor", (2, 3, 1))
    batch, channels, height, width = map(
        draw.size, ("batch", "channels", "height", "width"), [17] * 4
    )
    if name == "pixel_unshuffle":
        height, width = height * factor, width * factor
    else:
        channels *= factor**2
    draw.array("x", (batch, channels, height, width), draw.dtype(dtypes.REALS), _VALUES)
    return draw.call(f"F.{name}(x, {factor})")


def _cast(draw: Draw) -> Call:
    dtype, shape = draw.dtype(dtypes.EVERY), draw.shape((2, 1, 3, 4, 5))
    target = draw.pick("to", (*dtypes.EVERY, *_FLOAT8))
    # Few digits, so that rounding by way of another dtype changes nothing.
    draw.array("x", shape, dtype, "integers(0, 8) * 1.5", gradient=False)
    formats = ["preserve_format", "contiguous_format"]
    formats += {4: ["channels_last"], 5: ["channels_last_3d"]}.get(len(shape), [])
    layout = f"torch.{draw.pick('memory_format', formats)}"
    return draw.call(applied("x.to", f"torch.{target}", copy=True, memory_format=layout))


def _copy(draw: Draw) -> Call:
    dtype, shape = draw.dtype(dtypes.EVERY), draw.shape((2, 1, 3, 4, 5))
    target = draw.array("target", shape, dtype, _VALUES, gradient=False)
    draw.require("broadcast" not in target.layout)
    kind = draw.pick("source_dtype", [dtype, *dtypes.EVERY], plain=0.4)
    given = draw.pick(
        "source_shape", {"same": shape, "row": shape[-1:], "column": (*shape[:-1], 1)}
    )
    draw.array("source", given, kind, _VALUES, gradient=False)
    ways = {
        "direct": "return target.copy_(source)",
        "conjugated": "return target.copy_(source.conj())",
        "from-the-host": "return target.copy_(source.cpu())",
        "to-the-host": "return target.cpu().copy_(source)",
        "into-a-part": lines("target[..., 1::2] = source[..., -1:]", "return target"),
    }
    code = draw.pick("way", ways, plain=0.4)
    draw.require("host" not in str(draw.chosen["way"]) or target.elements < 2**24)
    return draw.call(code)


GENERATORS = [
    *family(_join, ["cat"], weight=2),
    *family(_join, ["stack"]),
    *family(_move, ("tril", "triu", "roll", "flip", "rot90")),
    *family(_shuffle, ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle"), "nn.functional."),
    kernel("repeat_interleave", _repeat_interleave),
    kernel("to", _cast, weight=2),
    kernel("copy_", _copy, weight=2),
]
