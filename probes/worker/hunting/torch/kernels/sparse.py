"""Sparse matrices. Each is built from a dense input, which also gives the right answer."""

from __future__ import annotations

from ... import dtypes
from ...calls import Call
from ...draws import Draw
from .common import FULL, affordable, applied, family, kernel, lines

_DENSITIES = {
    "some": "normal * (uniform < 0.3)",
    "few": "normal * (uniform < 0.02)",
    "all": "normal",
    "none": "normal * 0",
}
_KINDS = (*FULL, "complex64")


def _sparse(draw: Draw, name: str, layout: str, block: int = 1) -> str:
    """The source of an input in a sparse layout."""
    if layout == "coo" and draw.flag(f"{name}.uncoalesced", plain=0.3):
        twice = "s.indices().repeat(1, 2).flip(1), s.values().repeat(2).flip(0) / 2, s.shape"
        return f"(lambda s: torch.sparse_coo_tensor({twice}))({name}.to_sparse())"
    if layout == "coo":
        return f"{name}.to_sparse()"
    made = f"{name}.to_sparse_{layout}({(block, block) if layout[0] == 'b' else ''})"
    if layout == "csr" and draw.flag("int32_indices", plain=0.3):
        parts = "s.crow_indices().int(), s.col_indices().int(), s.values(), s.shape"
        return f"(lambda s: torch.sparse_csr_tensor({parts}))({made})"
    return made


def _sizes(draw: Draw, block: int = 1) -> tuple[int, int, int]:
    rows, inner = draw.size("rows", 129, step=block), draw.size("inner", 129, step=block)
    return rows, inner, draw.size("columns", 129)


def _by_dense(name: str, draw: Draw) -> Call:
    layout = draw.pick("layout", ("coo", "csr", "bsr", "csc"))
    block = draw.pick("block", (2, 3, 4, 16, 32)) if layout == "bsr" else 1
    dtype, (m, k, n) = draw.dtype(_KINDS), _sizes(draw, block)
    draw.array("a", (m, k), dtype, _DENSITIES, gradient=False)
    draw.array("b", (k,) if name == "mv" else (k, n), dtype, "normal", layout in ("coo", "csr"))
    a = _sparse(draw, "a", layout, block)
    forms = {"mv": "{} @ b", "mm": "torch.sparse.mm({}, b)"}
    if name == "addmm":
        draw.array("c", (m, n), dtype, "normal", gradient=False)
        beta, alpha = draw.pick("beta", (None, 0, -2)), draw.pick("alpha", (None, 0.5))
        form = applied("torch.addmm", "c", "{}", "b", beta=beta, alpha=alpha)
        reference = form.format("a")
    elif name == "mm" and layout != "bsr" and draw.flag("from_the_right"):
        form, reference = "b.T @ {}.t()", "b.T @ a.T"
    else:
        form, reference = forms[name], "a @ b"
    return affordable(draw, draw.call(form.format(a), reference=reference), m * n * (k + 50))


def _by_sparse(draw: Draw) -> Call:
    layout, dtype, (m, k, n) = draw.pick("layout", ("coo", "csr")), draw.dtype(_KINDS), _sizes(draw)
    draw.array("a", (m, k), dtype, _DENSITIES, gradient=False)
    draw.array("b", (k, n), dtype, _DENSITIES, gradient=False)
    product = applied("torch.sparse.mm", _sparse(draw, "a", layout), _sparse(draw, "b", layout))
    call = draw.call(f"{product}.to_dense()", reference="a @ b")
    return affordable(draw, call, m * n * (5 * k + 50))


def _batched(draw: Draw) -> Call:
    # Each entry of the batch is a launch of its own.
    dtype, (m, k, n), batch = draw.dtype(FULL), _sizes(draw), draw.size("batch", 9, stretches=False)
    draw.array("a", (batch, m, k), dtype, _DENSITIES, gradient=False)
    draw.array("b", (batch, k, n), dtype, "normal", gradient=False)
    call = draw.call(f"torch.bmm({_sparse(draw, 'a', 'coo')}, b)", reference="a @ b")
    return affordable(draw, call, batch * m * n * (k + 50))


def _sampled(draw: Draw) -> Call:
    dtype, (m, k, n) = draw.dtype(_KINDS), _sizes(draw)
    draw.array("c", (m, n), dtype, _DENSITIES, gradient=False)
    draw.array("a", (m, k), dtype, "normal", gradient=False)
    draw.array("b", (k, n), dtype, "normal", gradient=False)
    beta, alpha = draw.pick("beta", (1, 0, -2)), draw.pick("alpha", (1, 0.5))
    given = _sparse(draw, "c", "csr")
    code = applied("torch.sparse.sampled_addmm", given, "a", "b", beta=beta, alpha=alpha)
    call = draw.call(f"{code}.to_dense()", reference=f"{beta} * c + {alpha} * (a @ b) * (c != 0)")
    return affordable(draw, call, m * n * (k + 50))


def _softmax(draw: Draw) -> Call:
    dtype, shape = draw.dtype(FULL), draw.shape((2, 3))
    axis = draw.pick("dim", range(len(shape)))
    draw.array("a", shape, dtype, _DENSITIES, gradient=False)
    code = f"torch.sparse.softmax({_sparse(draw, 'a', 'coo')}, {axis}).to_dense()"
    reference = f"a.masked_fill(a == 0, -torch.inf).softmax({axis}).nan_to_num()"
    call = draw.call(code, reference=reference)
    return affordable(draw, call, 500 * call.elements)


def _converted(draw: Draw) -> Call:
    layouts = ("coo", "csr", "csc", "bsr", "bsc")
    first, second = draw.pick("layout", layouts), draw.pick("then", layouts[:3])
    block = draw.pick("block", (2, 3, 16)) if first[0] == "b" else 1
    shape = draw.size("rows", 129, step=block), draw.size("columns", 129, step=block)
    draw.array("a", shape, draw.dtype((*dtypes.FLOATS, "complex64")), _DENSITIES, gradient=False)
    then = "" if first[0] == "b" else f".to_sparse(layout=torch.sparse_{second})"
    code = lines(f"s = {_sparse(draw, 'a', first, block)}", f"return s{then}.to_dense()")
    return draw.call(code, reference="a")


GENERATORS = [
    *family(_by_dense, ("mm", "addmm", "mv"), "sparse."),
    kernel("sparse.mm", _by_sparse),
    kernel("sparse.bmm", _batched),
    kernel("sparse.sampled_addmm", _sampled),
    kernel("sparse.softmax", _softmax),
    kernel("to_sparse", _converted),
]
