"""From an image of a bead or a star to a PSF: no background, no noise in the wings, and centred."""

from typing import Any

import numpy as np

from ...arrays import Array
from ..noise.level import long_axes
from ..noise.tiles import cut_tiles
from .prepare import core_centre

_SMALLEST = 15
# Values this many deviations up are kept as they are.
_CLEAR = 3.0
# The deviations, in pixels, of the Gaussians that find and smooth ever fainter wings.
_SCALES = (1, 2, 4)
_SIGNIFICANCE = 4.0
# Pixels. A smaller offset may have been meant.
_ASTRAY = 3.0

Place = tuple[int, ...]


def looks_measured(psf: Array) -> bool:
    """Whether it has white noise all over. A computed PSF is rough in some places only."""
    if min(psf.shape[-2:]) < _SMALLEST:
        return False
    slope, bend = _roughness(psf, 1), _roughness(psf, 3)
    quiet, typical, loud = np.quantile(bend, [0.15, 0.4, 0.7])
    if quiet < 1e-5 * psf.max() or np.quantile(slope, 0.4) > 1.4 * typical:
        return False
    return bool(loud < 1.6 * quiet or psf.min() > 0.5 * typical)


def cleaned(bead: Array, *, always_centre: bool) -> tuple[Array, list[str]]:
    """The PSF, and a note of what was done."""
    from scipy import ndimage

    if min(bead.shape[-2:]) < _SMALLEST:
        raise ValueError(f"A bead's image must be at least {_SMALLEST} pixels across.")
    noise = float(np.quantile(_roughness(bead, 3), 0.4))
    calm = ndimage.median_filter(bead, 3, axes=range(-min(bead.ndim, 2), 0))
    peak = tuple(map(int, np.unravel_index(ndimage.gaussian_filter(calm, 1).argmax(), bead.shape)))
    tamed = np.where(abs(bead - calm) > 5 * noise, calm, bead)  # without hot pixels
    slope = _slope(tamed, peak)
    bead, tamed = bead - slope, tamed - slope
    background = _background(tamed, peak, noise)

    light = ndimage.gaussian_filter(tamed - background, 0.7)
    bright = light > _CLEAR * noise
    taken = _joined(ndimage.binary_dilation(bright), peak)
    if not (bright[peak] and taken.any()):
        raise ValueError("The PSF's image shows no bead that stands out from its noise.")
    psf = np.where(taken, bead - background, 0)
    # Other beads, with the brighter part of their own wings.
    is_foreign = ndimage.binary_dilation((light > 2 * _CLEAR * noise) & ~taken, iterations=4)
    for scale in _SCALES:
        # Only what is left is smoothed, so that no light moves out of the core.
        free = ~(taken | is_foreign)
        mean, error = _smoothed(tamed - background, free, scale)
        is_lit = free & (mean > _SIGNIFICANCE * np.maximum(noise * error, _unevenness(mean, peak)))
        # Wings are thick. A bright first plane or edge column is the camera's.
        thickness = np.minimum(4 * scale + 1, np.array(bead.shape) // 3 | 1)
        thick = ndimage.grey_opening(taken | is_lit, tuple(thickness), mode="constant")
        is_lit &= ndimage.binary_dilation(thick, iterations=2 * scale)
        zone = _joined(taken | is_lit, peak) & free
        psf[zone], taken = mean[zone], taken | zone

    note = f"The PSF was taken for a measured one: a background of {background:.4g} was subtracted"
    centre = core_centre(psf)
    offset = centre - np.array(psf.shape) // 2
    if not always_centre and abs(offset).max() <= _ASTRAY:
        return psf, [f"{note}, and its faint wings were smoothed."]
    nearest = np.rint(centre).astype(int)
    reach = abs(np.argwhere(taken) - nearest).max(axis=0) + 1
    box = tuple(slice(c, c + 2 * r + 1) for c, r in zip(nearest, reach, strict=True))
    psf = ndimage.shift(np.pad(psf, reach[:, None])[box], nearest - centre, mode="grid-constant")
    moved = ", ".join(f"{-part:+.1f}" for part in offset)
    return psf.clip(0), [f"{note}, its faint wings were smoothed, and it was moved by ({moved})."]


def _roughness(psf: Array, order: int) -> Array:
    """For each of some tiles, the white noise that would give its differences of that order."""
    axes = long_axes(psf.shape)
    length = 9 if len(axes) > 1 else 16
    side = [min(psf.shape[a], length) if a in axes else 1 for a in range(-psf.ndim, 0)]
    steps = np.diff(cut_tiles(psf, tuple(side), 400, overlap=2), order)
    taps = np.diff(np.eye(order + 1), order)
    return np.sqrt(np.mean(steps.reshape(len(steps), -1) ** 2, axis=1) / np.sum(taps**2))


def _lopsided(values: Array, peak: Place) -> Array:
    """Half of each value less its opposite across the axis. A bead's wings nearly cancel in it."""
    lateral = range(max(values.ndim - 2, 0), values.ndim)
    reaches = ((peak[a], min(peak[a], values.shape[a] - 1 - peak[a])) for a in lateral)
    window: Any = (..., *(slice(at - reach, at + reach + 1) for at, reach in reaches))
    return (values[window] - np.flip(values[window], tuple(lateral))) / 2


def _slope(bead: Array, peak: Place) -> Array:
    """The background's tilt across the frame, as a map that is zero at the peak."""
    odd, slope = _lopsided(bead, peak), np.zeros(())
    limit = 5 * np.median(abs(odd))
    odd = odd.clip(-limit, limit)
    for axis in range(max(bead.ndim - 2, 0), bead.ndim):
        profile = odd.mean(axis=tuple(other for other in range(bead.ndim) if other != axis))
        places = np.arange(len(profile)) - len(profile) // 2
        line = (
            (np.arange(bead.shape[axis]) - peak[axis])
            * (places @ profile)
            / max(float(places @ places), 1)
        )
        slope = slope + line.reshape(-1, *[1] * (bead.ndim - 1 - axis))
    return slope


def _unevenness(smoothed: Array, peak: Place) -> float:
    """The scatter of a smoothed background, a camera's fixed pattern included."""
    return 2.1 * float(np.median(abs(_lopsided(smoothed, peak))))


def _background(bead: Array, peak: Place, noise: float) -> float:
    """The level of the darkest parts. Out-of-focus light can fill most of a stack."""
    mean, error = _smoothed(bead, np.ones(bead.shape, bool), 2)
    error = np.maximum(noise * error, _unevenness(mean, peak))
    lowest = np.quantile(mean + 2.3 * error, 0.01)
    return float(bead[mean < lowest + 3 * error].mean())


def _smoothed(values: Array, used: Array, scale: float) -> tuple[Array, Array]:
    """A Gaussian's mean of the values in use, and its error for noise of one."""
    from scipy.ndimage import gaussian_filter

    total, weight = (
        gaussian_filter(v * 1.0, scale, mode="constant") for v in (values * used, used)
    )
    weight = weight.clip(1e-9)
    return total / weight, (weight * (2 * np.sqrt(np.pi) * scale) ** values.ndim) ** -0.5


def _joined(region: Array, place: Place) -> Array:
    """The part of `region` that is joined to `place`."""
    from scipy.ndimage import label

    labels = label(region)[0]
    return region & (labels == labels[place])
