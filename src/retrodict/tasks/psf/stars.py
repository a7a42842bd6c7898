"""A PSF built from the stars in the field, with photutils."""

import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...arrays import Array

_FEWEST, _MOST = 3, 40
_CANDIDATES = 150
# A star's peak, in deviations of the sky.
_FAINTEST = 15.0
# Stars share one width to within this factor. Galaxies are wider, and cosmic rays narrower.
_ALIKE = 1.12
_NARROWEST = 1.1  # pixels
# In FWHMs: how far the PSF is built, and how near a neighbour spoils a star.
_REACH, _CROWDED = 4.0, 2.5


def build_from_stars(data: Array, oversample: Sequence[int]) -> tuple[Array, int, float]:
    """The PSF on pixels `oversample` times finer, the number of stars in it, and their FWHM.

    It is the effective PSF of Anderson and King, so the pixel's own blur is part of it.
    """
    if find_spec("photutils") is None:
        raise ValueError(
            "A PSF from stars needs photutils: install the stars extra, "
            "with pip install 'retrodict[stars]'."
        )
    if data.ndim != 2:
        raise ValueError("A PSF can be built from stars only in a two-dimensional image.")
    from photutils.psf import EPSFBuilder, EPSFStars

    with warnings.catch_warnings(action="ignore"):  # about candidates that are then passed over
        stars, fwhm = _find_stars(data)
        if len(stars) < _FEWEST:
            raise ValueError(
                f"A PSF from stars needs {_FEWEST} that are bright, alike, isolated and not "
                f"saturated, but the image has {len(stars)}."
            )
        # A finer grid needs stars at every phase of a pixel, and only a narrow PSF needs one.
        fine = 2 if fwhm < 3 and len(stars) >= 16 else 1
        builder = EPSFBuilder(
            oversampling=fine,
            smoothing_kernel="quartic" if fine * fwhm > 4 else None,
            fit_shape=_odd(2 * fwhm),
            recentering_boxsize=_odd(2 * fwhm),
            maxiters=6,
            progress_bar=False,
        )
        model = builder(EPSFStars(stars)).epsf
    half = stars[0].shape[0] // 2
    y, x = np.meshgrid(*(np.arange(-half * f, half * f + 1) / f for f in oversample), indexing="ij")
    psf = _with_round_wings(model.evaluate(x, y, 1.0, 0.0, 0.0), np.hypot(x, y), half)
    return psf / psf.sum(), len(stars), fwhm


def _with_round_wings(psf: Array, radius: Array, reach: int) -> Array:
    """Where the wings are lost in the noise, each ring takes its mean."""
    ring = np.rint(radius).astype(int)
    means = np.bincount(ring.ravel(), psf.ravel()) / np.bincount(ring.ravel()).clip(1)
    profile = np.interp(radius, np.arange(len(means)), means)
    noise = (psf - profile)[(ring > 0.7 * reach) & (ring <= reach)].std()
    is_clear = (profile > 2 * noise) | (psf > 5 * noise)
    return np.where(is_clear, psf, profile.clip(0)) * (ring <= reach)


def _find_stars(data: Array) -> tuple[list[Any], float]:
    """Cut-outs without their sky, and the stars' FWHM."""
    from photutils.background import Background2D
    from photutils.detection import find_peaks
    from photutils.psf import EPSFStar, fit_fwhm
    from scipy.ndimage import gaussian_filter

    missing = np.isnan(data)
    sky = Background2D(data, np.minimum(data.shape, 32), mask=missing, exclude_percentile=90)
    light = np.where(missing, 0, data - sky.background)
    noise = max(1.05 * float(np.nanmedian(abs(np.diff(data)))), 1e-6 * light.max()) or 1.0
    # The fitters' tolerances are absolute.
    light /= noise
    smooth = gaussian_filter(light, 1)
    table = find_peaks(smooth, 3.0, box_size=5)
    if table is None:
        return [], 0.0
    peaks = np.column_stack([table["y_peak"], table["x_peak"]])
    peaks = peaks[np.argsort(-smooth[tuple(peaks.T)])]
    heights = smooth[tuple(peaks.T)]

    candidates = []
    for index in np.flatnonzero(light[tuple(peaks.T)] > _FAINTEST)[:_CANDIDATES]:
        rough = _rough_width(light, peaks[index])
        core = _cut_out(data, peaks[index], _odd(2 * rough) // 2 + 1)
        if core is not None and np.isfinite(core).all():
            middle = [(len(core) // 2,) * 2]
            width = fit_fwhm(
                (core - core.min()) / noise, xypos=middle, fwhm=rough, fit_shape=len(core)
            )[0]
            candidates += [(index, width)] if width > _NARROWEST else []
    if not candidates:
        return [], 0.0
    indices, widths = map(np.array, zip(*candidates, strict=True))
    is_alike = abs(np.log(widths / widths[:, None])) < np.log(_ALIKE)
    company = is_alike.sum(axis=1)
    crowds = np.flatnonzero(company >= min(max(_FEWEST, company.max() / 2), company.max()))
    fwhm = float(np.median(widths[is_alike[crowds[widths[crowds].argmin()]]]))

    half, stars = max(round(_REACH * fwhm), 6), []
    offsets = np.mgrid[-half : half + 1, -half : half + 1]
    for index in indices[abs(np.log(widths / fwhm)) < np.log(_ALIKE)]:
        others = np.delete(peaks, index, axis=0) - peaks[index]
        others = others[np.delete(heights, index) > 0.01 * heights[index]]
        distances = np.hypot(*others.T)
        cut = _cut_out(data, peaks[index], half)
        if cut is None or (distances < _CROWDED * fwhm).any():
            continue
        is_clear = np.isfinite(cut)
        for other in others[distances < 2 * half]:
            is_clear &= np.hypot(*(offsets - other[:, None, None])) > 1.5 * fwhm
        is_sky = is_clear & (np.hypot(*offsets) > half)
        if is_sky.sum() > 10:
            star = np.where(is_clear, cut - _sky(cut, offsets, is_sky), 0) / noise
            stars.append(EPSFStar(star, weights=1.0 * is_clear, cutout_center=_centre(star, fwhm)))
    # The builder weights all stars alike, so faint ones would only add noise.
    least = stars[min(_FEWEST, len(stars)) - 1].flux / 8 if stars else 0
    return [star for star in stars if star.flux > least][:_MOST], fwhm


def _sky(cut: Array, offsets: Array, is_sky: Array) -> Array:
    """A plane through the sky round a star, fitted without the pixels that stray from it."""
    terms = np.array([np.ones(cut.shape), *offsets])
    plane = np.full(cut.shape, np.median(cut[is_sky]))
    for _ in range(3):
        misses = abs(cut - plane)
        used = is_sky & (misses <= 4 * np.median(misses[is_sky]))
        plane = np.tensordot(np.linalg.lstsq(terms[:, used].T, cut[used])[0], terms, 1)
    return plane


def _rough_width(light: Array, peak: Array) -> float:
    """From the run of pixels over half the peak, along its row."""
    row, column = light[peak[0]], peak[1]
    is_low = np.r_[True, row < row[column] / 2, True]
    return float(is_low[column + 1 :].argmax() + is_low[column + 1 :: -1].argmax() - 1)


def _centre(star: Array, fwhm: float) -> tuple[float, float]:
    from photutils.centroids import centroid_com

    first = len(star) // 2 - _odd(2 * fwhm) // 2
    x, y = centroid_com(star[first:-first, first:-first].clip(0))
    return x + first, y + first


def _cut_out(image: Array, centre: Array, half: int) -> Array | None:
    if (centre < half).any() or (centre + half >= image.shape).any():
        return None
    return image[tuple(slice(c - half, c + half + 1) for c in centre)]


def _odd(length: float) -> int:
    return max(int(length) | 1, 5)
