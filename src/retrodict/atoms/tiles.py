"""Dividing the positions into tiles, whose atoms move together."""

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from .compiled import Data, Group, Table, compiled, inner
from .group import MOST_ATOMS, PATCH, add_members, new_group, open_patch, populate

# A full tile's side in resolutions, for three, two and one axes.
SIDE = (3.0, 4.5, 12.0)


@compiled
def group_for(table: Table, data: Data) -> Group:
    return new_group(table, data, 1.5 * SIDE[table.first_axis])


@compiled
def tile_side(table: Table, density: float) -> float:
    """In resolutions. Where atoms are dense, tiles shrink to hold a manageable number."""
    for axis in range(table.first_axis, 3):
        density *= min(table.resolution[axis], table.entries.shape[axis])
    return float(
        min(SIDE[table.first_axis], (0.5 * MOST_ATOMS / density) ** (1 / (3 - table.first_axis)))
    )


@compiled
def divide(table: Table, atoms: Array, side: float, rng: Generator) -> tuple[Array, Array, Array]:
    """Tiles at a random offset: their corners, the atoms in their order, and where each's start."""
    sides, offsets, counts = np.ones(3), np.zeros(3), np.ones(3, np.int64)
    for axis in range(3):
        cells = table.entries.shape[axis]
        sides[axis] = side * table.resolution[axis]
        if axis < table.first_axis or 1.5 * sides[axis] >= cells:
            sides[axis] = cells
        else:
            offsets[axis] = rng.random() * sides[axis]
            counts[axis] = int((cells + offsets[axis]) / sides[axis]) + 1

    corners = np.empty((counts[0] * counts[1] * counts[2], 2, 3))
    for tile in range(len(corners)):
        rest = tile
        for axis in range(2, -1, -1):
            low = rest % counts[axis] * sides[axis] - offsets[axis]
            corners[tile, 0, axis] = max(low, 0)
            corners[tile, 1, axis] = min(low + sides[axis], table.entries.shape[axis])
            rest //= counts[axis]

    homes, starts = np.zeros(len(atoms), np.int64), np.zeros(len(corners) + 2, np.int64)
    for atom in range(len(atoms)):
        for axis in range(3):
            along = min(int((atoms[atom, axis] + offsets[axis]) / sides[axis]), counts[axis] - 1)
            homes[atom] = homes[atom] * counts[axis] + along
        starts[homes[atom] + 2] += 1
    for tile in range(len(corners)):
        starts[tile + 2] += starts[tile + 1]
    ordered = np.empty_like(atoms)
    for atom in range(len(atoms)):
        copy_atoms(atoms[atom : atom + 1], ordered, starts[homes[atom] + 1])
        starts[homes[atom] + 1] += 1
    return corners, ordered, starts


@inner
def enter(
    table: Table,
    data: Data,
    group: Group,
    corners: Array,
    atoms: Array,
    nuisance: Array,
    residual: Array,
) -> None:
    """Set the group to a tile and its atoms."""
    for axis in range(3):
        group.tile[0, axis], group.tile[1, axis] = corners[0, axis], corners[1, axis]
    open_patch(table, data, group, residual)
    populate(table, group, atoms, nuisance)
    add_members(group, group.target, 1.0)


@inner
def leave(group: Group, residual: Array) -> None:
    add_members(group, group.target, -1.0)
    for index in range(group.sizes[PATCH]):
        residual[group.indices[index]] = group.target[index]


@inner
def copy_atoms(atoms: Array, into: Array, start: int) -> int:
    """Returns where they end."""
    for atom in range(len(atoms)):
        for part in range(4):
            into[start + atom, part] = atoms[atom, part]
    return start + len(atoms)


@compiled
def residual_of(table: Table, data: Data, group: Group, atoms: Array, nuisance: Array) -> Array:
    residual, nothing, corners = data.values.copy(), np.zeros_like(nuisance), np.empty((2, 3))
    for term in range(len(nuisance)):
        for index in range(data.starts[term], data.starts[term + 1]):
            residual[data.indices[index]] -= nuisance[term] * data.terms[index]
    for atom in range(len(atoms)):
        for axis in range(3):
            corners[0, axis] = corners[1, axis] = atoms[atom, axis]
        enter(table, data, group, corners, atoms[:0], nothing, residual)
        populate(table, group, atoms[atom : atom + 1], nothing)
        leave(group, residual)
    return residual
