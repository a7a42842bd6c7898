"""Which galaxies can be used, their errors, and the view that the methods get of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array, as_map, as_real
from ...io.catalogues import Shapes
from ...likelihoods import GaussianNoise
from ...methods.mass.view import View
from ...methods.smoothing import smoothed
from ...operators.shear import ReducedShear, Shear

#: Why a galaxy was left out, by its code.
REASONS = (
    "",
    "masked",
    "not finite or without weight",
    "failed shapes, with |e| >= 1",
    "not behind the lens",
    "outside the map",
    "repeats of a neighbour",
    "outliers",
)
MASKED, UNUSABLE, FAILED, FOREGROUND, OUTSIDE, REPEAT, OUTLIER = range(1, 8)
# As shares of the field's side.
_MARGIN, _RIM = 0.18, 0.1
# In deviations. Shape noise never comes near it, but a grid's or a deep survey's bad cell may.
_GROSS = 10.0
_NEIGHBOURS = 4
# Repeats lie within this share of the distance to the last of those neighbours, and must be worth
# so many pairs of identical shapes.
_CLOSE, _FEWEST_REPEATS = 0.35, 12


@dataclass(frozen=True)
class Galaxies:
    """Flat arrays, with an entry for every galaxy."""

    x: Array
    y: Array
    ellipticity: Array
    #: Of each component; only in proportion, unless `has_errors`.
    sigma: Array
    has_errors: bool
    redshift: Array | None
    reasons: Array


def galaxies_of(shapes: Shapes, mask: Any, distortion: bool) -> Galaxies:
    e1 = as_real(shapes.e1, "e1")

    def flat(values: Any, name: str, *, is_needed: bool = False) -> Array:
        if is_needed and np.shape(values) != e1.shape:
            raise ValueError(f"{name} has shape {np.shape(values)}, but e1 has shape {e1.shape}.")
        return np.broadcast_to(as_map(values, e1.shape, name), e1.shape).ravel()

    names = ("ra", "dec", "e2") if shapes.is_sky else ("x", "y", "e2")
    given = zip((shapes.x, shapes.y, shapes.e2), names, strict=True)
    x, y, e2 = (flat(values, name, is_needed=True) for values, name in given)
    sigma, weight = (
        flat(1 if values is None else values, name)
        for values, name in ((shapes.sigma, "sigma"), (shapes.weight, "weight"))
    )
    is_usable = np.isfinite([x, y, e1.ravel(), e2, sigma, weight]).all(axis=0)
    is_usable &= (sigma > 0) & (weight > 0) & ((abs(y) <= 90) | (not shapes.is_sky))
    e = np.where(is_usable, e1.ravel(), 0) + 1j * np.where(is_usable, e2, 0)
    is_masked = flat(0 if mask is None else mask, "mask") != 0
    reasons = np.select([is_masked, ~is_usable, abs(e) >= 1], [MASKED, UNUSABLE, FAILED])
    if distortion:
        e /= 1 + np.sqrt((1 - abs(e) ** 2).clip(0))
    redshift = None if shapes.redshift is None else flat(shapes.redshift, "redshift")
    sigma = sigma / np.sqrt(np.where(is_usable, weight, 1))
    return Galaxies(x, y, e, sigma, shapes.sigma is not None, redshift, reasons)


def repeats(places: Array, ellipticity: Array) -> Array:
    """A galaxy detected twice would count as two that agree, and so as a clump of mass.

    Pairs are repeats out to the distance at which their shapes stop being more alike than not.
    """
    from scipy.spatial import KDTree

    tree, is_repeat = KDTree(places.T), np.zeros(len(ellipticity), bool)
    distances, others = tree.query(places.T, [_NEIGHBOURS + 1])
    usual = np.mean(abs(ellipticity - ellipticity[others[:, 0]]) ** 2)
    if usual < np.var(ellipticity):  # with so little noise, the shear makes neighbours alike
        return is_repeat
    first, second = tree.query_pairs(_CLOSE * np.median(distances), output_type="ndarray").T
    order = np.argsort(np.hypot(*(places[:, first] - places[:, second])), stable=True)
    likeness = np.cumsum(usual - 2 * abs(ellipticity[first] - ellipticity[second])[order] ** 2)
    if likeness.max(initial=0) > _FEWEST_REPEATS * usual:
        is_repeat[second[order[: likeness.argmax() + 1]]] = True
    return is_repeat


def scatter(places: Array, ellipticity: Array, sigma: Array) -> tuple[float, Array]:
    """The factor that the errors need, and the gross outliers, from neighbours' differences."""
    from scipy.spatial import KDTree

    others = KDTree(places.T).query(places.T, _NEIGHBOURS + 1)[1][:, 1:]
    gaps = abs(ellipticity[:, None] - ellipticity[others]) / np.hypot(sigma[:, None], sigma[others])
    if not gaps.any():
        return 0.0, np.zeros(len(sigma), bool)
    # Where shear changes quickly, the neighbours differ among themselves too.
    least = gaps.min(axis=1)
    usual = np.maximum(np.median(gaps[gaps > 0]), np.median(least[others], axis=1))
    is_gross = least > _GROSS * usual
    kept = gaps[~is_gross[:, None] & ~is_gross[others]]
    return float(np.sqrt(np.mean(kept**2) / 2)), is_gross


def view_of(
    shape: tuple[int, ...],
    places: Array,
    noise: GaussianNoise,
    efficiency: Array | float,
    sheet: float,
    seed: int,
) -> View:
    """`places` are pixels of a map of this shape, which gains a margin for mass beyond it."""
    from scipy import ndimage

    margin = max(round(_MARGIN * np.sqrt(np.prod(shape))), 2)
    counts = np.histogramdd(places.T, [np.arange(-margin, n + margin + 1) - 0.5 for n in shape])[0]
    spacing = np.sqrt(np.prod(np.ptp(places, axis=1) + 1) / places.shape[1])
    density = smoothed(counts, max(3 * spacing, 1))
    is_covered = density > 0.45 * np.average(density, weights=counts)
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(is_covered))
    area = float(is_covered.sum())
    rim = is_covered & (depth <= max(_RIM * np.sqrt(area), 1))
    shear = Shear(counts.shape, places + margin, rim * 1.0)
    frame = slice(margin, -margin), slice(margin, -margin)
    response = ReducedShear(shear, noise.expected_weight(None)[0], efficiency, sheet)
    return View(response, noise, frame, area, seed)
