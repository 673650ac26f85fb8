"""What makes arrays from their positions, and so has index arithmetic of its own."""

from __future__ import annotations

from . import domains as d
from .templates import Family
from .terms import Terms

# The host cannot afford squares between these sides. Past them, they reach 2^31 elements.
_AFFORDABLE_SIDE, _HUGE_SIDE = 2100, 46000


class _Extents(Terms):
    """One is long and the other short, since no input's size holds the output's in check."""

    @property
    def n(self) -> int:
        return self.draw.size("length", 1025)

    @property
    def extents(self) -> tuple[int, int]:
        short = self.draw.size("breadth", 9, stretches=False)
        return (short, self.n) if self.draw.flag("wide") else (self.n, short)

    @property
    def rows(self) -> int:
        return self.extents[0]

    @property
    def columns(self) -> int:
        return self.extents[1]

    @property
    def side(self) -> int:
        self.draw.require(not _AFFORDABLE_SIDE < self.n < _HUGE_SIDE)
        return self.n


_MADE = Family(elementwise=True, terms=_Extents)
_WINDOWED = _MADE._replace(precision="float32")  # CuPy computes their phases in it.
# The quartiles of 4n + 1 points are the same at any length, so a huge call can be judged by them.
_POINTS, _QUARTILES = "{points: 4 * $n + 1|$n}", "return w, w[::$n]"
_DTYPE, _ORDER = "dtype='$dtype'", "{order='C'|'F'}"
_DIAGONAL = "{k=0|1|-1|5|$columns - $rows}"
_OFFSET = "{k=0|1|-1|5}"
_WINDOWS = "barthann bartlett blackman blackmanharris bohman boxcar cosine flattop hamming hann"
_WINDOWS += " lanczos nuttall parzen triang"
_SHORT = Family(d.BLAS, d.tame, ranks=(1,), least=2, stretches=False, module="scipy.linalg")

GENERATORS = [
    *_MADE.kernels(
        {
            "eye": f"$f($rows, $columns, {_DIAGONAL}, {_DTYPE}, {_ORDER})",
            "tri": f"$f($rows, $columns, {_DIAGONAL}, {_DTYPE})",
            "full": f"$f($extents, {{value: 3|1|0}}, {_DTYPE}, {_ORDER})",
        },
        weight=2,
    ),
    *_MADE.kernels(
        {
            "identity": f"$f($side, {_DTYPE})",
            "ones": f"$f($extents, {_DTYPE}, {_ORDER})",
            "tril_indices triu_indices": f"$f($rows, {_DIAGONAL}, m=$columns)",
        }
    ),
    *_WINDOWED.kernels(
        {
            "bartlett blackman hamming hanning": f"w = $f({_POINTS}); {_QUARTILES}",
            "kaiser": f"w = $f({_POINTS}, {{beta: 5.0|0.0|14.0}}); {_QUARTILES}",
        }
    ),
    # Ranges that end at a fixed value end alike at any length. Narrower dtypes cannot count so far.
    *_MADE._replace(dtypes=("int64", "float64")).kernels(
        {
            "arange": f"$f({{range: $n|-$n, 0|3 * $n, 0, -3|5, 5 + 2 * $n, 2}}, {_DTYPE})",
            "indices": f"tuple($f($extents, {_DTYPE}))",
        },
        weight=2,
    ),
    *_MADE._replace(dtypes=d.FLOATS).kernels(
        {
            "linspace": f"w = $f({{range: 0, 1|5, -3|-$n, 0}}, {_POINTS}, {_DTYPE}"
            f"{{end: |, endpoint=False}}); {_QUARTILES}",
            "logspace": f"w = $f(-1, 2, {_POINTS}, {{base=10.0|2.0}}, {_DTYPE}); {_QUARTILES}",
        }
    ),
    *_MADE._replace(ranks=(2, 3)).kernels({"tril triu": f"$f($x, {_OFFSET})"}, weight=2),
    *_MADE._replace(ranks=(2,)).kernels(
        {"fill_diagonal": "$f($target, {value: 1|$taps}, {wrap?}); return x"}
    ),
    *_MADE._replace(ranks=(1, 2)).kernels({"diag": f"$f($x, {_OFFSET})"}),
    *_MADE._replace(ranks=(1,)).kernels(
        {"meshgrid": "$f($x, $taps, {indexing='xy'|'ij'}, {sparse?})"}
    ),
    *Family((*d.BLAS, "int32", "int64"), d.nonzero, ranks=(1,), elementwise=True).kernels(
        {"vander": "$f($x, {N=3|1|6}, {increasing?})"}
    ),
    *_MADE._replace(dtypes=("int32", "float32")).tables({"arange": f"$f(-3, $n, {_DTYPE})"}),
    *_MADE._replace(dtypes=("uint8", "int8", "int16", "uint32", "float16", "complex64")).tables(
        {"arange": f"$f({{range: 100|3, 120, 7|1}}, {_DTYPE})"}
    ),
    *_MADE._replace(stretches=False, ranks=(1, 2)).tables({"diagflat": f"$f($x, {_OFFSET})"}),
    *_MADE.tables(
        {
            "zeros": f"$f($extents, {_DTYPE}, {_ORDER})",
            "zeros_like ones_like": "$f($x, {order='K'|'C'|'F'})",
            "full_like": "$f($x, 3, {order='K'|'C'|'F'})",
            "diag_indices": "$f($n, {ndim=2|3})",
            "mask_indices": f"$f($side, {{side: cp.triu|cp.tril}}, {_OFFSET})",
            "mgrid": "$f[:$rows, 2 : 2 + 3 * $columns : 3]",
            "ogrid": "$f[:$rows, 2 : 2 + 3 * $columns : 3]",
            "fft.fftfreq fft.rfftfreq": "$f($n, {d=1.0|0.25})",
            "scipy.signal.unit_impulse": f"$f($n, {{idx=None|'mid'|$n - 1}}, {_DTYPE})",
            "scipy.linalg.hilbert": "$f($side)",
            "scipy.linalg.hadamard": "$f({n: 4|1|64|512})",
            "scipy.linalg.helmert": "$f({n: 4|2|65}, {full?})",
            "scipy.linalg.dft": "$f({n: 4|1|65}, {scale=None|'sqrtn'|'n'})",
        }
    ),
    *_WINDOWED._replace(module="scipy.signal.windows").tables(
        {
            _WINDOWS: "$f($n, {sym?})",
            "tukey general_hamming": "$f($n, {alpha: 0.5|0.75}, {sym?})",
            "kaiser gaussian": "$f($n, {width: 5.0|14.0}, {sym?})",
        }
    ),
    *_SHORT.tables(
        {
            "circulant fiedler": "$f($x)",
            "toeplitz hankel": "$f($x{row: |, $taps})",
            "block_diag": "$f($x[:, None], $taps, $z[None])",
            "convolution_matrix": "$f($x, {n: 3|1|50}, {mode='full'|'same'|'valid'})",
            "leslie": "$f($x, $z[1:])",
        }
    ),
    *_SHORT._replace(values=d.nonzero).tables({"companion fiedler_companion": "$f($x)"}),
]
