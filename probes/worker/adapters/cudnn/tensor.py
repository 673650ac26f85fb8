"""Just enough of an array for the shared operations: views, arithmetic and a gradient tape."""

from __future__ import annotations

import ctypes
import itertools
import math
from typing import Any, Callable, Sequence

import numpy as np

from . import library, memory
from .library import TYPES, Descriptor, call, handle, scalar

_ADD, _MULTIPLY = 0, 1  # cudnnOpTensorOp_t
_PROPAGATE_NAN = 1
_numbers = itertools.count()


def _strides(shape: Sequence[int], channels_last: bool) -> tuple[int, ...]:
    order = [0, *range(2, len(shape)), 1] if channels_last else list(range(len(shape)))
    steps = {axis: math.prod(shape[a] for a in order[n + 1 :]) for n, axis in enumerate(order)}
    return tuple(steps[axis] for axis in range(len(shape)))


class Tensor:
    def __init__(
        self,
        shape: Sequence[int],
        dtype: str,
        channels_last: bool = False,
        within: memory.Memory | None = None,
        strides: Sequence[int] | None = None,
        offset: int = 0,
    ) -> None:
        self.shape, self.dtype, self.channels_last = tuple(shape), dtype, channels_last
        self.size = math.prod(shape) * TYPES[dtype][1]
        self.strides = tuple(_strides(shape, channels_last) if strides is None else strides)
        self.memory, self.offset = within or memory.Memory(self.size), offset
        self.pointer = ctypes.c_void_p(self.memory.address + offset * TYPES[dtype][1])
        self.number = next(_numbers)
        # For a tensor whose gradient is wanted: its inputs, and the pullback to them.
        self.origin: tuple[Sequence[Tensor], Callable[[Tensor], Sequence[Any]]] | None = None

    @classmethod
    def of(cls, values: Any, dtype: str, channels_last: bool = False) -> Tensor:
        tensor = cls(np.shape(values), dtype, channels_last)
        stored = np.moveaxis(values, 1, -1) if channels_last else np.asarray(values)
        tensor.memory.write(memory.encode(stored, dtype))
        return tensor

    def values(self) -> Any:
        flat = memory.decode(self.memory.read(), self.dtype)[self.offset :]
        steps = [stride * flat.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(flat, self.shape, steps).copy()

    def like(self, shape: Sequence[int] | None = None) -> Tensor:
        return Tensor(self.shape if shape is None else shape, self.dtype, self.channels_last)

    def view(self, shape: Sequence[int], strides: Any = None, offset: int = 0) -> Tensor:
        """The same memory, off the tape."""
        return Tensor(shape, self.dtype, False, self.memory, strides, self.offset + offset)

    def detached(self) -> Tensor:
        same = self.view(self.shape, self.strides)
        same.channels_last = self.channels_last
        return same

    def described(self) -> tuple[Descriptor, Tensor]:
        """As the pair of arguments that cuDNN takes. It wants four dimensions at least."""
        ones = [1] * (4 - len(self.shape))
        shape, strides = [*self.shape, *ones], [*self.strides, *ones]
        settings = TYPES[self.dtype][0], len(shape), shape, strides
        return Descriptor("Tensor", "SetTensorNdDescriptor", *settings), self

    def from_(
        self, inputs: Sequence[Tensor], pullback: Callable[[Tensor], Sequence[Any]]
    ) -> Tensor:
        """Put this result on the tape, if any of its inputs is."""
        if any(tensor.origin for tensor in inputs):
            self.origin = inputs, pullback
        return self

    def copied(self, channels_last: bool = False) -> Tensor:
        result = Tensor(self.shape, self.dtype, channels_last)
        if result.strides == self.strides:
            memory.copy(result.pointer, self.pointer, self.size)
        else:
            one, zero = scalar(1, self.dtype), scalar(0, self.dtype)
            call("TransformTensor", handle(), one, *self.described(), zero, *result.described())
        return result.from_([self], lambda dy: [dy])

    def laid_out(self, channels_last: bool = False) -> Tensor:
        fits = (self.channels_last, self.strides) == (
            channels_last,
            _strides(self.shape, channels_last),
        )
        return self if fits else self.copied(channels_last)

    def reshaped(self, shape: Sequence[int]) -> Tensor:
        if tuple(shape) == self.shape:
            return self
        source = self.laid_out()
        return source.view(shape).from_([source], lambda dy: [dy.reshaped(self.shape)])

    def transposed(self) -> Tensor:
        shape, strides = ((*axes[:-2], axes[-1], axes[-2]) for axes in (self.shape, self.strides))
        return self.view(shape, strides).from_([self], lambda dy: [dy.transposed()])

    def __getitem__(self, where: Any) -> Tensor:
        fixed = {axis: i for axis, i in enumerate(np.index_exp[where]) if isinstance(i, int)}
        kept = [axis for axis in range(len(self.shape)) if axis not in fixed]
        offset = sum(i % self.shape[axis] * self.strides[axis] for axis, i in fixed.items())
        return self.view([self.shape[a] for a in kept], [self.strides[a] for a in kept], offset)

    def reduced(self, shape: Sequence[int], operator: int = 0) -> Tensor:
        """Over each axis where `shape` has 1, with a cudnnReduceTensorOp_t. 0 adds."""
        if tuple(shape) == self.shape:
            return self
        if self.dtype == "bfloat16":  # cudnnReduceTensor does not take it.
            from .pointwise import converted

            result = converted(converted(self, "float32").reduced(shape, operator), self.dtype)
            return result.from_([self], lambda dy: [dy.expanded(self.shape)])
        source, result = self.laid_out(), Tensor(shape, self.dtype)
        settings = operator, library.compute_type(self.dtype), _PROPAGATE_NAN, 0, 0
        how = Descriptor("ReduceTensor", "SetReduceTensorDescriptor", *settings)
        ends = source.described()[0], result.described()[0]
        work = memory.Memory(library.size_from("GetReductionWorkspaceSize", handle(), how, *ends))
        call(
            *("ReduceTensor", handle(), how, None, ctypes.c_size_t(0)),
            *(work, ctypes.c_size_t(work.size), scalar(1, self.dtype), *source.described()),
            *(scalar(0, self.dtype), *result.described()),
        )
        return result.from_([self], lambda dy: [dy.expanded(self.shape)])

    def expanded(self, shape: Sequence[int]) -> Tensor:
        if tuple(shape) == self.shape:
            return self
        zeros = Tensor(shape, self.dtype)
        zeros.memory.cleared()
        result = combined(_ADD, zeros, self.laid_out(), into=zeros)
        return result.from_([self], lambda dy: [dy.reduced(self.shape)])

    def __add__(self, other: Tensor) -> Tensor:
        a, b = _broadcast(self, other)
        return combined(_ADD, a, b).from_([a, b], lambda dy: [dy, dy.reduced(b.shape)])

    def __sub__(self, other: Tensor) -> Tensor:
        return self + other * -1.0

    def __mul__(self, other: Tensor | float) -> Tensor:
        if not isinstance(other, Tensor):
            source = self.laid_out(self.channels_last)
            scaled = combined(_ADD, source, source, other, 0)
            return scaled.from_([self], lambda dy: [dy * other])
        a, b = _broadcast(self, other)

        def pullback(dy: Tensor) -> list[Tensor]:
            return [dy * b.detached(), (dy * a.detached()).reduced(b.shape)]

        return combined(_MULTIPLY, a, b).from_([a, b], pullback)


def _broadcast(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """cuDNN broadcasts only its second operand. Both must have the same rank."""
    shape = tuple(map(max, a.shape, b.shape))
    a, b = (b, a) if b.shape == shape else (a, b)
    a = a.expanded(shape)
    return a.laid_out(a.channels_last), b.laid_out(a.channels_last)


def combined(
    operator: int,
    a: Tensor,
    b: Tensor,
    of_a: float = 1,
    of_b: float = 1,
    into: Tensor | None = None,
) -> Tensor:
    """A cudnnOpTensorOp_t of the two, each times its factor."""
    result = into or a.like()
    settings = operator, library.compute_type(a.dtype), _PROPAGATE_NAN
    call(
        *("OpTensor", handle(), Descriptor("OpTensor", "SetOpTensorDescriptor", *settings)),
        *(scalar(of_a, a.dtype), *a.described(), scalar(of_b, a.dtype), *b.described()),
        *(scalar(0, a.dtype), *result.described()),
    )
    return result


def watched(tensor: Tensor) -> Tensor:
    leaf = tensor.detached()
    leaf.origin = (), lambda dy: []
    return leaf


def gradients(y: Tensor, dy: Tensor) -> dict[int, Tensor]:
    """The gradient of every watched tensor that `y` came from, by its number."""
    pending, found = {y.number: (y, dy)}, {}
    while pending:
        tensor, gradient = pending.pop(max(pending))  # The newest has no user left.
        assert tensor.origin
        inputs, pullback = tensor.origin
        if not inputs:
            found[tensor.number] = gradient
        gradient = gradient.detached().laid_out(tensor.channels_last)
        for source, part in zip(inputs, pullback(gradient)):
            if source.origin:
                earlier = pending.get(source.number)
                part = part.detached()
                pending[source.number] = source, earlier[1] + part if earlier else part
    return found
