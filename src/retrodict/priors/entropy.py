"""Entropy, for positive fields and for fields of either sign."""

import numpy as np

from ..arrays import Array, dot
from .base import Prior

# exp overflows at 709; a dual point that goes this far is useless anyway.
_STEEPEST = 300.0
# The fraction of itself to which an element may fall before the step turns exponential.
_LINEAR_FLOOR = 0.2


class Entropy(Prior):
    """S = sum of h - m - h ln(h / m), for a positive field h with the model m > 0."""

    name = "entropy"
    is_positive = True

    def hidden(self, p: Array) -> Array:
        h: Array = np.exp(p.clip(-_STEEPEST, _STEEPEST))
        h *= self.model
        return h

    def slope(self, h: Array) -> Array:
        return np.log(h / self.model)

    def metric(self, h: Array) -> Array:
        return h

    def conjugate(self, p: Array) -> float:
        return float(np.sum(self.hidden(p) - self.model))

    def entropy(self, p: Array, h: Array) -> float:
        return float(np.sum(h - self.model)) - dot(p, h)

    def advance(self, p: Array, h: Array, step: Array, slight: Array) -> Array:
        # The data were linearised in h, so a step that is linear in h keeps its promise to them.
        # One that is linear in p is exact for the prior, and is taken where h is slight.
        ceiling = np.maximum(1 + step, _LINEAR_FLOOR)
        ceiling *= h
        return np.minimum(p + step, self.slope(np.maximum(ceiling, slight, out=ceiling)))


class SignedEntropy(Prior):
    """The entropy of a difference of two positive fields, each with the model m > 0.

    S = sum of h² / (psi + 2m) - h asinh(h / 2m), with psi = hypot(h, 2m). For h << m it is a
    Gaussian prior of variance 2m / alpha. A complex model makes h complex, and gives the models of
    its two parts.
    """

    name = "signed entropy"

    def hidden(self, p: Array) -> Array:
        return np.asarray(2 * self.model * np.sinh(p.clip(-_STEEPEST, _STEEPEST)))

    def slope(self, h: Array) -> Array:
        return np.arcsinh(h / (2 * self.model))

    def metric(self, h: Array) -> Array:
        return 2 * self.model * np.sqrt(1 + (h / (2 * self.model)) ** 2)

    def entropy(self, p: Array, h: Array) -> float:
        return dot(h, h / (self.metric(h) + 2 * self.model) - p)

    def conjugate(self, p: Array) -> float:
        return float(np.sum(4 * self.model * np.sinh(p.clip(-_STEEPEST, _STEEPEST) / 2) ** 2))

    def advance(self, p: Array, h: Array, step: Array, slight: Array) -> Array:
        # As for Entropy, on both sides of zero.
        linear, floor = h + self.metric(h) * step, _LINEAR_FLOOR * h
        lowest = np.minimum(np.minimum(linear, floor), -slight)
        highest = np.maximum(np.maximum(linear, floor), slight)
        return np.clip(p + step, self.slope(lowest), self.slope(highest))
