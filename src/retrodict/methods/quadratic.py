"""The likelihood of counts near one prediction, as Gaussian data that have the same gradient."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..arrays import Array, quotient
from ..likelihoods import PoissonNoise

# A rate that fell at once to a poor fit's would hand the next fit to a few stray counts.
_STEEPEST_FALL = 4


@dataclass(frozen=True)
class Quadratic:
    noise: PoissonNoise
    #: The mean counts that it is expanded about.
    rate: Array

    @classmethod
    def about_counts(cls, noise: PoissonNoise) -> Self:
        return cls(noise, noise.data + 1.0)

    @property
    def root_weight(self) -> Array:
        return self.noise.exposure * np.sqrt(self._curvature)

    @property
    def data(self) -> Array:
        """In the prediction's units."""
        return self._prediction(self.rate + (self.noise.data / self.rate - 1) / self._curvature)

    def misfit(self, prediction: Array) -> float:
        return float(np.sum((self.root_weight * (self.data - prediction)) ** 2)) / 2

    def towards(self, prediction: Array) -> Self:
        floor = np.maximum(self.rate / _STEEPEST_FALL, self._faintest)
        return type(self)(self.noise, np.maximum(self.noise.rate(prediction), floor))

    def pull(self, prediction: Array, directions: Array) -> float:
        """By how many errors a fit along these directions would move, if expanded about itself."""
        there = type(self)(self.noise, self.noise.rate(prediction).clip(self._faintest))
        old, new = (one.root_weight**2 * (one.data - prediction) for one in (self, there))
        change = quotient(new - old, self.root_weight)
        return float(np.linalg.norm(change.ravel() @ directions))

    def possible(self, prediction: Array) -> Array:
        """Raised wherever its rate is not positive."""
        return self._prediction(self.noise.rate(prediction).clip(1e-3 * self._faintest))

    @property
    def _curvature(self) -> Array:
        # The observed curvature is zero in empty bins, and steps by the expected one alone swing
        # to and fro where the model fits badly. Their mean has neither fault.
        return (self.noise.data / self.rate + 1) / (2 * self.rate)

    @property
    def _faintest(self) -> float:
        """Empty bins cannot show a rate that is under one count among them all."""
        return 1 / self.noise.count

    def _prediction(self, rate: Array) -> Array:
        return quotient(rate - self.noise.background, self.noise.exposure)
