"""Moving all a trial's atoms at once, to where the linearised model puts them.

Precise data confine the positions to a thin ridge, and any one change falls off it unless the other
atoms make room. `trust`, in resolutions, bounds the step along the ridge, which is curved.
"""

from math import log

from numpy.random import Generator

from ..arrays import Array
from .compiled import Conditions, Group, Table, inner
from .group import (
    FIXED,
    NO_SLOPE,
    PATCH,
    SPARE,
    back_substitute,
    copy_position,
    enlist,
    enlist_atom,
    factorise,
    place,
    spare,
)


@inner
def linearise(
    table: Table, group: Group, size: int, movable: int, trust: float, given: Conditions
) -> int:
    """Factorise the trial, followed by the shifts of those of its first `movable` that are atoms.

    Returns the size of the whole.
    """
    first_spare = group.sizes[SPARE]
    for member in range(group.sizes[FIXED], movable):
        for axis in range(table.first_axis, 3):
            slot = spare(group)
            copy_position(group, group.trial[member], slot)
            place(table, group, slot, axis)
            column = group.columns[slot]
            for index in range(group.sizes[PATCH]):
                column[index] *= group.drawn[member]
            size = enlist(group, size, slot, 0.0, trust * table.resolution[axis])
    group.sizes[SPARE] = first_spare
    factorise(group, size, given.weight)
    return size


@inner
def glide(
    table: Table,
    group: Group,
    size: int,
    movable: int,
    trust: float,
    given: Conditions,
    rng: Generator,
) -> tuple[bool, float]:
    """Draw the shifts and make them. Returns whether all stay in the tile, and ln(density)."""
    whole, density = linearise(table, group, size, movable, trust, given), 0.0
    for row in range(size, whole):
        noise = rng.standard_normal()
        group.half[row] += noise
        density += log(group.factor[row, row]) - noise**2 / 2
    return shift_all(table, group, size, movable, given), density


@inner
def way_back(
    table: Table, group: Group, size: int, movable: int, trust: float, given: Conditions
) -> float:
    """ln of the density with which this trial would undo the last glide's shifts."""
    whole, density = linearise(table, group, size, movable, trust, given), 0.0
    for row in range(size, whole):
        noise = group.half[row]
        for later in range(row, whole):
            noise += group.factor[later, row] * group.shifts[later - size]
        density += log(group.factor[row, row]) - noise**2 / 2
    return density


@inner
def shift_all(table: Table, group: Group, size: int, movable: int, given: Conditions) -> bool:
    """Solve the linearised trial for its shifts, and make them, unless one leaves the tile."""
    fixed, ndim = group.sizes[FIXED], 3 - table.first_axis
    back_substitute(group, group.half, size, size + (movable - fixed) * ndim)
    for index in range((movable - fixed) * ndim):
        group.shifts[index] = group.half[size + index]
    for member in range(fixed, size):
        slot = group.trial[member]
        if member < movable:
            slot = shifted(table, group, slot, group.shifts[(member - fixed) * ndim :], 1.0)
        if slot < 0:
            return False
        enlist_atom(group, member, slot, given)
    return True


@inner
def shifted(table: Table, group: Group, source: int, step: Array, times: float) -> int:
    """A new slot with an atom so many steps from another; -1 if that is outside the tile."""
    slot = spare(group)
    copy_position(group, source, slot)
    for axis in range(table.first_axis, 3):
        group.positions[slot, axis] += times * step[axis - table.first_axis]
        if not group.tile[0, axis] <= group.positions[slot, axis] < group.tile[1, axis]:
            return -1
    place(table, group, slot, NO_SLOPE)
    return slot
