"""Entropy, for positive fields and for fields of either sign."""

from typing import Any

from ..arrays import Array, mapped, summed
from .base import Prior

# The fraction of itself to which an element may fall before the step turns exponential.
_LINEAR_FLOOR = 0.2


class Entropy(Prior):
    """S = sum of h - m - h ln(h / m), for a positive field h with the model m > 0."""

    name = "entropy"
    is_positive = True

    def hidden(self, p: Array) -> Array:
        return _positive(p, self.model, *_steepest(p))

    def slope(self, h: Array) -> Array:
        return _positive_slope(h, self.model)

    def metric(self, h: Array) -> Array:
        return h

    def conjugate(self, p: Array) -> float:
        return _positive_conjugate(p, self.model, *_steepest(p))

    def entropy(self, p: Array, h: Array) -> float:
        return _positive_entropy(p, h, self.model)

    def advance(self, p: Array, h: Array, step: Array, slight: Array) -> Array:
        return _positive_advance(p, h, step, slight, self.model)


class SignedEntropy(Prior):
    """The entropy of a difference of two positive fields, each with the model m > 0.

    S = sum of h² / (psi + 2m) - h asinh(h / 2m), with psi = hypot(h, 2m). For h << m it is a
    Gaussian prior of variance 2m / alpha. A complex model makes h complex, and gives the models of
    its two parts.
    """

    name = "signed entropy"

    def hidden(self, p: Array) -> Array:
        return _signed(p, self.model, _steepest(p)[0])

    def slope(self, h: Array) -> Array:
        return _signed_slope(h, self.model)

    def metric(self, h: Array) -> Array:
        return _signed_metric(h, self.model)

    def conjugate(self, p: Array) -> float:
        return _signed_conjugate(p, self.model, _steepest(p)[0])

    def entropy(self, p: Array, h: Array) -> float:
        return _signed_entropy(p, h, self.model)

    def advance(self, p: Array, h: Array, step: Array, slight: Array) -> Array:
        return _signed_advance(p, h, step, slight, self.model)


def _steepest(p: Array) -> tuple[float, float]:
    """The fall and the rise that p's type can follow. A steeper slope is useless anyway."""
    return (40.0, 60.0) if p.itemsize == 4 else (300.0, 300.0)


@mapped
def _positive(xp: Any, p: Array, model: Array, fall: float, rise: float) -> Array:
    return xp.exp(xp.clip(p, -fall, rise)) * model


@mapped
def _positive_slope(xp: Any, h: Array, model: Array) -> Array:
    return xp.log(h / model)


@summed
def _positive_conjugate(xp: Any, p: Array, model: Array, fall: float, rise: float) -> Array:
    return (xp.exp(xp.clip(p, -fall, rise)) - 1) * model


@summed
def _positive_entropy(xp: Any, p: Array, h: Array, model: Array) -> Array:
    return h - model - p * h


@mapped
def _positive_advance(xp: Any, p: Array, h: Array, step: Array, slight: Array, m: Array) -> Array:
    # The data were linearised in h, so a step that is linear in h keeps its promise to them.
    # One that is linear in p is exact for the prior, and is taken where h is slight.
    ceiling = xp.maximum(xp.maximum(1 + step, _LINEAR_FLOOR) * h, slight)
    return xp.minimum(p + step, xp.log(ceiling / m))


def _psi(xp: Any, h: Array, model: Array) -> Array:
    ratio = h / (2 * model)
    return 2 * model * xp.sqrt(1 + ratio * ratio)


_signed_metric = mapped(_psi)


@mapped
def _signed(xp: Any, p: Array, model: Array, steepest: float) -> Array:
    return 2 * model * xp.sinh(xp.clip(p, -steepest, steepest))


@mapped
def _signed_slope(xp: Any, h: Array, model: Array) -> Array:
    return xp.arcsinh(h / (2 * model))


@summed
def _signed_conjugate(xp: Any, p: Array, model: Array, steepest: float) -> Array:
    half = xp.sinh(xp.clip(p, -steepest, steepest) / 2)
    return 4 * model * half * half


@summed
def _signed_entropy(xp: Any, p: Array, h: Array, model: Array) -> Array:
    return h * (h / (_psi(xp, h, model) + 2 * model) - p)


@mapped
def _signed_advance(xp: Any, p: Array, h: Array, step: Array, slight: Array, m: Array) -> Array:
    # As for a positive field, on both sides of zero.
    linear, floor = h + _psi(xp, h, m) * step, _LINEAR_FLOOR * h
    lowest = xp.arcsinh(xp.minimum(xp.minimum(linear, floor), -slight) / (2 * m))
    highest = xp.arcsinh(xp.maximum(xp.maximum(linear, floor), slight) / (2 * m))
    return xp.minimum(xp.maximum(p + step, lowest), highest)
