"""Factorisations and solvers, on matrices that are well-conditioned by construction.

Factors are seldom unique, so what is compared is their product.
"""

from __future__ import annotations

import math
import re

from ... import dtypes, layouts
from ...calls import Call
from ...draws import Draw
from .common import FULL, affordable, applied, family, lines, switch

_KINDS = (*FULL, *dtypes.COMPLEX)
# The identity is added in the call, so that the zeros of a huge batch are regular too.
_REGULAR = "a = a + torch.eye(*a.shape[-2:], device=a.device)"
_HERMITIAN = "a = (a + a.mH) / 2"
_PIVOTING = "a = a.roll(1, -2)"
_SQUARE = {
    "linalg.inv": "return torch.linalg.inv(a)",
    "linalg.det": "return torch.linalg.det(a)",
    "linalg.slogdet": "sign, size = torch.linalg.slogdet(a)\nreturn sign, size + 1",
    "linalg.matrix_power": "return torch.linalg.matrix_power(a, -3)",
    "matrix_exp": "return torch.matrix_exp(a)",
    "linalg.eig": lines(
        "w, v = torch.linalg.eig(a)",
        "return a.to(v) @ v - v * w[..., None, :] + 1, v.norm(dim=-2), w.sum(-1) + 10",
    ),
}
_OBLONG = {
    "linalg.lu": "p, l, u = torch.linalg.lu(a)\nreturn p @ l.tril() @ u.triu()",
    "linalg.pinv": "return torch.linalg.pinv(a)",
    "linalg.svdvals": "return torch.linalg.svdvals(a)",
}


def _matrix(draw: Draw, is_square: bool) -> tuple[str, tuple[int, ...], int, int]:
    """Draws `a`, whose norm is below 0.6. Returns its dtype, batch, rows and columns."""
    dtype, rank = draw.dtype(_KINDS), draw.pick("batch_rank", (0, 1, 2))
    lead = (2, draw.size("batch", 33))[2 - rank :] if rank else ()
    rows = draw.size("rows", 129 if rank else 513, stretches=not is_square)
    columns = rows if is_square else draw.size("columns", 65)
    values = f"normal / {6 * max(rows, columns) ** 0.5:.1f}"
    a = draw.array("a", (*lead, rows, columns), dtype, values)
    # A repeated row or column would make the norm grow with the size.
    draw.require(layouts.BROADCAST.get(a.layout) in (None, *range(rank)))
    return dtype, lead, rows, columns


def _finished(draw: Draw, *statements: str, differentiable: bool = True) -> Call:
    code = lines(_REGULAR, *statements)
    # A GPU's Jacobi iterations stop a few digits short of single precision.
    is_loose = re.search("svd|eig|pinv", code) and draw.dtype(_KINDS) in ("float32", "complex64")
    call = draw.call(code, differentiable, precision="float16" if is_loose else "")
    a = call.inputs[0]
    # Some solvers loop over the batch, at a cost for each matrix however small it is.
    work = call.elements * (4 * min(a.shape[-2:]) + 500) + 4000 * math.prod(a.shape[:-2])
    return affordable(draw, call, work)


def _fixed(name: str, draw: Draw) -> Call:
    _, _, rows, columns = _matrix(draw, name in _SQUARE)
    draw.require(name != "linalg.lu" or rows <= 2049)  # Its permutation is a square matrix.
    pivoting = _PIVOTING * (rows == columns and draw.flag("pivoting"))
    is_smooth = name not in ("linalg.eig", "linalg.svdvals")
    return _finished(draw, pivoting, {**_SQUARE, **_OBLONG}[name], differentiable=is_smooth)


def _hermitian(name: str, draw: Draw) -> Call:
    _matrix(draw, True)
    is_upper = draw.flag("upper")
    # Only one triangle is to be read.
    given = "a.triu()" if is_upper else "a.tril()"
    if name == "linalg.eigh":
        factors = f"w, v = torch.linalg.eigh({given}, {'UL'[not is_upper]!r})"
        code = lines(factors, "return w, v * w[..., None, :] @ v.mH, v.mH @ v")
        return _finished(draw, _HERMITIAN, code, differentiable=False)
    factor = f"torch.linalg.cholesky(a, upper={is_upper})"
    code = factor if name == "linalg.cholesky" else f"torch.cholesky_inverse({factor}, {is_upper})"
    return _finished(draw, _HERMITIAN, f"return {code}")


def _orthogonal(name: str, draw: Draw) -> Call:
    _, _, rows, columns = _matrix(draw, False)
    is_full, least = max(rows, columns) <= 513 and draw.flag("full"), min(rows, columns)
    if name == "linalg.qr":
        factors = f'q, r = torch.linalg.qr(a, "{"complete" if is_full else "reduced"}")'
        return _finished(draw, factors, "return q @ r.triu(), q.mH @ q", differentiable=False)
    driver = draw.pick("driver", (None, "gesvd", "gesvdj")) if draw.on_gpu else None
    chosen = driver and f'"{driver}" if a.is_cuda else None'
    factors = applied("u, s, vh = torch.linalg.svd", "a", is_full, driver=chosen)
    product = f"u[..., :{least}] * s[..., None, :] @ vh[..., :{least}, :]"
    return _finished(draw, factors, f"return s, {product}, u.mH @ u", differentiable=False)


def _solve(name: str, draw: Draw) -> Call:
    is_square = name != "linalg.lstsq"
    dtype, lead, rows, columns = _matrix(draw, is_square)
    draw.require(rows >= columns)  # A GPU solves no others.
    count = draw.size("right_sides", 129)
    takes_side = name in ("linalg.solve", "linalg.solve_triangular", "linalg.lu_solve")
    left = False if takes_side and draw.flag("from_the_right") else None
    draw.array("b", (*lead, *((rows, count) if left is None else (count, rows))), dtype, "normal")
    if name == "linalg.solve_triangular":
        upper, unit = draw.flag("upper"), switch(draw, "unitriangular")
        code = applied(f"return torch.{name}", "a", "b", upper=upper, left=left, unitriangular=unit)
        return _finished(draw, code)
    if name == "cholesky_solve":
        upper = draw.flag("upper")
        code = f"return torch.cholesky_solve(b, torch.linalg.cholesky(a, upper={upper}), {upper})"
        return _finished(draw, _HERMITIAN, code)
    if name == "linalg.ldl_solve":
        code = "return torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a), b)"
        return _finished(draw, "a = (a + a.mT) / 2", code, differentiable=False)
    if not is_square:
        return _finished(
            draw, 'return torch.linalg.lstsq(a, b, driver="gels")[0]', differentiable=False
        )
    given, adjoint = "a", None
    if name == "linalg.lu_solve":
        given, adjoint = "*torch.linalg.lu_factor(a)", switch(draw, "adjoint")
    code = applied(f"return torch.{name}", given, "b", left=left, adjoint=adjoint)
    return _finished(draw, _PIVOTING * draw.flag("pivoting"), code)


_SOLVERS = ("solve", "solve_triangular", "lu_solve", "ldl_solve", "lstsq")
GENERATORS = [
    *family(_fixed, (*_SQUARE, *_OBLONG)),
    *family(_hermitian, ("linalg.eigh", "linalg.cholesky", "cholesky_inverse")),
    *family(_orthogonal, ("linalg.qr", "linalg.svd")),
    *family(_solve, ("cholesky_solve", *(f"linalg.{name}" for name in _SOLVERS))),
]
