"""The distinct components of a sample: the atoms that the data cannot do without."""

from math import inf

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from .compiled import AMPLITUDE, Conditions, Data, Group, Table, compiled, entry, inner
from .counts import group_excess
from .glide import linearise, shift_all
from .group import (
    COUNT,
    FIXED,
    MOST_ATOMS,
    PATCH,
    add_members,
    adopt,
    back_substitute,
    dot,
    enlist_members,
    factorise,
    gather,
    populate,
    retain,
    separation,
)
from .tiles import copy_atoms, divide, enter, group_for, leave, residual_of, tile_side

#: An atom is needed if its loss raises the refitted chi² by this much.
THRESHOLD = 10.0
# The linearised rise understates the true one, so an atom far above the threshold needs no refit.
_SURELY_NEEDED = 4 * THRESHOLD
# A refit is Gaussian, and may take a mean count below zero.
_LEAST_MEAN = 1e-6


@entry
def distil(
    table: Table,
    data: Data,
    signed: bool,
    weight: float,
    amplitude: float,
    atoms: Array,
    starts: Array,
    nuisance: Array,
    rng: Generator,
) -> list[Array]:
    """For each sample, whose atoms begin at `starts`, its components."""
    group, found = group_for(table, data), [atoms for _ in range(0)]
    free = Conditions(weight, 0.0, 100 * amplitude, True, 0.0)
    for sample in range(len(starts) - 1):
        own, terms = atoms[starts[sample] : starts[sample + 1]].copy(), nuisance[sample].copy()
        residual = residual_of(table, data, group, own, terms)
        # A pair that one tiling parts, the next will probably join.
        for _ in range(4 - table.first_axis):
            side = tile_side(table, (len(own) + 1) / table.entries.size)
            corners, ordered, firsts = divide(table, own, side, rng)
            count = 0
            for tile in range(len(corners)):
                local = ordered[firsts[tile] : firsts[tile + 1]]
                if 0 < len(local) <= MOST_ATOMS:
                    enter(table, data, group, corners[tile], local, terms, residual)
                    if _simplify(table, data, group, free, signed, terms):
                        local = local[: gather(group, local, terms)]
                        leave(group, residual)
                count = copy_atoms(local, own, count)
            own = own[:count]
            if len(corners) == 1:
                break
        found.append(own.copy())
    return found


@compiled
def _simplify(
    table: Table, data: Data, group: Group, free: Conditions, signed: bool, nuisance: Array
) -> bool:
    """Whether any atom was lost. Those left then reproduce the sample's own fit, not the best one,
    so that they scatter as the posterior does."""
    rises = np.empty(MOST_ATOMS)
    if _linear_rises(table, group, free, rises) > _SURELY_NEEDED:
        return False
    size, terms = group.sizes[PATCH], nuisance.copy()
    own_fit, atoms, fewer = np.zeros(size), np.empty((MOST_ATOMS, 4)), np.empty((MOST_ATOMS, 4))
    add_members(group, own_fit, 1.0)
    count = first_count = gather(group, atoms, terms)

    best = _chi2(data, group, free)
    _refit(table, group, free, signed)
    best = min(best, _chi2(data, group, free))
    while count:
        atom = int(np.argmin(rises[:count]))
        if rises[atom] > _SURELY_NEEDED:
            break
        rises[atom] = inf
        _lose(table, atoms[:count], atom, fewer)
        populate(table, group, fewer[: count - 1], terms)
        _refit(table, group, free, signed)
        chi2 = _chi2(data, group, free)
        if chi2 < best + THRESHOLD:
            count, best = gather(group, atoms, terms), chi2
            _linear_rises(table, group, free, rises)
    if count == first_count:
        return False

    populate(table, group, atoms[:count], terms)
    _swap(group.target, own_fit)
    _refit(table, group, free, signed)
    _swap(group.target, own_fit)
    return True


@inner
def _linear_rises(table: Table, group: Group, free: Conditions, rises: Array) -> float:
    """Each amplitude's square over its variance, with the positions free. Returns the least."""
    count, fixed, unit = group.sizes[COUNT], group.sizes[FIXED], group.scratch[1]
    size = linearise(table, group, enlist_members(group, free), count, 1.0, free)
    least = inf
    for member in range(fixed, count):
        variance = 0.0
        for row in range(member, size):
            value = 1.0 if row == member else 0.0
            for earlier in range(member, row):
                value -= group.factor[row, earlier] * unit[earlier]
            unit[row] = value / group.factor[row, row]
            variance += unit[row] ** 2
        rises[member - fixed] = group.values[member] ** 2 / variance
        least = min(least, rises[member - fixed])
    return least


@inner
def _lose(table: Table, atoms: Array, lost: int, into: Array) -> None:
    """All the atoms but one, which joins its nearest neighbour if that is close."""
    copy_atoms(atoms[lost + 1 :], into, copy_atoms(atoms[:lost], into, 0))
    nearest, distance = -1, 1.0
    for atom in range(len(atoms) - 1):
        if separation(table, into[atom], atoms[lost]) < distance:
            nearest, distance = atom, separation(table, into[atom], atoms[lost])
    if nearest >= 0:
        flux = abs(atoms[lost, AMPLITUDE])
        share = flux / (flux + abs(into[nearest, AMPLITUDE]))
        for axis in range(3):
            into[nearest, axis] += share * (atoms[lost, axis] - into[nearest, axis])
        into[nearest, AMPLITUDE] += atoms[lost, AMPLITUDE]


@inner
def _refit(table: Table, group: Group, free: Conditions, signed: bool) -> None:
    """Damped Gauss-Newton steps of the positions, each with the best amplitudes."""
    count, trust = enlist_members(group, free), 0.3
    best = _solve(group, count, free)
    adopt(group, count)
    while not signed and _most_negative(group, count) >= 0:
        count = retain(group, _most_negative(group, count), -1)
        best = _solve(group, count, free)
        adopt(group, count)
    for _ in range(20 if count > group.sizes[FIXED] else 0):
        size = linearise(table, group, retain(group, -1, -1), count, trust, free)
        if dot(group.half[count:], group.half[count:], size - count) < 0.05:
            break
        is_inside = shift_all(table, group, count, count, free)
        fall = _solve(group, count, free) - best if is_inside else 0.0
        if fall > 0 and (signed or _most_negative(group, count) < 0):
            adopt(group, count)
            best, trust = best + fall, min(3 * trust, 1.0)
        else:
            trust /= 5


@inner
def _solve(group: Group, size: int, free: Conditions) -> float:
    """Find the trial's best coefficients, and return the chi² that they remove."""
    factorise(group, size, free.weight)
    for row in range(size):
        group.drawn[row] = group.half[row]
    back_substitute(group, group.drawn, 0, size)
    return dot(group.half, group.half, size)


@inner
def _chi2(data: Data, group: Group, free: Conditions) -> float:
    excess, residual = group_excess(data, group, _LEAST_MEAN), group.scratch[2]
    strain = dot(group.values, group.values, group.sizes[FIXED])
    return strain + free.weight * (2 * excess + dot(residual, residual, group.sizes[PATCH]))


@inner
def _most_negative(group: Group, size: int) -> int:
    """Of the trial's atoms; -1 if all are positive."""
    worst, least = -1, 0.0
    for member in range(group.sizes[FIXED], size):
        if group.drawn[member] <= least:
            worst, least = member, group.drawn[member]
    return worst


@inner
def _swap(first: Array, second: Array) -> None:
    for index in range(len(second)):
        first[index], second[index] = second[index], first[index]
