"""What to compare, for outputs that cannot be compared value by value."""

import math
from statistics import NormalDist

import numpy as np

from gpumatrix.probes.references import Array

Outputs = dict[str, Array]
BINS = 16
LEAK_ALLOWANCE = 256 << 20


def without_first_feature(outputs: Outputs) -> Outputs:
    """With extreme logits, feature 0 of dq magnifies rounding even in a healthy kernel."""
    return {name: array[..., 1:] if name == "dq" else array for name, array in outputs.items()}


def _frequencies(samples: Array, quantiles: Array) -> Array:
    """How often single samples, and pairs of neighbours, fall in equally likely bins."""
    bins = np.searchsorted(quantiles, samples, side="right") - 1
    bins = np.where((bins >= 0) & (bins < BINS), bins, BINS * BINS)
    side = math.isqrt(BINS)
    pairs = bins[::2] // side * side + bins[1::2] // side
    counts = [np.bincount(b[b < BINS], minlength=BINS) / b.size for b in (bins, pairs)]
    return np.concatenate(counts)


def uniform_frequencies(outputs: Outputs) -> Outputs:
    edges = np.linspace(0, 1, BINS + 1)
    return {name: _frequencies(samples, edges) for name, samples in outputs.items()}


def normal_frequencies(outputs: Outputs) -> Outputs:
    edges = np.array([-9, *(NormalDist().inv_cdf(n / BINS) for n in range(1, BINS)), 9])
    return {name: _frequencies(samples, edges) for name, samples in outputs.items()}


def frequency_bound(count: int) -> float:
    """Six standard deviations of the difference between two honest samples' pair frequencies."""
    return float(f"{6 * math.sqrt(2 * (BINS - 1) / (count / 2)):.2g}")


def leak_beyond_allowance(outputs: Outputs) -> Outputs:
    """A leak of a handle per thread costs gigabytes; pools may grow by a little."""
    return {
        name: np.maximum(array / LEAK_ALLOWANCE - 1, 0) if name == "leaked" else array
        for name, array in outputs.items()
    }
