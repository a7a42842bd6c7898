"""Error maps, samples and the errors of sums, from the Gaussian approximation at the optimum."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from math import prod

import numpy as np

from ..arrays import Array, dot, generator, map_on_cores, namespace, quotient, scipy_for
from ..likelihoods import GaussianNoise
from ..operators import Blurring
from ..solvers import System, solve
from .fit import Fit

# A log-normal wider than this, as deviation over mean, is all spikes and slow to fit.
_WIDEST = 3.0
_FEW_DRAWS, _MOST_DRAWS = 32, 200


def draws_for(size: int) -> int:
    """How many samples an error map rests on, and a saved result holds, for a signal's size."""
    return int(max(np.clip(2**23 // size, 8, _FEW_DRAWS), min(2**20 // size, _MOST_DRAWS)))


def pooled(variance: Array, ndim: int, draws: int, ceiling: float = np.inf) -> Array:
    """The neighbourhood's mean, the more so the less a pixel's own value differs from it."""
    if draws > _FEW_DRAWS:
        return variance
    uniform_filter = scipy_for(variance, "ndimage").uniform_filter
    mean = uniform_filter(variance, 5, axes=range(-ndim, 0)).clip(1e-300, ceiling)
    scatter = 2 / draws * np.minimum(mean, 1.1 * ceiling - mean) ** 2
    # Judged over a neighbourhood too, or one pixel in a thousand would stand out by chance.
    spread = uniform_filter((variance - mean) ** 2, 3, axes=range(-ndim, 0))
    return mean + (variance - mean) * (1 - 2 * scatter / np.maximum(spread, 2 * scatter + 1e-300))


class Uncertainty(ABC):
    """Of the whole signal, margin included, in the problem's real form."""

    #: How many samples the error map rests on.
    draws: int
    _size: int

    @property
    @abstractmethod
    def variance(self) -> Array: ...

    @abstractmethod
    def variance_of_sum(self, weights: Array) -> float: ...

    @abstractmethod
    def sample(self, index: int) -> Array:
        """Always the same, for one seed."""

    def samples(self, count: int) -> Iterator[Array]:
        return map_on_cores(self.sample, count, self._size)


class HiddenUncertainty(Uncertainty):
    """For s = offset + L h. `least_variance` is a floor under each hidden element's prior's."""

    def __init__(self, fit: Fit, least_variance: Array | float = 0.0) -> None:
        self._fit, self._least_variance = fit, least_variance
        self._basis = fit.problem.basis
        size = prod(self._basis.output_shape)
        self.draws, self._size = draws_for(size), size * (fit.problem.forward.device == "cpu")
        self._deviations: dict[int, Array] = {}

    @cached_property
    def _system(self) -> System:
        fit, system = self._fit, self._fit.system
        if (system.variance >= self._least_variance).all():
            return system
        return fit.problem.system(system.root_weight, system.variance.clip(self._least_variance))

    @cached_property
    def variance(self) -> Array:
        system = self._system
        if (exact := system.posterior_variance(self._basis)) is not None:
            return exact
        # A prior draw is the sum of two independent parts: what the data would leave, and what they
        # would remove. Their total variance is known, so each part's scatter estimates the first.
        left, removed = namespace(system.variance).zeros((2, *self._basis.output_shape))
        for index, deviation in enumerate(map_on_cores(self._deviation, self.draws, self._size)):
            left += self._basis.apply(deviation) ** 2
            removed += self._basis.apply(self._prior_draw(index)[0] - deviation) ** 2
        total = self._basis.spread(system.variance)
        # The smaller part is the better measured.
        sampled = left / np.maximum(left + removed, 1e-300)
        trust = (1 - sampled) ** 2 / (sampled**2 + (1 - sampled) ** 2)
        scale = 1 / np.maximum(self.draws * total, 1e-300)
        share = np.clip(trust * left * scale + (1 - trust) * (1 - removed * scale), 0, 1)
        share = np.where(share > 0, share, sampled)
        if isinstance(forward := self._fit.problem.forward, Blurring):
            share = pooled(share, forward.blur.ndim, self.draws, ceiling=1)
        return total * share

    def variance_of_sum(self, weights: Array) -> float:
        system = self._system
        pulled = self._basis.adjoint(weights)
        residual = b = system.to_data(system.variance * pulled)
        x, variance = np.zeros_like(b), dot(pulled, system.variance * pulled)
        # This form has no cancellation, and exceeds the answer by at most |residual|².
        for _ in range(8):
            if dot(residual, residual) <= (1e-12 if system.is_exact else 1e-3) * variance:
                break
            x += system.solve(residual, 2e-4 * variance)
            unmeasured = pulled - system.to_hidden(x)
            variance = dot(unmeasured, system.variance * unmeasured) + dot(x, x)
            residual = b - system.multiply(x)
        return variance

    def sample(self, index: int) -> Array:
        fit = self._fit
        hidden = fit.solution.hidden + self._deviation(index)
        if fit.problem.prior.is_positive and hidden.min() <= 0:
            hidden = self._made_positive(hidden)
        return fit.problem.signal(hidden)

    def _prior_draw(self, index: int) -> tuple[Array, np.random.Generator]:
        variance = self._system.variance
        rng = generator([self._fit.seed, index, 1], variance)
        return np.sqrt(variance) * rng.standard_normal(variance.shape), rng

    def _deviation(self, index: int) -> Array:
        """A draw of h minus its optimum: a prior draw, less what noisy data would recover of it."""
        if index in self._deviations:
            return self._deviations[index]
        system = self._system
        draw, rng = self._prior_draw(index)
        seen = system.to_data(draw)
        noise = rng.standard_normal(seen.shape) * (system.root_weight > 0)
        draw -= system.recovered(seen + noise, 2e-3 * dot(noise, noise))
        if index < self.draws and not system.is_exact:
            self._deviations[index] = draw
        return draw

    def _made_positive(self, gaussian: Array) -> Array:
        """A positive field that the data cannot tell from the Gaussian sample.

        Clipping would add flux. Instead each element is bent to a positive value of the same mean,
        and that field is the model of a fit to the data which the Gaussian sample predicts.
        """
        fit, problem = self._fit, self._fit.problem
        h, system = fit.solution.hidden.astype(float, copy=False), self._system
        # Log-normal for elements of slight weight, as the prior's variance would have them.
        ratio = np.sqrt(system.variance) / h
        width = np.sqrt(np.log1p(np.minimum(ratio, _WIDEST) ** 2))
        bent = h * np.exp((gaussian - h) / h * (width / ratio) - width**2 / 2)
        model = np.where(ratio < 0.3, np.maximum(gaussian, 0.05 * h), bent)

        weight = np.broadcast_to(system.root_weight, problem.forward.output_shape)
        sigma = quotient(1, weight)
        if not sigma.any():
            return model
        target = GaussianNoise(problem.predict(gaussian), sigma if np.ptp(sigma) else sigma.flat[0])
        nearest = problem.with_likelihood(target).with_model(model)
        tolerance = 0.03 * max(fit.good.value, 1e-3)
        return solve(nearest, fit.solution.alpha, tolerance=tolerance, effort=500).hidden
