"""A model for the entropy that is a sum of elliptical Gaussians, averaged over their number.

Each has six settings: ln flux, its centre, and the lower triangle that whitens it, as two
logarithms of widths and a shear. Fits start from a sharper image's own clumps, and Laplace's method
gives their evidence.
"""

from dataclasses import dataclass
from math import lgamma
from typing import Any

import numpy as np

from ...arrays import Array
from ...likelihoods import GaussianNoise
from ...solvers.marquardt import Damping, minimise
from ..smoothing import smoothed
from .view import View

SETTINGS, MOST = 6, 12
_NARROWEST = 0.3
# The share of the flux that may lie outside the pixels that are fitted.
_OUTSIDE = 2e-4
# If the data must first be compressed for them.
_MOST_PIXELS = 2000
_MOST_STEPS, _SETTLED = 30, 0.05
_DAMPING = Damping(0.01, 5, 5, 1e4)
_DECISIVE = 3.0
_RESTARTS = 5
# Each fit is one of many near optima, and sharper than their mean, so the weights are softened.
_TEMPER = 6.0


@dataclass(frozen=True)
class Mixture:
    image: Array
    number: float
    #: Less the likelihood's normalisation.
    log_evidence: float


class _Fitter:
    def __init__(
        self,
        rows: Array,
        likelihood: GaussianNoise,
        support: Array,
        image: Array,
        width: float,
        widest: float,
    ) -> None:
        self._rows, self._likelihood, self.support = rows, likelihood, support
        self._columns = np.ascontiguousarray(rows.T, np.float32)
        self._places = np.argwhere(support).T.astype(float)
        is_lit = support & (image > 1e-3 * image.max())
        self._lit, self._light = np.argwhere(is_lit).astype(float), image[is_lit]

        centre = np.average(self._lit, 0, self._light)
        extent = np.sqrt(np.average((self._lit - centre) ** 2, 0, self._light).mean()) + width
        self._mean = np.r_[np.log(image.sum() / 5), centre, [np.log(1.6 * width + 0.3)] * 2, 0]
        self._precision = np.diag(np.array([1.5, 1.5 * extent, 1.5 * extent, 0.8, 0.8, 0.5]) ** -2)
        # The two widths are likely to be alike.
        self._precision[3:5, 3:5] += [[2, -2], [-2, 2]]
        self._widest = np.log(widest)

    def clumps(self, number: int, rng: np.random.Generator) -> Array:
        """By expectation-maximisation on the image, from centres drawn far apart."""
        places, light = self._lit, self._light
        distance, centres = np.full(len(light), 1e4), np.empty((number, 2))
        for centre in centres:
            odds = light * distance + 1e-300
            centre[:] = rng.choice(places, p=odds / odds.sum())
            distance = np.minimum(distance, np.hypot(*(places - centre).T))
        y, x = places.T
        powers = np.array([y**0, y, x, y * y, y * x, x * x])
        shares = np.exp(
            -np.sum((places - centres[:, None]) ** 2, 2) / (2 * distance.mean() ** 2 + 1)
        )
        for _ in range(12):
            shares += 1e-100
            sums = (shares * (light / shares.sum(axis=0))) @ powers.T
            flux, (my, mx, yy, yx, xx) = sums[:, 0], sums[:, 1:].T / sums[:, 0]
            yy, yx, xx = yy - my**2 + _NARROWEST**2, yx - my * mx, xx - mx**2 + _NARROWEST**2
            rest = np.sqrt(xx - yx**2 / yy)
            settings = np.c_[
                np.log(flux), my, mx, np.log(yy) / 2, np.log(rest), -yx / yy**0.5 / rest
            ]
            shares = _gaussians(settings, places.T)[0]
        return settings

    def fit(self, settings: Array) -> Mixture:
        precision = np.kron(np.eye(len(settings)), self._precision)

        def linearise(settings: Array, trial: Any) -> tuple[Array, Array]:
            slopes = self._slopes(settings, *trial[2])
            descent = slopes @ trial[1] - precision @ (settings - self._mean).ravel()
            return slopes @ slopes.T + precision, descent

        def confine(moved: Array) -> Array:
            moved[:, 0] = moved[:, 0].clip(max=self._mean[0] + 8)
            moved[:, 3:5] = moved[:, 3:5].clip(np.log(_NARROWEST), self._widest)
            return moved

        def settled(cost: float) -> float:
            return _SETTLED + 1e-3 * max(cost - self._likelihood.count, 0)

        settings, (cost, _, parts), curvature = minimise(
            settings, self._cost, linearise, confine, settled, _DAMPING, _MOST_STEPS
        )
        volume = np.linalg.slogdet(curvature)[1] - np.linalg.slogdet(precision)[1]
        image = np.zeros(self.support.shape)
        image[self.support] = parts[0].sum(axis=0)
        evidence = lgamma(len(settings) + 1) - cost - volume / 2
        return Mixture(image, len(settings), evidence)

    def _cost(self, settings: Array) -> tuple[float, Array, tuple[Array, Array, Array]]:
        parts, offsets = _gaussians(settings, self._places), settings - self._mean
        prediction = self._rows @ parts[0].sum(axis=0)
        cost = self._likelihood.misfit(prediction) + np.sum(offsets @ self._precision * offsets) / 2
        return cost, self._likelihood.data - prediction, parts

    def _slopes(self, settings: Array, light: Array, a: Array, b: Array) -> Array:
        """[setting, datum]"""
        flux, _, _, down, across, shear = settings.T[..., None]
        # Single precision cannot hold every unit of flux.
        light, a, b = (v.astype(np.float32) for v in (light / np.exp(flux), a, b))
        shear = shear.astype(np.float32)
        by_a, by_b, cross = light * a, light * b, shear * a
        terms = (
            light,
            by_a + shear * by_b,
            by_b,
            by_a * a + by_b * cross - light,
            by_b * (b - cross) - light,
            by_a * b,
        )
        one = np.ones_like(flux)
        factors = np.exp(flux) * np.hstack([one, np.exp(-down), np.exp(-across), one, one, -one])
        images = np.stack(terms, axis=1).reshape(settings.size, -1)
        return np.asarray(factors.reshape(-1, 1) * (images @ self._columns))


def _gaussians(settings: Array, places: Array) -> tuple[Array, Array, Array]:
    """[Gaussian, place]: the light, and the two whitened coordinates."""
    flux, y, x, down, across, shear = settings.T[..., None]
    a = (places[0] - y) * np.exp(-down)
    b = (places[1] - x) * np.exp(-across) + shear * a
    # The floor keeps clear of subnormal numbers, which are slow.
    light = np.exp(np.maximum((a * a + b * b) / -2, -40))
    return light * (np.exp(flux - down - across) / (2 * np.pi)), a, b


def mixture(view: View, image: Array, width: float, seed: int) -> Mixture | None:
    """`image` is made of blobs of this `width`. None, if it is too widespread."""
    halo = smoothed(image, 2 + width)
    rising = np.sort(halo, None)
    outside = int(np.searchsorted(rising.cumsum(), _OUTSIDE * halo.sum()))
    if not view.is_dense:
        outside = max(outside, halo.size - _MOST_PIXELS)
    support = halo >= rising[outside]
    if image[support].sum() < 0.8 * image.sum() or not (seen := view.within(support)):
        return None
    fitter = _Fitter(*seen, support, image, width, 2 * view.widest)
    rng, fits = np.random.default_rng(seed), list[Mixture]()
    for number in range(1, max(min(MOST, view.likelihood.count // SETTINGS), 1) + 1):
        fits.append(fitter.fit(fitter.clumps(number, rng)))
        best = max(fits, key=lambda fit: fit.log_evidence)
        if number > best.number + 1 and fits[-1].log_evidence < best.log_evidence - _DECISIVE:
            break
    for extra in range(_RESTARTS):
        fits.append(fitter.fit(fitter.clumps(int(best.number) + extra % 3, rng)))
    evidence = np.array([fit.log_evidence for fit in fits])
    weights = np.exp((evidence - evidence.max()) / _TEMPER)
    weights /= weights.sum()
    return Mixture(
        np.tensordot(weights, [fit.image for fit in fits], 1),
        float(weights @ [fit.number for fit in fits]),
        float(evidence.max()),
    )
