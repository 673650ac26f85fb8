"""The operations as ONNX operators, in the forms that exporters write."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...task import Tensor
from .runner import Runner, whole

# Where each of ONNX's gates stands in cuDNN's order.
_GATE_ORDER = {"rnn": [0], "gru": [1, 0, 2], "lstm": [0, 3, 1, 2]}
_HIDDEN = -30000.0  # A logit that float16 holds and softmax turns to zero.


class Operations:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._run = runner, runner.one

    def reshape(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return self._run("Reshape", x, whole(*shape))

    def concatenate(self, parts: list[Tensor], axis: int) -> Tensor:
        return self._run("Concat", *parts, axis=axis)

    def roll(self, x: Tensor, shift: int, axis: int) -> Tensor:
        return self._run("Gather", x, np.roll(whole(*range(x.shape[axis])), shift), axis=axis)

    def transfer(self, x: Tensor) -> Tensor:
        return self._run("Identity", x)

    def transpose(self, x: Tensor) -> Tensor:
        last = len(x.shape) - 1
        return self._run("Transpose", x, perm=[*range(last - 1), last, last - 1])

    def fill(self, like: Tensor, shape: tuple[int, ...], value: float) -> Tensor:
        return self._run("Expand", self._runner.constant(value, like.dtype), whole(*shape))

    def arange(self, like: Tensor, count: int) -> Tensor:
        return self._run("Range", *(self._runner.constant(n, "int64") for n in (0, count, 1)))

    def elementwise(self, x: Tensor, function: str) -> Tensor:
        if function == "gelu":
            return (x + x * self._run("Erf", x * math.sqrt(0.5))) * 0.5
        return self._run(function.title(), x)

    def reduction(self, x: Tensor, function: str, axis: int | None, keep: int = 0) -> Tensor:
        if axis is None:
            x, axis = self.reshape(x, (-1,)), 0
        if function == "var":
            deviations = x - self.reduction(x, "mean", axis, keep=1)
            return self.reduction(deviations * deviations, "mean", axis)
        if function == "argmax":
            return self._run("ArgMax", x, axis=axis, keepdims=keep)
        if function == "sum":
            return self._run("ReduceSum", x, whole(axis), keepdims=keep)
        return self._run(f"Reduce{function.title()}", x, axes=[axis], keepdims=keep)

    def random(self, like: Tensor, distribution: str, count: int) -> Tensor:
        zeros = self.fill(like, (count,), 0)
        return self._run(f"Random{distribution.title()}Like", zeros, seed=1.0)

    def matmul(self, a: Tensor, b: Tensor, transposed: str = "") -> Tensor:
        a = self.transpose(a) if "a" in transposed else a
        b = self.transpose(b) if "b" in transposed else b
        return self._run("MatMulInteger" if a.dtype == "int8" else "MatMul", a, b)

    def fft(self, x: Tensor, kind: str) -> Tensor:
        if kind == "rfft":
            return self._run("DFT", self.reshape(x, (*x.shape, 1)), axis=1, onesided=1)
        for axis in range(1, len(x.shape) - 1):
            x = self._run("DFT", x, axis=axis, inverse=int(kind.startswith("i")))
        return x

    def convolution(
        self,
        x: Tensor,
        w: Tensor,
        b: Tensor = None,
        stride: int = 1,
        padding: int = 0,
        dilation: int = 1,
        groups: int = 1,
        transposed: bool = False,
    ) -> Tensor:
        rank = len(x.shape) - 2
        return self._run(
            "ConvTranspose" if transposed else "Conv",
            *(tensor for tensor in (x, w, b) if tensor),
            strides=[stride] * rank,
            pads=[padding] * 2 * rank,
            dilations=[dilation] * rank,
            group=groups,
        )

    def pooling(self, x: Tensor, kind: str, window: int, stride: int, padding: int = 0) -> Tensor:
        rank = len(x.shape) - 2
        return self._run(
            f"{kind.title()}Pool",
            x,
            kernel_shape=[window] * rank,
            strides=[stride] * rank,
            pads=[padding] * 2 * rank,
            **({} if kind == "max" else {"count_include_pad": 1}),
        )

    def upsample(self, x: Tensor) -> Tensor:
        return self._run("Resize", x, None, np.array([1, 1, 2, 2], "float32"))

    def batchnorm(
        self, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor = None, variance: Tensor = None
    ) -> Tensor:
        if mean:
            return self._run("BatchNormalization", x, gamma, beta, mean, variance)
        # Training mode wants running statistics to update, and these are thrown away.
        running = gamma * 0, gamma * 0
        operands = x, gamma, beta, *running
        return self._runner.several(3, "BatchNormalization", *operands, training_mode=1)[0]

    def layernorm(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return self._run("LayerNormalization", x, gamma, beta)

    def groupnorm(self, x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
        plain = (self.fill(x, (groups,), value) for value in (1, 0))
        y = self._run("InstanceNormalization", self.reshape(x, (x.shape[0], groups, -1)), *plain)
        gamma, beta = (self.reshape(v, (-1, *[1] * (len(x.shape) - 2))) for v in (gamma, beta))
        return self.reshape(y, x.shape) * gamma + beta

    def recurrent(
        self, x: Tensor, h0: Tensor, cell: str, lengths: Any, c0: Tensor = None, **given: Tensor
    ) -> dict[str, Tensor]:
        size = h0.shape[1]
        rows = whole(*(gate * size + row for gate in _GATE_ORDER[cell] for row in range(size)))
        w_ih, w_hh, b_ih, b_hh = (
            self._run("Gather", given[name], rows[None])
            for name in ("w_ih", "w_hh", "b_ih", "b_hh")
        )
        state = [self.reshape(tensor, (1, *h0.shape)) for tensor in (h0, c0) if tensor]
        y, *state = self._runner.several(
            1 + len(state),
            cell.upper(),
            *(x, w_ih, w_hh, self.concatenate([b_ih, b_hh], 1)),
            np.array(lengths, "int32") if lengths else None,
            *state,
            hidden_size=size,
            **({"linear_before_reset": 1} if cell == "gru" else {}),
        )
        return {"y": y[:, 0], **{name: tensor[0] for name, tensor in zip("hc", state)}}

    def attention(self, q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor = None) -> Any:
        heads = whole(*range(k.shape[1])).repeat(q.shape[1] // k.shape[1])
        k, v = (self._run("Gather", tensor, heads, axis=1) for tensor in (k, v))
        logits = self.matmul(q, k, "b") * q.shape[-1] ** -0.5
        if causal:
            mask = self._runner.upload(np.tri(q.shape[2], k.shape[2], dtype="bool"), "bool")
        if mask:
            logits = self._run("Where", mask, logits, self._runner.constant(_HIDDEN, q.dtype))
        return self.matmul(self.softmax(logits), v)

    def softmax(self, x: Tensor, axis: int = -1, log: bool = False) -> Tensor:
        return self._run("LogSoftmax" if log else "Softmax", x, axis=axis)

    def loss(self, x: Tensor, target: Tensor, function: str) -> Tensor:
        if function == "cross_entropy":
            labels = self.reshape(target, (-1, 1))
            terms = self._run("GatherElements", self.softmax(x, log=True), labels, axis=1) * -1
        elif function == "binary_cross_entropy":
            terms = self._run("Softplus", x) - x * target
        else:
            distance = self._run("Abs", x - target)
            terms = distance * distance if function == "mse" else distance
        return self.reduction(terms, "mean", None)

    def sort(self, x: Tensor) -> dict[str, Tensor]:
        return self.topk(x, x.shape[-1], largest=0)

    def topk(self, x: Tensor, k: int, largest: int = 1) -> dict[str, Tensor]:
        found = self._runner.several(2, "TopK", x, whole(k), largest=largest)
        return dict(zip(("y", "order"), found))

    def scan(self, x: Tensor, axis: int) -> Tensor:
        return self._run("CumSum", x, np.array(axis, "int64"))

    def gather(self, x: Tensor, index: Tensor) -> Tensor:
        return self._run("Gather", x, index)

    def scatter(self, x: Tensor, index: Tensor, rows: int) -> Tensor:
        where = self._run("Expand", self.reshape(index, (-1, 1)), whole(*x.shape))
        zeros = self.fill(x, (rows, *x.shape[1:]), 0)
        return self._run("ScatterElements", zeros, where, x, reduction="add")
