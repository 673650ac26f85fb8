"""The operations in PyTorch."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
from torch.nn import functional

from ...task import Skipped, Tensor, Unsupported
from ..base import Call, release

RELEASE = release(torch.__version__)


def require(since: tuple[int, ...], what: str) -> None:
    if since > RELEASE:
        raise Unsupported(f"torch before {'.'.join(map(str, since))} lacks {what}.")


class Operations:
    concatenate = staticmethod(torch.concatenate)
    reshape = staticmethod(torch.reshape)

    def __init__(self, mode: dict[str, Any]) -> None:
        self._backend = mode.get("backend")

    def differentiate(
        self, call: Call, varied: dict[str, Tensor], dy: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        leaves = {name: tensor.detach().requires_grad_() for name, tensor in varied.items()}
        outputs = call(leaves)
        # Given `dy` itself, torch would import SymPy, which takes longer than the core probes.
        loss = outputs["y"] if dy is None else (outputs["y"] * dy).sum()
        gradients = torch.autograd.grad(loss, list(leaves.values()))
        return {name: t.detach() for name, t in outputs.items()}, dict(zip(leaves, gradients))

    def transfer(self, x: Tensor) -> Tensor:
        return x.clone()

    def transpose(self, x: Tensor) -> Tensor:
        return x.t().contiguous()

    def fill(self, like: Tensor, shape: tuple[int, ...], value: float) -> Tensor:
        return like.new_full(shape, value)

    def arange(self, like: Tensor, count: int) -> Tensor:
        return torch.arange(count, device=like.device)

    def roll(self, x: Tensor, shift: int, axis: int) -> Tensor:
        return x.roll(shift, axis)

    def elementwise(self, x: Tensor, function: str) -> Tensor:
        return functional.gelu(x) if function == "gelu" else getattr(torch, function)(x)

    def reduction(self, x: Tensor, function: str, axis: int | None) -> Tensor:
        if function == "var":
            return x.var(axis, unbiased=False)
        reduce = x.amax if function == "max" else getattr(x, function)
        return reduce() if axis is None else reduce(axis)

    def kernel(self, x: Tensor, z: Tensor) -> Tensor:
        if not x.is_cuda:
            raise Skipped("NVRTC needs a GPU.")
        source = "template <typename T> T formula(T x, T z) { return x * z + ::sin(x); }"
        return torch.cuda.jiterator._create_jit_fn(source)(x, z)

    def random(self, like: Tensor, distribution: str, count: int) -> Tensor:
        draw = torch.rand if distribution == "uniform" else torch.randn
        return draw(
            count, device=like.device, generator=torch.Generator(like.device).manual_seed(1)
        )

    def allreduce(self, x: Tensor) -> Tensor:
        from torch.cuda import nccl

        shares = [row.to(f"cuda:{index}", copy=True) for index, row in enumerate(x)]
        nccl.all_reduce(shares)
        return torch.stack([share.to(x.device) for share in shares])

    def matmul(self, a: Tensor, b: Tensor, transposed: str = "") -> Tensor:
        a, b = a.mT if "a" in transposed else a, b.mT if "b" in transposed else b
        if a.dtype == torch.int8:
            require((2, 1) if a.is_cuda else (2, 4), "int8 products")
            return torch._int_mm(a, b)
        if a.element_size() == 1:
            one = torch.ones((), device=a.device)
            return torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16)
        return a @ b

    def sparse(
        self, values: Tensor, positions: Tensor, x: Tensor, rows: int, layout: str
    ) -> Tensor:
        matrix = torch.sparse_coo_tensor(positions.long(), values, (rows, len(x))).coalesce()
        if layout == "csr":
            require((2, 1), "gradients of CSR products")
            matrix = matrix.to_sparse_csr()
        return torch.sparse.mm(matrix, x)

    def solve(self, a: Tensor, b: Tensor) -> Tensor:
        return torch.linalg.solve(a, b)

    def factor(self, a: Tensor, method: str) -> Tensor:
        linalg = torch.linalg
        if method == "qr":
            r = linalg.qr(a).R
            return r * r.diagonal().sign()[:, None]
        return {
            "inverse": lambda: linalg.inv(a),
            "logdet": lambda: linalg.slogdet(a)[1],
            "cholesky": lambda: linalg.cholesky((a + a.mT) / 2),
            "eigenvalues": lambda: linalg.eigvalsh((a + a.mT) / 2),
            "singular_values": lambda: linalg.svdvals(a),
        }[method]()

    def fft(self, x: Tensor, kind: str) -> Tensor:
        y = getattr(torch.fft, kind)(x if kind == "rfft" else torch.view_as_complex(x))
        return y if kind == "irfft" else torch.view_as_real(y)

    def convolution(
        self, x: Tensor, w: Tensor, b: Tensor = None, transposed: bool = False, **params: int
    ) -> Tensor:
        name = f"conv{'_transpose' if transposed else ''}{x.ndim - 2}d"
        return getattr(functional, name)(x, w, b, **params)

    def pooling(self, x: Tensor, kind: str, window: int, stride: int, padding: int = 0) -> Tensor:
        name = f"{'max' if kind == 'max' else 'avg'}_pool{x.ndim - 2}d"
        return getattr(functional, name)(x, window, stride, padding)

    def upsample(self, x: Tensor) -> Tensor:
        return functional.interpolate(x, scale_factor=2)

    def batchnorm(
        self, x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor = None, variance: Tensor = None
    ) -> Tensor:
        return functional.batch_norm(x, mean, variance, gamma, beta, training=mean is None)

    def layernorm(self, x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return functional.layer_norm(x, gamma.shape, gamma, beta)

    def groupnorm(self, x: Tensor, gamma: Tensor, beta: Tensor, groups: int) -> Tensor:
        return functional.group_norm(x, groups, gamma, beta)

    def recurrent(
        self, x: Tensor, h0: Tensor, cell: str, lengths: Any, c0: Tensor = None, **weights: Tensor
    ) -> dict[str, Tensor]:
        layer = getattr(torch.nn, cell.upper())(x.shape[2], h0.shape[1]).to(x.device, x.dtype)
        # Plain tensors in place of the layer's parameters, so that autograd reaches the inputs.
        for name, weight in weights.items():
            own = f"{'weight' if name[0] == 'w' else 'bias'}{name[1:]}_l0"
            delattr(layer, own)
            setattr(layer, own, weight.clone())
        sequences = x
        if lengths:
            sequences = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        y, state = layer(sequences, h0[None] if c0 is None else (h0[None], c0[None]))
        if lengths:
            y = torch.nn.utils.rnn.pad_packed_sequence(y)[0]
        states = {"h": state} if c0 is None else dict(zip("hc", state))
        return {"y": y, **{name: tensor[0] for name, tensor in states.items()}}

    def attention(
        self, q: Tensor, k: Tensor, v: Tensor, causal: bool, mask: Tensor = None
    ) -> Tensor:
        require((2, 0), "scaled_dot_product_attention")
        grouped = {"enable_gqa": True} if k.shape[1] != q.shape[1] else {}
        if grouped:
            require((2, 5), "attention with grouped heads")
        with self._attention_backend(q, k, v, mask, 0.0, causal, bool(grouped)):
            return functional.scaled_dot_product_attention(
                q, k, v, mask, is_causal=causal, **grouped
            )

    def _attention_backend(self, *arguments: Any) -> contextlib.AbstractContextManager[None]:
        if not self._backend:
            return contextlib.nullcontext()
        require((2, 5), "a choice of attention back end that includes cuDNN")
        from torch.nn.attention import SDPBackend, sdpa_kernel

        if self._backend == "plain":
            return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])  # type: ignore[no-any-return]
        cuda = torch.backends.cuda
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            if not cuda.can_use_cudnn_attention(cuda.SDPAParams(*arguments)):
                raise Unsupported("torch declares this shape or GPU beyond cuDNN's attention.")
        return sdpa_kernel(SDPBackend.CUDNN_ATTENTION)  # type: ignore[no-any-return]

    def softmax(self, x: Tensor, axis: int = -1, log: bool = False) -> Tensor:
        return x.log_softmax(axis) if log else x.softmax(axis)

    def loss(self, x: Tensor, target: Tensor, function: str) -> Tensor:
        if function == "cross_entropy":
            return functional.cross_entropy(x, target.long())
        name = f"{function}_with_logits" if function.startswith("binary") else f"{function}_loss"
        return getattr(functional, name)(x, target.expand_as(x))

    def sort(self, x: Tensor) -> dict[str, Tensor]:
        return dict(zip(("y", "order"), x.sort()))

    def topk(self, x: Tensor, k: int) -> dict[str, Tensor]:
        return dict(zip(("y", "order"), x.topk(k)))

    def scan(self, x: Tensor, axis: int) -> Tensor:
        return x.cumsum(axis)

    def gather(self, x: Tensor, index: Tensor) -> Tensor:
        return x.index_select(0, index)

    def scatter(self, x: Tensor, index: Tensor, rows: int) -> Tensor:
        return x.new_zeros(rows, *x.shape[1:]).index_add(0, index, x)
