"""Operations that move elements, and those that make an array from nothing."""

from __future__ import annotations

from ..writing import EVERY, FULL, INTEGERS, REALS
from .family import Family

_DIAGONAL = "{k:0|1|-1|5|-40}"
_MATRICES = Family(EVERY, ranks=(2, 3, 4))

ROWS = [
    *Family(EVERY).of(
        "numpy",
        {
            "transpose": "{x}, {order}",
            "moveaxis swapaxes": "{x}, {axis}, {to:0|-1}",
            "ravel": "{x}, {order:'C'|'F'}",
            "reshape": "{x}, {shape:(-1,)|x.shape[::-1]|(x.shape[-1], -1)}, {order:'C'|'F'}",
            "flip": "{x}, {axes}",
            "roll": "{x}, {shift:1|-1|7|-130|64}, {axis}",
            "concatenate stack": "[{x}, {z}{more:|, x|, x, z, z}], {axis}",
            "hstack vstack dstack block": "[{x}, {z}]",
            "append": "{x}, {z}, {axis}",
            "split": "{x}, [{position}], {axis}",
            "array_split": "{x}, {parts:2|3|5}, {axis}",
            "tile": "{x}, {times:2|(2, 1)|(3, 2)|(2, 1, 1)}",
            "repeat": "{x}, {times:2|3|4}, {axis}",
            "resize": "{x}, ({size} + {extra:1|0|33},)",
            "broadcast_to": "{x}[..., None], (*x.shape, {copies:2|3|8})",
            "take": "{x}, {indices}, {axis}, mode={mode:'fill'|'clip'|'wrap'}",
            "delete": "{x}, {position}, {axis}",
            "insert": "{x}, {position}, 1, {axis}",
            "choose": "{labels}, [{x}, {z}, x], mode={mode:'clip'|'wrap'}",
            "place": "{x}, {mask}, {short}, inplace=False",
            "pad": "{x}, {width:1|(0, 3)|(2, 0)|(5, 4)}, "
            "{mode:'constant'|'edge'|'reflect'|'symmetric'|'wrap'}",
        },
    ),
    *_MATRICES.of(
        "numpy",
        {
            "tril triu": "{x}, " + _DIAGONAL,
            "diagonal trace": "{x}, " + _DIAGONAL + ", {first:-2|0}, -1",
            "rot90": "{x}, {turns:1|2|3}, {plane:(0, 1)|(-1, -2)}",
            "fliplr flipud matrix_transpose": "{x}",
        },
    ),
    *Family(EVERY, ranks=(2,)).of(
        "numpy", {"diag": "{x}, " + _DIAGONAL, "column_stack": "[{x}, {z}]"}
    ),
    *Family(EVERY).of(
        "numpy",
        {
            "diagflat": "{short}, " + _DIAGONAL,
            "tri eye": "{rows}, {columns}, " + _DIAGONAL + ", {dtype}",
            "full": "({rows}, {columns}), {short}[0]",
        },
    ),
    *Family(REALS, ranks=(1,)).of(
        "numpy", {"meshgrid": "{x}, {short}, indexing={indexing:'xy'|'ij'}"}
    ),
    *Family(("int32", "float32", "int64", "uint32", "float64")).of(
        "numpy",
        {
            "arange": "{start:0|5}, {rows} * {step:1|3} + 5, {step:1|3}, {dtype}",
            "indices": "({rows}, {columns}), {dtype}",
        },
    ),
    *Family(FULL, "uniform + 1").of(
        "numpy",
        {"linspace logspace geomspace": "{short}, v + 1, {rows}, endpoint={endpoint:True|False}"},
    ),
    *Family(FULL[:1]).of("numpy", {"hamming hanning blackman bartlett": "{rows}"}),
    *Family(("uint8",)).of(
        "numpy", {"packbits unpackbits": "{x}, {axis}, bitorder={bitorder:'big'|'little'}"}
    ),
    *Family(INTEGERS[:2]).of(
        "numpy",
        {
            "unravel_index": "{labels} * 9, (3, 4, 5)",
            "ravel_multi_index": "({x}, {z}), (3, 4), {mode:'clip'|'wrap'}, {order:'C'|'F'}",
        },
    ),
    *Family(EVERY, least=2).of(
        "lax",
        {
            "rev": "{x}, ({axis},)",
            "pad": "{x}, x.dtype.type(1), [{widths:(1, 2, 0)|(-1, 0, 0)|(0, 0, 1)|(2, -1, 2)} "
            "if axis == {axis} else (0, 0, 0) for axis in range(x.ndim)]",
            "slice_in_dim": "{x}, {position}, None, {stride:1|2|3|16}, {axis}",
            "index_in_dim": "{x}, {position}, {axis}",
            "dynamic_index_in_dim": "{x}, {indices}[0], {axis}",
            "broadcast": "{x}, {sizes:(2,)|(3, 1)|(4,)}",
            "reshape": "{x}, ({size},), {order}",
        },
    ),
    *Family(("int32", "float32", "int64", "uint32")).of(
        "lax", {"broadcasted_iota": "{dtype}, ({rows}, {columns}), {dimension:0|1}"}
    ),
    *Family(("int32", "uint32", "int64")).of(
        "lax", {"bitcast_convert_type": "{x}, {to:'uint8'|'int16'|'uint32'|'int8'}"}
    ),
    # The same key gives the same bits on every device.
    *Family(("uint32", "uint8", "uint16")).of(
        "random", {"bits": "jax.random.PRNGKey({short}[0]), ({rows}, {columns}), {dtype}"}
    ),
    *Family(("int32",)).of(
        "random",
        {
            "uniform normal exponential gumbel": (
                "jax.random.PRNGKey({short}[0] & 7), ({rows}, {columns}), 'float32'"
            ),
            "randint": "jax.random.PRNGKey({short}[0] & 7), ({rows},), -5, {high:9|1000}, {dtype}",
            "permutation": "jax.random.PRNGKey({short}[0] & 7), {x}, {axis}",
        },
    ),
]
