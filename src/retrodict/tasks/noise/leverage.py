"""Finding data that no signal could give through a matrix."""

import numpy as np

from ...arrays import Array
from ...operators import Operator
from ...solvers.dense import Compression

# Far beyond any noise, since the errors may be unknown and uneven.
_GROSS = 20
_MOST_SHARE, _MOST = 0.1, 20
# Fainter modes would excuse any value at the start of a decay, and no real signal excites them.
_FAINTEST = 1e-6


def gross_outliers(response: Operator, data: Array, weight: Array, *, is_known: bool) -> Array:
    """A mask, from each datum's miss when a free least-squares fit is made without it.

    `is_known` says whether the weights are 1 / error², or only in proportion to that.
    """
    directions, rows = Compression(response).at(np.sqrt(weight))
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
    outliers = np.zeros(data.shape, bool)
    if suspects:
        usual = np.quantile(_standardised(misses, freedom, used)[used], 0.9) / 1.645
        limit = _GROSS * max(usual, leak, is_known)
        outliers.flat[[place for place, size in suspects.items() if size > limit]] = True
    return outliers


def _standardised(misses: Array, freedom: Array, used: Array) -> Array:
    """Zero for a datum that nothing else can check."""
    return np.where(used & (freedom > 1e-8), abs(misses) / np.sqrt(freedom.clip(1e-8)), 0)
