"""Counts."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_map, as_real, dot
from .base import Likelihood, usable


class PoissonNoise(Likelihood):
    """Counts with mean `exposure * (R s) + background`. They need not be whole numbers.

    A bin is left out if `mask` is true there, if any of its three values is not finite, or if its
    exposure is not positive.

    With rate = exposure r + background, the multiplier is u = exposure (ratio - 1), and at the
    optimum ratio = counts / rate. An empty bin thus has ratio 0, unless its rate is held at zero.
    """

    def __init__(
        self,
        counts: ArrayLike,
        background: ArrayLike = 0.0,
        exposure: ArrayLike = 1.0,
        *,
        mask: ArrayLike | None = None,
    ) -> None:
        values = np.atleast_1d(as_real(counts, "counts"))
        sky = as_map(background, values.shape, "background")
        time = as_map(exposure, values.shape, "exposure")
        self.valid = usable(mask, values.shape, *map(np.isfinite, (values, sky, time)), time > 0)
        # A missing bin becomes one that sees nothing and counts nothing.
        self.data = np.where(self.valid, values, 0)
        self.background = np.where(self.valid, sky, 0)
        self.exposure = np.where(self.valid, time, 0)
        for name, array in (("counts", self.data), ("background", self.background)):
            if array.min() < 0:
                raise ValueError(f"Poisson {name} cannot be negative, as {array.min():.3g} is.")
        self._is_confined = False
        self._normalisation: float | None = None

    def scaled(self, factor: float) -> PoissonNoise:
        """Counts that scatter `factor` times as widely as Poisson's: as if there were fewer."""
        fewer = PoissonNoise(*(v / factor**2 for v in (self.data, self.background, self.exposure)))
        fewer._normalisation = self.log_normalisation() - self.count * np.log(factor)
        return fewer

    def confined(self) -> PoissonNoise:
        confined = copy(self)
        confined._is_confined = True
        return confined

    def softened(self, gap: float) -> PoissonNoise:
        empty = self.valid & (self.data == 0)
        if not (self._is_confined and empty.any()):
            return self
        # A fraction of a count in an empty bin is a log barrier that keeps its rate positive.
        soft = copy(self)
        soft.data = self.data + empty * min(0.1, 0.1 * gap / empty.sum())
        return soft

    def select(self, pick: Callable[[Array], Array]) -> PoissonNoise:
        return PoissonNoise(pick(self.data), pick(self.background), pick(self.exposure))

    def misfit(self, r: Array) -> float:
        rate = self._rate(r)
        if self._is_confined and rate[self.valid].min() <= 0:
            return np.inf
        return _half_deviance(self.data, rate)

    def log_normalisation(self) -> float:
        from scipy.special import gammaln, xlogy

        if self._normalisation is not None:
            return self._normalisation
        return float(np.sum(xlogy(self.data, self.data) - self.data - gammaln(self.data + 1)))

    def multiplier(self, r: Array, proposed: Array | None = None) -> Array:
        implied = _quotient(self.data, self._rate(r))
        if proposed is None:
            ratio = (self.data > 0) * 1.0
        else:
            # The floor is far enough from zero to survive the round trip through ratio - 1.
            ratio = np.maximum(self._ratio(proposed), np.clip(implied / 10, 1e-12, 0.1))
        return self.exposure * (ratio * (self.data > 0) - 1)

    def linearise(self, r: Array, u: Array) -> tuple[Array, Array]:
        # Linearising ratio * rate = counts in both factors is far safer than in the rate alone.
        rate, ratio = self._rate(r), self._ratio(u)
        variance = (ratio * rate).clip(0)
        root_weight = self.exposure * np.sqrt(_quotient(ratio, rate))
        return root_weight, _quotient(self.data - variance, np.sqrt(variance))

    def gap(self, r: Array, u: Array) -> float:
        return _half_deviance(self.data, self._rate(r) * self._ratio(u))

    def root_weight(self, r: Array) -> Array:
        return self.exposure * _quotient(np.sqrt(self.data), self._rate(r))

    def observed(self) -> Array:
        return _quotient(self.data - self.background, self.exposure)

    def deviation(self, r: Array | None = None) -> Array:
        variance = self.data if r is None else self._rate(r).clip(0)
        return _quotient(np.sqrt(variance), self.exposure)

    def proximal(self, base: Array, unit: float, coupling: Array) -> Callable[[Array], Array]:
        # y = z + zero is the rate over the gain, and solves a quadratic.
        gain = self.exposure * unit
        zero = _quotient(self._rate(base), gain)
        drift, square = zero - gain / coupling, 4 * self.data / coupling

        def moved(t: Array) -> Array:
            y = t + drift
            return np.where(self.valid, (y + np.sqrt(y * y + square)) / 2 - zero, t)

        return moved

    def nudged(self, deviations: Array) -> PoissonNoise:
        other = copy(self)
        other.data = (self.data + deviations * np.sqrt(self.data)).clip(0)
        return other

    def _rate(self, r: Array) -> Array:
        return self.exposure * r + self.background

    def _ratio(self, u: Array) -> Array:
        return _quotient(u + self.exposure, self.exposure)


def _quotient(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, np.zeros(bottom.shape), where=bottom > 0)


def _half_deviance(counts: Array, rate: Array) -> float:
    seen = counts > 0
    if (rate[seen] <= 0).any():
        return np.inf
    return float(np.sum(rate - counts)) + dot(counts[seen], np.log(counts[seen] / rate[seen]))
