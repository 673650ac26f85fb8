"""Conversions between dtypes, of values that both can hold."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call, Generator
from ...draws import Draw
from ..writing import FLOAT8, HALVES, INTEGERS, jitted

_DTYPES = (*dtypes.FLOATS, *INTEGERS, *FLOAT8, "bool")
_NIBBLES = ("int4", "uint4")  # Two to a byte, so an odd length or a transposition splits bytes.


def _cast(draw: Draw) -> Call:
    source, target = draw.dtype(_DTYPES), draw.pick("to", (*_DTYPES, *_NIBBLES))
    low = 0 if "u" in (source[0], target[0]) else -1
    high = 7 if target in _NIBBLES else 100
    values = "uniform < 0.5" if source == "bool" else f"uniform * {high * (1 - low)} + {low * high}"
    wraps = source in INTEGERS and target in INTEGERS
    draw.array("x", draw.shape(), source, "" if wraps else values)
    moves = {"none": "", "transposed": ".T", "sliced": "[..., 1:]", "reversed": "[..., ::-1]"}
    code = f'x.astype("{target}"){draw.pick("moved", moves, 0.3)}'
    if target in _NIBBLES:
        # The barrier keeps the packed array from being fused away.
        code = f'lax.optimization_barrier({code}).astype("int8")'
    elif source == "float32" and target in (*HALVES, *FLOAT8) and draw.flag("bits"):
        code = f'lax.bitcast_convert_type({code}, "uint{8 * dtypes.bytes_of(target)}")'
    return jitted(draw, code, False, elementwise=True)


GENERATORS = [Generator("lax.convert_element_type", _cast, "kernel", 4)]
