"""The optimum when the data measure each hidden element separately, under a symmetric prior.

Each element then solves one equation of its own: normal h(p) + alpha p = pulled.
"""

import numpy as np

from ..arrays import Array, in_blocks
from ..priors import Prior

_PRECISION = 1e-6
_MOST_STEPS = 60


def solve_separately(
    prior: Prior, alpha: float, normal: Array, pulled: Array
) -> tuple[Array, Array, float]:
    """The slope, the hidden field and the entropy."""
    slope, hidden = np.empty_like(pulled, float), np.empty_like(pulled, float)

    def block(pulled: Array, model: Array, normal: Array, slope: Array, hidden: Array) -> float:
        own = prior.with_model(model)
        stiffness = normal * own.metric(np.zeros_like(model))
        np.divide(pulled, alpha + stiffness, out=slope)
        if not prior.is_quadratic:
            # Most modes lie beyond the response's reach, where the first guess is already exact.
            bent = np.nonzero(slope * slope * stiffness > _PRECISION * (alpha + stiffness))
            terms = (a[bent] if a.ndim else a for a in (model, normal, pulled, slope))
            slope[bent] = _root(prior, alpha, *terms)
        hidden[:] = own.hidden(slope)
        return own.entropy(slope, hidden)

    return slope, hidden, sum(in_blocks(block, pulled, prior.model, normal, slope, hidden))


def _root(
    prior: Prior, alpha: float, model: Array, normal: Array, pulled: Array, p: Array
) -> Array:
    """Newton's method, which cannot overshoot from a start beyond the root."""
    own, size = prior.with_model(model), abs(pulled)
    p = np.minimum(abs(p), own.slope(size / normal))
    for _ in range(_MOST_STEPS):
        h = own.hidden(p)
        step = (normal * h + alpha * p - size) / (normal * own.metric(h) + alpha)
        p -= step
        # The next step would be about the square of this one.
        if not (step * step > _PRECISION * p).any():
            break
    return np.copysign(p, pulled)
