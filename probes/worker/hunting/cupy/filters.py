"""Convolutions, and the filters of images and of signals."""

from __future__ import annotations

from . import domains as d
from .templates import Family

_EDGE = "{mode='reflect'|'constant'|'constant', cval=2|'nearest'|'mirror'|'wrap'}"
_WINDOW = "{window: size=3|size=2|size=4|size=3, origin=-1|footprint=$footprint}"
_EXTENT = "{mode='full'|'same'|'valid'}"
_SPLINE = "{order=1|3|2|5}, {mode='mirror'|'nearest'|'grid-wrap'|'grid-constant'}"
_LABELS = "$f($x, cp.arange(x.size).reshape(x.shape) % 3 + 1, cp.arange(1, 4))"
_POLES = "cp.array([0.5, 0.25, -0.125]), cp.array({poles: [1, -0.5]|[2, 0.5, 0.25]|[1.0]})"
_SECTIONS = "cp.array([[0.5, 0.25, 0.125, 1, -0.5, 0.25]] * {sections: 1|3})"
_PADDING = "axis=$axis, {padtype='odd'|'even'|'constant'}, padlen=6"

# Linear filters round integers differently from SciPy's, as CuPy documents. No window here is
# longer than its image, where SciPy's releases differ among themselves.
_LINEAR = Family(d.WIDE_FLOATS, d.tame, ranks=(2, 1, 3), least=9, module="scipy.ndimage")
_RANKED = _LINEAR._replace(dtypes=(*d.WIDE_FLOATS, "uint8", "int16", "int32"), values=d.finite)
_BINARY = _LINEAR._replace(dtypes=("bool", "uint8", "float32"), values=d.mostly_zero)
# Coordinates may be of the image's precision, which would not do for a long one.
_RESAMPLED = _LINEAR._replace(ranks=(2,), least=24, stretches=False)

_IMAGES = [
    *_LINEAR._replace(dtypes=d.BLAS).kernels(
        {
            "correlate": f"$f($x, $small, {_EDGE}, {{origin=0|-1}})",
            "convolve1d": f"$f($x, $taps, $axis, {_EDGE}, {{origin=0|-1}})",
        },
        weight=2,
    ),
    *_RANKED.kernels({"maximum_filter median_filter": f"$f($x, {_WINDOW}, {_EDGE})"}),
    *_BINARY.kernels(
        {
            "binary_dilation": "$f($x, {structure=None|$footprint}, {iterations=1|2}, "
            "{mask=None|$mask}, {border_value=0|1}, brute_force=True)",
            "label": "$f($x{structure: |, cp.ones((3,) * x.ndim)})[0]",
        }
    ),
    *_LINEAR.tables(
        {
            "convolve": f"$f($x, $small, {_EDGE}, {{origin=0|-1}})",
            "correlate1d": f"$f($x, $taps, $axis, {_EDGE}, {{origin=0|-1}})",
            "uniform_filter": f"$f($x, {{size=3|2|5}}, {_EDGE}, {{origin=0|-1}})",
            "uniform_filter1d": f"$f($x, {{size: 3|2|5}}, $axis, {_EDGE})",
            "gaussian_filter": f"$f($x, {{sigma=1|0.5|2}}, {{order=0|1|2}}, {_EDGE})",
            "gaussian_filter1d": f"$f($x, {{sigma: 1|0.5|2}}, $axis, {{order=0|1|2}}, {_EDGE})",
            "gaussian_laplace gaussian_gradient_magnitude": f"$f($x, {{sigma=1|2}}, {_EDGE})",
            "sobel prewitt": f"$f($x, $axis, {_EDGE})",
            "laplace": f"$f($x, {_EDGE})",
            "morphological_gradient morphological_laplace white_tophat black_tophat": (
                f"$f($x, {{size=3|5}}, {_EDGE})"
            ),
            "fourier_gaussian fourier_uniform fourier_shift": "$f($x, {width: 2|0.5})",
            "sum_labels mean variance standard_deviation minimum maximum median": _LABELS,
        }
    ),
    *_RANKED.tables(
        {
            "minimum_filter grey_erosion grey_dilation grey_opening grey_closing": (
                f"$f($x, {_WINDOW}, {_EDGE})"
            ),
            "minimum_filter1d maximum_filter1d": f"$f($x, {{size: 3|2|7}}, $axis, {_EDGE})",
            "rank_filter": f"$f($x, {{position: 1|0|-1}}, {{size=3|2}}, {_EDGE})",
            "percentile_filter": f"$f($x, {{percentile: 25|75}}, {{size=3|2}}, {_EDGE})",
        }
    ),
    *_BINARY.tables(
        {
            "binary_erosion binary_opening binary_closing": "$f($x, {structure=None|$footprint}, "
            "{iterations=1|2}, {border_value=0|1}, brute_force=True)",
            "binary_hit_or_miss": "$f($x)",
        }
    ),
    *_BINARY._replace(stretches=False).tables(
        {"binary_fill_holes": "$f($x)", "binary_propagation": "$f($x, mask=$mask)"}
    ),
    *_RESAMPLED._replace(values=d.only("(uniform < 0.9) * (ramp > 0)"), ranks=(2, 3)).tables(
        {"distance_transform_edt": "$f($x)"}
    ),
    *_RESAMPLED.tables(
        {
            "shift": f"$f($x, {{shift: 1.25|-3|(0.5, -2.75)}}, {_SPLINE})",
            "zoom": f"$f($x, {{zoom: 2|(1, 3)}}, {_SPLINE})",
            "rotate": f"$f($x, {{angle: 30|90|-100}}, reshape=False, {_SPLINE})",
            "affine_transform": f"$f($x, cp.array([[0.75, 0.25], [-0.5, 1]]), 1.5, {_SPLINE})",
            "map_coordinates": f"$f($x, cp.stack([$z, z[::-1]]) * 4 + 12, {_SPLINE})",
            "spline_filter": "$f($x, {order=3|2|5}, {mode='mirror'|'grid-wrap'})",
            "spline_filter1d": "$f($x, {order: 3|2|5}, $axis, {mode='mirror'|'grid-wrap'})",
        }
    ),
]

_SIGNAL = Family(d.BLAS, d.tame, ranks=(1, 2, 3), least=9, module="scipy.signal")
_REAL = _SIGNAL._replace(dtypes=d.WIDE_FLOATS)
_SIGNALS = [
    *Family((*d.INEXACT, "int32", "int64", "uint8"), d.tame, ranks=(1,)).kernels(
        {"convolve correlate": f"$f({{operands: $x, $taps|$taps, $x}}, {_EXTENT})"}
    ),
    *_SIGNAL.kernels(
        {
            "convolve": f"$f($x, $small, {_EXTENT}, {{method='direct'|'fft'}})",
            "lfilter": f"$f({_POLES}, $x, axis=$axis)",
            "sosfilt": f"$f({_SECTIONS}, $x, axis=$axis)",
            "upfirdn": "$f($taps, $x, {up=1|2|3}, {down=1|2|3}, axis=$axis)",
        }
    ),
    *_SIGNAL.tables(
        {
            "correlate": f"$f($x, $small, {_EXTENT}, {{method='direct'|'fft'}})",
            "fftconvolve oaconvolve": f"$f($x, $small, {_EXTENT})",
            "detrend": "$f($x, $axis, {type='linear'|'constant'})",
        }
    ),
    *_SIGNAL._replace(ranks=(2,)).tables(
        {"convolve2d correlate2d": f"$f($x, $small, {_EXTENT}, {{boundary='fill'|'wrap'|'symm'}})"}
    ),
    *_REAL.tables(
        {
            "filtfilt": f"$f({_POLES}, $x, {_PADDING})",
            "sosfiltfilt": f"$f({_SECTIONS}, $x, {_PADDING})",
            "medfilt": "$f($x, {kernel_size=3|5})",
            "wiener": "$f($x, 3, 0.5)",
            "savgol_filter": "$f($x, {window: 5|7}, {degree: 2|3}, {deriv=0|1}, axis=$axis, "
            "{mode='interp'|'mirror'|'nearest'|'wrap'})",
            "resample_poly": "$f($x, {up: 2|1|3}, {down: 3|2}, axis=$axis)",
            "argrelmax argrelmin": "$f($x, $axis, {order=1|3}, {mode='clip'|'wrap'})",
        }
    ),
    *_REAL._replace(ranks=(2,)).tables({"medfilt2d": "$f($x, {kernel_size=3|5})"}),
    *_REAL._replace(ranks=(1,)).tables(
        {
            "find_peaks": "$f($x, {height=None|0.5})[0]",
            "chirp": "$f($x, 1, 2, 3, {method='linear'|'quadratic'})",
            "gausspulse": "$f($x, fc=1)",
        }
    ),
]

GENERATORS = _IMAGES + _SIGNALS
