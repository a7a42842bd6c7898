"""The linear solve at the heart of the splitting, for each structure that a response can have.

Each finds the x that minimises x.rest.x / 2 - pull.x + share * sum of weight (R x - target)² / 2,
where `rest` is a filter, given by its half-spectrum.
"""

from abc import ABC, abstractmethod
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, dot, filtered, fused, irfft, rfft
from ..operators import Convolution, Operator
from .krylov import as_form, conjugate_gradients
from .problem import is_small


class Reconciler(ABC):
    weight: Any
    #: Where the data lie in the target.
    inside: Any = ...

    @abstractmethod
    def predict(self, x: Array) -> Array: ...

    @abstractmethod
    def solve(self, share: float, pull: Array, target: Array, x: Array) -> tuple[Array, Array]:
        """The solution, which is near `x`, and its prediction."""


def reconciler_for(response: Operator, weight: Array, power: Array, rest: Array) -> Reconciler:
    """`power` is roughly the half-spectrum of R^T diag(weight) R."""
    if isinstance(response, Convolution):
        return _ByModes(response, power, rest)
    # A missing datum's copy must still follow the prediction.
    weight = np.where(weight > 0, weight, 1e-6 * weight.max())
    return (_BySvd if is_small(response) else _ByIteration)(response, weight, power, rest)


class _ByModes(Reconciler):
    """The target covers the margin too, and has one weight, so that the solve is diagonal."""

    def __init__(self, blur: Convolution, power: Array, rest: Array) -> None:
        self._blur, self.inside = blur.without_margin(), blur.inside
        self.weight = float(power.max() / blur.total_power.max())
        self._power, self._rest = blur.total_power.astype(np.float32), rest.astype(np.float32)

    def predict(self, x: Array) -> Array:
        return self._blur.apply(x)

    def solve(self, share: float, pull: Array, target: Array, x: Array) -> tuple[Array, Array]:
        modes, coupling = self._blur.to_modes(target), share * self.weight
        _combine(modes, twin := rfft(pull, self._blur.ndim), self._power, self._rest, coupling)
        return irfft(twin, self._blur.grid), self._blur.from_modes(modes)


@fused
def _combine(
    xp: Any, modes: Array, pull: Array, power: Array, rest: Array, coupling: float
) -> None:
    """The solution is written over both `modes` and `pull`."""
    modes *= coupling
    modes += pull
    modes *= 1 / (coupling * power + rest)
    pull[...] = modes


class _ByIteration(Reconciler):
    def __init__(self, response: Operator, weight: Array, power: Array, rest: Array) -> None:
        self._response, self.weight, self._power, self._rest = response, weight, power, rest

    def predict(self, x: Array) -> Array:
        return np.array(self._response.apply(x), float)

    def solve(self, share: float, pull: Array, target: Array, x: Array) -> tuple[Array, Array]:
        b = pull + self._response.adjoint(share * self.weight * target)
        x = self._inverse(share, b, x.astype(float)).astype(np.float32)
        return x, self.predict(x)

    def _inverse(self, share: float, b: Array, x: Array) -> Array:
        response, inverse = self._response, 1 / (share * self._power + self._rest)

        def multiply(v: Array) -> Array:
            return filtered(v, self._rest) + response.adjoint(
                share * self.weight * response.apply(v)
            )

        left = b - multiply(x)
        tolerance = 5e-3 * dot(left, left)
        forms = as_form(multiply), as_form(lambda v: filtered(v, inverse))
        step, _ = conjugate_gradients(*forms, left, tolerance, 50, smooth=False)
        return x + step


class _BySvd(_ByIteration):
    """Once `rest` is whitened, one decomposition serves every share."""

    def __init__(self, response: Operator, weight: Array, power: Array, rest: Array) -> None:
        super().__init__(response, weight, power, rest)
        self._root, shape = rest**-0.5, response.input_shape
        rows = np.sqrt(weight).reshape(-1, 1) * response.matrix()
        rows = filtered(rows.reshape(-1, *shape), self._root).reshape(-1, prod(shape))
        _, singular, self._directions = np.linalg.svd(rows, full_matrices=False)
        self._gains = singular**2

    def _inverse(self, share: float, b: Array, x: Array) -> Array:
        white = filtered(b, self._root).ravel()
        taken = share * self._gains / (1 + share * self._gains)
        white -= (taken * (self._directions @ white)) @ self._directions
        return filtered(white.reshape(b.shape), self._root)
