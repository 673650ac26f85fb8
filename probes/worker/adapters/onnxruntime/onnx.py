"""Writes an ONNX model of one node, so that a stack needs neither onnx nor protobuf.

The field numbers are those of onnx.proto.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

OPSET = 17
_IR_VERSION = 8
# Each dtype's number in TensorProto.DataType, and its name in ONNX's type strings.
TYPES = {
    "float32": (1, "float"),
    "int8": (3, "int8"),
    "int32": (6, "int32"),
    "int64": (7, "int64"),
    "bool": (9, "bool"),
    "float16": (10, "float16"),
    "float64": (11, "double"),
    "bfloat16": (16, "bfloat16"),
}


def _varint(number: int) -> bytes:
    number &= (1 << 64) - 1
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])


def _field(number: int, value: Any) -> bytes:
    if isinstance(value, (list, tuple)):
        return b"".join(_field(number, item) for item in value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + bytes(data)


def _message(fields: dict[int, Any]) -> bytes:
    return b"".join(_field(number, value) for number, value in fields.items())


def _tensor(name: str, array: Any) -> bytes:
    return _message({1: array.shape, 2: TYPES[array.dtype.name][0], 8: name, 9: array.tobytes()})


def _attribute(name: str, value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        return _message({1: name, 5: _tensor("", value), 20: 4})
    field, kind = {float: (2, 1), int: (3, 2), str: (4, 3), list: (8, 7)}[type(value)]
    return _message({1: name, field: value, 20: kind})


def _declared(name: str, dtype: str, shape: tuple[int, ...]) -> bytes:
    dimensions = _message({1: [_message({1: size}) for size in shape]})
    return _message({1: name, 2: _message({1: _message({1: TYPES[dtype][0], 2: dimensions})})})


def model(operator: str, inputs: list[Any], outputs: int, attributes: dict[str, Any]) -> bytes:
    """Each input is None (left out), a NumPy array (a constant) or a (dtype, shape) to be fed.

    They are named in0, in1 and so on, and the outputs out0, out1.
    """
    names = ["" if given is None else f"in{n}" for n, given in enumerate(inputs)]
    results = [f"out{n}" for n in range(outputs)]
    node = {1: names, 2: results, 4: operator, 5: [_attribute(*a) for a in attributes.items()]}
    graph = {
        1: _message(node),
        2: operator,
        5: [_tensor(n, given) for n, given in zip(names, inputs) if isinstance(given, np.ndarray)],
        11: [_declared(n, *given) for n, given in zip(names, inputs) if isinstance(given, tuple)],
        12: [_message({1: name}) for name in results],
    }
    return _message({1: _IR_VERSION, 7: _message(graph), 8: _message({2: OPSET})})
