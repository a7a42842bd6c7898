"""Douglas-Rachford splitting, for a prior on the signal's derivatives.

Such a prior has no cheap inverse, so the dual does not separate. Instead the prediction, the
derivatives and the signal each get a copy of their own, which its term of the objective moves
element by element; one linear solve, by FFT for a convolution, then reconciles the three.
"""

from __future__ import annotations

from copy import copy

import numpy as np

from ..arrays import Array, beside, dot
from ..likelihoods import Likelihood
from ..operators import Differences, Operator
from .reconcilers import reconciler_for

_RELAXATION = 1.8
# The three couplings, against the typical curvature of the prior and of the likelihood.
_SLOPE_COUPLING = 0.3
_FLOOR_COUPLING = 0.2
_MOST_DATA_COUPLING = 0.5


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
        self.response, self.likelihood, self.weight, self.power = (
            response,
            likelihood,
            weight,
            power,
        )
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
        rest = self.differences.power(start).sum(axis=0) + _FLOOR_COUPLING
        self._data = reconciler_for(response, weight, power, rest)
        self._prediction = self._data.predict(self.x)
        self._couple(typical)

    @property
    def signal(self) -> Array:
        signal = self.level + self.unit * self.x.astype(float)
        return signal if self.floor is None else signal.clip(self.floor)

    def branched(self, likelihood: Likelihood | None = None, typical: float = 0) -> Splitting:
        """A copy that goes on from here, with other data or another typical stiffness."""
        other = copy(self)
        other._slopes, other._signal = self._slopes.copy(), self._signal.copy()
        other._prediction, other.steps = self._prediction.copy(), 0
        other.likelihood = likelihood or self.likelihood
        other._couple(typical or self.typical)
        return other

    def set_stiffness(self, stiffness: Array, centre: Array | None = None) -> None:
        # The prior moves the slopes' copy to z = kept t + (1 - kept) centre.
        kept = self._rho / (self._rho + stiffness)
        self._reflection, self._retention = 2 * kept - 1, 1 - _RELAXATION * kept
        self._centre = None if centre is None else 2 * (1 - kept) * centre

    def run(self, steps: int) -> None:
        for _ in range(steps - 1):
            self._step()
        copies = self._slopes, self._signal, self._prediction
        moves = [t.copy() for t in copies]
        self._step()
        self.steps, self.movement = self.steps + steps, 0.0
        couplings = 1.0, _FLOOR_COUPLING, self._share * self._data.weight
        for move, t, coupling in zip(moves, copies, couplings, strict=True):
            move -= t
            weighted = (
                dot(move * coupling, move)
                if np.ndim(coupling)
                else float(coupling) * dot(move, move)
            )
            self.movement += self._rho * weighted / (2 * _RELAXATION**2)

    def _couple(self, typical: float) -> None:
        self.typical, self._rho = typical, _SLOPE_COUPLING * typical
        self.set_stiffness(beside(np.float32(typical), self.x))
        peak = float(self.power.max()) * self.unit**2
        self._shift_for_fall = peak / self.unit / (self._rho * _FLOOR_COUPLING)
        share = min(_MOST_DATA_COUPLING, 0.7 * (typical / peak) ** 0.5)
        self._share = share * self.unit**2 / self._rho
        coupling = share * self.unit**2 * self._data.weight
        self._proximal = self.likelihood.proximal(self._base, self.unit, coupling)

    def _step(self) -> None:
        """Each copy t is moved to z by its own term. The solve takes 2z - t, and t gains its excess
        over z."""
        slopes = self._slopes * self._reflection
        if self._centre is not None:
            slopes += self._centre
        pull = self.differences.adjoint(slopes)

        signal = self._signal - self.fall * self._shift_for_fall
        if self.floor is not None:
            np.maximum(signal, (self.floor - self.level) / self.unit, out=signal)
        pull += _reflected(self._signal, signal, _FLOOR_COUPLING)

        inside, fitted = self._data.inside, self._prediction.copy()
        fitted[inside] = self._proximal(self._prediction[inside])
        target = _reflected(self._prediction, fitted, 1)
        self.x, prediction = self._data.solve(self._share, pull, target, self.x)

        self._slopes *= self._retention
        self._slopes += self.differences.apply(_RELAXATION * self.x)
        if self._centre is not None:
            self._slopes -= np.multiply(self._centre, _RELAXATION / 2, out=slopes)
        for t, z, found in ((self._signal, signal, self.x), (self._prediction, fitted, prediction)):
            z -= found
            z *= _RELAXATION
            t -= z


def _reflected(t: Array, z: Array, factor: float) -> Array:
    reflection = z - t
    reflection += z
    if factor != 1:
        reflection *= factor
    return reflection
