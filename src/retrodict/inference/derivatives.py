"""The Gaussian approximation round a fit whose prior acts on derivatives."""

from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, dot, filtered, generator, host_size, quotient
from ..likelihoods import GaussianNoise
from ..solvers import Solution, Splitting, Traces
from ..solvers.krylov import as_form, conjugate_gradients, log_quadrature
from ..solvers.system import probes
from .fit import Fit
from .uncertainty import Uncertainty, draws_for, pooled

_SAMPLE_STEPS = 40
_MOST_ITERATIONS = 1000


class DerivativeFit(Fit):
    """The signal's inverse covariance is R^T W R + D^T diag(curvature) D, in the solver's units.

    The solution's `hidden` is the signal itself, and its `slope` is the prior's at D x.
    """

    def __init__(self, solution: Solution, seed: int, state: Splitting, curvature: Array) -> None:
        super().__init__(solution, seed)
        self.state, self.curvature = state, curvature

    @cached_property
    def weight(self) -> Array:
        """The data's expected inverse variance. A rate of zero would make it infinite."""
        weight = self.state.likelihood.expected_weight(self.solution.prediction)
        return np.where(weight > 0, np.minimum(weight, 100 * self.state.weight), self.state.weight)

    @cached_property
    def good(self) -> Traces:
        root, response, terms = np.sqrt(self._scaled_weight), self.state.response, []
        for probe in probes(root > 0, self.seed):
            part = root * response.apply(self.solve(response.adjoint(root * probe), 1e-3))
            terms.append((dot(probe, part), dot(part, part)))
        return Traces.from_probes(terms)

    @cached_property
    def log_volume(self) -> Traces:
        """ln det of the posterior's inverse covariance, less the prior's."""
        data, prior = self._spectra
        # The prior leaves the mean free; it is given the variance of the broadest other mode.
        least = float(prior[prior > 0].min())
        prior = np.maximum(prior, least)

        def log_determinant(probe: Array, *, with_data: bool) -> float:
            spectrum = prior + data * with_data
            root = (spectrum**-0.5).astype(np.float32)

            def whitened(x: Array) -> Array:
                x = filtered(x, root)
                image = self._multiply(x) if with_data else self._prior(x)
                return filtered(image + least * x.mean(), root)

            known = dot(probe, filtered(probe, np.log(spectrum).astype(np.float32)))
            return known + log_quadrature(whitened, probe)[0]

        signs = (z.astype(np.float32) for z in probes(np.ones_like(self.state.x, bool), self.seed))
        values = [
            log_determinant(z, with_data=True) - log_determinant(z, with_data=False) for z in signs
        ]
        square = self.state.x.size * float(np.mean(np.log1p(data / prior) ** 2))
        return Traces.from_probes([(value, square) for value in values])

    def solve(self, b: Array, precision: float) -> Array:
        """The covariance times b, such that b.x is right to about this relative precision."""
        inverse = 1 / np.add(*self._spectra)
        size = dot(b, b) ** 0.5 or 1.0
        x, _ = conjugate_gradients(
            as_form(self._multiply),
            as_form(lambda v: filtered(v, inverse)),
            (b / size).astype(np.float32),
            0.0,
            _MOST_ITERATIONS,
            smooth=False,
            precision=precision,
        )
        return size * x

    @cached_property
    def _scaled_weight(self) -> Array:
        return (self.weight * self.state.unit**2).astype(np.float32)

    @cached_property
    def _spectra(self) -> tuple[Array, Array]:
        """Roughly, those of the inverse covariance's two terms."""
        state = self.state
        typical = np.exp(np.log(self.curvature).reshape(len(self.curvature), -1).mean(axis=1))
        prior = np.tensordot(typical, state.differences.power(typical), 1)
        data = np.maximum(state.power * state.unit**2, 1e-6 * typical.min() * (prior == 0))
        return data.astype(np.float32), prior.astype(np.float32)

    def _prior(self, x: Array) -> Array:
        differences = self.state.differences
        return differences.add_adjoint(np.zeros_like(x), differences.apply(x), self.curvature)

    def _multiply(self, x: Array) -> Array:
        response, image = self.state.response, self._prior(x)
        image += response.adjoint(self._scaled_weight * response.apply(x))
        return image


class DerivativeUncertainty(Uncertainty):
    """Each sample is the optimum for data and a prior that are both displaced at random."""

    def __init__(self, fit: DerivativeFit) -> None:
        self._fit, self._kept = fit, dict[int, Array]()
        self.draws = draws_for(fit.state.x.size)
        self._size = host_size(fit.state.x)

    @cached_property
    def variance(self) -> Array:
        signal = self._fit.solution.hidden
        total: Any = sum((sample - signal) ** 2 for sample in self.samples(self.draws))
        return pooled(total / self.draws, self._fit.state.power.ndim, self.draws)

    def variance_of_sum(self, weights: Array) -> float:
        return self._fit.state.unit**2 * dot(weights, self._fit.solve(weights, 0.02))

    def sample(self, index: int) -> Array:
        if index in self._kept:
            return self._kept[index]
        fit, state = self._fit, self._fit.state
        rng = generator([fit.seed, index, 1], state.x)
        sigma = quotient(1, np.sqrt(fit.weight))
        data = state.likelihood.observed() + sigma * rng.standard_normal(sigma.shape)
        centre = (
            state.differences.apply(state.x)
            - fit.solution.alpha * fit.solution.slope / fit.curvature
        )
        centre += rng.standard_normal(centre.shape, np.float32) / np.sqrt(fit.curvature)
        displaced = state.branched(GaussianNoise(data, sigma))
        displaced.set_stiffness(fit.curvature, centre)
        displaced.run(_SAMPLE_STEPS)
        if index < self.draws:
            self._kept[index] = displaced.signal
        return displaced.signal
