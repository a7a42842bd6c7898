"""Many small entropy problems on the same data, solved side by side.

Weighing a prior's settings takes hundreds of fits of a few dozen numbers each, whose time would all
go on `solve`'s overheads. Here the data y are white and h is counted in quanta, so that alpha = 1.
Each member minimises the dual, |u|²/2 - u.y + conjugate(B^T u), which at its minimum is
S - chi²/2 and is above that elsewhere.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..arrays import Array
from ..priors import Prior

#: The duality gap, in nats, at which a member has converged.
TOLERANCE = 0.05
_MOST_STEPS = 150
# The most by which a step may raise ln h above its present peak.
_STRIDE = 2.0


@dataclass(frozen=True)
class Family:
    """Every array has a first axis of members."""

    #: u, which at the optimum is the residual.
    multiplier: Array
    slope: Array
    hidden: Array
    metric: Array
    #: Each element's share of the conjugate.
    excess: Array
    #: S - chi²/2.
    peak: Array
    #: M = I + B diag(metric) B^T.
    hessian: Array
    gap: Array

    @cached_property
    def inverse(self) -> Array:
        return np.linalg.inv(self.hessian)


class _Point(NamedTuple):
    u: Array
    slope: Array
    hidden: Array
    metric: Array
    excess: Array
    value: Array

    @classmethod
    def at(cls, prior: Prior, data: Array, u: Array, slope: Array) -> Self:
        hidden = prior.hidden(slope)
        metric = prior.metric(hidden)
        # For either entropy the conjugate is the metric's rise from its value at the model.
        excess = metric - prior.metric(prior.model * prior.is_positive)
        return cls(
            u, slope, hidden, metric, excess, np.vecdot(u, u / 2 - data) + excess.sum(axis=1)
        )


def solve_family(forward: Array, data: Array, prior: Prior, start: Array, floor: Array) -> Family:
    """`forward` is [member, datum, element], and the prior's model [member, element].

    No member is waited for once its peak is known to be under its `floor`.
    """
    point = _Point.at(prior, data, start.copy(), pulled(forward, start))
    # A start that is worse than none may be a hundred steps up the exponential.
    while (wild := point.value > 1).any():
        shrink = np.where(wild, 0.7, 1)[:, None]
        point = _Point.at(prior, data, point.u * shrink, point.slope * shrink)

    for remaining in range(_MOST_STEPS)[::-1]:
        descent = data - point.u - pushed(forward, point.hidden)
        gap = np.vecdot(descent, descent) / 2
        busy = (gap > TOLERANCE) & (point.value > floor)
        if not (busy.any() and remaining):
            break
        own_prior, own = prior.with_model(prior.model[busy]), _Point(*(x[busy] for x in point))
        moved = _newton_step(forward[busy], data, own_prior, own, descent[busy])
        for whole, part in zip(point, moved, strict=True):
            whole[busy] = part
    return Family(*point, _hessian(forward, point.metric), gap)


def _newton_step(
    forward: Array, data: Array, prior: Prior, point: _Point, descent: Array
) -> _Point:
    step = np.linalg.solve(_hessian(forward, point.metric), descent[..., None])[..., 0]
    turn, promise = pulled(forward, step), np.vecdot(descent, step)
    room = np.log(point.metric.max(axis=1, keepdims=True) / point.metric) + _STRIDE
    length = 1 / np.maximum(((turn if prior.is_positive else abs(turn)) / room).max(axis=1), 1)
    rounding = 1e-13 * (abs(point.u) @ abs(data) + point.metric.sum(axis=1))
    for _ in range(30):
        u, slope = point.u + length[:, None] * step, point.slope + length[:, None] * turn
        trial = _Point.at(prior, data, u, slope)
        failed = trial.value > point.value - 0.1 * length * promise + rounding
        if not failed.any():
            break
        length[failed] /= 2
    return trial


def _hessian(forward: Array, metric: Array) -> Array:
    gram, identity = (forward * metric[:, None]) @ forward.mT, np.eye(forward.shape[1])
    # Where rounding swamps the identity, the diagonal's last digits stand in for it.
    return gram + identity * (1 + 1e-15 * gram)


def pushed(forward: Array, hidden: Array) -> Array:
    return (forward @ hidden[..., None])[..., 0]


def pulled(forward: Array, u: Array) -> Array:
    return (u[:, None] @ forward)[:, 0]
