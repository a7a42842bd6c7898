"""Finding data that are sharper than anything seen through the PSF can be."""

from itertools import product

import numpy as np

from ...arrays import Array

_SIGNIFICANCE = 7.0
# How many times sharper than the PSF itself an outlier is.
_SAFETY = 2.5
_REACH = 2
# Only data this far from both neighbours along some axis are looked at closely.
_SUSPECT = 4.2
_SLAB = 100_000  # elements, to stay in the cache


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

    suspects = _jumps(data, sigma)
    for places in np.array_split(suspects, 1 + len(suspects) // 20_000):
        where = np.unravel_index(places, data.shape)
        excess, contrast, level = _sharpness(data, where)
        if sigma is None:  # the tail of a few counts is longer than a Gaussian's
            error = np.sqrt(abs(level) + contrast + 1) + 0.5
        else:
            error = np.broadcast_to(sigma, data.shape)[where]
        outliers[where] = abs(excess) > _SIGNIFICANCE * error + max(allowed, 0.5) * contrast
    return outliers


def _jumps(data: Array, sigma: Array | None) -> Array:
    """Flat indices of the data that stand out from both neighbours along some axis.

    A neighbour that is missing, or beyond the edge, does not count.
    """
    suspect = np.zeros(data.shape, bool)
    axes = np.flatnonzero(np.array(data.shape) > 2)
    # Single precision is twice as fast, and enough once the units are taken out.
    unit = 1.0 if sigma is None else float(np.fmin.reduce(sigma[sigma > 0], axis=None))
    cut = int(np.argmax(data.shape))
    rows = max(_SLAB * data.shape[cut] // data.size, 8)
    for start in range(0, data.shape[cut], rows):
        first = max(min(start - 1, data.shape[cut] - 3), 0)  # a last slab may be one row
        inner, outer, within = (
            (slice(None),) * cut + (part,)
            for part in (
                slice(start, start + rows),
                slice(first, start + rows + 1),
                slice(start - first, start - first + rows),
            )
        )
        # Anscombe's transform gives counts errors of one.
        values = 2 * np.sqrt(abs(data[outer]) + 0.375) if sigma is None else data[outer] / unit
        values = values.clip(-1e30, 1e30).astype(np.float32)
        jump = np.zeros_like(values)
        for axis in axes:
            lines, largest = np.moveaxis(values, axis, 0), np.moveaxis(jump, axis, 0)
            low, high = np.empty_like(lines), np.empty_like(lines)
            for end, inward in ((0, 1), (-1, -1)):
                # In place of the missing neighbour, twice the way that the data are already going.
                near = lines[end + inward]
                slack = np.nan_to_num(2 * abs(near - lines[end + 2 * inward]))
                low[end], high[end] = near - slack, near + slack
            np.fmin(lines[:-2], lines[2:], out=low[1:-1])
            np.fmax(lines[:-2], lines[2:], out=high[1:-1])
            np.fmax(np.subtract(low, lines, out=low), np.subtract(lines, high, out=high), out=low)
            # A rounded peak falls three times as far in its second step as in its first.
            if len(lines) > 4:
                steps = np.fmax(0.5 * abs(np.diff(lines, axis=0)), 0)
                low[2:-2] -= np.minimum(steps[:-3], steps[3:])
                low[:2] -= steps[2]
                low[-2:] -= steps[-3]
            np.fmax(largest, low, out=largest)
        error = sigma[inner] / unit if sigma is not None and sigma.ndim else 1
        suspect[inner] = jump[within] > _SUSPECT * error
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
    (level,) = _quantiles(around[:, is_close], 0.5)
    # Quantiles, not extremes, so that the rest of a cosmic ray's track does not excuse it.
    low, high = _quantiles(around, *((0.15, 0.85) if len(offsets) > 4 else (0, 1)))
    return image[where] - level, np.maximum(high, level) - np.minimum(low, level), level


def _quantiles(rows: Array, *quantiles: float) -> Array:
    """Of each row's finite values; np.nanquantile would loop over the rows."""
    ordered, last = np.sort(rows, axis=1), np.isfinite(rows).sum(axis=1, keepdims=True) - 1
    ends = (np.clip(side(last * quantiles), 0, None).astype(int) for side in (np.floor, np.ceil))
    return np.mean([np.take_along_axis(ordered, end, axis=1).T for end in ends], axis=0)
