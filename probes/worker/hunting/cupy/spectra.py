"""Fourier transforms, and what is computed with them."""

from __future__ import annotations

import itertools

from ..calls import Shape
from . import domains as d
from .templates import Family
from .terms import Terms


class _Transforms(Terms):
    @property
    def pair(self) -> Shape:
        pairs = sorted(itertools.permutations(range(-len(self.shape), 0), 2), key=_from_the_end)
        return self.draw.pick("axes", pairs)

    @property
    def several(self) -> Shape:
        every = tuple(range(-len(self.shape), 0))
        return self.draw.pick("axes", [every, every[::-1], every[:1], every[-2:], every[::2]])

    @property
    def pair_sizes(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.pair)

    @property
    def sizes(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.several)


def _from_the_end(axes: Shape) -> tuple[int, int]:
    return -sum(axes), axes[0]


_NORM = "{norm=None|'ortho'|'forward'}"
_ALONG = f"$f($x, {{n=None|$length + 3|8|$length * 2}}, axis=$axis, {_NORM})"
_PLANES = f"$f($x, {{s=None|(4, 6)|(9, 5)}}, axes=$pair, {_NORM})"
_SPACES = f"$f($x, {{s=None|[n + 1 for n in $sizes]}}, axes=$several, {_NORM})"
_ANY = Family((*d.INEXACT, "int32", "uint8"), d.tame, terms=_Transforms)
_REAL = _ANY._replace(dtypes=(*d.FLOATS, "int32", "uint8"))
_WIDE = _ANY._replace(dtypes=d.WIDE_FLOATS)
_SEGMENTS = "{window='hann'|'boxcar'}, {nperseg=8|15|16}, {noverlap=None|0|3}, {nfft=None|32}"
_DENSITY = "{detrend='constant'|False|'linear'}, {scaling='density'|'spectrum'}, axis=$axis"


def _inverses(module: str) -> dict[str, str]:
    """cuFFT's real inverse is defined only for the spectrum of something real."""
    prefix = "cp.fft" if module == "fft" else f"cupyx.{module}"
    return {
        f"{module}.irfft": f"$f({prefix}.rfft($x, axis=$axis), $length, axis=$axis, {_NORM})",
        f"{module}.hfft": f"$f({prefix}.ihfft($x, axis=$axis), $length, axis=$axis, {_NORM})",
        f"{module}.irfftn": f"$f({prefix}.rfftn($x, axes=$several), $sizes, $several, {_NORM})",
    }


GENERATORS = [
    *_ANY.kernels({"fft.fft": _ALONG, "fft.fftn": _SPACES}, weight=3),
    *_REAL.kernels({"fft.rfft": _ALONG, "fft.rfftn": _SPACES}, weight=2),
    *_REAL._replace(least=2).kernels(_inverses("fft")),
    *_REAL._replace(least=2).tables(_inverses("scipy.fft")),
    *_ANY.tables(
        {
            "fft.ifft scipy.fft.fft scipy.fft.ifft": _ALONG,
            "fft.ifftn scipy.fft.fftn scipy.fft.ifftn": _SPACES,
            "fft.fftshift fft.ifftshift": "$f($x, axes=$axes)",
        }
    ),
    *_ANY._replace(ranks=(2, 3, 4)).tables(
        {"fft.fft2 fft.ifft2 scipy.fft.fft2 scipy.fft.ifft2": _PLANES}
    ),
    *_REAL.tables({"fft.ihfft scipy.fft.rfft scipy.fft.ihfft": _ALONG, "scipy.fft.rfftn": _SPACES}),
    *_REAL._replace(ranks=(2, 3, 4), least=2).tables(
        {
            "fft.rfft2 scipy.fft.rfft2": _PLANES,
            "fft.irfft2": f"$f(cp.fft.rfft2($x, axes=$pair), $pair_sizes, $pair, {_NORM})",
        }
    ),
    *_ANY._replace(dtypes=d.BLAS, module="scipy.fft").tables(
        {
            "dct dst idct idst": _ALONG.replace("$x, ", "$x, {type=2|3}, "),
            "dctn dstn idctn idstn": _SPACES.replace("$x, ", "$x, {type=2|3}, "),
        }
    ),
    *_WIDE._replace(ranks=(1, 2), least=17, module="scipy.signal").tables(
        {
            "hilbert": "$f($x, {N=None|32|33}, axis=$axis)",
            "resample": "$f($x, {num: 8|13|64}, axis=$axis)",
        }
    ),
    # SciPy takes minutes over the segments of a long signal.
    *_WIDE._replace(ranks=(1, 2), least=17, stretches=False, module="scipy.signal").tables(
        {
            "periodogram": f"$f($x, {_DENSITY})",
            "welch spectrogram": f"$f($x, {_SEGMENTS}, {_DENSITY})",
            "csd": f"$f($x, $z, {_SEGMENTS}, {_DENSITY})",
            "stft": f"$f($x, {_SEGMENTS}, {{boundary='zeros'|'even'|None}}, axis=$axis)",
        }
    ),
    *_WIDE._replace(ranks=(1, 2), least=2, stretches=False, module="scipy.signal").tables(
        {
            "czt": "$f($x, {m=None|7}, axis=$axis)",
            "zoom_fft": "$f($x, [0.25, 0.75], {m=None|7}, axis=$axis)",
        }
    ),
]
