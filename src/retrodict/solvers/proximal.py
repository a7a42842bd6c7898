"""The likelihood's proximal map."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..likelihoods import Likelihood, PoissonNoise


def proximal(
    likelihood: Likelihood, base: Array, unit: float, coupling: Array | float
) -> Callable[[Array], Array]:
    """t -> the z that minimises misfit(base + unit z) + coupling (z - t)² / 2."""
    if isinstance(likelihood, PoissonNoise):
        gain = likelihood.exposure * unit
        rate = likelihood.exposure * base + likelihood.background
        zero = np.divide(rate, gain, np.zeros(gain.shape), where=gain > 0)
        drift, root = zero - gain / coupling, 4 * likelihood.data / coupling
        valid = likelihood.valid

        def for_counts(t: Array) -> Array:
            y = t + drift
            return np.where(valid, (y + np.sqrt(y * y + root)) / 2 - zero, t)

        return for_counts
    weight = likelihood.root_weight(base) ** 2 * unit**2
    share = weight / (weight + coupling)
    pull = (share * (likelihood.observed() - base) / unit).astype(np.float32)
    kept = np.asarray(1 - share, np.float32)
    return lambda t: t * kept + pull
