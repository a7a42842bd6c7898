"""One image as it comes, and which of its values are data."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, thinned
from ..likelihoods.base import usable
from .noise.saturation import find_full_scale

# An error this many times the usual one is a pipeline's way to flag a pixel.
_FLAGGED = 1e5
# A larger pile at the top is a white ground, of which the rest of the data could say nothing.
_MOST_SATURATED = 0.15


@dataclass(frozen=True)
class Exposure:
    """One real image of one channel, with data = exposure * (psf * signal) + background + noise."""

    data: Array
    sigma: Array | None
    mask: Array | None
    background: Array
    exposure: Array
    gain: Array | None
    offset: Array | None
    read_noise: Array | None
    #: After `with_gaps`, the level that was found or given; infinite if there is none.
    saturation: Array | None
    saturated: int = 0
    notes: tuple[str, ...] = ()

    @property
    def camera(self) -> tuple[Array | None, Array | None, Array | None]:
        return self.gain, self.offset, self.read_noise

    def with_gaps(self) -> Exposure:
        """With NaN for all that is missing or saturated. The data are copied only if need be."""
        data = self.data
        positive = [v for v in (self.exposure, self.sigma, self.gain) if v is not None]
        known = [v for v in (self.background, self.offset, self.read_noise) if v is not None]
        conditions = [*map(np.isfinite, [data, *known, *positive]), *(v > 0 for v in positive)]
        valid = usable(self.mask, data.shape, *conditions)
        if self.sigma is not None and self.sigma.ndim:
            valid &= self.sigma < _FLAGGED * np.quantile(thinned(self.sigma[valid], 100_000), 0.1)
        if not valid.all():
            data = np.where(valid, data, np.nan)

        level = find_full_scale(data) if self.saturation is None else self.saturation
        kept = replace(self, data=data, saturation=np.asarray(np.inf))
        if level is None:
            return kept
        if not (count := np.count_nonzero(saturated := data >= level)):
            return replace(self, data=data)
        at = "their limit" if np.ndim(level) else f"{level:.6g}"
        if self.saturation is None and count > _MOST_SATURATED * np.count_nonzero(valid):
            note = f"{count} data lie at {at}, and were fitted: give saturation to leave them out."
            return replace(kept, notes=(note,))
        data = np.where(usable(saturated, data.shape, valid), data, np.nan)
        note = f"{count} data are saturated at {at}, and were left out."
        found = np.asarray(level)
        return replace(self, data=data, saturation=found, saturated=int(count), notes=(note,))
