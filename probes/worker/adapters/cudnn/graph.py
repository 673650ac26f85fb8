"""cuDNN's graph API, which compiles fused kernels at run time. Numbers are from cudnn_graph.h."""

from __future__ import annotations

import ctypes
import itertools
import math
from dataclasses import dataclass
from typing import Any, Sequence

from ... import driver
from ...task import Unsupported
from . import library
from .library import TYPES, CudnnError, call, handle
from .memory import Memory
from .tensor import Tensor

# Each kind of attribute: its cudnnBackendAttributeType_t, and its C type.
_KINDS: dict[str, tuple[int, Any]] = {
    "handle": (0, ctypes.c_void_p),
    "dtype": (1, ctypes.c_int),
    "bool": (2, ctypes.c_bool),
    "int": (3, ctypes.c_int64),
    "float": (4, ctypes.c_float),
    "address": (6, ctypes.c_void_p),
    "convolution": (7, ctypes.c_int),
    "heuristic": (8, ctypes.c_int),
    "pointwise": (14, ctypes.c_int),
    "descriptor": (15, ctypes.c_void_p),
    "reduction": (18, ctypes.c_int),
    "reordering": (20, ctypes.c_int),
    "norm": (27, ctypes.c_int),
    "phase": (28, ctypes.c_int),
}
_POINTWISE = {
    "add": 0,
    "mul": 1,
    "sqrt": 4,
    "div": 6,
    "sub": 9,
    "abs": 10,
    "cos": 12,
    "exp": 13,
    "log": 15,
    "sin": 18,
    "identity": 21,
    "sigmoid": 102,
    "gelu": 104,
    "softplus": 105,
    "erf": 20,
    "at_least": 303,
    "less": 304,
    "and": 400,
    "index": 501,
    "select": 601,
}
_ENGINE_CONFIG, _HEURISTICS, _PLAN, _GRAPH, _VARIANT_PACK, _TENSOR = 3, 4, 5, 15, 16, 17
_HEURISTIC_MODES = (3, 2)  # A, and then the fallback list.
_MOST_ENGINES = 16
_TILED_16X16 = 2
_CAPABILITY_MAJOR = 75  # CUdevice_attribute


class Backend:
    """A descriptor, finalised if it has attributes. Each maps its number to (kind, value)."""

    def __init__(self, kind: int, attributes: dict[int, tuple[str, Any]] | None = None) -> None:
        self.pointer, self._keep = ctypes.c_void_p(), attributes
        call("BackendCreateDescriptor", kind, ctypes.byref(self.pointer))
        for number, (name, value) in (attributes or {}).items():
            items = value if isinstance(value, (list, tuple)) else [value]
            code, c_type = _KINDS[name]
            values = library.array(c_type, [getattr(item, "pointer", item) for item in items])
            call("BackendSetAttribute", self, number, code, ctypes.c_int64(len(items)), values)
        if attributes:
            call("BackendFinalize", self)

    def read(self, number: int, name: str, into: Any) -> int:
        count = ctypes.c_int64()
        room = ctypes.c_int64(len(into))
        call("BackendGetAttribute", self, number, _KINDS[name][0], room, ctypes.byref(count), into)
        return count.value

    def __del__(self) -> None:
        call("BackendDestroyDescriptor", self)


@dataclass
class Node:
    """A tensor in a graph. Its descriptor is made last, so `stored` can still change it."""

    uid: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: str
    held: Any = None  # A Tensor, a number passed by value, or None for a virtual one.
    tiled: bool = False

    def descriptor(self) -> Backend:
        attributes = {
            900: ("int", 16),
            901: ("dtype", TYPES[self.dtype][0]),
            902: ("int", self.shape),
            903: ("int", self.strides),
            906: ("int", self.uid),
            907: ("bool", self.held is None),
            908: ("bool", isinstance(self.held, ctypes.c_float)),
        }
        return Backend(
            _TENSOR, {**attributes, **({909: ("reordering", _TILED_16X16)} if self.tiled else {})}
        )


def _packed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _swapped(axes: Sequence[int]) -> tuple[int, ...]:
    return (*axes[:-2], axes[-1], axes[-2])


class Graph:
    def __init__(self) -> None:
        major = driver.fetch(ctypes.c_int, "cuDeviceGetAttribute", _CAPABILITY_MAJOR, 0).value
        if library.version() < (8, 9) or major < 8:
            raise Unsupported("This graph needs cuDNN 8.9 and compute capability 8.0.")
        self._uids = itertools.count(1)
        self._nodes: list[Node] = []
        self._operations: list[tuple[int, dict[int, Any]]] = []

    def _node(
        self, shape: Any, dtype: str = "float32", strides: Any = None, held: Any = None
    ) -> Node:
        self._nodes.append(
            Node(next(self._uids), tuple(shape), strides or _packed(shape), dtype, held)
        )
        return self._nodes[-1]

    def given(self, tensor: Tensor) -> Node:
        return self._node(tensor.shape, tensor.dtype, tensor.strides, tensor)

    def number(self, value: float) -> Node:
        """A scalar of the rank of the graph's first tensor."""
        return self._node([1] * len(self._nodes[0].shape), held=ctypes.c_float(value))

    def stored(self, node: Node, dtype: str) -> Tensor:
        """Make a result an output."""
        node.dtype, node.held = dtype, Tensor(node.shape, dtype)
        node.strides = node.held.strides
        return node.held  # type: ignore[no-any-return]

    def add(self, kind: int, attributes: dict[int, Any]) -> None:
        """An operation. An attribute is a Node, a Backend or (kind, value)."""
        self._operations.append((kind, attributes))

    def pointwise(self, name: str, *inputs: Node, dtype: str = "float32", axis: int = -1) -> Node:
        how = {0: ("pointwise", _POINTWISE[name]), 1: ("dtype", TYPES[dtype][0])}
        if axis >= 0:
            how[9] = ("int", axis)
        y = self._node([max(sizes) for sizes in zip(*(node.shape for node in inputs))], dtype)
        self.add(13, {750: Backend(0, how), **dict(zip((751, 752, 758), inputs)), 753: y})
        return y

    def reduced(self, x: Node, axis: int, size: int = 1, largest: bool = False) -> Node:
        y = self._node([size if n == axis else whole for n, whole in enumerate(x.shape)])
        how = Backend(21, {1600: ("reduction", 3 if largest else 0), 1601: ("dtype", 0)})
        self.add(22, {1610: x, 1611: y, 1612: how})
        return y

    def matmul(self, a: Node, b: Node, dtype: str = "float32", **lengths: Node) -> Node:
        """`lengths` may give the m, n or k that holds for each batch."""
        y = self._node((*a.shape[:-1], b.shape[-1]), dtype)
        how = Backend(18, {1500: ("dtype", TYPES[dtype][0])})
        overrides = {1525 + "mnk".index(side): node for side, node in lengths.items()}
        self.add(19, {1520: a, 1521: b, 1522: y, 1523: how, **overrides})
        return y

    def convolution(self, x: Node, w: Node, padding: Sequence[int]) -> Node:
        """With a stride of 1, and a padding that keeps the size."""
        y, ones = self._node((x.shape[0], w.shape[0], *x.shape[2:])), [1] * len(padding)
        axes = {102: ones, 103: ones, 104: padding, 105: padding, 106: len(padding)}
        how = {100: ("dtype", 0), 101: ("convolution", library.CROSS_CORRELATION)}
        described = Backend(1, {**how, **{n: ("int", value) for n, value in axes.items()}})
        self.add(10, {700: ("float", 1), 701: ("float", 0), 702: described, 703: w, 704: x, 705: y})
        return y

    def transposed(self, x: Node, dtype: str) -> Node:
        y = self._node(_swapped(x.shape), dtype, _swapped(x.strides))
        self.add(31, {2200: x, 2201: y})
        return y

    def run(self) -> None:
        tensors = {node.uid: node.descriptor() for node in self._nodes}

        def attribute(value: Any) -> Any:
            value = tensors[value.uid] if isinstance(value, Node) else value
            return ("descriptor", value) if isinstance(value, Backend) else value

        operations = [
            Backend(kind, {number: attribute(value) for number, value in attributes.items()})
            for kind, attributes in self._operations
        ]
        plan = _plan(Backend(_GRAPH, {800: ("handle", handle()), 801: ("descriptor", operations)}))
        size = library.array(ctypes.c_int64, [0])
        plan.read(402, "int", size)
        real = [node for node in self._nodes if node.held is not None]
        addresses = [
            node.held if isinstance(node.held, Tensor) else ctypes.addressof(node.held)
            for node in real
        ]
        pack = {
            1000: ("int", [node.uid for node in real]),
            1001: ("address", addresses),
            1003: ("address", Memory(size[0])),
        }
        call("BackendExecute", handle(), plan, Backend(_VARIANT_PACK, pack))


def _plan(graph: Backend) -> Backend:
    """From the first engine that builds, in the order that cuDNN recommends."""
    failure = "the heuristics offer no engine"
    for mode in _HEURISTIC_MODES:
        heuristics = Backend(_HEURISTICS, {200: ("heuristic", mode), 201: ("descriptor", graph)})
        configs = [Backend(_ENGINE_CONFIG) for _ in range(_MOST_ENGINES)]
        pointers = library.array(ctypes.c_void_p, [config.pointer for config in configs])
        for config in configs[: heuristics.read(202, "descriptor", pointers)]:
            config._keep = {0: ("descriptor", heuristics)}
            try:
                return Backend(_PLAN, {400: ("handle", handle()), 401: ("descriptor", config)})
            except CudnnError as error:
                failure = str(error)
    raise CudnnError(f"No engine runs this graph: {failure}")
