"""Products, solvers and sparse matrices."""

from __future__ import annotations

from . import domains as d
from .matrices import Factors, Systems
from .templates import Family

_PRODUCTS = Family(d.EVERY, terms=Factors)
_SUBSCRIPTS = (
    "'...ij,...jk->...ik', $a, $b|'...ij,...jk->...ki', $a, $b|'...ij,...ij->...i', $a, $c"
    "|'...ij,j->...i', $a, $v|'...ij->...j', $a|'...ij,...jk,j->...ik', $a, $b, $v"
)
_DENSE = [
    *_PRODUCTS.kernels(
        {"matmul": "$f({operands: $a, $b|$a, $v|$v, $b|$a, $b, out=$product})"}, weight=4
    ),
    *_PRODUCTS._replace(dtypes=("bfloat16",)).tables({"matmul": "$f($a, $b)"}),
    *_PRODUCTS._replace(dtypes=d.NUMBERS, values=d.tame).kernels(
        {"einsum": f"$f({{subscripts: {_SUBSCRIPTS}}}, {{optimize?}})"}, weight=2
    ),
    *_PRODUCTS._replace(ranks=(2, 3), stretches=False).kernels(
        {
            "dot": "$f({operands: $a, $b|$a, $v|$v, v})",
            "tensordot": "$f($a, {operands: $b, (-1, -2)|$c, ((-2, -1), (-2, -1))})",
        },
        weight=2,
    ),
    *Family(d.NUMBERS, d.tame, ranks=(1, 2)).tables(
        {
            "vdot": "$f($x, $z)",
            "inner": "$f($x, $z[-3:] if x.ndim > 1 else z)",
            "outer": "$f($x, $taps)",
            "kron": "$f({operands: $x, $small|$small, $x})",
            "cross": "$f(cp.stack([$x, $z, x], -1), cp.stack([z, z, x], -1))",
        }
    ),
    *Family(d.BLAS, d.tame, ranks=(1,)).tables(
        {
            "polyval": "$f($taps, $x)",
            "polyadd polysub polymul": "$f($x, $taps)",
            "polynomial.polynomial.polyvander": "$f($x, {degree: 2|0|5})",
        }
    ),
    *Family(d.BLAS, d.tame).tables(
        {"linalg.norm": "$f($x, {ord=None|1|3|0|cp.inf|-cp.inf}, axis=$axis, {keepdims?})"}
    ),
]

_BATCHED = Family(d.BLAS, d.tame, terms=Systems)
_LOOPED = _BATCHED._replace(stretches=False)  # CuPy takes their matrices one by one.
_SINGLE = _BATCHED._replace(ranks=(2,))
_GENERAL = "{matrix: $square|$pivoted}"
_SOLVERS = [
    *_BATCHED.kernels(
        {
            "linalg.solve": f"$f({_GENERAL}, $sides)",
            "linalg.inv linalg.slogdet": f"$f({_GENERAL})",
            "linalg.cholesky": "$f($definite)",
        },
        weight=2,
    ),
    *_BATCHED.tables(
        {"linalg.det": f"$f({_GENERAL})", "linalg.matrix_power": "$f($square, {power: 2|0|5|-2})"}
    ),
    # Factors have no fixed signs, so they are multiplied together again.
    *_LOOPED.tables(
        {
            "linalg.qr": "q, r = $f($oblong, {mode='reduced'|'complete'}); return q @ r, abs(r)",
            "linalg.svd": "u, s, v = $f($oblong, False); return s, (u * s[..., None, :]) @ v",
            "linalg.eigh": "w, v = $f({half: $definite|cp.triu($definite), 'U'}); "
            "return w, (v * w[..., None, :]) @ v.conj().swapaxes(-1, -2)",
            "linalg.eigvalsh": "$f($definite, {UPLO='L'|'U'})",
            "linalg.eigvals": "cp.sort($f($definite).real)",
            "linalg.pinv": "$f($oblong)",
        }
    ),
    *_SINGLE.tables(
        {
            "linalg.lstsq": "$f($oblong, $sides, rcond=None)[0]",
            "linalg.matrix_rank": "$f($oblong)",
            "linalg.cond": "$f($square, {p=None|1|'fro'})",
            "linalg.norm": "$f($oblong, {ord='fro'|'nuc'|1|-1|2|-2|cp.inf})",
            "linalg.tensorinv": "$f($square, 1)",
            "linalg.tensorsolve": "$f($square, $v)",
            "scipy.linalg.expm": f"$f({_GENERAL})",
            "scipy.linalg.lu": "$f({matrix: $oblong|$pivoted}, {permute_l?})",
            "scipy.linalg.lu_solve": f"$f(cupyx.scipy.linalg.lu_factor({_GENERAL}), $sides, "
            "{trans=0|1|2})",
            "scipy.linalg.solve_triangular": "$f($square, {sides: $sides|$v}, {trans=0|1|2}, "
            "{lower?}, {unit_diagonal?})",
            "scipy.linalg.khatri_rao": "$f($a, $c)",
            "scipy.sparse.linalg.spsolve": "$f(cupyx.scipy.sparse.csr_matrix($square), $v)",
            "scipy.sparse.linalg.spsolve_triangular": "$f(cupyx.scipy.sparse.csr_matrix("
            "cp.tril($square)), {sides: $v|$sides}, {unit_diagonal?})",
        }
    ),
]


def _sparse(dense: str) -> str:
    return f"cupyx.scipy.sparse.{{{dense}_format: csr|csc|coo}}_matrix(${dense})"


_THIN = {"some": "normal * (uniform < 0.3)", "few": "normal * (uniform < 0.01)", "all": "normal"}
_SPARSE = Family(d.BLAS, d.only(_THIN), ranks=(2,), module="scipy.sparse", terms=Factors)
_A, _B, _C = map(_sparse, "abc")
_SPARSE_MATRICES = [
    *_SPARSE.kernels(
        {
            "spmv": f"{_A}{{product:  @ $v|.T @ $c[:, -1]}}",
            "spmm": f"{_A}{{product:  @ $b|.T @ $c[:, -3:]}}",
            "spgemm": f"({_A} @ {_B}).toarray()",
            "asformat": f"{_A}.asformat({{to: 'csr'|'csc'|'coo'}}).toarray({{order='C'|'F'}})",
        },
        weight=2,
    ),
    *_SPARSE.tables(
        {
            "add": f"({_A} {{operator: +|-}} {_C}).toarray()",
            "multiply": f"{_A}.multiply({{other: $c|$v[None]|2}}).toarray()",
            "sum mean": f"cp.asarray({_A}.$name({{axis=0|1|None}})).ravel()",
            "diagonal": f"{_A}.diagonal({{diagonal: 0|1|-1}})",
            "transpose conj": f"{_A}.$name().toarray()",
            "power": f"{_A}.power(2).toarray()",
            "getitem": f"{_A}.tocsr()[{{key: 1:|:, 1:|::2, ::-1|cp.array([0, -1, 0])}}].toarray()",
            "tril triu": f"$f({_A}, {{diagonal: 0|1|-1}}).toarray()",
            "hstack vstack": f"$f([{_A}, {_C}]).toarray()",
            "kron": f"$f({_A}, cupyx.scipy.sparse.eye(2, 3)).toarray()",
        }
    ),
    *_SPARSE._replace(dtypes=d.WIDE_FLOATS).tables(
        {
            "max min": f"{_A}.tocsr().$name({{axis=0|1}}).toarray().ravel()",
            "maximum minimum": f"{_A}.tocsr().$name({_C}.tocsr()).toarray()",
        }
    ),
]

GENERATORS = _DENSE + _SOLVERS + _SPARSE_MATRICES
