"""A sum of elliptical haloes, averaged over their number.

Each has Sersic's profile, ln convergence = height - ((r / radius)^bend - 1) / bend, which is close
to a projected NFW halo at a bend of 0.35 and is Gaussian at 2. Its seven settings are the height,
y, x, ln radius, ln bend and two ellipticities. Laplace's method gives the evidence.
"""

from dataclasses import dataclass
from math import lgamma
from typing import Any

import numpy as np

from ...arrays import Array, Shape
from ...solvers.marquardt import Damping, minimise
from ..smoothing import smoothed
from .view import View

SETTINGS, _MOST = 7, 8
# In pixels. A cusp sampled with this core has about its pixel's mean.
_CORE = 0.35
_HEIGHT, _BEND = 0.1, 0.4
_SPREADS = np.array([1.0, np.inf, np.inf, 0.7, 0.5, 0.22, 0.22])
_MOST_STEPS, _SETTLED = 15, 0.1
_DAMPING = Damping(0.03, 6, 4, 1e3)
# A peak of fewer errors starts no halo; and the search ends so many nats under the best.
_FAINTEST, _HOPELESS = 2.5, 1.5
_SLIGHT = 0.02


@dataclass(frozen=True)
class Haloes:
    image: Array
    #: Independent one-sigma changes to the image, along a first axis.
    deviations: Array
    number: float
    good: float
    log_evidence: float


@dataclass(frozen=True)
class _Optimum:
    settings: Array
    covariance: Array
    good: float
    log_evidence: float


def fit_haloes(view: View, radius: float) -> Haloes | None:
    """`radius` is a typical one, in pixels. None, if no peak stands out."""
    fitter, fits = _Fitter(view, radius), list[_Optimum]()
    settings = np.empty((0, SETTINGS))
    while len(fits) < _MOST:
        known = _images(settings, view.shape).sum(axis=0)
        if (first := fitter.next_halo(known)) is None:
            break
        alone = fitter.fit(first[None], known, _MOST_STEPS)
        joined = np.vstack([settings, alone.settings])
        fits.append(fitter.fit(joined, 0 * known, _MOST_STEPS // 2) if fits else alone)
        settings = fits[-1].settings
        if fits[-1].log_evidence < max(fit.log_evidence for fit in fits) - _HOPELESS:
            break
    return _averaged(fits, view.shape) if fits else None


class _Fitter:
    def __init__(self, view: View, radius: float) -> None:
        self._view, self._root_weight = view, np.sqrt(view.weight)
        middle = (np.array(view.shape) - 1) / 2
        self._mean = np.r_[np.log(_HEIGHT), middle, np.log(radius), np.log(_BEND), 0, 0]
        # A Gaussian whose peak has the density of a uniform prior over the map.
        self._spreads = np.minimum(_SPREADS, np.sqrt(view.area / (2 * np.pi)).clip(2))
        self._pull = _SPREADS**-2.0
        self._low = np.r_[-9, 0, 0, np.log(0.3), np.log(0.1), -2, -2]
        self._high = np.r_[2, 2 * middle, np.log(middle.max()), np.log(3), 2, 2]

    def next_halo(self, known: Array) -> Array | None:
        """At the most significant peak that `known` leaves."""
        view = self._view
        score = view.score(view.noise.data - view.response.value(known))
        widths = np.geomspace(1.5 * view.widths[0], view.widths[-1], 4)
        maps = np.array([view.significance(score, width) for width in widths])
        scale, y, x = np.unravel_index(maps.argmax(), maps.shape)
        if maps.max() < _FAINTEST:
            return None
        width = widths[scale]
        height = min(0.4 * maps.max() * view.mass_error(width) / (2 * np.pi * width**2), 0.2)
        return np.array([np.log(height), y, x, np.log(width), np.log(_BEND), 0, 0])

    def fit(self, settings: Array, known: Array, most_steps: int) -> _Optimum:
        """With the mass `known` held."""
        view = self._view
        precision, pull = (np.tile(v, len(settings)) for v in (self._spreads**-2, self._pull))

        def linearise(settings: Array, trial: Any) -> tuple[Array, Array]:
            derivative = view.response.linearise(trial[1])
            changes = map(derivative.apply, _slopes(settings, view.shape))
            slopes = np.array([(self._root_weight * change).ravel() for change in changes])
            descent = slopes @ trial[2].ravel() - pull * (settings - self._mean).ravel()
            return slopes @ slopes.T + np.diag(precision), descent

        settings, (cost, _, _), curvature = minimise(
            settings,
            lambda moved: self._cost(moved, known),
            linearise,
            lambda moved: moved.clip(self._low, self._high),
            lambda _: _SETTLED,
            _DAMPING,
            most_steps,
        )
        covariance = np.linalg.inv(curvature)
        volume = np.linalg.slogdet(curvature)[1] - np.log(precision).sum()
        evidence = view.noise.log_normalisation() + lgamma(len(settings) + 1) - cost - volume / 2
        good = settings.size - covariance.diagonal() @ precision
        return _Optimum(settings, covariance, float(good), float(evidence))

    def _cost(self, settings: Array, known: Array) -> tuple[float, Array, Array]:
        image = known + _images(settings, known.shape).sum(axis=0)
        residuals = self._view.noise.residuals(self._view.response.value(image))
        cost = np.sum(residuals**2) + np.sum(self._pull * (settings - self._mean) ** 2)
        return float(cost) / 2, image, residuals


def _averaged(fits: list[_Optimum], shape: Shape) -> Haloes:
    evidence = np.array([fit.log_evidence for fit in fits])
    weights = np.exp(evidence - evidence.max())
    weights[weights < _SLIGHT] = 0
    weights /= weights.sum()
    kept = [(w, *_blurred(fit, shape)) for w, fit in zip(weights, fits, strict=True) if w]
    image = np.sum([w * own for w, own, _ in kept], axis=0)
    deviations = [np.sqrt(w) * np.array([own - image, *changes]) for w, own, changes in kept]
    return Haloes(
        image,
        np.concatenate(deviations),
        float(weights @ [len(fit.settings) for fit in fits]),
        float(weights @ [fit.good for fit in fits]),
        float(evidence.max()),
    )


def _blurred(fit: _Optimum, shape: Shape) -> tuple[Array, Array]:
    """The image averaged over each centre's error, which a cusp feels most, and its deviations."""
    variances = fit.covariance.diagonal().reshape(-1, SETTINGS)
    errors = np.sqrt(variances[:, 1:3].mean(axis=1)).repeat(SETTINGS)
    slopes = np.array(list(map(smoothed, _slopes(fit.settings, shape), errors, strict=False)))
    # A halo's slope by its height is its own image.
    image = slopes[::SETTINGS].sum(axis=0)
    return image, np.tensordot(np.linalg.cholesky(fit.covariance).T, slopes, 1)


def _parts(settings: Array, shape: Shape) -> tuple[Array, ...]:
    """[halo, y, x]: the convergence, the offsets, r², ln(r / radius) and (r / radius)^bend."""
    height, y, x, radius, bend, e1, e2 = settings.T[..., None, None]
    dy, dx = np.arange(shape[0])[:, None] - y, np.arange(shape[1]) - x
    mean = np.sqrt(1 + e1**2 + e2**2)
    square = (mean - e1) * dx**2 + ((mean + e1) * dy**2 + _CORE**2) - 2 * e2 * dx * dy
    log = np.log(square) / 2 - radius
    power = np.exp(np.exp(bend) * log)
    # The floor keeps clear of subnormal numbers, which are slow.
    return np.exp((height - (power - 1) / np.exp(bend)).clip(-30)), dy, dx, square, log, power


def _images(settings: Array, shape: Shape) -> Array:
    return _parts(settings, shape)[0]


def _slopes(settings: Array, shape: Shape) -> Array:
    """[setting, y, x]"""
    image, dy, dx, square, log, power = _parts(settings, shape)
    bend, e1, e2 = settings.T[4:, :, None, None]
    mean, fall = np.sqrt(1 + e1**2 + e2**2), image * power / square
    both = (dx**2 + dy**2) / mean
    terms = (
        image,
        fall * ((mean + e1) * dy - e2 * dx),
        fall * ((mean - e1) * dx - e2 * dy),
        image * power,
        image * ((power - 1) / np.exp(bend) - power * log),
        fall * (dx**2 - dy**2 - e1 * both) / 2,
        fall * (dx * dy - e2 * both / 2),
    )
    return np.stack(terms, axis=1).reshape(-1, *shape)
