"""Signed entropy on the signal's derivatives, fitted while its model is learned.

Each direction has a model of its own, which follows the local size of that derivative. So an edge
is cheap to cross, and dear to roughen along its length. Derivatives are in units of a typical one.
"""

from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from ..arrays import Array, fused, mapped, scaled, summed
from ..inference import DerivativeFit
from ..likelihoods import Likelihood
from ..operators.differences import shift, with_halo
from ..priors import SignedEntropy
from ..solvers import Problem, Solution, Splitting
from .flux import FluxBalance
from .glance import Glance

# Steps of the solver between updates of the model.
_STEPS = 5
# Updates in a first fit, in one that starts from a neighbour, and at most in the last.
_COLD, _WARM, _MOST_UPDATES = 8, 4, 30
# The fit stops when its steps are under this many nats a datum.
_STILL = 1e-4
# The objective lies about this many last steps above its minimum.
_STEPS_LEFT = 20


@dataclass(frozen=True)
class Style:
    """model = (local mean square of the derivative + floor) ** power / 2."""

    name: str
    #: Passes of a three-pixel box that make the mean; with none, the directions are pooled instead.
    passes: int
    floor: float
    power: float

    def model(self, slopes: Array, ndim: int) -> Array:
        energy = scaled(slopes, slopes)
        if not self.passes:
            energy = energy.mean(axis=0, keepdims=True)
        for step in [*np.eye(ndim, dtype=int)] * self.passes:
            wide = with_halo(energy, ndim)
            _add_both(energy, *(wide[shift(slopes.shape[-ndim:], s * step)] for s in (1, -1)))
        terms = 3.0 ** (-ndim * self.passes), self.floor, self.power
        return np.broadcast_to(_model(energy, *terms, out=energy), slopes.shape)


class SlopeFit:
    """A fit in progress."""

    def __init__(self, glance: Glance, state: Splitting, style: Style, *, is_cold: bool) -> None:
        self.glance, self.state, self.style, self._is_cold = glance, state, style, is_cold
        self._balance = FluxBalance(glance, state.floor)

    @classmethod
    def start(
        cls, glance: Glance, style: Style, alpha: float, unit: float, floor: float | None
    ) -> SlopeFit:
        start = glance.blur.extend(glance.smoothed(0.5 * glance.psf_widths)[0])
        terms = glance.response, glance.likelihood, glance.data_weight, glance.normal_power
        return cls(glance, Splitting(*terms, start, unit, alpha, floor), style, is_cold=True)

    def branched(self, style: Style, alpha: float, data: Likelihood | None = None) -> SlopeFit:
        state = self.state.branched(data, alpha)
        return SlopeFit(self.glance, state, style, is_cold=self._is_cold)

    def learn(self) -> SlopeFit:
        for update in range(_COLD if self._is_cold else _WARM):
            # A high floor at first keeps the blurred start's edges from freezing in.
            floor = max(self.style.floor, 3 * 0.35**update * self._is_cold)
            self._update(replace(self.style, floor=floor))
        self._is_cold = False
        return self

    def entropy(self) -> float:
        return _entropy(*self._slopes_and_model(self.style))

    def settled(self, limit: int, seed: int) -> DerivativeFit:
        """Go on learning until the model is nearly still, then solve with it fixed."""
        state, likelihood = self.state, self.glance.likelihood
        still = _STILL * likelihood.count
        for _ in range(_MOST_UPDATES):
            if state.movement < 3 * still or state.steps >= limit:
                break
            self._update(self.style)
        slopes, model = self._slopes_and_model(self.style)
        is_still = False
        while state.steps < limit and not is_still:
            self._run(slopes, model)
            slopes = state.differences.apply(state.x)
            is_still = state.movement < still and not state.is_sunk

        alpha, signal, ratio = state.typical, state.signal, slopes / (2 * model)
        problem = Problem(self.glance.response, likelihood, SignedEntropy(1.0), "iterative")
        prediction = problem.predict(signal)
        solution = Solution(
            problem,
            alpha,
            slope=_mapped_asinh(ratio),
            multiplier=np.zeros(()),
            hidden=signal,
            prediction=prediction,
            chi2=2 * likelihood.misfit(prediction),
            entropy=_entropy(slopes, model),
            gap=_STEPS_LEFT * state.movement,
            converged=bool(is_still and state.steps <= limit),
            steps=state.steps,
            iterations=state.steps,
        )
        return DerivativeFit(solution, seed, state, alpha / (2 * model * np.sqrt(1 + ratio**2)))

    def _slopes_and_model(self, style: Style) -> tuple[Array, Array]:
        slopes = self.state.differences.apply(self.state.x)
        return slopes, style.model(slopes, self.glance.ndim)

    def _update(self, style: Style) -> None:
        state = self.state
        self._run(*self._slopes_and_model(style))
        if self._balance.is_needed:
            state.fall = self._balance.raised(state.fall, state.response.apply(state.signal))

    def _run(self, slopes: Array, model: Array) -> None:
        """Under the parabola that touches -alpha S at these slopes, and lies above it elsewhere."""
        self.state.set_stiffness(_stiffness(slopes, model, self.state.typical))
        self.state.run(_STEPS)


@fused
def _add_both(xp: Any, x: Array, a: Array, b: Array) -> None:
    x += a
    x += b


@mapped
def _model(xp: Any, total: Array, share: float, floor: float, power: float) -> Array:
    return xp.exp(xp.log(total * share + floor) * power - log(2))


@mapped
def _stiffness(xp: Any, slopes: Array, model: Array, alpha: float) -> Array:
    size = xp.abs(slopes) + 0.02 * model  # asinh(x) / x has no value at zero
    return alpha * _asinh(xp, size / (2 * model)) / size


@summed
def _entropy(xp: Any, slopes: Array, model: Array) -> tuple[Array, Array]:
    ratio = slopes / (2 * model)
    return slopes, ratio / (1 + xp.sqrt(1 + ratio * ratio)) - _asinh(xp, ratio)


def _asinh(xp: Any, x: Array) -> Array:
    """NumPy's own is five times slower."""
    return xp.copysign(xp.log(xp.abs(x) + xp.sqrt(x * x + 1)), x)


_mapped_asinh = mapped(_asinh)
