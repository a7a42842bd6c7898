"""A region of the atoms' positions, as a user states it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array, as_real
from ..arrays.units import in_unit
from ..atoms.axis import Axis


def region_weights(
    region: Sequence[Any], axes: Sequence[Axis], positions: Array, bins: Array
) -> Array:
    """The weight of each point, which has a position and a flat bin, or -1 for none."""
    shape = tuple(axis.bins for axis in axes)
    given = region[0] if len(region) == 1 else region
    if len(axes) == 1:
        given = in_unit(given, axes[0].unit or None, "region")
    values = as_real(given, "region")
    if np.isnan(values).any():
        raise ValueError("The region holds NaN.")
    if values.shape == shape:
        return np.where(bins >= 0, values.ravel()[bins], 0)
    if values.size != 2 * len(axes) or values.shape[-1] != 2 or np.diff(values).min() < 0:
        names = ", ".join(axis.name for axis in axes)
        raise ValueError(f"A region is (low, high) in {names}, or weights of shape {shape}.")
    low, high = values.reshape(-1, 2).T
    return ((positions >= low) & (positions < high)).all(axis=1).astype(float)
