"""Short random programs, fused into one kernel or captured in a CUDA graph."""

from __future__ import annotations

import re
from typing import Mapping

from .. import dtypes
from ..calls import Call, Generator
from ..draws import Draw
from . import domains as d
from .templates import filled
from .terms import Operands, Terms

# No step magnifies an error much, or branches on a value that has been rounded.
_ARITHMETIC = {
    "add": "t + $y",
    "multiply": "t * $y",
    "subtract": "$z - t",
    "scale": "t * 3 + 1",
    "maximum": "cp.maximum(t, $y)",
    "minimum": "cp.minimum(t, 2)",
    "absolute": "cp.absolute(t)",
    "where": "cp.where($mask, t, $y)",
    "compare": "cp.where(x > $z, t, z)",
}
_SMOOTH = {
    "tanh": "cp.tanh(t)",
    "sqrt": "cp.sqrt(cp.absolute(t) + 1)",
    "divide": "t / (cp.absolute($z) + 1)",
    "arctan": "cp.arctan(t) * 0.5",
    "widen": "t.astype('float64')",
}
_EXACT = {
    "floor_divide": "t // 3",
    "remainder": "t % 5",
    "widen": "(t % 8).astype('int64') * 1500000000",
}
_ENDINGS = {
    "none": "t",
    "sum": "cp.sum(t, axis=$axes)",
    "max": "cp.max(t, axis=$axes)",
    "min": "cp.min(t, axis=$axes)",
    "after-sum": "cp.sum(t, axis=$axes) * 2 + 1",
    "centred": "t - cp.max(t, axis=0)",
    "two-outputs": "t, t + x",
    "two-reductions": "cp.sum(t, axis=0), cp.max(t, axis=-1)",
}
_UNFUSED = {
    "cumsum": "cp.cumsum(t, axis=$axis, dtype=t.dtype)",
    "roll": "cp.roll(t, 3, axis=$axis)",
    "flip": "cp.flip(t, axis=$axis) + x",
    "join": "cp.concatenate([t[1:], t[:1]])",
}
# Captured on zeros, so that only the replay can give the right answer.
_REPLAYED = """\
def replayed(*inputs):
    with cp.cuda.Stream() as stream:
        slots = [cp.zeros_like(x) for x in inputs]
        call(*slots)
        stream.begin_capture()
        try:
            outputs = call(*slots)
        finally:
            graph = stream.end_capture()
        for slot, x in zip(slots, inputs):
            slot[...] = x
        graph.launch(stream)
        stream.synchronize()
    return outputs"""


class _DenseTerms(Terms):
    views = False  # A graph reads its own copies.


def _program(draw: Draw, kind: type[Terms], further: Mapping[str, str], longest: int) -> str:
    dtype = draw.dtype(d.REALS)
    is_float = dtypes.is_inexact(dtype)
    # With uint64, a signed integer would make floats.
    mixed = d.FLOATS if is_float else d.INTEGERS[:-1] if dtype != "uint64" else (dtype,)
    terms = kind(draw, Operands((dtype, *mixed), d.tame, d.tame, (2, 1, 3), 1, True))
    steps = {**_ARITHMETIC, **(_SMOOTH if is_float else _EXACT), **further}
    chain = [draw.pick(f"step{i}", steps) for i in range(draw.pick("steps", range(1, longest + 1)))]
    chain[0] = re.sub(r"\bt\b", "$x", chain[0])
    lines = [f"t = {step}" for step in chain]
    return filled("; ".join([*lines, f"return {draw.pick('ending', _ENDINGS)}"]), terms)


def _fused(draw: Draw) -> Call:
    return draw.call(_program(draw, Terms, {}, 5), differentiable=False, wrapped="cp.fuse(call)")


def _captured(draw: Draw) -> Call:
    code = _program(draw, _DenseTerms, _UNFUSED, 3)
    return draw.call(code, differentiable=False, setup=_REPLAYED, wrapped="replayed")


GENERATORS = [
    Generator("fuse", _fused, "program", weight=3),
    Generator("cuda.Graph", _captured, "program"),
]
