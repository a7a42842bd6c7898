"""Whether the signal has a floor, and where."""

from dataclasses import dataclass

from ..likelihoods import PoissonNoise
from .glance import Glance

# Sharpening deepens a pit, so the base lies this many times as deep under the middle.
_ROOM = 6


@dataclass(frozen=True)
class Bound:
    positive: bool
    #: Levels that may be the floor, the lowest first; or the middle of a signal of either sign.
    offsets: tuple[float, ...]
    #: A level that the signal stays above, and not needlessly far, for positive fields.
    base: float
    #: Whether the data come so close to the floor that a prior without one would cross it.
    is_near: bool = False


def find_bound(glance: Glance, positive: bool | None) -> Bound:
    """Positivity does most for a signal near its floor, so offer the floor that the data show."""
    floor, is_counts = glance.floor, isinstance(glance.likelihood, PoissonNoise)
    is_negative = floor.level < -(0.5 if floor.is_sky else 2) * floor.error and not is_counts
    middle = glance.middle
    beneath = middle - _ROOM * max(middle - floor.level, floor.error)
    if positive is False or (positive is None and is_negative and not floor.is_sky):
        return Bound(False, (middle,), beneath)
    # A floor that is too high would add flux, while one a little too low costs nothing.
    lowered = floor.level - 0.5 * floor.error
    if is_negative and positive is None:
        return Bound(True, (lowered,), lowered, is_near=True)
    is_raised = lowered > max(2 * floor.error, 0.1 * glance.level)
    offsets = (0.0,) if not is_raised else (lowered,) if floor.is_sky else (0.0, lowered)
    return Bound(True, offsets, offsets[0] or max(beneath, 0.0), is_near=len(offsets) == 1)
