"""Arrays that carry more than numbers: astropy's quantities, columns and NDData, and xarray's.

Neither library is imported here. Whoever holds one of their objects has done that.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

# For each kind of astropy uncertainty, its power of the standard deviation.
_POWERS = {"std": 1, "var": 2, "ivar": -2}


def is_instance(thing: Any, module: str, name: str) -> bool:
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def is_nddata(thing: Any) -> bool:
    return is_instance(thing, "astropy.nddata", "NDData")


def is_xarray(thing: Any) -> bool:
    return is_instance(thing, "xarray", "DataArray")


def is_duration(thing: Any) -> bool:
    return isinstance(thing, np.ndarray | np.generic) and thing.dtype.kind == "m"


def bare(thing: Any) -> Any:
    """The numbers alone: masked ones stay masked or become NaN, and durations are in seconds."""
    if is_nddata(thing):
        return thing.data if thing.mask is None else np.where(thing.mask, np.nan, thing.data)
    if is_xarray(thing) or is_instance(thing, "astropy.table.column", "BaseColumn"):
        return bare(thing.data)
    if is_instance(thing, "astropy.utils.masked", "Masked"):
        return np.ma.array(bare(thing.unmasked), mask=thing.mask)
    if np.ma.isMaskedArray(thing) and type(thing.data) is not np.ndarray:
        return np.ma.array(bare(thing.data), mask=thing.mask)
    if is_instance(thing, "astropy.units", "Quantity"):
        return thing.value
    return thing / np.timedelta64(1, "s") if is_duration(thing) else thing


def sigma_of(thing: Any) -> Any:
    """An NDData's standard deviations, with their unit if they have one; otherwise None."""
    uncertainty = thing.uncertainty if is_nddata(thing) else None
    if uncertainty is None or uncertainty.array is None:
        return None
    if (power := _POWERS.get(uncertainty.uncertainty_type)) is None:
        raise ValueError("The data's uncertainty does not say what kind it is: give sigma.")
    with np.errstate(all="ignore"):  # a weight of zero, or a negative variance, marks a gap
        values = np.asarray(uncertainty.array, float) ** (1 / power)
    return values if uncertainty.unit is None else values << uncertainty.unit ** (1 / power)


def in_order(thing: Any, dims: Sequence[Any]) -> Any:
    """A DataArray, or each in a list, with those of `dims` that it has last and in that order."""
    if isinstance(thing, list | tuple) and any(map(is_xarray, thing)):
        return [in_order(one, dims) for one in thing]
    return thing.transpose(..., *dims, missing_dims="ignore") if is_xarray(thing) else thing


def aligned(thing: Any, like: Any, name: str) -> Any:
    """If both are DataArrays, `thing` is matched to `like` by the names of their dimensions."""
    if not is_xarray(like):
        return thing
    if isinstance(thing, list | tuple) and any(map(is_xarray, thing)):
        return [aligned(one, like, name) for one in thing]
    if not (is_xarray(thing) and thing.dims and set(thing.dims) <= set(like.dims)):
        return in_order(thing, like.dims)
    try:
        sys.modules["xarray"].align(thing, like, join="exact", copy=False)
    except ValueError:
        raise ValueError(f"The {name} does not lie on the data's coordinates.") from None
    return in_order(thing.broadcast_like(like), like.dims)
