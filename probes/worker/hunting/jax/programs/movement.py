"""Steps that only move elements, so that every dtype's answer is exact."""

from __future__ import annotations

import math

from .chains import Chain, Step


def _part(chain: Chain, length: int) -> int:
    parts = {"half": (length + 1) // 2, "most": max(length - 1, 1), "third": length // 3 + 1}
    parts.update(one=1, whole=length)
    return parts[chain.pick("part", list(parts), 0.3)]


def _dynamic_slice(chain: Chain) -> str:
    axis, size = chain.axis(), _part(chain, chain.length())
    start = chain.start(size)
    chain.shape[axis] = size
    return f"lax.dynamic_slice_in_dim(x, {start}, {size}, {axis})"


def _block(chain: Chain) -> str:
    sizes = [_part(chain, length) for length in chain.shape]
    starts = [chain.start(size, axis) for axis, size in enumerate(sizes)]
    chain.shape = sizes
    return f"lax.dynamic_slice(x, [{', '.join(starts)}], {sizes})"


def _dynamic_update(chain: Chain) -> str:
    size = _part(chain, chain.length())
    pairs = {"into": ("x", "{y}"), "from": ("{y}", "x"), "itself": ("x", "x")}
    target, source = chain.pick("direction", {**pairs, "zeros": ("jnp.zeros_like(x)", "x")})
    update = f"lax.slice_in_dim({source}, 0, {size}, axis={{axis}})"
    return f"lax.dynamic_update_slice_in_dim({target}, {update}, {chain.start(size)}, {{axis}})"


def _slice(chain: Chain) -> str:
    axis, length = chain.axis(), chain.length()
    start = chain.pick("from", {"second": min(1, length - 1), "first": 0, "middle": length // 2})
    stop = max(start + 1, length - chain.pick("dropped", (0, 1, 3)))
    stride = chain.pick("stride", (1, 2, 3), 0.3)
    chain.shape[axis] = len(range(start, stop, stride))
    return f"lax.slice_in_dim(x, {start}, {stop}, {stride}, {axis})"


def _pad(chain: Chain) -> str:
    axis, length = chain.axis(), chain.length()
    low, high, inner = chain.pick(
        "widths", ((1, 2, 0), (0, 3, 0), (4, 0, 0), (-1, 2, 0), (2, -1, 0), (0, 0, 1), (-1, 1, 2))
    )
    if not chain.has_room(5 if length < 4 else 3):
        return ""
    widths = [(low, high, inner) if each == axis else (0, 0, 0) for each in range(len(chain.shape))]
    chain.shape[axis] += low + high + inner * (length - 1)
    return f"lax.pad(x, np.array({{value:0|7}}, x.dtype), {widths})"


def _concatenate(chain: Chain) -> str:
    parts = chain.pick("parts", ("x, {y}", "{y}, x", "x, x", "x, jnp.ones_like(x), x"))
    if not chain.has_room(3):
        return ""
    text = chain.filled(f"jnp.concatenate([{parts}], {{axis}})")
    chain.shape[chain.axis()] *= parts.count(",") + 1
    return text


def reshape(chain: Chain) -> str:
    shape, size = chain.shape, math.prod(chain.shape)
    factor = next((each for each in (4, 2, 3, 5, 7) if shape[-1] % each == 0), 1)
    options = {"flat": [size], "reversed": shape[::-1], "rows": [shape[0], size // shape[0]]}
    if len(shape) < 5:
        options["split"] = [*shape[:-1], shape[-1] // factor, factor]
        options["split-outer"] = [*shape[:-1], factor, shape[-1] // factor]
    chain.shape = list(chain.pick("shape", options))
    return f"x.reshape({chain.shape})"


def transpose(chain: Chain) -> str:
    axes = list(range(len(chain.shape)))
    orders = {"last": axes[:-2] + axes[:-3:-1], "all": axes[::-1], "rolled": axes[1:] + axes[:1]}
    order = chain.pick("order", orders)
    chain.shape = [chain.shape[axis] for axis in order]
    return f"x.transpose({order})"


def _broadcast(chain: Chain) -> str:
    axis, times = chain.axis(), chain.pick("times", (2, 3, 4))
    if not chain.has_room(times):
        return ""
    chain.shape[axis] *= times
    tiles = [times if each == axis else 1 for each in range(len(chain.shape))]
    return chain.pick(
        "by", {"repeat": f"jnp.repeat(x, {times}, {axis})", "tile": f"jnp.tile(x, {tiles})"}
    )


def _positions(chain: Chain) -> str:
    """No two are the same, and some may be out of range."""
    ramp = 'jnp.arange({length}, dtype="int32")'
    forms = {"shifted": f"{ramp} + {{shift}}", "strided": f"{ramp} * 2 + {{small}}"}
    return chain.pick("positions", {**forms, "backwards": f"{{length}} + {{small}} - {ramp}"})


def _take(chain: Chain) -> str:
    mode = "mode={mode:'clip'|'wrap'|'fill'}, fill_value=1"
    return f"jnp.take(x, {_positions(chain)}, {{axis}}, {mode})"


def _scatter(chain: Chain) -> str:
    # A negative index would wrap around onto another.
    positions = _positions(chain).replace("{shift}", "{small}")
    target, source = chain.pick("direction", {"into": ("x", "{y}"), "from": ("{y}", "x")})
    return f"{target}.at[{':, ' * chain.axis()}{positions}].set({source}, mode='drop')"


SLICING: dict[str, Step] = {
    "roll": "jnp.roll(x, {shift}, {axis})",
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "slice": _slice,
    "pad": _pad,
    "reverse": "jnp.flip(x, {axis})",
    "concatenate": _concatenate,
}
GATHERING: dict[str, Step] = {
    "block": _block,
    "take": _take,
    "scatter": _scatter,
    "reshape": reshape,
    "transpose": transpose,
    "broadcast": _broadcast,
    "mask": "jnp.where({iota} {compared:<|>=|==} {start}, x, {y})",
}
