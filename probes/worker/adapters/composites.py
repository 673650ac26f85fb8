"""Operations that are written once, in terms of each framework's own.

Besides `ops` they use only +, -, * with broadcasting, `shape`, and indexing by whole numbers.
"""

from __future__ import annotations

from typing import Any

from ..task import Tensor


def arithmetic(ops: Any, x: Tensor, z: Tensor) -> Tensor:
    return x * z + x


def concatenate_and_roll(ops: Any, x: Tensor, z: Tensor, shift: int) -> Tensor:
    joined = ops.concatenate([x, z * z], axis=1)
    return ops.roll(joined, shift, axis=1) + joined


def product_twice(ops: Any, a: Tensor, b: Tensor) -> dict[str, Tensor]:
    y = ops.matmul(a, b)
    if not hasattr(ops, "convolution"):
        return {"y": y, "convolved": y}
    image, filters = ops.reshape(b, (1, *b.shape, 1)), ops.reshape(a, (*a.shape, 1, 1))
    return {"y": y, "convolved": ops.reshape(ops.convolution(image, filters), y.shape)}


def upsample_block(ops: Any, x: Tensor, w: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    return ops.batchnorm(ops.convolution(ops.upsample(x), w, padding=1), gamma, beta)


def lenet(
    ops: Any, x: Tensor, labels: Tensor, steps: int, rate: float, **weights: Tensor
) -> dict[str, Tensor]:
    def loss(own: dict[str, Tensor]) -> dict[str, Tensor]:
        h = x
        for layer, padding in (("1", 3), ("2", 0)):
            h = ops.convolution(h, own[f"w{layer}"], own[f"b{layer}"], padding=padding)
            h = ops.pooling(ops.elementwise(h, "tanh"), "average", window=2, stride=2)
        h = ops.matmul(ops.reshape(h, (x.shape[0], own["w3"].shape[0])), own["w3"])
        h = ops.matmul(ops.elementwise(h, "tanh"), own["w4"])
        return {"y": ops.loss(h, labels, "cross_entropy")}

    totals = {name: weight * 0.0 for name, weight in weights.items()}
    for _ in range(steps):
        current = {name: weights[name] - totals[name] * rate for name in weights}
        outputs, gradients = ops.differentiate(loss, current, None)
        totals = {name: total + gradients[name] for name, total in totals.items()}
    return {**outputs, **{f"d{name}": total for name, total in totals.items()}}


def wide_network(ops: Any, x: Tensor, target: Tensor, **factors: Tensor) -> dict[str, Tensor]:
    for layer in "123":
        w = factors[f"u{layer}"] * factors[f"v{layer}"] * factors[f"k{layer}"]
        x = ops.convolution(x, w, padding=1)
    return {"y": ops.loss(x, target, "l1"), "line": ops.transfer(x[-1, :, -1, -1])}


def huge(ops: Any, a: Tensor, b: Tensor, w: Tensor, kernel: str, rows: list[int]) -> Any:
    height, width = a.shape[0], b.shape[1]
    axes = {"down": 0, "across": 1, "all": None}
    family, _, direction = kernel.partition("-")
    if family == "sum":
        return ops.reduction(a * b, "sum", axes[direction])
    if family == "argmax":
        return ops.reduction(a * b, "argmax", None)
    y = {
        "fill": lambda: ops.fill(a, (height, width), 3),
        "range": lambda: ops.arange(a, height * width),
        "copy": lambda: ops.transfer(a * b),
        "transpose": lambda: ops.transpose(a * b),
        "scan-down": lambda: ops.scan(a * b, 0),
        "scan-across": lambda: ops.scan(a * b, 1),
        "scan-flat": lambda: ops.scan(ops.reshape(a * b, (height * width,)), 0),
        "softmax": lambda: ops.softmax(a * b),
        "convolution": lambda: ops.convolution(
            ops.reshape(a * b, (height, 1, width)), w, padding=1
        ),
    }[kernel]()
    if len(y.shape) != 2:
        y = ops.reshape(y, (height, width))
    # Copies, so that no view keeps the large array alive.
    outputs = {f"row{row}": ops.transfer(y[row]) for row in rows}
    return {**outputs, "sums": ops.reduction(y, "sum", 1)}


def huge_volume(
    ops: Any, channel: Tensor, depth: Tensor, plane: Tensor, w: Tensor, lines: list[list[int]]
) -> dict[str, Tensor]:
    volume = ops.convolution(channel * depth * plane, w, padding=1)
    return {f"line{z}_{y}": ops.transfer(volume[0, :, z, y]) for z, y in lines}
