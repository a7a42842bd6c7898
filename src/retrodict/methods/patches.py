"""A few patches that stand for large data while a method makes its choices."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape, is_uniform, quotient, to_host
from ..likelihoods import Likelihood
from ..operators import Convolution
from .glance import Glance

_BUDGET = 100_000  # pixels
_LONGEST = {1: 65_536, 2: 512, 3: 64}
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


def representative(whole: Glance, block: Shape | None = None) -> Patches:
    """Patches drawn with a preference for busy places, and weighted to undo it."""
    field = whole.blur.field
    side = block or tuple(np.minimum(patch_side(whole.psf_widths), field).tolist())
    count = max(_BUDGET // prod(side), 2 if prod(side) < _BUDGET else 1)
    if (
        prod(field) <= (1 if block else 1.5 * count) * prod(side)
        or whole.response is not whole.blur
    ):
        return Patches(whole, np.ones(()))

    starts = [
        np.linspace(0, n - s, -(-n // s)).astype(int) for n, s in zip(field, side, strict=True)
    ]
    tiles = [tuple(map(slice, corner, np.add(corner, side))) for corner in product(*starts)]
    activity = _activities(whole, starts, side).ravel()
    chance = (activity > 0) * (0.7 * activity / activity.sum() + 0.3 / len(tiles))
    order = np.argsort(activity, kind="stable")
    quantiles = (np.arange(count) + 0.5) / count * chance.sum()
    drawn = order[np.searchsorted(np.cumsum(chance[order]), quantiles)]
    drawn[-1] = order[-1] if activity[order[-1]] > 2 * activity[drawn[-1]] else drawn[-1]
    chosen, repeats = np.unique(drawn, return_counts=True)
    weights = (repeats / chance[chosen]).reshape(-1, *[1] * whole.ndim)

    patches = Patches(whole, weights / weights.mean(), tuple(tiles[i] for i in chosen))
    likelihood: Likelihood = whole.likelihood.select(patches.pick)
    blur: Convolution = whole.blur.for_patches(len(chosen), side)
    return Patches(Glance(blur, likelihood), patches.weights, patches.places)


def _activities(whole: Glance, starts: list[Array], side: Shape) -> Array:
    """The scatter of each tile, times the share of it that is not missing."""

    def means(values: Array) -> Array:
        for axis, (corners, length) in enumerate(zip(starts, side, strict=True)):
            lines = np.moveaxis(values, axis, 0)
            values = np.stack([lines[a : a + length].mean(axis=0) for a in corners.tolist()], axis)
        return to_host(values)

    share: Any
    weight: Any
    image, share, weight = whole.image - whole.level, 1.0, whole.typical_weight
    if not is_uniform(whole.weight):
        image *= (seen := whole.weight > 0)
        share = means(seen)
        weight = quotient(means(whole.weight), share)
    mean, square = (quotient(means(x), np.asarray(share)) for x in (image, image * image))
    return (np.sqrt((square - mean**2).clip(0)) + quotient(1, np.sqrt(weight))) * share
