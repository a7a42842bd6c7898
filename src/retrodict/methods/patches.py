"""A few patches that stand for large data while a method makes its choices."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from ..arrays import Array, Shape, is_uniform, quotient, to_host
from ..likelihoods import Likelihood
from ..operators import Convolution
from .glance import Glance
from .options import Strip

_BUDGET = 100_000  # pixels
_LONGEST = {1: 65_536, 2: 512, 3: 48}
_SIDE = {1: 16_384, 2: 128, 3: 38}


@dataclass(frozen=True)
class Patches:
    glance: Glance
    #: How much of the whole each patch stands for, shaped to broadcast against the patches.
    weights: Array
    #: Where each lies in the whole; empty if the whole is small enough to stand for itself.
    places: tuple[tuple[slice, ...], ...] = ()

    def pick(self, values: Array) -> Array:
        if not (self.places and values.ndim):
            return values
        ahead = (slice(None),) * (values.ndim - len(self.places[0]))
        return np.stack([values[ahead + place] for place in self.places], len(ahead))


def patch_side(psf_widths: Array) -> Array:
    ndim = len(psf_widths)
    return np.clip(12 * psf_widths, _SIDE[ndim], _LONGEST[ndim]).astype(int)


def representative(whole: Glance, strip: Strip | None = None) -> Patches:
    field = whole.blur.field
    side = strip.block if strip else tuple(np.minimum(patch_side(whole.psf_widths), field).tolist())
    if (
        prod(field) <= (1 if strip else 1.5 * _count(side)) * prod(side)
        or whole.response is not whole.blur
    ):
        return Patches(whole, np.ones(()))

    starts = [np.arange(0, n, s).clip(0, n - s) for n, s in zip(field, side, strict=True)]
    tiles = [
        tuple(map(slice, corner, np.add(corner, side), strict=True)) for corner in product(*starts)
    ]
    drawn = (strip and strip.drawn) or draw(_activities(whole, starts, side).ravel(), side)
    weights = np.reshape([*drawn.values()], (-1, *[1] * whole.ndim))

    patches = Patches(whole, weights / weights.mean(), tuple(tiles[i] for i in drawn))
    likelihood: Likelihood = whole.likelihood.select(patches.pick)
    blur: Convolution = whole.blur.for_patches(len(drawn), side)
    return Patches(Glance(blur, likelihood), patches.weights, patches.places)


def draw(activity: Array, side: Shape) -> dict[int, float]:
    """Tiles of this side, with a preference for busy ones; and the weights that undo it."""
    chance = 0.7 * activity / activity.sum() + 0.3 * (activity > 0) / np.count_nonzero(activity)
    order, count = np.argsort(activity, kind="stable"), _count(side)
    drawn = order[np.searchsorted(np.cumsum(chance[order]), (np.arange(count) + 0.5) / count)]
    drawn[-1] = order[-1] if activity[order[-1]] > 2 * activity[drawn[-1]] else drawn[-1]
    return {index: repeats / chance[index] for index, repeats in Counter(drawn.tolist()).items()}


def activity_of(scatter: Array, share: Array | float) -> Array:
    """`share` of a tile is not missing. Only one that is wholly missing has no activity."""
    return (scatter + 1e-6 * (scatter.max() or 1)) * share


def _count(side: Shape) -> int:
    return max(_BUDGET // prod(side), 2 if prod(side) < _BUDGET else 1)


def _activities(whole: Glance, starts: list[Array], side: Shape) -> Array:
    def means(values: Array) -> Array:
        for axis, (corners, length) in enumerate(zip(starts, side, strict=True)):
            lines = np.moveaxis(values, axis, 0)
            values = np.stack([lines[a : a + length].mean(axis=0) for a in corners.tolist()], axis)
        return to_host(values)

    image, share = whole.image - whole.level, np.ones(())
    if not is_uniform(whole.weight):
        image *= (seen := whole.weight > 0)
        share = means(seen)
    mean = quotient(means(image), share)
    image *= image
    return activity_of(np.sqrt((quotient(means(image), share) - mean**2).clip(0)), share)
