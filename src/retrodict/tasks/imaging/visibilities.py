"""Rows of visibilities."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, as_numbers
from ...io.observations import Visibilities
from ...operators import Operator, Parts, VisibilityTransform
from .rows import Grid, Sampled, column, grouped

# With no errors given, the first guess at them, against the typical amplitude.
_FIRST_NOISE = 0.3
# A row is suspect if its amplitude is this many times the third greatest of its neighbours.
_SUSPECT, _NEIGHBOURS = 8.0, 17
# An exact total flux is held to this share of the error that the data alone could give it.
_EXACT = 0.1


@dataclass(frozen=True)
class Fringes(Sampled):
    values: Array
    sigma: Array

    def response(self, grid: Grid) -> Operator:
        transform = VisibilityTransform(
            self.u, self.v, grid.shape, grid.pixel, grid.centre, normal_device=grid.device
        )
        return Parts(transform, complex_input=False, complex_output=True)

    @property
    def observed(self) -> Array:
        return Parts.split(self.values)

    def deviation(self, prediction: Array | None) -> Array:
        return self.sigma

    def squares(self, prediction: Array) -> Array:
        return np.asarray(np.sum(((self.observed - prediction) / self.sigma) ** 2, axis=0))

    def suspects(self) -> Array:
        from scipy.ndimage import rank_filter

        order, amplitude = np.argsort(self.length), abs(self.values)
        usual, size = np.empty(len(order)), min(_NEIGHBOURS, len(order))
        if size < 6:
            return np.zeros(len(order), bool)
        usual[order] = rank_filter(amplitude[order], -3, size, mode="mirror")
        return np.asarray(amplitude > _SUSPECT * np.maximum(usual, self.sigma))

    def back_projection(self, response: Operator, weight: Array) -> Array:
        return np.asarray(response.adjoint(weight * self.observed) / weight.sum())

    def repeats(self) -> Array:
        """Rows that copy an earlier one or its conjugate, and so would count its noise twice."""
        sign = np.where(self.u != 0, np.sign(self.u), np.sign(self.v))
        keys = np.array([sign * self.values.imag, sign * self.v, self.values.real, abs(self.u)])
        order = np.lexsort(keys[-2:])
        is_copy = np.zeros(len(order), bool)
        is_copy[order[1:]] = (keys[:, order[1:]] == keys[:, order[:-1]]).all(axis=0)
        return is_copy

    def with_flux(self, flux: float | tuple[float, float]) -> Fringes:
        """With one more row, at zero frequency and in no group."""
        given = np.ravel(flux).astype(float)
        if len(given) not in (1, 2) or not (np.isfinite(given) & (given > 0)).all():
            raise ValueError(f"The flux must be a positive number, or that and its error: {flux}.")
        error = given[1] if len(given) == 2 else _EXACT * np.sum(self.sigma**-2) ** -0.5
        row = 0, 0, -1, True, given[0], error
        return Fringes(*map(np.append, vars(self).values(), row, strict=True))


def fringes_of(observed: Visibilities) -> tuple[Fringes, Array, float]:
    """Also the groups' names, and the factor that is already in the errors."""
    values = as_numbers(observed.values, "visibilities").astype(complex).ravel()
    count = len(values)
    if np.size(observed.u) != count or np.size(observed.v) != count:
        raise ValueError(
            f"There are {count} visibilities, but {np.size(observed.u)} values of u "
            f"and {np.size(observed.v)} of v."
        )
    u, v = column(observed.u, count, "u"), column(observed.v, count, "v")
    # No measurement is exactly zero in both parts: that is how files mark an empty row.
    is_usable = np.isfinite(values) & np.isfinite(u) & np.isfinite(v) & (values != 0)
    factor = 1.0
    if observed.sigma is None:
        factor = _FIRST_NOISE * float(np.median(abs(values[is_usable]))) if is_usable.any() else 1
    sigma = column(factor if observed.sigma is None else observed.sigma, count, "sigma")
    is_usable &= np.isfinite(sigma) & (sigma > 0)
    names, group = grouped(observed.groups, count)
    return Fringes(u, v, group, is_usable, values, sigma), names, factor
