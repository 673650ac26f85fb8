"""What moves values without changing them: indexing, copies, joins and padding."""

from __future__ import annotations

from . import domains as d
from .templates import Family

_MOVES = Family(d.STORED, elementwise=True)
_MATRICES = _MOVES._replace(ranks=(2, 3, 4))
_PAD = "$f($x, {width: 1|3|(0, 2)|(3, 0)}, "
_SHIFTED = "{shift: 1|2|33}"

# No two indices may write different values to one place, so what is written is looked up too.
_INDEXING = [
    *_MOVES.kernels(
        {
            "take": "$f($x, {indices: $index|-1 - $index.astype('int64')}, axis=$axis)",
            "ndarray.__getitem__": "$x[{key: @$index|$mask|..., $last_index"
            "|@$index, None|@$vector != 0}]",
            "ndarray.__setitem__": "key = cp.s_[{key: @$index|$mask|@1::2}]; "
            "$target[key] = {value: $z[key]|1}; return x",
        },
        weight=3,
    ),
    *_MOVES.kernels(
        {
            "take_along_axis": "$f($x, $index_along, $axis)",
            "put": "$f($target, $flat_index, $z.ravel()[i], {mode='wrap'|'clip'}); return x",
            "putmask": "$f($target, $mask, {values: $z|$taps[:1]}); return x",
            "place": "$f($target, $mask, $taps); return x",
            "choose": "$f($mask.astype('int8'), cp.stack([$x, $z]), {mode='raise'|'wrap'|'clip'})",
        }
    ),
    *_MATRICES.kernels(
        {"ndarray.__getitem__": "$x[$first_index, {between: ...|..., None}, $last_index]"}
    ),
    *_MOVES.tables(
        {
            "put_along_axis": "$f($target, $index_along, 1, $axis); return x",
            "compress": "$f($vector != 0, $x, axis=$axis)",
            "extract": "$f($mask, $x)",
            "select": "$f([$mask, $x != 0], [x, $z])",
            "delete": "$f($x, {which: $index|slice(1, None, 2)}, axis=$axis)",
            "ndarray.flat": "$x.flat[{start: 1|0}::{step: 2|1|7}]",
        }
    ),
    *Family(("float32", "float64", "int32", "int64", "uint32", "uint64"), d.whole).kernels(
        {"add.at": "$f($target, cp.s_[{key: @$index|$mask}], {value: 1|3}); return x"}, weight=2
    ),
    *Family(("int32", "uint32", "uint64", "float32", "float64"), d.whole, ranks=(1,)).tables(
        {"subtract.at maximum.at minimum.at": "$f($target, $index, $points); return x"}
    ),
    *Family(("int32", "int64", "uint32", "uint64"), ranks=(1,)).tables(
        {"bitwise_and.at bitwise_or.at bitwise_xor.at": "$f($target, $index, $points); return x"}
    ),
    *_MOVES.tables(
        {
            "unravel_index": "$f($flat_index, $shape, {order='C'|'F'})",
            "ravel_multi_index": "$f(($last_index, j), $shape[-1:] * 2, 'wrap', {order='C'|'F'})",
        }
    ),
]

_COPIES = [
    *_MOVES.kernels(
        {
            "copy": "$f($x.transpose($permutation), {order='C'|'F'|'K'})",
            "copyto": "$f($out, $x{where: |, where=$mask}); return out",
            "concatenate": "$f([$x, $z] * {pairs: 1|2|5}, axis=$axis_or_none)",
            "repeat": "$f($x, {repeats: 2|1|5}, axis=$axis_or_none)",
            "roll": "$f($x, {shift: 1|-1|7|-40}, axis=$axes)",
            "tile": "$f($x, {reps: 2|(2, 1)|(3, 1, 2)})",
        },
        weight=2,
    ),
    # NumPy acts as if overlapping operands had been copied first.
    *Family(d.NUMBERS, d.tame, elementwise=True).kernels(
        {
            "ndarray.__iadd__": f"$target[@{_SHIFTED}:] {{operator: +=|=|*=}} "
            f"x[@:-{_SHIFTED}]; return x",
            "flip": "$target[...] {operator: =|+=} $f(x, $axes); return x",
        }
    ),
    # Only these values are in range for every dtype.
    *Family(d.STORED, d.only("uniform * 100"), elementwise=True).kernels(
        {"astype": f"$x.astype({{to: {'|'.join(map(repr, d.EVERY))}}}, {{order='K'|'C'|'F'}})"},
        weight=2,
    ),
    *_MOVES._replace(dtypes=d.EVERY, least=4).kernels(
        {
            "pad": _PAD + "{mode='constant'|'constant', constant_values=1|'edge'|'reflect'"
            "|'symmetric'|'wrap'})"
        },
        weight=2,
    ),
    *Family(d.WIDE_FLOATS, d.finite, least=4).tables(
        {
            "pad": _PAD + "{mode='maximum'|'minimum'|'mean', stat_length=3"
            "|'linear_ramp', end_values=2|'reflect', reflect_type='odd'})"
        }
    ),
    *Family(("uint8", "bool", "int32"), d.mostly_zero).kernels(
        {"packbits": "$f($x, {bitorder='big'|'little'})"}
    ),
    *Family(("uint8",), d.only("integers(0, 256)")).kernels(
        {"unpackbits": "$f($x, {bitorder='big'|'little'})"}
    ),
    *_MOVES.tables(
        {
            "ascontiguousarray asfortranarray squeeze atleast_2d atleast_3d": "$f($x)",
            "ravel": "$f($x, {order='C'|'F'})",
            "ndarray.flatten": "$x.flatten({order='C'|'F'})",
            "ndarray.fill": "$target.fill({value: 1|0}); return x",
            "reshape": "$f($x, {to: $shape[::-1]|-1|(-1, $length)}, {order='C'|'F'})",
            "resize": "$f($x, ($count, 3))",
            "transpose": "$f($x, $permutation)",
            "swapaxes moveaxis": "$f($x, $axis, 0)",
            "expand_dims": "$f($x, $axis)",
            "broadcast_to": "$f($x, (3, *$shape)).copy()",
            "stack": "$f([$x, $z], axis=$axis)",
            "hstack vstack dstack column_stack": "$f([$x, $z])",
            "append": "$f($x, $z, axis=$axis_or_none)",
            "array_split": "$f($x, {parts: 2|3|[1, 4]}, axis=$axis)",
            "lib.stride_tricks.sliding_window_view": "$f($x, {window: 2|1|3}, $axis).copy()",
        }
    ),
    *_MATRICES.tables(
        {
            "fliplr flipud matrix_transpose": "$f($x)",
            "rot90": "$f($x, {k=1|2|3}, {axes=(0, 1)|(-1, 0)})",
            "diagonal": "$f($x, {offset=0|1|-1}, {axis1=0|-2}, axis2=-1)",
        }
    ),
]

GENERATORS = _INDEXING + _COPIES
