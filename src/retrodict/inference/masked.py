"""The posterior of a Gaussian sky seen through a mask: its mean, and constrained realisations."""

from functools import cached_property

import numpy as np

from ..arrays import Array, dot
from ..solvers import Traces
from ..solvers.masked.system import MaskedSystem
from .uncertainty import Uncertainty

# G needs few draws, as it is a sum over all modes. So many draws times modes will do.
_DRAWN_MODES = 2**15
# The error bars are never solved for more loosely than this.
_LOOSEST = 0.01


class MaskedFit(Uncertainty):
    """The map is Y diag(scale) x, for modes x of unit prior variance. `data` are whitened."""

    def __init__(
        self,
        system: MaskedSystem,
        data: Array,
        scale: Array,
        *,
        tolerance: float,
        limit: int,
        draws: int,
        seed: int,
    ) -> None:
        self.system, self._scale = system, system.sphere.each_mode(scale)
        self._tolerance, self._limit, self._seed = min(tolerance, _LOOSEST), limit, seed
        self.draws, self._size = draws, data.size
        self._deviations: dict[int, Array] = {}
        #: How many solves for error bars stopped short.
        self.failures = 0
        self.solved = system.solve(system.to_modes(data), self._scale, tolerance, limit)
        self.modes = self._scale * self.solved.x
        self.residuals = system.cleaned(data) - system.to_data(self.solved.x)
        self.chi2 = dot(self.residuals, self.residuals)
        self.entropy = -dot(self.solved.x, self.solved.x) / 2

    @cached_property
    def variance(self) -> Array:
        maps = (self._map(self._deviation(index)) for index in range(self.draws))
        return np.asarray(sum(image**2 for image in maps) / self.draws)

    def variance_of_sum(self, weights: Array) -> float:
        pulled = self._scale * self.system.sphere.adjoint(weights)
        return dot(pulled, self._solve(pulled))

    def sample(self, index: int) -> Array:
        return self._map(self.solved.x + self._deviation(index))

    @cached_property
    def good(self) -> Traces:
        """How much of a prior draw the data would recover."""
        count = min(-(-_DRAWN_MODES // self._scale.size), self.draws)
        pairs = ((self._prior_draw(index)[0], self._deviation(index)) for index in range(count))
        value = max(sum(dot(draw, draw - left) for draw, left in pairs) / count, 0.0)
        return Traces(value, (2 * value / count) ** 0.5)

    @cached_property
    def log_evidence(self) -> Traces:
        """A fitted monopole and dipole have a flat prior of unit density."""
        weight, volume = self.system.weight, self.system.log_determinant(self._seed)
        normalisation = np.log(weight[weight > 0] / (2 * np.pi)).sum() + self.system.log_offsets
        value = self.entropy + (normalisation - self.chi2 - volume.value) / 2
        return Traces(float(value), volume.error / 2)

    def _prior_draw(self, index: int) -> tuple[Array, np.random.Generator]:
        rng = np.random.default_rng([self._seed, index, 1])
        return rng.standard_normal(self._scale.size), rng

    def _deviation(self, index: int) -> Array:
        """M^-1 of a draw whose covariance is M."""
        if index in self._deviations:
            return self._deviations[index]
        draw, rng = self._prior_draw(index)
        deviation = self._solve(draw + self.system.to_modes(rng.standard_normal(self._size)))
        if index < self.draws:
            self._deviations[index] = deviation
        return deviation

    def _solve(self, b: Array) -> Array:
        solved = self.system.solve(b, self._scale, self._tolerance, self._limit)
        self.failures += not solved.converged
        return solved.x

    def _map(self, x: Array) -> Array:
        return self.system.sphere.apply(self._scale * x)
