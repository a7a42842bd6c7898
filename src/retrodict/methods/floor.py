"""Whether the signal has a floor, and where."""

from dataclasses import dataclass

import numpy as np

from ..likelihoods import PoissonNoise
from .glance import Glance


@dataclass(frozen=True)
class Bound:
    positive: bool
    #: Levels that may be the floor, the lowest first; or the middle of a signal of either sign.
    offsets: tuple[float, ...]
    #: Whether the data come so close to the floor that a prior without one would cross it.
    is_near: bool = False


def find_bound(glance: Glance, positive: bool | None) -> Bound:
    """Positivity does most for a signal near its floor, so offer the floor that the data show."""
    floor, is_counts = glance.floor, isinstance(glance.likelihood, PoissonNoise)
    is_negative = floor.level < -(0.5 if floor.is_sky else 2) * floor.error and not is_counts
    if positive is False or (positive is None and is_negative and not floor.is_sky):
        return Bound(False, (float(np.median(glance.image[glance.weight > 0])),))
    # A floor that is too high would add flux, while one a little too low costs nothing.
    lowered = floor.level - 0.5 * floor.error
    if is_negative and positive is None:
        return Bound(True, (lowered,), is_near=True)
    is_raised = lowered > max(2 * floor.error, 0.1 * glance.level)
    offsets = (0.0,) if not is_raised else (lowered,) if floor.is_sky else (0.0, lowered)
    return Bound(True, offsets, is_near=len(offsets) == 1)
