"""Metropolis-Hastings moves within a tile.

Each changes positions and then draws all the tile's amplitudes anew, from their joint Gaussian. The
score, ln of the posterior over the density of that draw, then hardly depends on the amplitudes.
"""

from math import exp, inf, log, pi, sqrt

from numpy.random import Generator

from ..arrays import Array
from .compiled import Conditions, Group, Table, inner
from .glide import glide, shifted, way_back
from .group import (
    COUNT,
    FIXED,
    MOST_ATOMS,
    NO_SLOPE,
    PATCH,
    adopt,
    back_substitute,
    copy_position,
    enlist_atom,
    enlist_members,
    factorise,
    place,
    retain,
    separation,
    spare,
)

# Steps, in resolutions, are log-uniform between these, so that none needs tuning.
_SHORTEST, _LONGEST = 0.02, 2.5
_SPHERE = (2.0, 2 * pi, 4 * pi)


@inner
def move_atoms(table: Table, group: Group, given: Conditions, moves: int, rng: Generator) -> None:
    group.score[0] = _present_score(group, enlist_members(group, given), given)
    for _ in range(moves):
        # A move and its reverse must be chosen equally often.
        choice, atoms = rng.random(), group.sizes[COUNT] - group.sizes[FIXED]
        trust = _trust(rng) if rng.random() < given.gliding else 0.0
        if choice < 0.10:
            if atoms < MOST_ATOMS:
                _birth(table, group, given, trust, rng)
        elif choice < 0.20:
            if atoms:
                _death(table, group, given, trust, rng)
        elif choice < 0.53:
            if 0 < atoms < MOST_ATOMS:
                _split(table, group, given, trust, rng)
        elif choice < 0.86:
            if atoms > 1:
                _merge(table, group, given, trust, rng)
        elif choice < 0.94 and atoms:
            _slide(table, group, given, rng)
        else:
            _shake(table, group, given, rng)


@inner
def _birth(table: Table, group: Group, given: Conditions, trust: float, rng: Generator) -> None:
    """Here and below, the other atoms glide unless `trust` is zero."""
    count, slot = retain(group, -1, -1), spare(group)
    for axis in range(table.first_axis, 3):
        low, high = group.tile[0, axis], group.tile[1, axis]
        group.positions[slot, axis] = low + rng.random() * (high - low)
    place(table, group, slot, NO_SLOPE)
    size = enlist_atom(group, count, slot, given)
    score, odds = _proposed(table, group, size, count, trust, given, rng)
    if trust and score > -inf:
        odds += way_back(table, group, count, count, trust, given)
        group.trial[count] = slot
    _decide(group, size, score, odds + _birth_odds(table, group, given, size), rng)


@inner
def _death(table: Table, group: Group, given: Conditions, trust: float, rng: Generator) -> None:
    member = _any_atom(group, rng)
    size = retain(group, member, -1)
    score, odds = _proposed(table, group, size, size, trust, given, rng)
    if trust and score > -inf:
        enlist_atom(group, size, group.members[member], given)
        odds += way_back(table, group, size + 1, size, trust, given)
    _decide(group, size, score, odds - _birth_odds(table, group, given, size + 1), rng)


@inner
def _birth_odds(table: Table, group: Group, given: Conditions, size: int) -> float:
    expected = given.density
    for axis in range(table.first_axis, 3):
        expected *= group.tile[1, axis] - group.tile[0, axis]
    return log(expected / (size - group.sizes[FIXED]))


@inner
def _slide(table: Table, group: Group, given: Conditions, rng: Generator) -> None:
    member, step = _any_atom(group, rng), group.scratch[1]
    size = retain(group, member, -1)
    _step(table, step, rng)
    slot = shifted(table, group, group.members[member], step, 1.0)
    if slot >= 0:
        size = enlist_atom(group, size, slot, given)
        score, odds = _proposed(table, group, size, size, 0.0, given, rng)
        _decide(group, size, score, odds, rng)


@inner
def _shake(table: Table, group: Group, given: Conditions, rng: Generator) -> None:
    size, trust = retain(group, -1, -1), _trust(rng)
    score, odds = _proposed(table, group, size, size, trust, given, rng)
    if score > -inf:
        _decide(group, size, score, odds + way_back(table, group, size, size, trust, given), rng)


@inner
def _split(table: Table, group: Group, given: Conditions, trust: float, rng: Generator) -> None:
    """Into two that keep the centroid. Their shares are fixed, so they are drawn as one."""
    member, step = _any_atom(group, rng), group.scratch[1]
    last, parent = retain(group, member, -1), group.members[member]
    size, share, distance = last + 1, rng.random(), _step(table, step, rng)
    first, second = _enlist_pair(table, group, last, parent, step, share, given)
    odds, group.drawn[last] = 0.0, group.values[member]
    if trust and second >= 0:
        is_inside, density = glide(table, group, size, size, trust, given, rng)
        if not is_inside:
            return
        odds, parent = -density, group.trial[last]
        first, second = _enlist_pair(table, group, last, parent, step, share, given)
    if second < 0:
        return
    score, _ = _proposed(table, group, size, size, 0.0, given, rng)
    total = group.drawn[last]
    if trust and score > -inf:
        group.trial[last] = parent
        odds += way_back(table, group, size, size, trust, given)
    odds += _split_odds(table, given, total, distance, size + 1 - group.sizes[FIXED])
    if is_accepted(score + odds - group.score[0], rng):
        size = enlist_atom(group, enlist_atom(group, last, first, given), second, given)
        group.drawn[last], group.drawn[last + 1] = share * total, (1 - share) * total
        group.score[0] = _present_score(group, size, given)
        adopt(group, size)


@inner
def _merge(table: Table, group: Group, given: Conditions, trust: float, rng: Generator) -> None:
    count, fixed, step = group.sizes[COUNT], group.sizes[FIXED], group.scratch[1]
    one = _any_atom(group, rng)
    other = fixed + (one - fixed + 1 + int(rng.random() * (count - fixed - 1))) % (count - fixed)
    first, second = group.members[one], group.members[other]
    distance = separation(table, group.positions[first], group.positions[second])
    total = group.values[one] + group.values[other]
    share = group.values[one] / total
    if not (_SHORTEST < distance < _LONGEST and 0 < share < 1):
        return
    last, size = retain(group, one, other), count - 1
    for axis in range(table.first_axis, 3):
        step[axis - table.first_axis] = group.positions[first, axis] - group.positions[second, axis]
    merged = shifted(table, group, second, step, share)
    if merged < 0:
        return
    _enlist_blend(group, last, first, second, merged, share, given)
    group.drawn[last] = total
    as_pair = _present_score(group, size, given)
    as_pair += _split_odds(table, given, total, distance, count - fixed)

    enlist_atom(group, last, merged, given)
    score, odds = _proposed(table, group, size, size, trust, given, rng)
    if trust and score > -inf:
        merged = group.trial[last]
        if _enlist_pair(table, group, last, merged, step, share, given)[1] < 0:
            return
        odds += way_back(table, group, size, size, trust, given)
        group.trial[last] = merged
    _decide(group, size, score, odds + group.score[0] - as_pair, rng)


@inner
def _enlist_pair(
    table: Table, group: Group, size: int, centre: int, step: Array, share: float, given: Conditions
) -> tuple[int, int]:
    """Two atoms a step apart, as one column. Returns their slots; the second is -1 on failure."""
    first = shifted(table, group, centre, step, 1 - share)
    second = shifted(table, group, centre, step, -share) if first >= 0 else -1
    if second >= 0:
        _enlist_blend(group, size, first, second, centre, share, given)
    return first, second


@inner
def _enlist_blend(
    group: Group, size: int, first: int, second: int, centre: int, share: float, given: Conditions
) -> None:
    slot = spare(group)
    copy_position(group, centre, slot)
    column, one, other = group.columns[slot], group.columns[first], group.columns[second]
    for index in range(group.sizes[PATCH]):
        column[index] = share * one[index] + (1 - share) * other[index]
    enlist_atom(group, size, slot, given)


@inner
def _split_odds(
    table: Table, given: Conditions, total: float, distance: float, atoms: int
) -> float:
    """The prior of one more atom and the Jacobian, over the density of the step between them."""
    volume = log(_LONGEST / _SHORTEST) * _SPHERE[2 - table.first_axis]
    for axis in range(table.first_axis, 3):
        volume *= distance * table.resolution[axis]
    spread = given.amplitude * (1 + given.signed)
    return log(given.density * volume * abs(total) / (spread * atoms))


@inner
def _trust(rng: Generator) -> float:
    return exp(-1 - 3.5 * rng.random())


@inner
def _step(table: Table, step: Array, rng: Generator) -> float:
    """Draw a step along each axis in use, and return its length in resolutions."""
    length, norm = _SHORTEST * exp(log(_LONGEST / _SHORTEST) * rng.random()), 0.0
    for index in range(3 - table.first_axis):
        step[index] = rng.standard_normal()
        norm += step[index] ** 2
    for index in range(3 - table.first_axis):
        step[index] *= length / sqrt(norm) * table.resolution[table.first_axis + index]
    return length


@inner
def _any_atom(group: Group, rng: Generator) -> int:
    return int(group.sizes[FIXED] + int(rng.random() * (group.sizes[COUNT] - group.sizes[FIXED])))


@inner
def _proposed(
    table: Table,
    group: Group,
    size: int,
    movable: int,
    trust: float,
    given: Conditions,
    rng: Generator,
) -> tuple[float, float]:
    """Glide, and draw the trial's coefficients. Returns its score, and the glide's log odds."""
    density = 0.0
    if trust:
        is_inside, density = glide(table, group, size, movable, trust, given, rng)
        if not is_inside:
            return -inf, 0.0
    marginal = factorise(group, size, given.weight)
    for row in range(size):
        group.drawn[row] = group.half[row] + rng.standard_normal()
    back_substitute(group, group.drawn, 0, size)
    return marginal + _mismatch(group, size, given), -density


@inner
def _present_score(group: Group, size: int, given: Conditions) -> float:
    return factorise(group, size, given.weight) + _mismatch(group, size, given)


@inner
def _mismatch(group: Group, size: int, given: Conditions) -> float:
    """ln of the amplitudes' prior over the Gaussian that `enlist_atom` put in its place."""
    total = 0.0
    for member in range(group.sizes[FIXED], size):
        a = group.drawn[member] / given.amplitude
        if given.signed:
            total += a * a / 4 - abs(a) + log(pi) / 2
        elif a > 0:
            total += (a - 1) ** 2 / 2 - a + log(2 * pi) / 2
        else:
            return -inf
    return total


@inner
def _decide(group: Group, size: int, score: float, odds: float, rng: Generator) -> None:
    if is_accepted(score + odds - group.score[0], rng):
        group.score[0] = score
        adopt(group, size)


@inner
def is_accepted(log_ratio: float, rng: Generator) -> bool:
    return log_ratio > -30 and log_ratio > -rng.standard_exponential()
