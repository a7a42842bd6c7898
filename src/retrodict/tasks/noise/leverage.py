"""Finding data that no signal could give through a matrix."""

from math import prod

import numpy as np

from ...arrays import Array
from ...likelihoods import Likelihood
from ...operators import Operator
from ...solvers.dense import Compression
from ...solvers.problem import is_small

# Far beyond any noise, since the errors may be unknown and uneven.
_GROSS = 20
_MOST_SHARE, _MOST = 0.1, 20
# Fainter modes would excuse any value at the start of a decay, and no real signal excites them.
_FAINTEST = 1e-6


def gross_outliers(response: Operator, likelihood: Likelihood) -> Array:
    """A mask, from each datum's miss when a free least-squares fit is made without it.

    None is sought among complex data, or behind a response that is too large to factorise.
    """
    outliers = np.zeros(likelihood.data.shape, bool)
    is_real = not (response.is_complex or np.iscomplexobj(likelihood.data))
    if not (is_real and is_small(response) and prod(response.output_shape) == outliers.size):
        return outliers
    data, weight = likelihood.observed(), likelihood.expected_weight(None)
    directions, rows = Compression(response).at(np.sqrt(weight).reshape(response.output_shape))
    strengths = np.linalg.norm(rows / np.linalg.norm(rows, axis=0).clip(1e-300), axis=1)
    directions = directions[:, strengths > _FAINTEST * strengths[0]]
    white, used = (data * np.sqrt(weight)).ravel(), weight.ravel() > 0
    misses = white - directions @ (white @ directions)
    freedom = 1 - np.vecdot(directions, directions)
    leak = _FAINTEST * np.linalg.norm(white)
    suspects: dict[int, float] = {}
    for _ in range(min(int(_MOST_SHARE * (used.sum() - directions.shape[1])), _MOST)):
        sizes = _standardised(misses, freedom, used)
        worst = int(sizes.argmax())
        if not sizes[worst]:
            break
        suspects[worst], used[worst] = sizes[worst], False
        # Giving a datum a parameter of its own takes it out of the fit.
        own = -(directions @ directions[worst])
        own[worst] += 1
        own /= np.sqrt(freedom[worst])
        directions = np.c_[directions, own]
        misses, freedom = misses - own * (own @ misses), freedom - own**2
    if suspects:
        usual = np.quantile(_standardised(misses, freedom, used)[used], 0.9) / 1.645
        limit = _GROSS * max(usual, leak, 0 if likelihood.fit_scale else 1)
        outliers.flat[[place for place, size in suspects.items() if size > limit]] = True
    return outliers


def _standardised(misses: Array, freedom: Array, used: Array) -> Array:
    """Zero for a datum that nothing else can check."""
    return np.where(used & (freedom > 1e-8), abs(misses) / np.sqrt(freedom.clip(1e-8)), 0)
