"""The difference between the Poisson misfit and the Gaussian one that stands in for it."""

from math import inf, log

from ..arrays import Array
from .compiled import Data, Group, inner
from .group import PATCH, add_members


@inner
def excess(data: Data, indices: Array, residual: Array, scratch: Array, least: float) -> float:
    """Over the data at `indices`, whose residuals are given in that order.

    A mean below `least` is raised to it; one that is still negative is impossible.
    """
    total = 0.0
    for index in range(len(indices)):
        total -= residual[index] ** 2 / 2
    if not data.expansion.size:
        for index in range(len(indices)):
            count = data.counts[indices[index]]
            mean = count - residual[index] * data.deviations[indices[index]]
            total += _half_deviance(count, max(mean, least))
        return total

    for datum in range(len(data.counts)):
        scratch[datum] = data.background[datum]
    for index in range(len(indices)):
        row, value = data.expansion[index], data.values[index] - residual[index]
        for datum in range(len(row)):
            scratch[datum] += value * row[datum]
    for datum in range(len(data.counts)):
        total += _half_deviance(data.counts[datum], max(scratch[datum], least))
    return total - data.remainder / 2


@inner
def group_excess(data: Data, group: Group, least: float) -> float:
    """Of the group's members, over its patch. It leaves their residuals in `scratch[2]`."""
    size, residual = group.sizes[PATCH], group.scratch[2]
    for index in range(size):
        residual[index] = group.target[index]
    add_members(group, residual, -1.0)
    if not len(data.counts):
        return 0.0
    return excess(data, group.indices[:size], residual, group.scratch[3], least)


@inner
def _half_deviance(count: float, mean: float) -> float:
    if count > 0:
        return mean - count + count * log(count / mean) if mean > 0 else inf
    # With no atom in reach and no background, the mean is zero but for the table's error.
    return abs(mean) if mean > -1e-3 else inf
