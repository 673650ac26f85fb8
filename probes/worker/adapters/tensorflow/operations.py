"""The operations in TensorFlow that are not layers."""

from __future__ import annotations

import tensorflow as tf

from ...task import Tensor
from ..base import Call
from .layers import Layers


class Operations(Layers):
    concatenate = staticmethod(tf.concat)
    reshape = staticmethod(tf.reshape)
    roll = staticmethod(tf.roll)
    transpose = staticmethod(tf.transpose)

    def differentiate(
        self, call: Call, varied: dict[str, Tensor], dy: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        with tf.GradientTape() as tape:
            tape.watch(varied)
            outputs = call(varied)
        gradients = tape.gradient(outputs["y"], varied, dy)
        return outputs, {name: tf.convert_to_tensor(g) for name, g in gradients.items()}

    def transfer(self, x: Tensor) -> Tensor:
        return tf.raw_ops.DeepCopy(x=x)

    def fill(self, like: Tensor, shape: tuple[int, ...], value: float) -> Tensor:
        return tf.fill(shape, tf.cast(value, like.dtype))

    def arange(self, like: Tensor, count: int) -> Tensor:
        return tf.range(count, dtype=tf.int64)

    def elementwise(self, x: Tensor, function: str) -> Tensor:
        return getattr(tf.nn if function in ("relu", "gelu") else tf.math, function)(x)

    def reduction(self, x: Tensor, function: str, axis: int | None) -> Tensor:
        if function == "argmax":
            return tf.argmax(tf.reshape(x, [-1]) if axis is None else x, axis)
        name = "variance" if function == "var" else function
        # TensorFlow's CPU kernels would sum half precision in half precision.
        wide = tf.cast(x, tf.float32) if x.dtype.size == 2 else x
        return tf.cast(getattr(tf.math, f"reduce_{name}")(wide, axis), x.dtype)

    def kernel(self, x: Tensor, z: Tensor) -> Tensor:
        return tf.function(lambda x, z: x * z + tf.sin(x), jit_compile=True)(x, z)

    def random(self, like: Tensor, distribution: str, count: int) -> Tensor:
        return getattr(tf.random, f"stateless_{distribution}")([count], seed=[1, 1])

    def allreduce(self, x: Tensor) -> Tensor:
        gpus = [f"/GPU:{index}" for index in range(x.shape[0])]
        strategy = tf.distribute.MirroredStrategy(gpus, tf.distribute.NcclAllReduce())

        def share() -> Tensor:
            replica = tf.distribute.get_replica_context()
            return replica.all_reduce("sum", tf.gather(x, replica.replica_id_in_sync_group))

        return tf.stack(strategy.experimental_local_results(strategy.run(tf.function(share))))

    def matmul(self, a: Tensor, b: Tensor, transposed: str = "") -> Tensor:
        if self._autocast:
            return self.dense(a, b)
        flips = {"transpose_a": "a" in transposed, "transpose_b": "b" in transposed}
        if a.dtype == tf.int8:  # On the GPU only XLA has this product.
            return tf.function(tf.matmul, jit_compile=True)(a, b, output_type=tf.int32, **flips)
        return tf.matmul(a, b, **flips)

    def sparse(
        self, values: Tensor, positions: Tensor, x: Tensor, rows: int, layout: str
    ) -> Tensor:
        indices = tf.cast(tf.transpose(positions), tf.int64)
        shape = tf.constant([rows, x.shape[0]], tf.int64)
        if layout == "coo":
            return tf.sparse.sparse_dense_matmul(tf.SparseTensor(indices, values, shape), x)
        # CSR has no public API. This import also registers its gradients.
        from tensorflow.python.ops.linalg.sparse import sparse

        matrix = sparse.sparse_tensor_to_csr_sparse_matrix(indices, values, shape)
        return sparse.sparse_matrix_mat_mul(matrix, x)

    def solve(self, a: Tensor, b: Tensor) -> Tensor:
        return tf.linalg.solve(a, b)

    def factor(self, a: Tensor, method: str) -> Tensor:
        linalg = tf.linalg
        if method == "qr":
            r = linalg.qr(a)[1]
            return r * tf.sign(linalg.diag_part(r))[:, None]
        return {
            "inverse": lambda: linalg.inv(a),
            "logdet": lambda: linalg.slogdet(a)[1],
            "cholesky": lambda: linalg.cholesky((a + linalg.matrix_transpose(a)) / 2),
            "eigenvalues": lambda: linalg.eigvalsh((a + linalg.matrix_transpose(a)) / 2),
            "singular_values": lambda: linalg.svd(a, compute_uv=False),
        }[method]()

    def fft(self, x: Tensor, kind: str) -> Tensor:
        transform = getattr(tf.signal, kind.replace("2", "2d"))
        y = transform(x if kind == "rfft" else tf.complex(x[..., 0], x[..., 1]))
        return y if kind == "irfft" else tf.stack([tf.math.real(y), tf.math.imag(y)], axis=-1)

    def softmax(self, x: Tensor, axis: int = -1, log: bool = False) -> Tensor:
        return (tf.nn.log_softmax if log else tf.nn.softmax)(x, axis)

    def loss(self, x: Tensor, target: Tensor, function: str) -> Tensor:
        terms = {
            "cross_entropy": lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(target, x),
            "binary_cross_entropy": lambda: tf.nn.sigmoid_cross_entropy_with_logits(target, x),
            "mse": lambda: tf.square(x - target),
            "l1": lambda: tf.abs(x - target),
        }[function]()
        return self.reduction(terms, "mean", None)

    def sort(self, x: Tensor) -> dict[str, Tensor]:
        return {"y": tf.sort(x), "order": tf.argsort(x)}

    def topk(self, x: Tensor, k: int) -> dict[str, Tensor]:
        return dict(zip(("y", "order"), tf.math.top_k(x, k)))

    def scan(self, x: Tensor, axis: int) -> Tensor:
        return tf.cumsum(x, axis)

    def gather(self, x: Tensor, index: Tensor) -> Tensor:
        return tf.gather(x, index)

    def scatter(self, x: Tensor, index: Tensor, rows: int) -> Tensor:
        return tf.math.unsorted_segment_sum(x, index, rows)
