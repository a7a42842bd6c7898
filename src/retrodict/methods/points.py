"""The prior of a hidden field that holds separate points.

Its model lies so deep that a pixel lights only if the data ask for it by several deviations. That
threshold would take as much from every star's flux, so where a point has been found the model rises
to meet it. Fluxes here are in units of their own error, and widths in units of the PSF's.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, beside, namespace, rfft
from .fields import Fields, Fitted
from .glance import Glance
from .smoothing import smoothed

_QUANTUM = 1.5
# The threshold, and the flux at which half of it is forgiven. Until the other fields' strengths are
# known a peak of theirs can pass for a point, so the first rounds are wary.
_WARY, _OPEN = (4.7, 4.0), (3.0, 2.3)
_WARY_ROUNDS = 5
# The width within which pixels count as one point.
_CORE = 0.5
# Below this flux, a point's place is too uncertain to sharpen.
_PLACED = 4.0
# This share of a point's model is spread this far, so that one between pixels can take them all.
_SPILL, _SPILL_WIDTH = 0.05, 0.2
# A point far beyond the frame is still sought, if this share of its signal falls inside.
_LEAST_COVERAGE = 1e-3
# Points that matter skew the detail by more than this.
_SKEWNESS = 2.5
# Smoothing widens them by at least this share of what it does to the PSF. Galaxies lie under 0.2.
_LIKE_THE_PSF = 0.45


def may_be_points(glance: Glance) -> bool:
    """Whether the brightest sources look enough like the PSF to be worth a trial."""
    if glance.skewness < _SKEWNESS:
        return False
    point: Any = namespace(glance.image).zeros(glance.blur.input_shape)
    point[(..., *(n // 2 for n in glance.blur.grid))] = 1
    spot = glance.blur.apply(point).reshape(-1, *glance.image.shape).mean(axis=0)
    image = np.where(glance.weight > 0, glance.image, glance.level)
    return _widening(image, glance) > _LIKE_THE_PSF * _widening(spot, glance)


def _widening(image: Array, glance: Glance) -> float:
    """The fraction by which a Gaussian of the PSF's width widens the brightest sources."""
    peaks = (image - np.median(image)).clip(0)
    peaks /= peaks.max() or 1
    smooth = smoothed(peaks, glance.psf_widths)
    return float(np.sum(peaks**4) / (np.sum(smooth**4) or 1)) ** (1 / (3 * glance.ndim)) - 1


class PointField:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    def prior(self, variances: Array, last: Fitted | None, index: int) -> tuple[Array, Array]:
        """The quanta and the model of round `index`, given the other fields' `variances`."""
        fields = self._fields
        noise = fields.noise(last.solution.prediction if last else None)
        error = (fields.precision(variances, noise, slice(1))[0] * self._coverage) ** -0.5
        threshold, sure = _WARY if index < _WARY_ROUNDS else _OPEN
        depth = threshold * _QUANTUM
        model = beside(0.1 * np.exp(-depth), error)
        if last is not None:
            points = last.hidden[0] / error
            local = fields.smooth(points, _CORE)
            flux = local / self._peak
            # Squaring the profile, at the same flux, draws the light together round by round.
            sharp = points**2 * local / (fields.smooth(points**2, _CORE) + 1e-9 * local.max())
            sharp = np.minimum(sharp, flux)
            sharp += _SPILL * (fields.smooth(sharp, _SPILL_WIDTH) - sharp)
            profile = sharp + (local - sharp) / (1 + (self._around(points) / _PLACED) ** 6)
            model = np.maximum(model, profile * np.exp(-depth / (1 + (flux / sure) ** 3)))
        return _QUANTUM * error, model * error

    def least_variance(self, fitted: Fitted) -> Array:
        """For the errors, in quanta: light near the threshold may be a point, or nothing at all."""
        points = fitted.solution.hidden[0]
        around = self._around(points)
        return 5 * self._fields.smooth(points, _CORE) / (1 + (_QUANTUM * around / _PLACED) ** 4)

    def crowding(self, fitted: Fitted) -> float:
        """The share of the frame that lies within the core of a point."""
        flux = self._fields.smooth(fitted.solution.hidden[0] * _QUANTUM, _CORE) / self._peak
        return float(np.mean(flux[self._fields.glance.blur.inside] > 2))

    def _around(self, points: Array) -> Array:
        """The flux in a wider core, so that a bright point's rim does not pass for a faint one."""
        return self._fields.smooth(points, 2 * _CORE) * 2**self._fields.glance.ndim / self._peak

    @cached_property
    def _peak(self) -> float:
        point = namespace(self._fields.filters).zeros(self._fields.glance.blur.grid)
        point.ravel()[0] = 1
        return float(self._fields.smooth(point, _CORE).flat[0])

    @cached_property
    def _coverage(self) -> Array:
        """The share of a point's signal that falls on valid data: little, beyond the frame."""
        glance = self._fields.glance
        blur, seen = glance.blur, glance.blurred_weight > 0
        squares = blur.with_transfer(rfft(blur.kernel() ** 2 / blur.energy.sum(), blur.ndim))
        return squares.adjoint(seen * 1.0).clip(_LEAST_COVERAGE)
