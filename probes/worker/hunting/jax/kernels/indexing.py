"""Gathers, scatters, segments and dynamic slices."""

from __future__ import annotations

import functools

from ... import dtypes
from ...calls import Call, Generator
from ...draws import Draw
from ..writing import EVERY, HALVES, NUMBERS, REALS, jitted

_INDEX_DTYPES = ("int32", "int64", "uint32")
_CROWD = 32  # Half precision loses its digits when more than this are added one by one.
_MOST_UPDATES = 2**22  # A huge call's indices are zeros, and would queue for one address.


def _values(dtype: str) -> str:
    return "normal" if dtypes.is_inexact(dtype) else ""


def _indices(draw: Draw, shape: tuple[int, ...], length: int, may_stray: bool) -> float:
    """Draws `i`, and returns how many of them may meet at one place."""
    dtype = draw.pick("i.dtype", _INDEX_DTYPES, 0.4)
    recipes = {"inside": f"integers(0, {length})"}
    if may_stray:
        low = 1 if dtype == "uint32" else -2 * length - 2
        recipes["outside"] = f"integers({low}, {2 * length + 2})"
    count = draw.array("i", shape, dtype, draw.pick("indices", recipes)).elements
    return count if "indices" in draw.taken else count / length


def _gather(draw: Draw) -> Call:
    dtype, mode = draw.dtype(EVERY), draw.pick("mode", ("fill", "clip", "promise_in_bounds"))
    length, width, count = (
        draw.size("length", 257),
        draw.size("width", 257),
        draw.size("count", 257),
    )
    option = f'mode="{mode}"' + ", fill_value=1" * (mode == "fill")
    window = min(length, 3)
    numbers = "lax.GatherDimensionNumbers((1, 2), (), (0,))"
    forms = {  # The shapes of the operand and of the indices, and the code.
        "rows": ((length, width), (count,), f"x.at[i].get({option})"),
        "columns": ((width, length), (count,), f"x.at[:, i].get({option})"),
        "middle": ((2, length, width), (count, 2), f"x.at[:, i].get({option})"),
        "points": ((length, 3, width), (count,), f"x.at[i, i % 3].get({option})"),
        "along": ((width, length), (width, count), f"jnp.take_along_axis(x, i, 1, {option})"),
        "mapped": (
            (width, length),
            (width, count),
            f"jax.vmap(lambda x, i: x.at[i].get({option}))(x, i)",
        ),
        "windows": (
            (length + window - 1, width),
            (count, 1),
            f"lax.gather(x, i, {numbers}, ({window}, {width}), {option})",
        ),
    }
    shape, index_shape, code = draw.pick("form", forms)
    draw.array("x", shape, dtype, _values(dtype))
    crowd = _indices(draw, index_shape, length, mode != "promise_in_bounds")
    return jitted(draw, code, count < _MOST_UPDATES and (dtype not in HALVES or crowd <= _CROWD))


def _scatter(method: str, draw: Draw) -> Call:
    dtype = draw.dtype({"set": EVERY, "add": NUMBERS, "multiply": NUMBERS}.get(method, REALS))
    width, count = draw.size("width", 257), draw.size("count", 257)
    draw.require(count < _MOST_UPDATES)
    is_unique = method == "set" or draw.flag("unique", 0.4)
    modes = ("drop", "promise_in_bounds", "clip")
    options = f'mode="{draw.pick("mode", modes)}"'
    if is_unique:
        # Clipping would make two indices one.
        strays = draw.chosen["mode"] == "drop" and draw.flag("outside")
        length = count + draw.size("spare", 257) - 1
        recipe = f"rng.permutation({length * (1 + strays)})[:{count}]"
        if draw.flag("sorted"):
            recipe, options = f"xp.sort({recipe})", f"{options}, indices_are_sorted=True"
        options += ", unique_indices=True" * draw.flag("promises unique")
        draw.array("i", (count,), draw.pick("i.dtype", _INDEX_DTYPES, 0.4), recipe)
    else:
        length = draw.size("length", 257)
        crowd = _indices(draw, (count,), length, draw.chosen["mode"] != "promise_in_bounds")
        loses = method == "multiply" or (method == "add" and dtype in HALVES)
        draw.require(crowd <= _CROWD or not loses)
    forms = {  # The shapes of the operand and of the updates, and the index.
        "rows": ((length, width), (count, width), "i"),
        "columns": ((width, length), (width, count), ":, i"),
        "points": ((length, 3, width), (count, width), "i, i % 3"),
        "strided": ((length, 2 * width), (count, width), "i, ::2"),
        "scalar": ((length, width), (), "i"),
    }
    shape, updates, index = draw.pick("form", forms)
    draw.array("x", shape, dtype, _values(dtype))
    is_factor = method == "multiply" and dtypes.is_inexact(dtype)
    draw.array("u", updates, dtype, "uniform * 0.6 + 0.7" if is_factor else _values(dtype))
    code = f"x.at[{index}].{method}(u, {options})"
    return jitted(draw, code, method in ("set", "add") and (bool(updates) or dtype not in HALVES))


def _segments(reducer: str, draw: Draw) -> Call:
    dtype = draw.dtype(REALS if reducer != "prod" else ("int32", "uint8"))
    count, segments = draw.size("count", 1025), draw.size("segments", 129)
    draw.require(count < _MOST_UPDATES)
    draw.require(reducer != "sum" or dtype not in HALVES or count <= _CROWD * segments)
    draw.array("x", (count, draw.size("width", 129)), dtype, _values(dtype))
    recipes = {"any": f"integers(0, {segments})", "outside": f"integers(-2, {segments + 2})"}
    recipes["sorted"] = f"xp.sort({recipes['any']})"
    draw.array("i", (count,), "int32", draw.pick("ids", recipes))
    options = ", indices_are_sorted=True" * (draw.chosen["ids"] == "sorted")
    if count <= 1025 and segments <= 129 and (bucket := draw.pick("bucket", (None, 16, 100), 0.5)):
        options += f", bucket_size={bucket}"
    return jitted(draw, f"jax.ops.segment_{reducer}(x, i, {segments}{options})", reducer == "sum")


def _dynamic(updates: bool, draw: Draw) -> Call:
    dtype, shape = draw.dtype(EVERY), draw.shape()
    sizes, starts = [], []
    for axis, length in enumerate(shape, -len(shape)):
        parts = {"whole": length, "one": 1, "few": min(length, 8), "most": max(length - 3, 1)}
        sizes.append(draw.pick(f"part{axis}", parts))
        places = {"first": "0", "second": "1", "last": f"{length - sizes[-1]}"}
        places.update(
            {"past-end": f"{length + 2}", "negative": "-2", "far-below": f"{-3 * length}"}
        )
        starts.append(draw.pick(f"start{axis}", places))
    draw.array("x", shape, dtype, _values(dtype))
    # The starts are written out, so that they follow a stretched size. The zero makes them traced.
    index_dtype = draw.pick("index dtype", _INDEX_DTYPES[:2])
    draw.require(index_dtype == "int64" or max(shape) < 2**29)
    draw.array("zero", (), index_dtype, "0")
    start = f"[{', '.join(f'zero + {each}' for each in starts)}]"
    if not updates:
        return jitted(draw, f"lax.dynamic_slice(x, {start}, {sizes})")
    draw.array("u", sizes, dtype, _values(dtype))
    return jitted(draw, f"lax.dynamic_update_slice(x, u, {start})")


_SCATTERS = {"set": "", "add": "_add", "multiply": "_mul", "max": "_max", "min": "_min"}
GENERATORS = [
    Generator("lax.gather", _gather, "kernel", 4),
    *(
        Generator(
            f"lax.scatter{suffix}",
            functools.partial(_scatter, method),
            "kernel",
            3 if method in ("set", "add") else 1,
        )
        for method, suffix in _SCATTERS.items()
    ),
    *(
        Generator(f"ops.segment_{reducer}", functools.partial(_segments, reducer), "kernel")
        for reducer in ("sum", "max", "min", "prod")
    ),
    Generator("lax.dynamic_slice", functools.partial(_dynamic, False), "kernel", 2),
    Generator("lax.dynamic_update_slice", functools.partial(_dynamic, True), "kernel", 2),
]
