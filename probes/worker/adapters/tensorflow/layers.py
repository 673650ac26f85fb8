"""The operations that TensorFlow offers as Keras layers."""

from __future__ import annotations

import math
from typing import Any

import tensorflow as tf

from ...task import Tensor

layers = tf.keras.layers
_EPSILON = 1e-5  # Keras's own is 1e-3.


def applied(layer: Any, weights: list[Tensor], *inputs: Tensor, call: Any = None) -> Any:
    """Call a layer with these tensors as its weights, so that gradients reach the tensors."""
    call = call or layer
    call(*inputs)  # Builds the layer, which is all that creates its variables.
    # Keras 3 wraps each variable, and a tape can only watch what is inside.
    own = [w if isinstance(w, tf.Variable) else w.value for w in layer.weights]

    def with_own_tape(*tensors: Tensor) -> Any:
        for variable, weight in zip(own, tensors[: len(weights)]):
            variable.assign(tf.cast(weight, variable.dtype))
        sources = [*own[: len(weights)], *tensors[len(weights) :]]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = call(*tensors[len(weights) :])

        def pullback(*upstream: Tensor, variables: Any = None) -> Any:
            found = tape.gradient(
                tf.nest.flatten(result), sources, list(upstream), tf.UnconnectedGradients.ZERO
            )
            gradients = [tf.cast(g, tensor.dtype) for g, tensor in zip(found, tensors)]
            return (gradients, [None] * len(variables)) if variables else gradients

        return result, pullback

    return tf.custom_gradient(with_own_tape)(*weights, *inputs)


def moved(x: Tensor, source: int, target: int) -> Tensor:
    axes = list(range(x.shape.rank))
    axes.insert(target % len(axes), axes.pop(source))
    return tf.transpose(x, axes)


class Layers:
    def __init__(self, mode: dict[str, Any], on_gpu: bool) -> None:
        self._autocast = mode.get("autocast")
        self._compiled = mode.get("compile")
        # Most of TensorFlow's CPU kernels take channels last only.
        last = mode.get("channels_last") or not on_gpu
        self._format = "channels_last" if last else "channels_first"
        self._axis = -1 if last else 1

    def _policy(self, x: Tensor) -> str:
        return f"mixed_{self._autocast}" if self._autocast else str(x.dtype.name)

    def _padded(self, x: Tensor, padding: int, value: float = 0) -> Tensor:
        """In the layers' own layout. Keras pads by "same" or not at all."""
        widths = [[0, 0]] * 2 + [[padding, padding]] * (x.shape.rank - 2)
        return moved(tf.pad(x, widths, constant_values=value) if padding else x, 1, self._axis)

    def dense(self, a: Tensor, b: Tensor) -> Tensor:
        return applied(layers.Dense(b.shape[1], use_bias=False, dtype=self._policy(a)), [b], a)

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
        rank = x.shape.rank - 2
        options = {
            "kernel_size": tuple(w.shape[2:]),
            "strides": stride,
            "dilation_rate": dilation,
            "use_bias": b is not None,
            "data_format": self._format,
            "dtype": self._policy(x),
        }
        weights = [tf.transpose(w, [*range(2, rank + 2), 1, 0]), *([] if b is None else [b])]
        if not transposed:
            layer = getattr(layers, f"Conv{rank}D")(w.shape[0], groups=groups, **options)
            return moved(applied(layer, weights, self._padded(x, padding)), self._axis, 1)
        layer = getattr(layers, f"Conv{rank}DTranspose")(w.shape[1], **options)
        y = moved(applied(layer, weights, self._padded(x, 0)), self._axis, 1)
        return y[(..., *[slice(padding, -padding or None)] * rank)]

    def pooling(self, x: Tensor, kind: str, window: int, stride: int, padding: int = 0) -> Tensor:
        name = f"{kind.title()}Pooling{x.shape.rank - 2}D"
        layer = getattr(layers, name)(window, stride, data_format=self._format, dtype=x.dtype.name)
        padded = self._padded(x, padding, -math.inf if kind == "max" else 0)
        return moved(layer(padded), self._axis, 1)

    def upsample(self, x: Tensor) -> Tensor:
        layer = layers.UpSampling2D(data_format=self._format)
        return moved(layer(self._padded(x, 0)), self._axis, 1)

    def batchnorm(
        self, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor = None, variance: Tensor = None
    ) -> Tensor:
        policy = x.dtype.name if x.dtype == gamma.dtype else f"mixed_{x.dtype.name}"
        layer = layers.BatchNormalization(self._axis, epsilon=_EPSILON, dtype=policy)
        weights = [gamma, beta, *([] if mean is None else [mean, variance])]
        y = applied(
            layer, weights, self._padded(x, 0), call=lambda x: layer(x, training=mean is None)
        )
        return moved(y, self._axis, 1)

    def layernorm(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        if self._compiled:  # A compiled function may not create a layer's variables.
            mean, variance = tf.nn.moments(x, -1, keepdims=True)
            return tf.nn.batch_normalization(x, mean, variance, beta, gamma, _EPSILON)
        layer = layers.LayerNormalization(epsilon=_EPSILON, dtype=x.dtype.name)
        return applied(layer, [gamma, beta], x)

    def groupnorm(self, x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
        layer = layers.GroupNormalization(groups, epsilon=_EPSILON, dtype=x.dtype.name)
        return moved(applied(layer, [gamma, beta], moved(x, 1, -1)), -1, 1)

    def recurrent(
        self, x: Tensor, h0: Tensor, cell: str, lengths: Any, c0: Tensor = None, **given: Tensor
    ) -> dict[str, Tensor]:
        weights = [tf.transpose(given["w_ih"]), tf.transpose(given["w_hh"])]
        if cell == "gru":  # Keras keeps both biases, and orders the gates z, r, n.
            weights.append(tf.stack([given["b_ih"], given["b_hh"]]))
            thirds = (tf.split(weight, 3, axis=-1) for weight in weights)
            weights = [tf.concat([z, r, n], axis=-1) for r, z, n in thirds]
        else:
            weights.append(given["b_ih"] + given["b_hh"])
        kind = {"rnn": layers.SimpleRNN, "gru": layers.GRU, "lstm": layers.LSTM}[cell]
        layer = kind(
            h0.shape[1],
            return_sequences=True,
            return_state=True,
            zero_output_for_mask=True,
            recurrent_initializer="zeros",  # The default needs a QR, which bfloat16 lacks.
            dtype=x.dtype.name,
        )
        mask = tf.sequence_mask(lengths) if lengths else None

        def call(x: Tensor, *state: Tensor) -> Any:
            return list(layer(x, initial_state=list(state), mask=mask))

        state = [h0] if c0 is None else [h0, c0]
        y, *state = applied(layer, weights, moved(x, 0, 1), *state, call=call)
        return {"y": moved(y, 1, 0), **dict(zip("hc", state))}

    def attention(self, q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor = None) -> Any:
        """MultiHeadAttention, with projections that change nothing."""
        batch, heads, _, size = q.shape
        if self._compiled:  # A compiled function may not create a layer's variables.
            logits = tf.matmul(q, k, transpose_b=True) * size**-0.5
            visible = tf.linalg.band_part(
                tf.ones(logits.shape[-2:], tf.bool), -1, 0 if causal else -1
            )
            return tf.nn.softmax(tf.where(visible, logits, logits.dtype.min)) @ v
        k, v = (tf.repeat(tensor, heads // k.shape[1], axis=1) for tensor in (k, v))
        q, k, v = (tf.reshape(moved(t, 1, 2), (batch, -1, heads * size)) for t in (q, k, v))
        layer = layers.MultiHeadAttention(heads, size, use_bias=False, dtype=q.dtype.name)
        identity = tf.eye(heads * size, dtype=q.dtype)
        weights = [tf.reshape(identity, (-1, heads, size))] * 3
        weights.append(tf.reshape(identity, (heads, size, -1)))
        visible = None if mask is None else mask[:, 0]

        def call(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
            return layer(q, v, k, attention_mask=visible, use_causal_mask=causal)

        y = applied(layer, weights, q, k, v, call=call)
        return moved(tf.reshape(y, (batch, -1, heads, size)), 2, 1)
