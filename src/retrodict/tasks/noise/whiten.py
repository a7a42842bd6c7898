"""Making correlated noise white, with a short filter that acts on the data and on the PSF alike."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array
from .colour import FREQUENCIES, Colour
from .tiles import neighbour_mean

# Along one axis. Where the noise has all but vanished, the errors of the PSF have not.
_MOST_GAIN = 8.0
_MOST_REACH = 3
_TOLERANCE = 0.05


def whitening_taps(colour: Colour) -> list[Array]:
    """For each axis, the shortest symmetric filter of unit sum that flattens the spectrum."""
    filters = []
    for factor in colour.factors:
        wanted = (factor + (1 - factor) / _MOST_GAIN**2) ** -0.5
        sides, miss = np.zeros(0), 1 - 1 / wanted
        while len(sides) < _MOST_REACH and np.sqrt(np.mean(miss**2)) > _TOLERANCE:
            lags = np.arange(1, len(sides) + 2)
            design = 2 * (np.cos(np.outer(FREQUENCIES, lags)) - 1) / wanted[:, None]
            sides = np.linalg.lstsq(design, 1 - 1 / wanted)[0]
            miss = 1 - 1 / wanted - design @ sides
        filters.append(np.r_[sides[::-1], 1 - 2 * sides.sum(), sides])
    return filters


def whitened(
    data: Array, sigma: Array, taps: Sequence[Array], *, is_periodic: bool
) -> tuple[Array, Array]:
    """The filtered data and their errors. `sigma` is the noise's level on large scales.

    Where the filter would reach a hole or an open edge the datum stays as it is, and its error
    grows by as much as the filter changes the data near it.
    """
    from scipy.ndimage import correlate1d, maximum_filter, uniform_filter

    missing, side = np.isnan(data), [len(line) for line in taps]
    mode = "wrap" if is_periodic else "nearest"
    variance = np.where(missing, np.nan, sigma**2) if sigma.ndim else sigma**2
    filtered, spread = data, variance
    for axis, line in enumerate(taps):
        filtered = correlate1d(_bridged(filtered, side), line, axis, mode=mode)
        if sigma.ndim:
            spread = correlate1d(_bridged(spread, side), line**2 / (line @ line), axis, mode=mode)
    is_rim = maximum_filter(missing, side, mode="wrap" if is_periodic else "constant", cval=True)
    if not is_rim.any():
        return filtered, np.sqrt(spread)
    change = uniform_filter(np.nan_to_num(filtered - data) ** 2, 3, mode=mode).clip(0)
    return np.where(is_rim, data, filtered), np.sqrt(np.where(is_rim, variance + change, spread))


def _bridged(values: Array, side: Sequence[int]) -> Array:
    """With the edges of the holes filled from their surroundings."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    return np.where(missing, neighbour_mean(values, tuple(max(n, 3) for n in side)), values)
