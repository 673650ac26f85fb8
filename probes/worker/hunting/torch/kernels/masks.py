"""Masks for attention. Each leaves every row a key, since a row without one has no answer."""

from __future__ import annotations

from ...calls import Input
from ...draws import Draw


def _kept(draw: Draw, rows: int, keys: int) -> str:
    """A recipe for the keys that each row may see."""
    row, key = f"ramp // {keys} % {rows}", f"ramp % {keys}"
    return draw.pick(
        "mask.values",
        {
            "random": "uniform.sort(-1)[1] % 2 == 0",
            "triangle": f"{key} <= {row}",
            "window": f"({key} - {row} * {keys} // {rows}).abs() <= 5",
            "one-key": "uniform.sort(-1)[1] == 0",
            "padded-left": f"{key} >= {keys * 2 // 3}",
            "padded-right": f"{key} <= {keys // 3}",
        },
    )


def draw_mask(draw: Draw, kind: str, scores: tuple[int, ...], dtype: str, views: bool) -> Input:
    batch, heads, queries, keys = scores
    shapes = {
        "shared": (1, 1, queries, keys),
        "matrix": (queries, keys),
        "full": scores,
        "per-batch": (batch, 1, queries, keys),
        "per-head": (1, heads, queries, keys),
        "per-key": (batch, 1, 1, keys),
    }
    shape = draw.pick("mask.shape", shapes)
    if kind == "bool":
        return draw.array("mask", shape, "bool", _kept(draw, shape[-2], keys), views=views)
    holes = draw.pick("mask.holes", {"none": "", "infinite": "-xp.inf", "finite": "-1e4"})
    values = f"xp.where({_kept(draw, shape[-2], keys)}, normal, {holes})" if holes else "normal"
    own = "float32" if kind == "float32" else dtype
    return draw.array("mask", shape, own, values, draw.flag("mask.gradient", plain=0.5), views)
