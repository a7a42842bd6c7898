"""Counts."""

from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_map, as_real, beside, fused, mapped, quotient, scipy_for
from ..arrays.labelled import aligned, bare
from ..arrays.units import in_unit, unit_of, unit_product
from .base import Likelihood, usable

# The most counts whose rounding, in single precision, leaves a faint bin's rate alone.
_SINGLE_RANGE = 1e5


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
        own = unit_of(counts)
        self.unit = unit_product((own, 1), (unit_of(exposure), -1))
        background = in_unit(aligned(background, counts, "background"), own, "background")
        exposure = in_unit(aligned(exposure, counts, "exposure"), unit_of(exposure), "exposure")
        mask = bare(aligned(mask, counts, "mask"))
        values = np.atleast_1d(as_real(in_unit(counts, own, "counts"), "counts", stay=True))
        sky = beside(as_map(background, values.shape, "background", stay=True), values)
        time = beside(as_map(exposure, values.shape, "exposure", stay=True), values)
        self.valid = usable(mask, values.shape, *map(np.isfinite, (values, sky, time)), time > 0)
        # A missing bin becomes one that sees nothing and counts nothing.
        self.data = np.where(self.valid, values, 0)
        self.background = np.where(self.valid, sky, 0)
        self.exposure = np.where(self.valid, time, 0)
        for name, array in (("counts", self.data), ("background", self.background)):
            if array.min() < 0:
                raise ValueError(
                    f"Poisson {name} cannot be negative, as {float(array.min()):.3g} is."
                )
        self._is_confined = False
        self._normalisation: float | None = None

    @cached_property
    def is_coarse(self) -> bool:
        longest = float(self.exposure.max())
        return 1e-6 < longest < 1e6 and self.peak * longest < _SINGLE_RANGE

    def scaled(self, factor: float) -> PoissonNoise:
        """Counts that scatter `factor` times as widely as Poisson's: as if there were fewer."""
        fewer = PoissonNoise(*(v / factor**2 for v in (self.data, self.background, self.exposure)))
        fewer._normalisation = self.log_normalisation() - self.count * np.log(factor)
        return fewer

    def confined(self) -> PoissonNoise:
        confined = copy(self)
        confined._is_confined, confined.is_coarse = True, False
        return confined

    def softened(self, gap: float) -> PoissonNoise:
        empty = self.valid & (self.data == 0)
        if not (self._is_confined and empty.any()):
            return self
        # A fraction of a count in an empty bin is a log barrier that keeps its rate positive.
        soft = copy(self)
        soft.data = self.data + empty * min(0.1, 0.1 * gap / int(empty.sum()))
        return soft

    def select(self, pick: Callable[[Array], Array]) -> PoissonNoise:
        return PoissonNoise(pick(self.data), pick(self.background), pick(self.exposure))

    def without(self, mask: Array) -> PoissonNoise:
        return PoissonNoise(self.data, self.background, self.exposure, mask=mask)

    def over(self, gain: Array) -> PoissonNoise:
        return PoissonNoise(self.data, self.background, self.exposure * gain)

    def misfit(self, r: Array) -> float:
        if self._is_confined and (self.valid & (self.rate(r) <= 0)).any():
            return np.inf
        return self._half_deviance(r, None)

    def log_normalisation(self) -> float:
        if self._normalisation is not None:
            return self._normalisation
        special, counts = scipy_for(self.data, "special"), self.data
        return float(np.sum(special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)))

    def multiplier(self, r: Array, proposed: Array | None = None) -> Array:
        if proposed is None:
            return self.exposure * ((self.data > 0) - 1.0)
        return _moved_inside(self.data, r, self.exposure, self.background, proposed)

    def linearise(self, r: Array, u: Array) -> tuple[Array, Array]:
        root_weight, pull = np.empty_like(self.data), np.empty_like(self.data)
        _linearise(root_weight, pull, self.data, r, self.exposure, self.background, u)
        return root_weight, pull

    def gap(self, r: Array, u: Array) -> float:
        return self._half_deviance(r, u)

    def root_weight(self, r: Array) -> Array:
        return self.exposure * quotient(np.sqrt(self.data), self.rate(r))

    def observed(self) -> Array:
        return quotient(self.data - self.background, self.exposure)

    def deviation(self, r: Array | None = None) -> Array:
        variance = self.data if r is None else self.rate(r).clip(0)
        return quotient(np.sqrt(variance), self.exposure)

    def proximal(self, base: Array, unit: float, coupling: Array) -> Callable[[Array], Array]:
        # y = z + zero is the rate over the gain, and solves a quadratic.
        gain = self.exposure * unit
        zero = quotient(self.rate(base), gain)
        drift, square = zero - gain / coupling, 4 * self.data / coupling
        return lambda t: _root(t, drift, square, zero, self.valid)

    def nudged(self, deviations: Array) -> PoissonNoise:
        other = copy(self)
        other.data = (self.data + deviations * np.sqrt(self.data)).clip(0)
        return other

    def rate(self, r: Array) -> Array:
        """The mean counts."""
        return self.exposure * r + self.background

    def _half_deviance(self, r: Array, u: Array | None) -> float:
        value, forbidden = _deviance(self.data, r, self.exposure, self.background, u)
        return np.inf if forbidden else value


def _over(xp: Any, top: Array, bottom: Array) -> Array:
    return xp.where(bottom > 0, top / xp.where(bottom > 0, bottom, 1), 0)


@fused
def _deviance(xp: Any, counts: Array, r: Array, exposure: Array, background: Array, u: Any) -> Any:
    """Half of it; and the number of bins whose counts the rate forbids."""
    rate = exposure * r + background
    rate = rate if u is None else rate * _over(xp, u + exposure, exposure)
    is_lit = (counts > 0) & (rate > 0)
    logs = xp.log(xp.where(is_lit, counts, 1) / xp.where(is_lit, rate, 1))
    return rate - counts + counts * logs, (counts > 0) ^ is_lit


@mapped
def _moved_inside(
    xp: Any, counts: Array, r: Array, exposure: Array, background: Array, u: Array
) -> Array:
    # The floor is far enough from zero to survive the round trip through ratio - 1.
    floor = xp.clip(_over(xp, counts, exposure * r + background) / 10, 1e-12, 0.1)
    ratio = xp.maximum(_over(xp, u + exposure, exposure), floor)
    return exposure * (xp.where(counts > 0, ratio, 0) - 1)


@mapped
def _root(xp: Any, t: Array, drift: Array, square: Array, zero: Array, valid: Array) -> Array:
    y = t + drift
    return xp.where(valid, (y + xp.sqrt(y * y + square)) / 2 - zero, t)


@fused
def _linearise(xp: Any, root_weight: Array, pull: Array, *terms: Array) -> None:
    # Linearising ratio * rate = counts in both factors is far safer than in the rate alone.
    counts, r, exposure, background, u = terms
    rate, ratio = exposure * r + background, _over(xp, u + exposure, exposure)
    variance = xp.maximum(ratio * rate, 0)
    root_weight[...] = exposure * xp.sqrt(_over(xp, ratio, rate))
    pull[...] = _over(xp, counts - variance, xp.sqrt(variance))
