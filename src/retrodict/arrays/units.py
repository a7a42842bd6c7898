"""Units are converted, or refused, on the way in. Everything computes with plain numbers.

A unit is astropy's, or its name, or None for none. Astropy is imported only once there is one.
"""

import warnings
from math import prod
from typing import Any

import numpy as np

from .labelled import bare, is_duration, is_instance, is_xarray

type Unit = Any

_NUMBERS = {bool, int, float, complex}
_FREEZING = 273.15  # kelvin


def as_unit(name: Unit) -> Unit:
    """A name that astropy does not know gives a unit that matches only itself."""
    if not isinstance(name, str):
        return name
    if not name:
        return None
    from astropy import units

    with warnings.catch_warnings(action="ignore"):  # about spellings that FITS discourages
        return units.Unit(name, parse_strict="silent")


def is_known(unit: Unit) -> bool:
    return unit is not None and not is_instance(unit, "astropy.units", "UnrecognizedUnit")


def unit_name(unit: Unit) -> str:
    return "" if unit is None else str(unit)


def unit_of(thing: Any) -> Unit:
    """That of an array; or in a list, of the first that has one."""
    if type(thing) is np.ndarray and not is_duration(thing):
        return None
    if isinstance(thing, list | tuple):
        units = () if _is_numbers(thing) else map(unit_of, thing)
        return next((unit for unit in units if unit is not None), None)
    if is_xarray(thing):
        # A comparison passes its operand's attributes on to the mask that it makes.
        named = "" if thing.dtype == bool else str(thing.attrs.get("units", ""))
        return unit_of(thing.data) or as_unit(named)
    if is_duration(thing):
        return as_unit("s")
    unit = getattr(thing, "unit", None)
    if unit is None and np.ma.isMaskedArray(thing):
        unit = getattr(thing.data, "unit", None)
    return unit if hasattr(unit, "is_equivalent") else None


def unit_product(*terms: tuple[Unit, float]) -> Unit:
    """Of (unit, power) pairs; None if none has a unit."""
    known = [(own, power) for unit, power in terms if (own := as_unit(unit)) is not None]
    if not known:
        return None
    if len(known) == 1 and known[0][1] == 1:
        return known[0][0]
    try:
        return prod((unit**power for unit, power in known[1:]), start=known[0][0] ** known[0][1])
    except TypeError, ValueError:  # astropy does no arithmetic on a name that it does not know
        return as_unit(
            " ".join(f"({unit})" + f"^{power:g}" * (power != 1) for unit, power in known)
        )


def in_unit(thing: Any, unit: Unit, name: str, *others: Unit) -> Any:
    """Plain numbers in `unit`, or in the first of `others` that suits. Lists stay lists.

    Numbers without a unit are taken to be in it. A `unit` of "" is for pure numbers, and one of
    None is that of data which have none.
    """
    if isinstance(thing, list | tuple):
        each = thing if _is_numbers(thing) else [in_unit(v, unit, name, *others) for v in thing]
        return tuple(each) if isinstance(thing, tuple) else each
    if (own := unit_of(thing)) is None:
        return bare(thing)
    from astropy import units

    values = bare(thing)
    for target in (as_unit(one) or units.one for one in (unit, *others)):
        if own == target:
            return values
        # A magnitude has no factor.
        is_linear = isinstance(own, units.UnitBase) and isinstance(target, units.UnitBase)
        if is_linear and own.is_equivalent(target):
            return values * own.to(target)
    if unit is None:
        raise ValueError(f"The {name} is in {own}, but the data have no unit: give them theirs.")
    wanted = f"in {unit}" if str(unit) else "plain numbers"
    raise ValueError(f"The {name} must be {wanted}, and cannot be converted from {own}.")


def settle_units(record: Any, **units: Unit) -> None:
    """Bring these fields of a frozen dataclass, as it is made, to plain numbers in these units."""
    for name, unit in units.items():
        given = getattr(record, name)
        if (own := unit_of(given)) is None:
            continue
        if own == "deg_C":  # `in_unit` only scales, since it may be given a difference
            given = (bare(given) + _FREEZING) << as_unit("K")
        numbers = np.asarray(in_unit(given, unit, name.replace("_", " "))).tolist()
        object.__setattr__(record, name, tuple(numbers) if np.ndim(numbers) else numbers)


def _is_numbers(things: list[Any] | tuple[Any, ...]) -> bool:
    return set(map(type, things)) <= _NUMBERS
