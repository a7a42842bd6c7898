"""Measuring noise from the fine detail that the PSF cannot have made.

Missing data are NaN here. Each filter is a product of differences, and its output is NaN wherever
it touches one.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..inference.infer import SCALE_TOLERANCE

_SAMPLE = 400_000  # pixels
_FEWEST = 8


@dataclass(frozen=True)
class NoiseLevel:
    """In units of the errors that it was measured against."""

    best: float
    #: The least that it could be, if the scene's finest detail leaks through the PSF.
    least: float
    relative_error: float
    #: The noise's correlation between neighbours, where that is significant.
    correlation: float = 0.0

    def refutes_errors(self) -> bool:
        margin = max(SCALE_TOLERANCE, 1 + 4 * self.relative_error)
        return self.best * margin < 1 or self.least > margin


def measure_noise(data: Array, sigma: Array, psf: Array) -> NoiseLevel | None:
    """None if too few valid data lie side by side."""
    data, variance = _sample(data), _sample(np.broadcast_to(sigma**2, data.shape))
    axes = _long_axes(data)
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
    if correlated := _correlated(data, variance, axes, psf):
        return correlated
    # Each level is noise + leak * scene, and no scene has more power at finer scales.
    share = fine_leak / coarse_leak if coarse_leak > 1e-9 else 0.0
    least = (fine**2 - share * coarse**2) / (1 - share) if share < 0.7 else 0.0
    best = min(fine, coarse)
    return NoiseLevel(best, min(np.sqrt(max(least, 0)), best), error)


def looks_like_counts(data: Array) -> bool:
    """Whether the data are whole numbers whose scatter is the root of their mean."""
    finite = data[np.isfinite(data)]
    if finite.min() < 0 or (finite != np.rint(finite)).any():
        return False
    sample = _sample(data)
    ratios = _filtered(sample, sample, _long_axes(sample), 2, keep_zeros=True) ** 2
    if ratios.size < _FEWEST:
        return False
    return bool(abs(np.log(np.minimum(ratios, 16).mean() + 1e-9)) < 0.15 + 6 / np.sqrt(ratios.size))


def _correlated(data: Array, variance: Array, axes: list[int], psf: Array) -> NoiseLevel | None:
    """Resampling joins each pixel's noise to its neighbours' only, while the PSF reaches further.

    The level returned is that of white noise with the same power at low frequencies, where the
    signal is.
    """
    powers, neighbours = [], []
    for axis in axes:
        samples = [_filtered(data, variance, [axis], 2, lag) for lag in (1, 2, 4, 6)]
        if samples[-1].size < 2000:
            return None
        # Medians, since the scene shows through at the longer lags.
        near, next_near, far, farther = (np.median(s**2) / 0.4549 + 1e-300 for s in samples)
        second = 0.75 * (1 - next_near / far)
        first = 0.75 * (1 - near / far + second / 3)
        lines = np.moveaxis(psf, axis, 0)
        reach = np.sum(lines[2:] * lines[:-2]) / max(np.sum(lines[1:] * lines[:-1]), 1e-30)
        doubt = 3 / np.sqrt(samples[-1].size)
        if not (first > 0.1 and abs(second) + doubt < 0.6 * first * reach and farther < 1.15 * far):
            return None
        powers.append(far)
        neighbours.append(first)
    level = float(np.sqrt(np.mean(powers) * np.prod(1 + 2 * np.array(neighbours))))
    return NoiseLevel(level, level, 0.08, min(float(np.mean(neighbours)), 0.45))


def _sample(values: Array) -> Array:
    """Bands spread evenly along the first axis, with NaN between them."""
    rows = max(16, _SAMPLE // 12 * len(values) // values.size)
    if values.size <= _SAMPLE or 12 * (rows + 1) >= len(values):
        return values
    seam = np.full((6, *values.shape[1:]), np.nan)
    starts = np.linspace(0, len(values) - rows, 12).astype(int)
    return np.concatenate([part for s in starts for part in (values[s : s + rows], seam)])


def _long_axes(data: Array) -> list[int]:
    return [axis for axis, n in enumerate(data.shape) if n >= _FEWEST][-2:]


def _filtered(
    data: Array,
    variance: Array,
    axes: list[int],
    order: int,
    lag: int = 1,
    *,
    keep_zeros: bool = False,
) -> Array:
    """The finite differences of `order` along each axis, in units of their expected deviation."""
    taps = np.diff(np.eye(order + 1), order)[:, 0]
    for axis in axes:
        data, variance = _correlate(data, taps, axis, lag), _correlate(variance, taps**2, axis, lag)
    # Exact zeros come from padding, clipping or saturation, where there is no noise to see.
    usable = np.isfinite(data) & (variance > 0)
    if not keep_zeros and np.count_nonzero(data[usable]) > 0.02 * usable.sum():
        usable &= data != 0
    return data[usable] / np.sqrt(variance[usable])


def _correlate(values: Array, taps: Array, axis: int, lag: int = 1) -> Array:
    lines = np.moveaxis(values, axis, 0)
    length = max(len(lines) - lag * (len(taps) - 1), 0)
    total = sum(tap * lines[i * lag : i * lag + length] for i, tap in enumerate(taps))
    return np.moveaxis(np.asarray(total), 0, axis)


def _leak(psf: Array, axes: list[int], order: int) -> float:
    """The share of a white scene's variance that passes both the PSF and the filter."""
    taps = np.diff(np.eye(order + 1), order)[:, 0]
    passed = np.pad(psf, [(order, order) if axis in axes else (0, 0) for axis in range(psf.ndim)])
    for axis in axes:
        passed = _correlate(passed, taps / np.linalg.norm(taps), axis)
    return float(np.sum(passed**2))


def _robust_rms(values: Array) -> float:
    sizes = abs(values)
    # Gaussian noise has 90% of its sizes under 1.645 deviations, and next to none over 4.5.
    bulk = sizes[sizes <= 4.5 / 1.645 * np.quantile(sizes, 0.9)]
    return float(np.sqrt(np.mean(bulk**2)))
