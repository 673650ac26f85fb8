"""Products of matrices, with every option."""

from __future__ import annotations

import math

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import HALVES, MODERATE, affordable, applied, family, kernel, lines

_KINDS = (*dtypes.FLOATS, *dtypes.COMPLEX)
_EQUATIONS = (
    "bmk,bkn->bmn",
    "bmk,bnk->bnm",
    "mbk,nbk->bmn",
    "bmk,kn->nbm",
    "bmk,bkn->mn",
    "bmk,bmk->bm",
    "bm,bn->bmn",
    "bkk,kn->bn",
    "bm,kmn,bn->bk",
    "bmk,mk->b",
)
# Each makes an output whose shape is that of the result, but which is no dense array.
_OUTS = {
    "none": "",
    "transposed": "a.new_zeros({shape}[::-1]).permute(*reversed(range({rank})))",
    "strided": "a.new_zeros(*{shape}, 2)[..., 0]",
    "padded": "a.new_zeros(*{shape}[:-1], {shape}[-1] + 3)[..., 3:]",
    "offset": "a.new_zeros({elements} + 1)[1:].view({shape})",
}


def _sizes(draw: Draw) -> tuple[int, int, int]:
    return draw.size("rows", 257), draw.size("inner", 513), draw.size("columns", 257)


def _switches(draw: Draw, dtype: str) -> dict[str, str]:
    """Fields of the call."""
    if not draw.on_gpu:
        return {}
    setup = ""
    if draw.flag("cublaslt", plain=0.6):
        setup = 'torch.backends.cuda.preferred_blas_library("cublaslt")'
    if dtype == "float32" and draw.flag("tf32", plain=0.6):
        setup = lines(setup, "torch.backends.cuda.matmul.allow_tf32 = True")
        return {"setup": setup, "precision": "float16"}
    return {"setup": setup}


def _finished(draw: Draw, code: str, dtype: str, work: float, reference: str = "") -> Call:
    details = _switches(draw, dtype)
    return affordable(
        draw, draw.call(code, "out" not in code, reference=reference, **details), work
    )


def _matmul(draw: Draw) -> Call:
    dtype, (m, k, n), batch = draw.dtype(_KINDS), _sizes(draw), draw.size("batch", 9)
    forms = {
        "matrices": ((m, k), (k, n)),
        "batches": ((batch, m, k), (batch, k, n)),
        "batch-by-matrix": ((batch, m, k), (k, n)),
        "matrix-by-batch": ((m, k), (batch, k, n)),
        "broadcast": ((batch, 1, m, k), (3, k, n)),
        "matrix-by-vector": ((m, k), (k,)),
        "vector-by-matrix": ((k,), (k, n)),
        "batch-by-vector": ((batch, m, k), (k,)),
        "vectors": ((k,), (k,)),
    }
    left, right = draw.pick("form", forms)
    draw.array("a", left, dtype, MODERATE)
    draw.array("b", right, dtype, "normal")
    code = "a @ b"
    if "complex" in dtype:
        code = draw.pick("conjugate", {"none": code, "a": "a.conj() @ b", "b": "a @ b.conj()"})
    copies = 3 * batch if max(len(left), len(right)) > 2 else 1
    work = copies * (m if len(left) > 1 else 1) * (n if len(right) > 1 else 1) * (k + 50)
    return _finished(draw, code, dtype, work)


def _product(name: str, draw: Draw) -> Call:
    """The operations that go straight to BLAS."""
    dtype, (m, k, n) = draw.dtype(_KINDS), _sizes(draw)
    lead = (draw.size("batch", 9, stretches=name != "addbmm"),) if "bmm" in name else ()
    columns = () if name == "addmv" else (n,)
    shape = (*(() if name == "addbmm" else lead), m, *columns)
    arrays, options = [], {}
    if "add" in name:
        options["beta"] = draw.pick("beta", (None, 0, 0.5, -2))
        options["alpha"] = draw.pick("alpha", (None, 0.25, -1, 0))
        addends = {"full": shape, "row": shape[-1:], "column": (*shape[:-1], 1), "scalar": ()}
        # With a beta of 0 the addend is not to be read.
        values = "normal * xp.inf" if options["beta"] == 0 else "normal"
        arrays.append(draw.array("c", draw.pick("addend", addends), dtype, values))
    arrays.append(draw.array("a", (*lead, m, k), dtype, MODERATE))
    arrays.append(draw.array("b", (*lead, k, *columns), dtype, "normal"))
    code = reference = applied(f"torch.{name}", *arrays, **options)
    can_widen = draw.on_gpu and dtype in HALVES and name not in ("addmv", "addbmm")
    if can_widen and draw.flag("out_dtype", plain=0.4):
        code = applied(f"torch.{name}", *arrays, out_dtype="torch.float32", **options)
    elif out := draw.pick("out", _OUTS, plain=0.6):
        out = out.format(shape=shape, rank=len(shape), elements=math.prod(shape))
        code = applied(f"torch.{name}", *arrays, **options, out=out)
    return _finished(draw, code, dtype, math.prod((*lead, m, *columns)) * (k + 50), reference)


def _linear(draw: Draw) -> Call:
    dtype, (m, k, n) = draw.dtype(), _sizes(draw)
    lead = (draw.size("batch", 9), m) if draw.flag("batched") else (m,)
    arrays = [
        draw.array("x", (*lead, k), dtype, MODERATE),
        draw.array("w", (n, k), dtype, "normal"),
    ]
    if draw.flag("bias"):
        arrays.append(draw.array("bias", (n,), dtype, "normal"))
    return _finished(draw, applied("F.linear", *arrays), dtype, math.prod(lead) * n * (k + 50))


def _activated(draw: Draw) -> Call:
    """The activation is an epilogue of the product. Its GELU is the tanh form only on a GPU."""
    dtype, (m, k, n) = draw.dtype((*HALVES, "float32")), _sizes(draw)
    draw.array("c", draw.pick("addend", {"row": (n,), "full": (m, n)}), dtype, "normal", False)
    draw.array("a", (m, k), dtype, "normal", gradient=False)
    draw.array("b", (k, n), dtype, "normal", gradient=False)
    is_gelu = draw.flag("gelu")
    reference = applied("F.gelu" if is_gelu else "F.relu", "torch.addmm(c, a, b)")
    code = f"torch._addmm_activation(c, a, b, use_gelu={is_gelu})"
    call = draw.call(code, reference=reference, precision="float16" if is_gelu else "")
    return affordable(draw, call, m * n * (k + 50))


def _einsum(draw: Draw) -> Call:
    dtype, equation = draw.dtype(_KINDS), draw.pick("equation", _EQUATIONS)
    names = {"b": "batch", "m": "rows", "k": "inner", "n": "columns"}
    sizes = {axis: draw.size(name, 65) for axis, name in names.items() if axis in equation}
    terms, result = equation.split("->")
    arrays = [
        draw.array(name, [sizes[axis] for axis in term], dtype, "normal")
        for name, term in zip("abc", terms.split(","))
    ]
    work = math.prod(sizes.values()) + 50 * math.prod(sizes[axis] for axis in result)
    return _finished(draw, applied("torch.einsum", f'"{equation}"', *arrays), dtype, work)


GENERATORS = [
    kernel("matmul", _matmul, weight=3),
    kernel("nn.functional.linear", _linear, weight=2),
    kernel("_addmm_activation", _activated),
    kernel("einsum", _einsum),
    *family(_product, ("addmm", "baddbmm"), weight=2),
    *family(_product, ("mm", "bmm", "addmv", "addbmm")),
]
