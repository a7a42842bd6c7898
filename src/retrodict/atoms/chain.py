"""One Markov chain: sweeps over the tiles, the nuisance terms and the hyperparameters."""

from math import exp, inf, log, sqrt

import numpy as np
from numpy.random import Generator

from ..arrays import Array
from .compiled import AMPLITUDE, Conditions, Data, Group, Rules, Table, compiled, entry, inner
from .counts import excess, group_excess
from .group import COUNT, MOST_ATOMS, PATCH, dot, gather
from .moves import is_accepted, move_atoms
from .tiles import copy_atoms, divide, enter, group_for, leave, residual_of, tile_side

#: The hyperparameters, and after them the other columns of a trace.
MEAN_NUMBER, MEAN_AMPLITUDE, SCALE, NUMBER, FLUX, MISFIT, EXCESS, KEPT = range(8)


@entry
def advance(
    table: Table,
    data: Data,
    rules: Rules,
    atoms: Array,
    nuisance: Array,
    hyper: Array,
    schedule: Array,
    every: int,
    rng: Generator,
) -> tuple[Array, Array, list[Array], Array, Array]:
    """One sweep for each (coolness, exactness) in `schedule`. `nuisance` and `hyper` are updated.

    Returns the last atoms, the trace, the atoms and the nuisance terms after every so many sweeps,
    and the mean residual. The misfit is coolness (Gaussian + exactness `excess`).
    """
    group = group_for(table, data)
    residual = residual_of(table, data, group, atoms, nuisance)
    trace, mean = np.zeros((len(schedule), KEPT + 1)), np.zeros_like(residual)
    samples, terms = [atoms for _ in range(0)], np.empty((len(schedule) // every, len(nuisance)))
    everywhere, is_counts = np.arange(len(residual)), len(data.counts) > 0
    for sweep in range(len(schedule)):
        weight, row = schedule[sweep, 0] / hyper[SCALE] ** 2, trace[sweep]
        exact = weight * schedule[sweep, 1] if is_counts else 0.0
        density = hyper[MEAN_NUMBER] / table.entries.size
        given = Conditions(weight, density, hyper[MEAN_AMPLITUDE], rules.signed, rules.gliding)
        atoms, row[KEPT] = _sweep(
            table, data, group, given, exact, rules.moves, atoms, nuisance, residual, rng
        )
        if not table.is_dense:
            _update_nuisance(data, weight, exact, nuisance, residual, rng)

        row[NUMBER], row[MISFIT] = (
            len(atoms),
            (dot(residual, residual, len(residual)) + data.remainder) / 2,
        )
        for atom in range(len(atoms)):
            row[FLUX] += abs(atoms[atom, AMPLITUDE])
        if is_counts and schedule[sweep, 0] == 1:
            if np.isnan(group.excess[0]):
                row[EXCESS] = excess(data, everywhere, residual, group.scratch[3], -inf)
            else:
                row[EXCESS] = group.excess[0]
        _update_hyperparameters(rules, data.number, row, hyper, rng)
        for index in range(len(residual)):
            mean[index] += residual[index] / len(schedule)
        if sweep % every == every - 1:
            for term in range(len(nuisance)):
                terms[len(samples), term] = nuisance[term]
            samples.append(atoms.copy())
    return atoms, trace, samples, terms, mean


@compiled
def _sweep(
    table: Table,
    data: Data,
    group: Group,
    given: Conditions,
    exact: float,
    moves: int,
    atoms: Array,
    nuisance: Array,
    residual: Array,
    rng: Generator,
) -> tuple[Array, float]:
    """The new atoms, and the share of the old whose visits were kept.

    A visit's moves are reversible under the Gaussian misfit, so for counts they are one proposal.
    """
    side = tile_side(table, given.density)
    # Small groups are the way out where joint draws keep going negative.
    while rng.random() < 0.15 / (3 - table.first_axis) ** 2 and moves > 1:
        side, moves = side / 2, max(moves >> (3 - table.first_axis), 1)
    corners, atoms, starts = divide(table, atoms, side, rng)
    moved, count, refused = np.empty((len(atoms) + MOST_ATOMS * len(corners), 4)), 0, 0
    for tile in range(len(corners)):
        own = atoms[starts[tile] : starts[tile + 1]]
        if len(own) <= MOST_ATOMS:
            enter(table, data, group, corners[tile], own, nuisance, residual)
            move_atoms(table, group, given, moves, rng)
            if not (len(own) or group.sizes[COUNT]):  # nothing has changed
                continue
            before = _excess_before(data, group, residual) if exact else 0.0
            after = group_excess(data, group, -inf) if exact else 0.0
            if before == inf or is_accepted(exact * (before - after), rng):
                count += gather(group, moved[count:], nuisance)
                leave(group, residual)
                group.excess[0] = after if exact and table.is_dense else np.nan
                continue
            refused += len(own)
        count = copy_atoms(own, moved, count)
    return moved[:count], 1 - refused / max(len(atoms), 1)


@inner
def _excess_before(data: Data, group: Group, residual: Array) -> float:
    """Over the group's patch, as it was before the visit."""
    if not np.isnan(group.excess[0]):
        return float(group.excess[0])
    indices, local = group.indices[: group.sizes[PATCH]], group.scratch[2]
    for index in range(len(indices)):
        local[index] = residual[indices[index]]
    return excess(data, indices, local, group.scratch[3], -inf)


@compiled
def _update_nuisance(
    data: Data, weight: float, exact: float, nuisance: Array, residual: Array, rng: Generator
) -> None:
    """One by one, each from its Gaussian. Those within a patch are drawn with its atoms too."""
    for term in range(len(nuisance)):
        span = slice(data.starts[term], data.starts[term + 1])
        indices, column = data.indices[span], data.terms[span]
        local = residual[indices]
        precision = weight * dot(column, column, len(local)) + 1
        pull = weight * dot(column, local, len(local)) - nuisance[term]
        change = pull / precision + rng.standard_normal() / sqrt(precision)
        before = excess(data, indices, local, local, -inf) if exact else 0.0
        for index in range(len(local)):
            local[index] -= change * column[index]
        after = excess(data, indices, local, local, -inf) if exact else 0.0
        if before == inf or is_accepted(exact * (before - after), rng):
            nuisance[term] += change
            for index in range(len(local)):
                residual[indices[index]] = local[index]


@inner
def _update_hyperparameters(
    rules: Rules, count: int, row: Array, hyper: Array, rng: Generator
) -> None:
    """Given a trace's row, which then records them."""
    if rules.expected:
        hyper[MEAN_NUMBER] = rng.standard_gamma(row[NUMBER] + 1) / (1 + 1 / rules.expected)
    low, high = rules.amplitudes
    for _ in range(2 if low < high else 0):
        old = hyper[MEAN_AMPLITUDE]
        new = old * exp(2 * rng.standard_normal() / sqrt(row[NUMBER] + 1))
        gain = row[NUMBER] * log(old / new) + row[FLUX] * (1 / old - 1 / new)
        if low <= new <= high and is_accepted(gain, rng):
            hyper[MEAN_AMPLITUDE] = new
    if rules.least_scale:
        hyper[SCALE] = max(sqrt(row[MISFIT] / rng.standard_gamma(count / 2)), rules.least_scale)
    for index in range(len(hyper)):
        row[index] = hyper[index]
