"""Recognising a detector's full scale."""

import numpy as np

from ...arrays import Array
from .level import measure_noise, noise_floor

# The chance that unclipped data would put as many on their largest value.
_CHANCE = 1e-4
_RUNNERS_UP = 40


def find_full_scale(data: Array) -> float | None:
    """The largest value, if far more data have it than have any value just under it."""
    from scipy.special import gammainc

    top = float(np.fmax.reduce(data, axis=None))
    piled = data == top
    count = np.count_nonzero(piled)
    if count < 2:
        return None
    under = data[data < top]
    if under.size < _RUNNERS_UP:
        return None
    nearest = np.partition(under, -_RUNNERS_UP)[-_RUNNERS_UP]
    values, repeats = np.unique(under[under >= nearest], return_counts=True)
    if count <= 2 * repeats.max():
        return None
    step = 1.0 if (values == np.rint(values)).all() else np.diff([*values, top]).min()
    is_all_ones = top >= 255 and np.log2(top + 1).is_integer()
    if not is_all_ones and gammainc(count - 1, repeats.sum() * step / (top - nearest)) > _CHANCE:
        return None
    # Without noise, a plateau of the scene piles up too.
    rest = np.where(piled, np.nan, data)
    level = measure_noise(rest, np.ones(()), np.ones((1,) * data.ndim))
    return top if level and level.best > noise_floor(rest) / 10 else None
