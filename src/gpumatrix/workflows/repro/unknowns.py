"""Values that only the script's run can give, and what is known of them beforehand."""

import ast
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

Facts = Mapping[str, Any]

_OF_DTYPE = ("dtype", "itemsize", "element_size", "is_cuda")
_OF_RANK = (*_OF_DTYPE, "ndim")
# What a function or attribute of this name keeps of the array that it is given.
_KEPT = {
    **dict.fromkeys(
        ("detach", "requires_grad_", "asarray", "get", "cpu", "numpy", "zeros_like"),
        (*_OF_RANK, "shape", "size"),
    ),
    **dict.fromkeys(("mT", "swapaxes"), _OF_RANK),
    # The operations that the adapters share.
    **dict.fromkeys(("reshape", "matmul"), _OF_DTYPE),
    **dict.fromkeys(("convolution", "pooling", "upsample", "elementwise"), _OF_RANK),
}


class Shape(tuple[int, ...]):
    @property
    def rank(self) -> int:
        return len(self)


@dataclass(frozen=True, eq=False)
class Unknown:
    code: ast.expr
    facts: Facts = field(default_factory=dict)  # The attributes whose values are known.

    def __bool__(self) -> bool:
        raise NotImplementedError(f"Only the run decides {self}.")

    def __str__(self) -> str:
        return ast.unparse(self.code)


def unknown(code: str, facts: Facts | None = None) -> Unknown:
    return Unknown(ast.parse(code, mode="eval").body, facts or {})


def of_shape(shape: tuple[int, ...]) -> Facts:
    return {"shape": Shape(shape), "ndim": len(shape), "size": math.prod(shape)}


def of_dtype(dtype: str) -> Facts:
    size = int(bits[0]) // 8 if (bits := re.search(r"\d+", dtype)) else 1
    return {"dtype": {"name": dtype, "size": size}, "itemsize": size, "element_size": lambda: size}


def facts_of(value: object) -> Facts:
    return value.facts if isinstance(value, Unknown) else {}


def facts_after(function: str, arguments: list[Any]) -> Facts:
    """What is known of the result of a function, whose first array may be its owner."""
    given = next(filter(None, map(facts_of, arguments)), {})
    kept = {name: given[name] for name in _KEPT.get(function, ()) if name in given}
    shape = arguments[-1] if function == "reshape" else None
    if isinstance(shape, tuple) and all(isinstance(size, int) and size > 0 for size in shape):
        return {**kept, **of_shape(shape)}
    return kept


def facts_of_product(left: object, right: object) -> Facts:
    first, second = facts_of(left), facts_of(right)
    if "shape" in first and "shape" in second:
        return of_shape(np.broadcast_shapes(first["shape"], second["shape"]))
    return {}


def dtype_name(value: object) -> object:
    """Of an array's dtype, of a module's attribute such as `np.int8`, or of a plain name."""
    return facts_of(value).get("name") or str(value).rpartition(".")[2]


def is_plain(code: ast.expr) -> bool:
    """Whether it merely names something, and so may be repeated."""
    match code:
        case ast.Attribute(owner) | ast.Subscript(owner, ast.Constant()):
            return is_plain(owner)
    return isinstance(code, ast.Name)
