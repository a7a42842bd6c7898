"""Measuring noise from the fine detail that the PSF cannot have made.

Each filter is a product of differences, and its output is NaN wherever it touches a missing datum.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, Shape, thinned
from ...inference.infer import SCALE_TOLERANCE
from .tiles import cut_tiles

_SAMPLE = 250_000  # pixels
_FEWEST = 8
# Noise-free data are given this much, against their own scatter: no real PSF is known better.
_LEAST_NOISE = 3e-4


@dataclass(frozen=True)
class NoiseLevel:
    """In units of the errors that it was measured against."""

    best: float
    #: The least that it could be, if the scene's finest detail leaks through the PSF.
    least: float
    #: The most: unbounded if the finest scales are far the quietest, as in smoothed data.
    most: float
    relative_error: float

    def refutes_errors(self) -> bool:
        margin = max(SCALE_TOLERANCE, 1 + 4 * self.relative_error)
        return self.most * margin < 1 or self.least > margin


def measure_noise(data: Array, sigma: Array, psf: Array) -> NoiseLevel | None:
    """None if too few valid data lie side by side."""
    axes = long_axes(data.shape)
    data, variance = _sample(data), (_sample(sigma) if sigma.ndim else sigma) ** 2
    # A dense scatter of missing data leaves room only for a filter along one axis.
    for used in (axes, axes[-1:]):
        levels = []
        for order in (2, 4) if len(used) > 1 else (2, 4, 6):
            values = _filtered(data, variance, used, order)
            if values.size >= _FEWEST * 4 ** (len(used) - 1):
                levels.append((_robust_rms(values), _leak(psf, used, order), values.size))
        if levels and (len(used) == 1 or levels[-1][2] > data.size / 50):
            break
    if not (levels and axes):
        return None

    (coarse, coarse_leak, _), (fine, fine_leak, count) = levels[max(len(levels) - 2, 0)], levels[-1]
    error = np.sqrt(2 ** len(used) / count)
    # Each level is noise + leak * scene, and no scene has more power at finer scales.
    share = fine_leak / coarse_leak if coarse_leak > 1e-9 else 0.0
    least = (fine**2 - share * coarse**2) / (1 - share) if share < 0.7 else 0.0
    best = min(fine, coarse)
    return NoiseLevel(
        best, min(np.sqrt(max(least, 0)), best), best if coarse < 3 * fine else np.inf, error
    )


def looks_like_counts(data: Array) -> bool:
    """Whether the data are whole numbers whose scatter is the root of their mean."""
    sample = _sample(data)
    if any(((values < 0) | (np.floor(values) < values)).any() for values in (sample, data)):
        return False
    ratios = _filtered(sample, sample, long_axes(data.shape), 2, keep_zeros=True) ** 2
    if ratios.size < _FEWEST:
        return False
    return bool(abs(np.log(np.minimum(ratios, 16).mean() + 1e-9)) < 0.15 + 6 / np.sqrt(ratios.size))


def noise_floor(data: Array) -> float:
    """The least noise that data are credited with."""
    finite = thinned(data, 100_000)
    finite = finite[np.isfinite(finite)] if np.isfinite(finite).any() else data[np.isfinite(data)]
    # Quantiles, so that an outlier cannot set the floor.
    low, high = np.quantile(finite, [0.001, 0.999], method="nearest")
    floor = max(_LEAST_NOISE * np.clip(finite, low, high).std(), 1e-7 * max(abs(low), abs(high)))
    return float(floor or _LEAST_NOISE * np.nanstd(data) or 1)


def long_axes(shape: Shape) -> list[int]:
    """The last two axes, at most, that have room for a filter; counted from the end."""
    return [axis for axis in range(-len(shape), 0) if shape[axis] >= _FEWEST][-2:]


def _sample(values: Array) -> Array:
    """Large data as tiles, along a new first axis."""
    if values.size <= _SAMPLE:
        return values
    axes = long_axes(values.shape)
    length = round(2500 ** (1 / len(axes)))
    side = [min(values.shape[a], length) if a in axes else 1 for a in range(-values.ndim, 0)]
    return cut_tiles(values, tuple(side), _SAMPLE // int(np.prod(side)))


def _filtered(
    data: Array,
    variance: Array,
    axes: list[int],
    order: int,
    *,
    keep_zeros: bool = False,
) -> Array:
    """The finite differences of `order` along each axis, in units of their expected deviation."""
    taps = np.diff(np.eye(order + 1), order)[:, 0]
    for axis in axes:
        data = _correlate(data, taps, axis)
        variance = (
            _correlate(variance, taps**2, axis) if variance.ndim else variance * (taps @ taps)
        )
    # Exact zeros come from padding, clipping or saturation, where there is no noise to see.
    usable = np.isfinite(data) & (variance > 0)
    if not keep_zeros and np.count_nonzero(data[usable]) > 0.02 * usable.sum():
        usable &= data != 0
    return data[usable] / np.sqrt(variance[usable] if variance.ndim else variance)


def _correlate(values: Array, taps: Array, axis: int) -> Array:
    lines = np.moveaxis(values, axis, 0)
    length = max(len(lines) - len(taps) + 1, 0)
    total = sum(tap * lines[i : i + length] for i, tap in enumerate(taps))
    return np.moveaxis(np.asarray(total), 0, axis)


def _leak(psf: Array, axes: list[int], order: int) -> float:
    """The share of a white scene's variance that passes both the PSF and the filter."""
    taps = np.diff(np.eye(order + 1), order)[:, 0]
    passed = np.pad(
        psf, [(order, order) if axis in axes else (0, 0) for axis in range(-psf.ndim, 0)]
    )
    for axis in axes:
        passed = _correlate(passed, taps / np.linalg.norm(taps), axis)
    return float(np.sum(passed**2))


def _robust_rms(values: Array) -> float:
    bulk = abs(values)
    # Gaussian noise has half its sizes under 0.675 deviations, 90% under 1.645, and next to none
    # over 4.5. The median is allowed some slack, for noise that is uneven or in whole numbers.
    for _ in range(3):
        half, most = np.quantile(thinned(bulk, 30_000), [0.5, 0.9])
        bulk = bulk[bulk <= 4.5 * min(most / 1.645, 1.3 * half / 0.675 or np.inf)]
    return float(np.sqrt(np.mean(bulk**2)))
