"""Douglas-Rachford splitting, for a prior on the signal's derivatives.

Such a prior has no cheap inverse, so the dual does not separate. Instead the prediction, the
derivatives and the signal each get a copy of their own, which its term of the objective moves
element by element; one linear solve, by FFT for a convolution, then reconciles the three.
"""

from copy import copy
from typing import Any

import numpy as np

from ..arrays import Array, add_scaled, beside, fused, mapped, summed
from ..likelihoods import Likelihood
from ..operators import Differences, Operator
from .reconcilers import reconciler_for

_RELAXATION = 1.8
# The three couplings, against the typical curvature of the prior and of the likelihood.
_SLOPE_COUPLING = 0.3
_FLOOR_COUPLING = 0.2
_MOST_DATA_COUPLING = 0.5
# The floor is held as if the prior were at least this stiff. Under a looser one, steps would look
# still while the signal lay far beneath it.
_LOOSEST = 0.02


class Splitting:
    """Minimises misfit(R s) + sum of stiffness (D s - centre)² / 2, with s over a floor.

    It works in single precision on x = (s - level) / unit. `stiffness`, in those units, is
    `typical` at first, and may be changed between steps. `weight` is the data's expected inverse
    variance, and `power` roughly the half-spectrum of R^T diag(weight) R.
    """

    def __init__(
        self,
        response: Operator,
        likelihood: Likelihood,
        weight: Array,
        power: Array,
        start: Array,
        unit: float,
        typical: float,
        floor: float | None,
    ) -> None:
        self.response, self.likelihood = response, likelihood
        self.weight, self.power = weight, power
        self.level, self.unit = float(start.mean()), unit
        self.differences = Differences(start.shape, power.ndim)
        self.x = ((start - self.level) / unit).astype(np.float32)
        self.floor = floor
        #: A charge on flux, as the fall that it would cause in a flat and unbounded signal.
        self.fall = 0.0
        #: The squared length of the last step in nats, which falls to zero at the optimum.
        self.movement = np.inf
        self.steps = 0
        self._base = response.apply(np.full_like(start, self.level))
        self._slopes, self._signal = self.differences.apply(self.x), self.x.copy()
        self._centre: Array | None = None
        self._hold = _FLOOR_COUPLING * (1 if floor is None else max(_LOOSEST / typical, 1))
        rest = self.differences.power(start).sum(axis=0) + self._hold
        self._data = reconciler_for(response, weight, power, rest)
        self._prediction = self._data.predict(self.x)
        self._couple(typical)

    @property
    def signal(self) -> Array:
        signal = self.level + self.unit * self.x.astype(float)
        return signal if self.floor is None else signal.clip(self.floor)

    @property
    def is_sunk(self) -> bool:
        """Whether the data are met only by sinking far under the floor, which `signal` undoes."""
        if self.floor is None:
            return False
        floored, sunk = (
            self.likelihood.misfit(self.response.apply(signal))
            for signal in (self.signal, self.level + self.unit * self.x.astype(float))
        )
        return floored - sunk > max(sunk, 0.05 * self.likelihood.count)

    def branched(self, likelihood: Likelihood | None = None, typical: float = 0) -> Splitting:
        """A copy that goes on from here, with other data or another typical stiffness."""
        other = copy(self)
        other._slopes, other._signal = self._slopes.copy(), self._signal.copy()
        other._prediction, other.steps = self._prediction.copy(), 0
        other.likelihood = likelihood or self.likelihood
        other._couple(typical or self.typical)
        return other

    def set_stiffness(self, stiffness: Array, centre: Array | None = None) -> None:
        self._reflection, self._retention = np.empty_like(stiffness), np.empty_like(stiffness)
        _factors(self._reflection, self._retention, stiffness, self._rho)
        self._centre = None if centre is None else (1 - self._reflection) * centre
        if self._centre is not None:
            self._centre_pull = self.differences.adjoint(self._centre)

    def run(self, steps: int) -> None:
        for _ in range(steps - 1):
            self._step()
        slopes, signal, prediction = (
            t.copy() for t in (self._slopes, self._signal, self._prediction)
        )
        self._step()
        self.steps += steps
        square = _distance(slopes, self._slopes, None)
        square += self._hold * _distance(signal, self._signal, None)
        square += _distance(prediction, self._prediction, self._share * self._data.weight)
        self.movement = self._rho * square / (2 * _RELAXATION**2)

    def _couple(self, typical: float) -> None:
        self.typical, self._rho = typical, _SLOPE_COUPLING * typical
        self.set_stiffness(beside(np.float32(typical), self.x))
        peak = float(self.power.max()) * self.unit**2
        self._shift_for_fall = peak / self.unit / (self._rho * self._hold)
        share = min(_MOST_DATA_COUPLING, 0.7 * (typical / peak) ** 0.5)
        self._share = share * self.unit**2 / self._rho
        coupling = share * self.unit**2 * self._data.weight
        self._proximal = self.likelihood.proximal(self._base, self.unit, coupling)

    def _step(self) -> None:
        """Each copy t is moved to z by its own term. The solve takes 2z - t, and t gains its excess
        over z."""
        shift, inside = self.fall * self._shift_for_fall, self._data.inside
        least = None if self.floor is None else (self.floor - self.level) / self.unit
        pull = _floor_pull(self._signal, shift, least, self._hold)
        self.differences.add_adjoint(pull, self._slopes, self._reflection)
        if self._centre is not None:
            add_scaled(pull, self._centre_pull, None)

        target = self._prediction.copy()
        _reflect(target[inside], self._proximal(self._prediction[inside]))
        self.x, prediction = self._data.solve(self._share, pull, target, self.x)

        self.differences.blend_into(self._slopes, self._retention, self.x, _RELAXATION)
        if self._centre is not None:
            add_scaled(self._slopes, self._centre, -_RELAXATION / 2)
        _relax_signal(self._signal, self.x, shift, least)
        _relax_prediction(self._prediction, target, prediction)


def _bounded(xp: Any, t: Array, shift: float, least: float | None) -> Array:
    return t - shift if least is None else xp.maximum(t - shift, least)


@mapped
def _floor_pull(xp: Any, t: Array, shift: float, least: float | None, coupling: float) -> Array:
    return (2 * _bounded(xp, t, shift, least) - t) * coupling


@fused
def _reflect(xp: Any, t: Array, z: Array) -> None:
    t[...] = 2 * z - t


@fused
def _relax_signal(xp: Any, t: Array, found: Array, shift: float, least: float | None) -> None:
    t -= (_bounded(xp, t, shift, least) - found) * _RELAXATION


@fused
def _relax_prediction(xp: Any, t: Array, reflected: Array, found: Array) -> None:
    t -= ((reflected + t) * 0.5 - found) * _RELAXATION


@fused
def _factors(xp: Any, reflection: Array, retention: Array, stiffness: Array, rho: float) -> None:
    # The prior moves the slopes' copy to z = kept t + (1 - kept) centre.
    kept = rho / (rho + stiffness)
    reflection[...] = 2 * kept - 1
    retention[...] = 1 - _RELAXATION * kept


@summed
def _distance(xp: Any, a: Array, b: Array, weight: Array | None) -> tuple[Array, Array]:
    move = a - b
    return move, move if weight is None else move * weight
