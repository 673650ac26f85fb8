"""The operations in JAX. Layers that JAX leaves to libraries are written as Flax computes them."""

from __future__ import annotations

import functools
from typing import Any

import jax
from jax import lax, nn
from jax import numpy as jnp

from ...task import Tensor, Unsupported
from ..base import Call, release

_EPSILON = 1e-5


def _wide(x: Tensor) -> Tensor:
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def _transposed(x: Tensor) -> Tensor:
    return jnp.swapaxes(x, -1, -2)


def _per_channel(vector: Tensor, x: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def _standardised(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    x = _wide(x)
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + _EPSILON)


class Operations:
    concatenate = staticmethod(jnp.concatenate)
    reshape = staticmethod(jnp.reshape)
    roll = staticmethod(jnp.roll)

    def __init__(self, mode: dict[str, Any]) -> None:
        self._backend = mode.get("backend")
        self._channel_axis = -1 if mode.get("channels_last") else 1

    def differentiate(
        self, call: Call, varied: dict[str, Tensor], dy: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        def with_outputs(tensors: dict[str, Tensor]) -> tuple[Tensor, dict[str, Tensor]]:
            outputs = call(tensors)
            return outputs["y"], outputs

        y, pullback, outputs = jax.vjp(with_outputs, varied, has_aux=True)
        return outputs, pullback(jnp.ones_like(y) if dy is None else dy)[0]

    def transfer(self, x: Tensor) -> Tensor:
        return jnp.copy(x)

    def transpose(self, x: Tensor) -> Tensor:
        return x.T

    def fill(self, like: Tensor, shape: tuple[int, ...], value: float) -> Tensor:
        return jnp.full(shape, value, like.dtype)

    def arange(self, like: Tensor, count: int) -> Tensor:
        return jnp.arange(count, dtype="int64")

    def elementwise(self, x: Tensor, function: str) -> Tensor:
        if function == "gelu":
            return nn.gelu(x, approximate=False)
        return getattr(nn if function in ("sigmoid", "relu") else jnp, function)(x)

    def reduction(self, x: Tensor, function: str, axis: int | None) -> Tensor:
        return getattr(jnp, function)(x, axis)

    def kernel(self, x: Tensor, z: Tensor) -> Tensor:
        return x * z + jnp.sin(x)

    def random(self, like: Tensor, distribution: str, count: int) -> Tensor:
        return getattr(jax.random, distribution)(jax.random.PRNGKey(1), (count,))

    def allreduce(self, x: Tensor) -> Tensor:
        total = jax.pmap(lambda row: lax.psum(row, "gpus"), "gpus", devices=jax.devices()[: len(x)])
        return total(jax.device_get(x))

    def matmul(self, a: Tensor, b: Tensor, transposed: str = "") -> Tensor:
        a, b = (
            _transposed(a) if "a" in transposed else a,
            _transposed(b) if "b" in transposed else b,
        )
        result = {"int8": jnp.int32, "float8_e4m3fn": jnp.bfloat16}.get(a.dtype.name)
        return jnp.matmul(a, b, preferred_element_type=result)

    def sparse(
        self, values: Tensor, positions: Tensor, x: Tensor, rows: int, layout: str
    ) -> Tensor:
        from jax.experimental import sparse

        shape = (rows, len(x))
        if layout == "coo":
            return sparse.BCOO((values, positions.T), shape=shape) @ x
        starts = jnp.searchsorted(positions[0], jnp.arange(rows + 1)).astype("int32")
        return sparse.BCSR((values, positions[1], starts), shape=shape) @ x

    def solve(self, a: Tensor, b: Tensor) -> Tensor:
        return jnp.linalg.solve(a, b)

    def factor(self, a: Tensor, method: str) -> Tensor:
        linalg = jnp.linalg
        if method == "qr":
            r = linalg.qr(a)[1]
            return r * jnp.sign(r.diagonal())[:, None]
        return {
            "inverse": lambda: linalg.inv(a),
            "logdet": lambda: linalg.slogdet(a)[1],
            "cholesky": lambda: linalg.cholesky(a),  # Both of these symmetrise their input.
            "eigenvalues": lambda: linalg.eigvalsh(a),
            "singular_values": lambda: linalg.svd(a, compute_uv=False),
        }[method]()

    def fft(self, x: Tensor, kind: str) -> Tensor:
        y = getattr(jnp.fft, kind)(x if kind == "rfft" else lax.complex(x[..., 0], x[..., 1]))
        return y if kind == "irfft" else jnp.stack([y.real, y.imag], axis=-1)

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
        rank = x.ndim - 2
        spatial = "DHW"[-rank:]
        layout = f"N{spatial}C" if self._channel_axis == -1 else f"NC{spatial}"
        pads, strides, spread = [padding] * rank, stride, 1
        if transposed:
            w = jnp.flip(w.swapaxes(0, 1), range(2, x.ndim))
            pads = [dilation * (size - 1) - padding for size in w.shape[2:]]
            strides, spread = 1, stride
        y = lax.conv_general_dilated(
            jnp.moveaxis(x, 1, self._channel_axis),
            w,
            [strides] * rank,
            [(p, p) for p in pads],
            [spread] * rank,
            [dilation] * rank,
            (layout, f"OI{spatial}", layout),
            groups,
        )
        y = jnp.moveaxis(y, self._channel_axis, 1)
        return y if b is None else (_wide(y) + _per_channel(b, y)).astype(y.dtype)

    def pooling(self, x: Tensor, kind: str, window: int, stride: int, padding: int = 0) -> Tensor:
        def per_axis(spatial: Any, other: Any) -> list[Any]:
            values = [other] + [spatial] * (x.ndim - 1)
            values[self._channel_axis] = other
            return values

        start, combine = (-jnp.inf, lax.max) if kind == "max" else (0.0, lax.add)
        y = lax.reduce_window(
            jnp.moveaxis(x, 1, self._channel_axis),
            start,
            combine,
            per_axis(window, 1),
            per_axis(stride, 1),
            per_axis((padding, padding), (0, 0)),
        )
        y = jnp.moveaxis(y, self._channel_axis, 1)
        return y if kind == "max" else y / window ** (x.ndim - 2)

    def upsample(self, x: Tensor) -> Tensor:
        return jax.image.resize(x, (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3]), "nearest")

    def batchnorm(
        self, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor = None, variance: Tensor = None
    ) -> Tensor:
        if mean is None:
            standard = _standardised(x, (0, *range(2, x.ndim)))
        else:
            standard = (x - _per_channel(mean, x)) * _per_channel(lax.rsqrt(variance + _EPSILON), x)
        return (standard * _per_channel(gamma, x) + _per_channel(beta, x)).astype(x.dtype)

    def layernorm(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return (_standardised(x, (-1,)) * gamma + beta).astype(x.dtype)

    def groupnorm(self, x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
        standard = _standardised(x.reshape(len(x), groups, -1), (-1,)).reshape(x.shape)
        return (standard * _per_channel(gamma, x) + _per_channel(beta, x)).astype(x.dtype)

    def recurrent(
        self,
        x: Tensor,
        h0: Tensor,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Tensor,
        b_hh: Tensor,
        cell: str,
        lengths: Any,
        c0: Tensor = None,
    ) -> dict[str, Tensor]:
        ends = jnp.array(lengths or [len(x)] * len(h0))[:, None]

        def step(state: Any, item: Any) -> Any:
            (h, c), (time, features) = state, item
            new_h, new_c = _cell(cell, features @ w_ih.T + b_ih, h @ w_hh.T + b_hh, h, c)
            keep = functools.partial(jnp.where, time < ends)
            return (keep(new_h, h), keep(new_c, c)), keep(new_h, 0)

        (h, c), y = lax.scan(step, (h0, h0 if c0 is None else c0), (jnp.arange(len(x)), x))
        return {"y": y, "h": h, **({} if c0 is None else {"c": c})}

    def attention(
        self, q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor = None
    ) -> Tensor:
        if release(jax.__version__) < (0, 4, 32):
            raise Unsupported("JAX before 0.4.32 lacks dot_product_attention with grouped heads.")
        q, k, v = (tensor.swapaxes(1, 2) for tensor in (q, k, v))
        implementation = {"cudnn": "cudnn", "plain": "xla", None: None}[self._backend]
        y = nn.dot_product_attention(
            q, k, v, mask=mask, is_causal=causal, implementation=implementation
        )
        return y.swapaxes(1, 2)

    def softmax(self, x: Tensor, axis: int = -1, log: bool = False) -> Tensor:
        return (nn.log_softmax if log else nn.softmax)(_wide(x), axis).astype(x.dtype)

    def loss(self, x: Tensor, target: Tensor, function: str) -> Tensor:
        terms = {
            "cross_entropy": lambda: -nn.log_softmax(_wide(x))[jnp.arange(len(x)), target],
            "binary_cross_entropy": lambda: nn.softplus(x) - x * target,
            "mse": lambda: (x - target) ** 2,
            "l1": lambda: abs(x - target),
        }[function]()
        return terms.mean().astype(x.dtype)

    def sort(self, x: Tensor) -> dict[str, Tensor]:
        return {"y": jnp.sort(x), "order": jnp.argsort(x)}

    def topk(self, x: Tensor, k: int) -> dict[str, Tensor]:
        return dict(zip(("y", "order"), lax.top_k(x, k)))

    def scan(self, x: Tensor, axis: int) -> Tensor:
        return jnp.cumsum(x, axis)

    def gather(self, x: Tensor, index: Tensor) -> Tensor:
        return x[index]

    def scatter(self, x: Tensor, index: Tensor, rows: int) -> Tensor:
        return jax.ops.segment_sum(x, index, rows)


def _cell(cell: str, of_x: Tensor, of_h: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    if cell == "rnn":
        return jnp.tanh(of_x + of_h), c
    if cell == "gru":
        (xr, xz, xn), (hr, hz, hn) = jnp.split(of_x, 3, axis=1), jnp.split(of_h, 3, axis=1)
        z = nn.sigmoid(xz + hz)
        return (1 - z) * jnp.tanh(xn + nn.sigmoid(xr + hr) * hn) + z * h, c
    i, f, g, o = jnp.split(of_x + of_h, 4, axis=1)
    c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
    return nn.sigmoid(o) * jnp.tanh(c), c
