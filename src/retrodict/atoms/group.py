"""The linear model of one tile: its columns, and the Gaussian of their coefficients."""

from math import log, sqrt

import numpy as np

from ..arrays import Array
from .compiled import AMPLITUDE, Conditions, Data, Group, Table, compiled, inner

#: A fuller tile waits for a sweep with smaller ones.
MOST_ATOMS = 20
FIXED, COUNT, PATCH, SPARE = range(4)
NO_SLOPE = -1
_MOST_TERMS = 8


@compiled
def new_group(table: Table, data: Data, side: float) -> Group:
    """With room for tiles of up to `side` resolutions."""
    fixed = len(data.starts) - 1 if table.is_dense else min(len(data.starts) - 1, _MOST_TERMS)
    slots, room = fixed + MOST_ATOMS * (5 - table.first_axis) + 8, 1
    for axis in range(3):
        origins = table.origins[axis, : table.entries.shape[axis]]
        cells = min(int(side * table.resolution[axis]) + 2, len(origins) - 1)
        travel = (origins[cells:] - origins[: len(origins) - cells]).max()
        room *= min(travel + table.box[axis], data.shape[axis])
    return Group(
        np.zeros((slots, room)),
        np.zeros((slots, slots)),
        np.zeros(slots),
        np.full((slots, 3), 0.5),
        np.zeros(slots),
        np.ones(slots),
        np.arange(slots),
        np.zeros(slots),
        np.arange(slots),
        np.zeros(slots),
        np.zeros((slots, slots)),
        np.zeros(slots),
        np.zeros(room),
        np.ones(room),
        np.zeros(room, np.int64),
        np.zeros((2, 3)),
        np.zeros((2, 3), np.int64),
        np.zeros(fixed, np.int64),
        np.zeros(4, np.int64),
        np.zeros(slots),
        np.zeros(1),
        np.full(1, np.nan),
        np.zeros(
            (4, max(room, table.coefficients.shape[2], len(data.counts) * table.is_dense, slots))
        ),
        np.zeros(slots, np.bool_),
        np.zeros((3, table.degrees.max() + 2)),
    )


@inner
def open_patch(table: Table, data: Data, group: Group, residual: Array) -> None:
    """Take the data that atoms in `group.tile` can reach, and the nuisance terms within them."""
    corner, extent = group.patch[0], group.patch[1]
    for axis in range(3):
        first = table.origins[axis, _cell(table, axis, group.tile[0, axis])]
        last = table.origins[axis, _cell(table, axis, group.tile[1, axis])]
        corner[axis] = max(first, 0)
        extent[axis] = max(min(last + table.box[axis], data.shape[axis]) - corner[axis], 0)
    size = 0
    for plane in range(corner[0], corner[0] + extent[0]):
        for row in range(corner[1], corner[1] + extent[1]):
            start = (plane * data.shape[1] + row) * data.shape[2] + corner[2]
            for index in range(start, start + extent[2]):
                group.indices[size], group.target[size] = index, residual[index]
                group.root_weights[size] = data.root_weights[index]
                size += 1
    group.sizes[PATCH] = size
    for slot in range(len(group.members)):
        group.members[slot] = slot

    fixed, is_line = 0, data.shape[0] == data.shape[1] == 1
    for term in range(len(data.starts) - 1 if is_line else 0):
        first, end = data.starts[term], data.starts[term + 1]
        if fixed == len(group.terms) or first == end or data.indices[first] < corner[2]:
            continue
        if data.indices[end - 1] < corner[2] + size:
            for index in range(size):
                group.columns[fixed, index] = 0
            for index in range(first, end):
                group.columns[fixed, data.indices[index] - corner[2]] = data.terms[index]
            group.terms[fixed] = term
            fixed += 1
    group.sizes[FIXED] = fixed


@inner
def populate(table: Table, group: Group, atoms: Array, nuisance: Array) -> None:
    fixed = group.sizes[FIXED]
    for term in range(fixed):
        group.values[term] = nuisance[group.terms[term]]
    for atom in range(len(atoms)):
        slot = group.members[fixed + atom]
        for axis in range(3):
            group.positions[slot, axis] = atoms[atom, axis]
        group.values[fixed + atom] = atoms[atom, AMPLITUDE]
        place(table, group, slot, NO_SLOPE)
    group.sizes[COUNT] = fixed + len(atoms)


@inner
def gather(group: Group, atoms: Array, nuisance: Array) -> int:
    """The inverse of `populate`. It returns the number of atoms."""
    fixed = group.sizes[FIXED]
    for term in range(fixed):
        nuisance[group.terms[term]] = group.values[term]
    for atom in range(group.sizes[COUNT] - fixed):
        for axis in range(3):
            atoms[atom, axis] = group.positions[group.members[fixed + atom], axis]
        atoms[atom, AMPLITUDE] = group.values[fixed + atom]
    return int(group.sizes[COUNT] - fixed)


@inner
def add_members(group: Group, to: Array, sign: float) -> None:
    for member in range(group.sizes[COUNT]):
        column, value = group.columns[group.members[member]], sign * group.values[member]
        for index in range(group.sizes[PATCH]):
            to[index] += value * column[index]


@inner
def place(table: Table, group: Group, slot: int, slope_axis: int) -> None:
    """Fill a slot's column with the footprint at its position, or with that footprint's slope."""
    position, polynomials = group.positions[slot], group.polynomials
    cell = _cell(table, 0, position[0]), _cell(table, 1, position[1]), _cell(table, 2, position[2])
    for axis in range(3):
        if axis < table.first_axis:
            polynomials[axis, 0] = 1
        else:
            _chebyshev(2 * (position[axis] - cell[axis]) - 1, axis == slope_axis, polynomials[axis])

    coefficients, column = table.coefficients[table.entries[cell]], group.columns[slot]
    stamp = column if table.is_dense else group.scratch[0]
    for index in range(coefficients.shape[1]):
        stamp[index] = 0
    for term in range(len(coefficients)):
        degrees, row = table.degrees[term], coefficients[term]
        weight = (
            polynomials[0, degrees[0]] * polynomials[1, degrees[1]] * polynomials[2, degrees[2]]
        )
        for index in range(len(row)):
            stamp[index] += weight * row[index]
    if table.is_dense:
        return

    for index in range(group.sizes[PATCH]):
        column[index] = 0
    box, extent = table.box, group.patch[1]
    z = table.origins[0, cell[0]] - group.patch[0, 0]
    y = table.origins[1, cell[1]] - group.patch[0, 1]
    x = table.origins[2, cell[2]] - group.patch[0, 2]
    left = max(x, 0)
    length = min(x + box[2], extent[2]) - left
    for plane in range(max(z, 0), min(z + box[0], extent[0])):
        for line in range(max(y, 0), min(y + box[1], extent[1])):
            start = (plane * extent[1] + line) * extent[2] + left
            into, weights = column[start:], group.root_weights[start:]
            source = stamp[((plane - z) * box[1] + line - y) * box[2] + left - x :]
            for index in range(length):
                into[index] = source[index] * weights[index]


@inner
def enlist(group: Group, size: int, slot: int, mean: float, deviation: float) -> int:
    """Add a slot to a trial that has `size` already, and return the new size."""
    group.trial[size] = slot
    group.means[slot], group.precisions[slot] = mean, 1 / deviation**2
    column, length = group.columns[slot], group.sizes[PATCH]
    for member in range(size + 1):
        other = group.trial[member]
        product = dot(column, group.columns[other], length)
        group.gram[slot, other] = group.gram[other, slot] = product
    group.pulls[slot] = dot(column, group.target, length)
    return size + 1


@inner
def enlist_atom(group: Group, size: int, slot: int, given: Conditions) -> int:
    """The stand-in has the mean and deviation of the amplitudes' prior."""
    if given.signed:
        return enlist(group, size, slot, 0.0, sqrt(2) * given.amplitude)
    return enlist(group, size, slot, given.amplitude, given.amplitude)


@inner
def enlist_members(group: Group, given: Conditions) -> int:
    for term in range(group.sizes[FIXED]):
        enlist(group, term, term, 0.0, 1.0)
    for member in range(group.sizes[FIXED], group.sizes[COUNT]):
        enlist_atom(group, member, group.members[member], given)
    return retain(group, -1, -1)


@inner
def spare(group: Group) -> int:
    """A slot that neither the members nor this trial use."""
    group.sizes[SPARE] += 1
    return int(group.members[group.sizes[SPARE] - 1])


@inner
def retain(group: Group, without: int, nor: int) -> int:
    """Begin a trial with the members, but for two; -1 is none."""
    size, group.sizes[SPARE] = 0, group.sizes[COUNT]
    for member in range(group.sizes[COUNT]):
        if member != without and member != nor:
            group.trial[size], group.drawn[size] = group.members[member], group.values[member]
            size += 1
    return size


@inner
def adopt(group: Group, size: int) -> None:
    """The trial becomes the members."""
    for member in range(size):
        group.members[member], group.values[member] = group.trial[member], group.drawn[member]
        group.marks[group.trial[member]] = True
    group.sizes[COUNT] = size
    for slot in range(len(group.marks)):
        if not group.marks[slot]:
            group.members[size] = slot
            size += 1
        group.marks[slot] = False


@inner
def factorise(group: Group, size: int, weight: float) -> float:
    """ln of the trial's likelihood, integrated over its coefficients under stand-in priors."""
    factor, half = group.factor, group.half
    gain, volume = 0.0, 1.0
    for row in range(size):
        slot = group.trial[row]
        precision, mean = group.precisions[slot], group.means[slot]
        pivot = weight * group.gram[slot, slot] + precision
        pull = weight * group.pulls[slot] + precision * mean
        for column in range(row):
            value = weight * group.gram[slot, group.trial[column]]
            for earlier in range(column):
                value -= factor[row, earlier] * factor[column, earlier]
            value /= factor[column, column]
            factor[row, column] = value
            pivot -= value * value
            pull -= value * half[column]
        pivot = max(pivot, precision)  # only rounding could take it lower
        factor[row, row] = sqrt(pivot)
        half[row] = pull / factor[row, row]
        gain += half[row] ** 2 - precision * mean**2
        volume *= sqrt(precision) / factor[row, row]
    return gain / 2 + log(max(volume, 1e-300))


@inner
def back_substitute(group: Group, vector: Array, first: int, size: int) -> None:
    """Solve in place with the factor's transpose, for the elements from `first` on."""
    for row in range(size - 1, first - 1, -1):
        value = vector[row]
        for later in range(row + 1, size):
            value -= group.factor[later, row] * vector[later]
        vector[row] = value / group.factor[row, row]


@inner
def copy_position(group: Group, source: int, slot: int) -> None:
    for axis in range(3):
        group.positions[slot, axis] = group.positions[source, axis]


@inner
def separation(table: Table, first: Array, second: Array) -> float:
    """In resolutions."""
    total = 0.0
    for axis in range(table.first_axis, 3):
        total += ((first[axis] - second[axis]) / table.resolution[axis]) ** 2
    return sqrt(total)


@inner
def dot(a: Array, b: Array, length: int) -> float:
    total = 0.0
    for index in range(length):
        total += a[index] * b[index]
    return total


@inner
def _cell(table: Table, axis: int, position: float) -> int:
    return int(min(int(position), table.entries.shape[axis] - 1))


@inner
def _chebyshev(x: float, as_slopes: bool, out: Array) -> None:
    """T_n(x), or its slope along a cell: 2 n U_(n-1)(x), which obeys the same recurrence."""
    before, now = (0.0, 1.0) if as_slopes else (1.0, x)
    out[0] = before
    for degree in range(1, len(out)):
        out[degree] = 2 * degree * now if as_slopes else now
        before, now = now, 2 * x * now - before
