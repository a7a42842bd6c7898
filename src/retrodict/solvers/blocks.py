"""The per-mode solver, for modes that each mix a few hidden elements into a few white data."""

from functools import cached_property

import numpy as np

from ..arrays import Array
from ..priors import Prior

# In nats a mode.
_TOLERANCE = 1e-5
_MOST_STEPS = 200
_CHUNK = 8192


class Block:
    """data = forward h + white noise, for many modes alike. At the model, h has unit variance."""

    def __init__(self, forward: Array) -> None:
        self.forward = forward
        # Squaring the matrix would lose the faint directions beside a foreground of 1e7 sigma.
        self._upper = np.linalg.qr(np.vstack([forward, np.eye(forward.shape[1])]))

    @cached_property
    def error_root(self) -> Array:
        """Times white numbers, a draw of h's error under the Gaussian prior."""
        return np.asarray(self._upper.Q[len(self.forward) :])

    @cached_property
    def wiener(self) -> Array:
        return np.asarray(self.error_root @ self._upper.Q[: len(self.forward)].T)

    def solve(self, prior: Prior, data: Array) -> tuple[Array, bool]:
        """h for each column of data, and whether all have converged.

        No signed entropy curves more than the Gaussian that it starts as. So each step is one
        Wiener filter, of data and of what the prior has let go, and lowers the objective.
        """
        hidden, converged = self.wiener @ data, True
        if prior.is_quadratic:
            return hidden, converged
        alpha, covariance = float(prior.metric(np.zeros(()))), self.error_root @ self.error_root.T
        for start in range(0, hidden.shape[1], _CHUNK):
            h = hidden[:, start : start + _CHUNK]
            linear, released = h.copy(), np.zeros(h.shape)
            for _ in range(_MOST_STEPS):
                descent = h - alpha * prior.slope(h) - released
                released += descent
                step = covariance @ descent
                if np.vdot(descent, step) < 2 * _TOLERANCE * h.shape[1]:
                    break
                h[:] = linear + covariance @ released
            else:
                converged = False
        return hidden, converged
