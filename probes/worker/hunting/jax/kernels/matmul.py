"""Matrix products: plain, mixed, integral, float8 and ragged."""

from __future__ import annotations

from typing import NamedTuple

from ...calls import Call, Generator, Shape
from ...draws import Draw
from ..writing import FLOAT8, HALVES, INEXACT, jitted, matmul_precision

# With the precision that each is held to.
_ALGORITHMS = {
    "F32_F32_F32": "",
    "TF32_TF32_F32": "float16",
    "TF32_TF32_F32_X3": "",
    "BF16_BF16_F32": "bfloat16",
    "BF16_BF16_F32_X3": "float16",
    "BF16_BF16_F32_X6": "",
    "F16_F16_F32": "float16",
}


class _Product(NamedTuple):
    left: Shape
    right: Shape
    numbers: str


def _product(draw: Draw, step: int = 1) -> _Product:
    batch = "bc"[: draw.pick("batch axes", (0, 1, 2), 0.3)]
    summed = "kl"[: draw.pick("contracted axes", (1, 2, 0), 0.7)]
    rows = "mo"[: draw.pick("row axes", (1, 0, 2), 0.6)]
    columns = "np"[: draw.pick("column axes", (1, 0, 2), 0.6)]
    sizes = {
        axis: draw.size(axis, 129 if batch else 513, step=step)
        if axis in "mnk"
        else draw.size(axis, 5)
        for axis in batch + summed + rows + columns
    }

    def order(name: str, first: str, second: str) -> str:
        orders = {
            "plain": batch + first + second,
            "transposed": batch + second + first,
            "batch-inside": first + batch + second,
            "batch-last": second[::-1] + first + batch,
        }
        return draw.pick(name, orders, 0.1)

    left, right = order("left order", rows, summed), order("right order", summed, columns)
    numbers = tuple(
        tuple(tuple(map(side.index, axes)) for side in (left, right)) for axes in (summed, batch)
    )
    return _Product(tuple(sizes[x] for x in left), tuple(sizes[x] for x in right), str(numbers))


def _floating(draw: Draw) -> Call:
    dtype, product = draw.dtype(INEXACT), _product(draw)
    draw.array("a", product.left, dtype, "normal")
    narrow = () if "complex" in dtype else ("int8", "bfloat16", "float16", "uint8", *FLOAT8)
    stored = draw.pick("b.stored", [dtype, *narrow], 0.4)
    draw.array("b", product.right, stored, "integers(0, 9)" if "int" in stored else "normal")
    argument, precision = matmul_precision(draw, dtype)
    if dtype in HALVES and draw.flag("float32 output"):
        argument += ', preferred_element_type=jnp.promote_types(a.dtype, "float32")'
    right = "b" if stored == dtype else "b.astype(a.dtype)"
    code = f"lax.dot_general(a, {right}, {product.numbers}{argument})"
    return jitted(draw, code, untuned=0.3, precision=precision)


def _by_algorithm(draw: Draw) -> Call:
    product = _product(draw)
    algorithm = draw.pick("algorithm", list(_ALGORITHMS)[: None if draw.on_gpu else 1])
    draw.array("a", product.left, "float32", "normal")
    draw.array("b", product.right, "float32", "normal")
    code = f"lax.dot_general(a, b, {product.numbers}"
    details = {"reference": f"{code})", "precision": _ALGORITHMS[algorithm]}
    return jitted(draw, f'{code}, precision="{algorithm}")', True, 0.3, **details)


def _integral(draw: Draw) -> Call:
    dtype = draw.pick("dtype", ("int8", "uint8", "int32", "int16", "uint32", "int64"), 0.4)
    product = _product(draw, draw.pick("multiple", (1, 4, 16)))
    draw.array("a", product.left, dtype)
    draw.array("b", product.right, dtype)
    outputs = ["int32", dtype] if dtype.endswith(("8", "16")) else [dtype]
    output = draw.pick("output", outputs, 0.4)
    code = f'lax.dot_general(a, b, {product.numbers}, preferred_element_type="{output}")'
    return jitted(draw, code, untuned=0.3)


def _float8(draw: Draw) -> Call:
    """In the forms that XLA gives to cuBLASLt with their scales."""
    product = _product(draw, draw.pick("multiple", (16, 1)))
    draw.array("a", product.left, draw.pick("a.dtype", FLOAT8), "normal")
    draw.array("b", product.right, draw.pick("b.dtype", FLOAT8), "normal")
    dtype = draw.dtype(("float32", *HALVES))
    draw.array("s", (3,), dtype, "[0.5, 1.5, 4]", gradient=False)
    rest = f'{product.numbers}, precision="{draw.pick("precision", ("default", "highest"))}"'
    direct = f"lax.dot_general(a, b, {rest}, preferred_element_type=s.dtype)"
    scaled = f"lax.dot_general(a.astype(s.dtype) * s[0], b.astype(s.dtype) * s[1], {rest})"
    forms = {"none": direct, "operands": scaled, "product": f"{direct} * s[1]"}
    endings = {
        "none": "y",
        "relu": "jnp.maximum(y, 0)",
        "amax": "y, abs(y).max()",
        "float8": "jnp.clip(y / s[2], -448, 448).astype(a.dtype)",
        "float8-amax": "jnp.clip(y / s[2], -448, 448).astype(a.dtype), abs(y).max()",
    }
    code = f"y = {draw.pick('scales', forms)}\nreturn {draw.pick('epilogue', endings)}"
    # Tensor cores add float8 products with fewer bits than float32 has.
    return jitted(draw, code, untuned=0.3, precision="bfloat16")


def _ragged(draw: Draw) -> Call:
    dtype, groups = draw.dtype(), draw.size("groups", 9, stretches=False)
    rows, depth = draw.size("m", 257), draw.size("k", 129)
    draw.array("a", (rows, depth), dtype, "normal")
    draw.array("b", (groups, depth, draw.size("n", 129)), dtype, "normal")
    draw.array("sizes", (groups,), "int32", f"rng.multinomial({rows}, [1 / {groups}] * {groups})")
    draw.require(rows < 2**22)  # The sizes of a huge call's groups would not add up.
    argument, precision = matmul_precision(draw, dtype)
    return jitted(draw, f"lax.ragged_dot(a, b, sizes{argument})", precision=precision)


GENERATORS = [
    Generator("lax.dot_general", _floating, "kernel", 5),
    Generator("lax.dot_general", _by_algorithm, "kernel", 2),
    Generator("lax.dot_general", _integral, "kernel", 3),
    Generator("lax.dot_general", _float8, "kernel", 3),
    Generator("lax.ragged_dot", _ragged, "kernel", 1),
]
