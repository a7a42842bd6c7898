"""Checking a curve as it comes, for decays and spectra alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array, as_map, as_real
from .noise.level import looks_like_counts

# Points, with errors and without.
_FEWEST, _FEWEST_UNKNOWN = 4, 8
# The counts that a run of empty channels at an end should have held, for it to be unrecorded.
_UNRECORDED = 15
# In bytes: what each curve's result keeps, and keeps a point; and the work on a covariance's entry.
_A_CURVE, _A_KEPT_POINT, _A_COVARIANCE = 3e6, 600, 70


@dataclass(frozen=True)
class Points:
    """The usable points of one curve, in order of x."""

    x: Array
    y: Array
    #: One for each point, a covariance, or None.
    sigma: Array | None
    is_counts: bool
    #: Where each point lies in the curve as it was given.
    places: Array
    given_x: Array
    given_y: Array
    notes: tuple[str, ...]

    def spread(self, values: Array, fill: Any = np.nan) -> Array:
        """In the given curve's order, with `fill` at the points that were not usable."""
        whole = np.full(len(self.given_x), fill, values.dtype)
        whole[self.places] = values
        return whole

    @property
    def missing(self) -> Array:
        return self.spread(np.zeros(len(self.x), bool), True)


def each_curve(
    x: Any, y: Any, sigma: Any, mask: Any, noise: str, name: str, bytes_a_point: float
) -> tuple[list[Points], bool]:
    """The curves, and whether they came as [curve, point]. `name` is what x is called.

    They are refused if fitting each, at `bytes_a_point`, would not fit in memory.
    """
    values = as_real(y, "data")
    count = max(values.size // max(points := np.size(x), 1), 1)
    entries = points**2 * (np.shape(sigma) == (points, points) != values.shape)
    needed = bytes_a_point * min(points, values.size) + _A_COVARIANCE * entries
    needed += count * (_A_CURVE + 8 * entries) + _A_KEPT_POINT * values.size
    remedy = "fit fewer curves at a time" if count > 1 else "average neighbouring points"
    memory.require(needed, f"fitting {values.size} points", remedy)
    if values.ndim != 2 or values.shape[1:] != np.shape(x):
        return [_usable_points(x, values, sigma, mask, noise, name)], False
    curves = []
    for index, curve in enumerate(values):
        errors, masked = (v[index] if np.shape(v) == values.shape else v for v in (sigma, mask))
        try:
            curves.append(_usable_points(x, curve, errors, masked, noise, name))
        except ValueError as error:
            raise ValueError(f"Curve {index + 1}: {error}") from None
    return curves, True


def _usable_points(x: Any, y: Any, sigma: Any, mask: Any, noise: str, name: str) -> Points:
    if noise not in ("auto", "gaussian", "poisson"):
        raise ValueError(f"The noise must be auto, gaussian or poisson; not {noise!r}.")
    x, y = as_real(x, name), as_real(y, "data")
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"The {name} have shape {x.shape}, but the data have shape {y.shape}.")
    valid = np.isfinite(x) & np.isfinite(y)
    if mask is not None:
        valid &= as_map(mask, y.shape, "mask") == 0
    errors = None
    if sigma is not None:
        if noise == "poisson":
            raise ValueError("Poisson noise takes no sigma: the data set their own errors.")
        if np.size(sigma) == 1 and not as_real(sigma, "sigma") > 0:
            raise ValueError(f"Sigma must be positive, not {sigma}.")
        if np.shape(sigma) == y.shape * 2:
            errors = as_real(sigma, "covariance")
        else:
            errors = np.broadcast_to(as_map(sigma, y.shape, "sigma"), y.shape)
        sizes = errors.diagonal() if errors.ndim == 2 else errors
        valid &= np.isfinite(sizes) & (sizes > 0)

    places = np.flatnonzero(valid)[np.argsort(x[valid], kind="stable")]
    if (count := len(np.unique(x[places]))) < _FEWEST:
        raise ValueError(
            f"There are {count} usable points at different {name}; {_FEWEST} are needed."
        )
    is_counts = noise == "poisson" or (
        noise == "auto" and errors is None and _looks_counted(y[places])
    )
    if errors is None and not is_counts and len(places) < _FEWEST_UNKNOWN:
        raise ValueError(f"{len(places)} points are too few to measure their noise: give sigma.")
    notes: tuple[str, ...] = ()
    if is_counts:
        if y[places].min() < 0:
            raise ValueError(f"Poisson counts cannot be negative, as {y[places].min():.3g} is.")
        first, last = _unrecorded(y[places]), _unrecorded(y[places][::-1])
        places = places[first : len(places) - last]
        if first or last:
            notes = (f"{first + last} empty channels at the ends were taken as not recorded.",)
    if errors is not None:
        errors = errors[np.ix_(*[places] * errors.ndim)]
    return Points(x[places], y[places], errors, is_counts, places, x, y, notes)


def _looks_counted(values: Array) -> bool:
    """By the quietest stretches, since lines and steep edges look like more noise than there is."""
    lit = np.trim_zeros(values)
    if (lit < 0).any() or (lit % 1).any():
        return False
    stretches = np.array_split(lit, min(max(len(lit) // 100, 1), 8))
    return looks_like_counts(lit) or 2 * sum(map(looks_like_counts, stretches)) >= len(stretches)


def _unrecorded(counts: Array) -> int:
    """The length of the run of zeros at the start, if a level stretch follows it. A rise from a
    true zero is data."""
    empty = int(np.argmax(counts > 0))
    near, far = counts[empty : empty + 15], counts[empty + 15 : empty + 30]
    if not (empty and len(far) == 15) or counts[empty:].max() < 2 * far.mean():
        return 0
    level = np.median(near)
    is_level = far.mean() / 3 < level < 3 * far.mean()
    return empty if is_level and empty * level > _UNRECORDED else 0
