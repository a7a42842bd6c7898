"""Finding data that are sharper than anything seen through the PSF can be."""

from itertools import product

import numpy as np

from ..arrays import Array

_SIGNIFICANCE = 7.0
# How many times sharper than the PSF itself an outlier is.
_SAFETY = 2.5
_REACH = 2


def find_outliers(data: Array, sigma: Array | None, psf: Array) -> Array:
    """A mask of hot pixels, cosmic rays and drop-outs. `sigma` is None for counts; NaN is missing.

    A datum's excess over its neighbours is compared with the contrast round it. For a real source
    that ratio is bounded by the PSF's own, so an undersampled PSF excuses nearly everything.
    """
    outliers = np.zeros(data.shape, bool)
    if data.size <= 2 * _REACH:
        return outliers
    roomy = np.pad(psf, 2 * _REACH)
    excess, contrast, _ = _sharpness(roomy, np.nonzero(roomy > 0.05 * psf.max()))
    own = float(np.max(abs(excess) / np.maximum(contrast, 1e-12 * psf.max())))
    # The sharper the PSF, the more its look depends on where the source falls in a pixel.
    allowed = _SAFETY * own * (1 + own / 5)

    noise = np.broadcast_to(np.sqrt(abs(data) + 1) / 4 if sigma is None else sigma, data.shape)
    suspects = _jumps(data, noise)
    for places in np.array_split(suspects, 1 + len(suspects) // 20_000):
        where = np.unravel_index(places, data.shape)
        excess, contrast, level = _sharpness(data, where)
        # The tail of a few counts is longer than a Gaussian's.
        error = np.sqrt(abs(level) + contrast + 1) + 0.5 if sigma is None else noise[where]
        outliers[where] = abs(excess) > _SIGNIFICANCE * error + max(allowed, 0.5) * contrast
    return outliers


def _jumps(data: Array, noise: Array) -> Array:
    """Flat indices of the data that stand out from both neighbours along some axis."""
    suspect = np.zeros(data.shape, bool)
    for axis in np.flatnonzero(np.array(data.shape) > 2):
        steps = np.moveaxis(np.diff(data, axis=axis), axis, 0)
        up, down = np.concatenate([-steps[:1], steps]), np.concatenate([steps, -steps[-1:]])
        jump = np.fmin(abs(up), abs(down))
        is_peak = ~(up * down >= 0) & (jump > 0.5 * _SIGNIFICANCE * np.moveaxis(noise, axis, 0))
        suspect |= np.moveaxis(is_peak, 0, axis)
    return np.flatnonzero(suspect)


def _sharpness(image: Array, where: tuple[Array, ...]) -> tuple[Array, Array, Array]:
    """At each place: the excess over the neighbours' median, the contrast, and that median."""
    reaches = [range(-_REACH, _REACH + 1) if n > 1 else [0] for n in image.shape]
    offsets = np.array([offset for offset in product(*reaches) if any(offset)]).reshape(
        -1, image.ndim
    )
    places = np.array(where)[:, :, None] + offsets.T[:, None]
    inside = ((places >= 0) & (places < np.reshape(image.shape, (-1, 1, 1)))).all(axis=0)
    around = image.ravel()[np.ravel_multi_index(tuple(places), image.shape, mode="clip")]
    around = np.where(inside, around, np.nan)
    is_close = abs(offsets).max(axis=1, initial=0) <= (1 if len(offsets) > 4 else _REACH)
    level = _quantile(around[:, is_close], 0.5)
    # Quantiles, not extremes, so that the rest of a cosmic ray's track does not excuse it.
    low, high = (_quantile(around, q) for q in ((0.15, 0.85) if len(offsets) > 4 else (0, 1)))
    return image[where] - level, np.maximum(high, level) - np.minimum(low, level), level


def _quantile(rows: Array, quantile: float) -> Array:
    """Of each row's finite values; np.nanquantile would loop over the rows."""
    ordered, last = np.sort(rows, axis=1), np.isfinite(rows).sum(axis=1, keepdims=True) - 1
    ends = (np.clip(side(quantile * last), 0, None).astype(int) for side in (np.floor, np.ceil))
    return np.mean([np.take_along_axis(ordered, end, axis=1)[:, 0] for end in ends], axis=0)
