"""The evidence for a one-dimensional entropy prior, summed over all of its settings.

The signal is a kernel times a hidden field, whose model is a Gaussian bump. Kernels and numbers of
quanta lie on a grid. At each node the bump's level, centre and spread are integrated by Laplace's
method. docs/solve.md gives the priors, and says why the result is a normalised probability.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..priors import Prior
from ..solvers.family import TOLERANCE, Family, pulled, pushed, solve_family

# The Gaussian prior on a bump: ln of its flux in the given unit, and its centre and the ln of its
# spread, on cells that run from -1 to 1.
BUMP_MEAN = np.array([0.0, 0.0, -1.0])
BUMP_DEVIATION = np.array([2.0, 0.6, 1.0])
#: The prior on the model's number of quanta, Q, is half-normal in the roughness Q^(-1/2). It fades
#: under this many, where the data resolve more features than there are quanta.
FEWEST_QUANTA = 30.0
# The ladder of quanta in a unit of flux.
_FIRST_RUNG, _STRIDE, _MOST_RUNGS = 100.0, 3.0, 12
# Nodes that are this many nats under the best add nothing.
_REACH = 6.0
_MOST_ROUNDS = 30
_SETTLED = 0.1


@dataclass(frozen=True)
class Rung:
    """The fits with one number of quanta. Arrays have a first axis of kernels."""

    quanta: float
    family: Family
    bump: Array
    bump_covariance: Array
    #: ln P(data, this node), less the likelihood's normalisation.
    log_evidence: Array

    @property
    def good(self) -> Array:
        inverse = self.family.inverse
        return inverse.shape[-1] - np.trace(inverse, axis1=1, axis2=2)


def survey(forward: Array, data: Array, prior: Prior) -> list[Rung]:
    """`forward` is [kernel, datum, cell], from a unit of flux to white data. Most quanta first."""
    bump = np.tile(BUMP_MEAN, (len(forward), 1))
    first = _settle(forward, data, prior, _FIRST_RUNG, bump, np.zeros(forward.shape[:2]), -np.inf)
    rungs, best = [first], first.log_evidence.max()
    for stride in (1 / _STRIDE, _STRIDE):
        last = first
        for _ in range(_MOST_RUNGS):
            if last.log_evidence.max() < best - _REACH / 2:
                break
            # This start keeps the slope, and so the signal.
            start = last.family.multiplier * stride
            last = _settle(forward, data, prior, last.quanta * stride, last.bump, start, best)
            rungs.append(last)
            best = max(best, last.log_evidence.max())
    return sorted(rungs, key=lambda rung: -rung.quanta)


def bump_model(bump: Array, cells: int) -> tuple[Array, Array]:
    """The model [..., cell], and the derivatives of its logarithm [..., setting, cell]."""
    level, centre, spread = bump[..., :1], bump[..., 1:2], np.exp(bump[..., 2:])
    z = (np.linspace(-1, 1, cells) - centre) / spread
    # The floor keeps far cells within the reach of a slope.
    exponent = -(z**2) / 2
    shape = np.exp((exponent - exponent.max(axis=-1, keepdims=True)).clip(-60))
    shape /= shape.sum(axis=-1, keepdims=True)
    changes = np.stack([z, z / spread, z**2], axis=-2)
    changes -= changes @ shape[..., None]
    changes[..., 0, :] = 1
    return np.exp(level) * shape, changes


def _settle(
    forward: Array, data: Array, prior: Prior, quanta: float, bump: Array, start: Array, best: float
) -> Rung:
    """Climb to the most probable bump under each kernel."""
    forward = forward / quanta
    share = np.log(np.log(_STRIDE) / len(forward) / np.sqrt(np.pi) / BUMP_DEVIATION.prod())
    trust, previous = np.ones(len(bump)), np.zeros_like(bump)
    floor = np.full(len(bump), best - 3 * _REACH)
    for _ in range(_MOST_ROUNDS):
        model, changes = bump_model(bump, forward.shape[-1])
        family = solve_family(forward, data, prior.with_model(quanta * model), start, floor)
        gradient, curvature, response = _derivatives(forward, family, changes)
        offset = (bump - BUMP_MEAN) / BUMP_DEVIATION
        scarcity = FEWEST_QUANTA / quanta / np.exp(bump[:, 0])
        log_prior = share + (np.log(scarcity) - np.vecdot(offset, offset)) / 2 - scarcity
        gradient -= offset / BUMP_DEVIATION
        gradient[:, 0] += scarcity - 0.5
        curvature[:, 0, 0] += scarcity
        covariance = np.linalg.inv(curvature + np.diag(BUMP_DEVIATION**-2))
        step = pushed(covariance, gradient)
        gain = np.vecdot(gradient, step) / 2
        volumes = np.linalg.slogdet(covariance)[1] - np.linalg.slogdet(family.hessian)[1]
        evidence = log_prior + family.peak + volumes / 2
        # The dual overrates an unfinished fit, by no more than its gap.
        evidence -= np.where(family.gap > TOLERANCE, family.gap, 0)
        rung = Rung(quanta, family, bump, covariance, evidence + gain.clip(max=_SETTLED))

        best = max(best, evidence.max())
        hopeful = evidence + 2 * gain > best - _REACH
        if not (hopeful & (gain * trust > _SETTLED)).any():
            break
        # A step that doubles back has overshot.
        trust = np.where(np.vecdot(gradient, previous) < 0, trust / 2, np.minimum(1.2 * trust, 1))
        sizes = abs(step) / np.c_[np.ones(len(bump)), np.exp(bump[:, 2]), np.full(len(bump), 0.5)]
        previous = step * (trust / np.maximum(sizes.max(axis=1), 1))[:, None]
        bump, start = bump + previous, family.multiplier - pushed(response, previous)
        floor[:] = best - 3 * _REACH - 3 * gain
    return rung


def _derivatives(forward: Array, family: Family, changes: Array) -> tuple[Array, Array, Array]:
    """By the bump's settings: the gradient of ln evidence, its curvature, and minus that of u."""
    moved = forward @ (changes * family.hidden[:, None]).mT
    response = family.inverse @ moved
    # ln det M changes with each element's metric, by that element's leverage.
    leverage = np.einsum("kij,kij->kj", family.inverse @ forward, forward)
    gradient = pushed(changes, family.excess - leverage * family.metric / 2)
    gradient += pulled(response, pushed(forward, leverage * family.hidden)) / 2
    # The model's mass in places that the data have emptied also resists a change.
    sizes, axes = np.linalg.eigh((changes * -family.excess[:, None]) @ changes.mT)
    curvature = moved.mT @ response + (axes * sizes.clip(0)[:, None]) @ axes.mT
    return gradient, curvature, response
