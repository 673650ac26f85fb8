"""The operations in CuPy."""

from __future__ import annotations

from typing import Any

import cupy

from ...task import Skipped, Tensor

_FORMULA = """
extern "C" __global__ void formula(const REAL* x, const REAL* z, REAL* y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = x[i] * z[i] + sin(x[i]);
}
"""
_BLOCK = 128


def _transposed(x: Tensor) -> Tensor:
    return x.swapaxes(-1, -2)


class Operations:
    concatenate = staticmethod(cupy.concatenate)
    reshape = staticmethod(cupy.reshape)
    roll = staticmethod(cupy.roll)

    def __init__(self, mode: dict[str, Any]) -> None:
        self._fused = mode.get("compile")

    def transfer(self, x: Tensor) -> Tensor:
        return x.copy()

    def transpose(self, x: Tensor) -> Tensor:
        return cupy.ascontiguousarray(x.T)

    def fill(self, like: Tensor, shape: tuple[int, ...], value: float) -> Tensor:
        return cupy.full(shape, value, like.dtype)

    def arange(self, like: Tensor, count: int) -> Tensor:
        return cupy.arange(count, dtype="int64")

    def arithmetic(self, x: Tensor, z: Tensor) -> Tensor:
        def formula(x: Tensor, z: Tensor) -> Tensor:
            return x * z + x

        return (cupy.fuse(formula) if self._fused else formula)(x, z)

    def elementwise(self, x: Tensor, function: str) -> Tensor:
        from cupyx.scipy import special

        if function == "gelu":
            return x * special.ndtr(x.astype("float32"))
        if function == "relu":
            return cupy.maximum(x, 0)
        return special.expit(x) if function == "sigmoid" else getattr(cupy, function)(x)

    def reduction(self, x: Tensor, function: str, axis: int | None) -> Tensor:
        return getattr(x, function)(axis)

    def kernel(self, x: Tensor, z: Tensor) -> Tensor:
        source = _FORMULA.replace("REAL", "double" if x.dtype == "float64" else "float")
        y = cupy.empty_like(x)
        blocks = (x.size + _BLOCK - 1) // _BLOCK
        cupy.RawKernel(source, "formula")((blocks,), (_BLOCK,), (x, z, y, cupy.int32(x.size)))
        return y

    def random(self, like: Tensor, distribution: str, count: int) -> Tensor:
        state = cupy.random.RandomState(1)
        draw = state.random_sample if distribution == "uniform" else state.standard_normal
        return draw(count, dtype=like.dtype)

    def allreduce(self, x: Tensor) -> Tensor:
        from cupy.cuda import nccl

        if not nccl.available:
            raise Skipped("NCCL is optional for CuPy, and this stack lacks it.")
        shares = []
        for index, row in enumerate(x.get()):
            with cupy.cuda.Device(index):
                shares.append(cupy.asarray(row))
        communicators = nccl.NcclCommunicator.initAll(len(shares))
        nccl.groupStart()
        for share, communicator in zip(shares, communicators):
            address = share.data.ptr
            communicator.allReduce(
                address, address, share.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, 0
            )
        nccl.groupEnd()
        return cupy.stack([cupy.asarray(share.get()) for share in shares])

    def matmul(self, a: Tensor, b: Tensor, transposed: str = "") -> Tensor:
        a, b = (
            _transposed(a) if "a" in transposed else a,
            _transposed(b) if "b" in transposed else b,
        )
        return a @ b

    def sparse(
        self, values: Tensor, positions: Tensor, x: Tensor, rows: int, layout: str
    ) -> Tensor:
        from cupyx.scipy import sparse

        matrix = sparse.coo_matrix((values, tuple(positions)), shape=(rows, len(x)))
        return matrix.asformat(layout) @ x

    def solve(self, a: Tensor, b: Tensor) -> Tensor:
        return cupy.linalg.solve(a, b)

    def factor(self, a: Tensor, method: str) -> Tensor:
        linalg = cupy.linalg
        if method == "qr":
            r = linalg.qr(a)[1]
            return r * cupy.sign(r.diagonal())[:, None]
        return {
            "inverse": lambda: linalg.inv(a),
            "logdet": lambda: linalg.slogdet(a)[1],
            "cholesky": lambda: linalg.cholesky((a + _transposed(a)) / 2),
            "eigenvalues": lambda: linalg.eigvalsh((a + _transposed(a)) / 2),
            "singular_values": lambda: linalg.svd(a, compute_uv=False),
        }[method]()

    def fft(self, x: Tensor, kind: str) -> Tensor:
        # A view, so that a transform which overwrites its input is caught.
        signal = x if kind == "rfft" else x.view(f"complex{16 * x.itemsize}")[..., 0]
        y = getattr(cupy.fft, kind)(signal)
        return y if kind == "irfft" else cupy.stack([y.real, y.imag], axis=-1)

    def softmax(self, x: Tensor, axis: int = -1, log: bool = False) -> Tensor:
        from cupyx.scipy import special

        wide = x.astype("float32") if x.itemsize < 4 else x
        return (special.log_softmax if log else special.softmax)(wide, axis)

    def sort(self, x: Tensor) -> dict[str, Tensor]:
        return {"y": cupy.sort(x), "order": cupy.argsort(x)}

    def topk(self, x: Tensor, k: int) -> dict[str, Tensor]:
        order = cupy.argsort(-x)[..., :k]
        return {"y": cupy.take_along_axis(x, order, axis=-1), "order": order}

    def scan(self, x: Tensor, axis: int) -> Tensor:
        return x.cumsum(axis)

    def gather(self, x: Tensor, index: Tensor) -> Tensor:
        return x[index]

    def scatter(self, x: Tensor, index: Tensor, rows: int) -> Tensor:
        y = cupy.zeros((rows, *x.shape[1:]), x.dtype)
        cupy.add.at(y, index, x)
        return y
