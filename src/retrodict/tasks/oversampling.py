"""A signal on finer pixels than the data's.

Each datum is the sum of a block of fine pixels. So the PSF is convolved with that block, and all
but one fine pixel of each block is masked: the methods see an ordinary convolution.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from .layout import Layout
from .psf.profiles import per_axis

# Cubic interpolation, to the point between two samples.
_MIDWAY = np.array([-1, 9, 9, -1, 0]) / 16


@dataclass(frozen=True)
class Oversampling:
    factors: Shape

    @classmethod
    def of(cls, given: Any, ndim: int) -> Oversampling:
        factors = per_axis(given, ndim, "oversample option")
        if not (np.isfinite(factors).all() and factors.min() >= 1 and not (factors % 1).any()):
            raise ValueError(f"The oversample option takes whole numbers from 1 up, not {given}.")
        return cls(tuple(factors.astype(int).tolist()))

    def across(self, layout: Layout) -> Oversampling:
        """Along all the data's axes, the channels' included."""
        return Oversampling(layout.along_all_axes(self.factors, 1))

    def signal_of(self, layout: Layout) -> Layout:
        return replace(layout, shape=self.across(layout).finer(layout.shape))

    @property
    def count(self) -> int:
        """Fine pixels in each of the data's."""
        return prod(self.factors)

    @property
    def _picks(self) -> Any:
        """The fine pixel that stands for each datum, whatever axes lie ahead."""
        return (..., *(slice(f // 2, None, f) for f in self.factors))

    def finer(self, shape: Shape) -> Shape:
        factors = (1,) * (len(shape) - len(self.factors)) + self.factors
        return tuple(n * f for n, f in zip(shape, factors, strict=True))

    def spread(self, values: Array, fill: float) -> Array:
        """A map of the data on the fine grid, with `fill` where there is no datum."""
        if self.count == 1 or not values.ndim:
            return values
        fine = np.full(self.finer(values.shape), fill, values.dtype)
        fine[self._picks] = values
        return fine

    def picked(self, fine: Array) -> Array:
        """The inverse of `spread`."""
        return fine if self.count == 1 else fine[self._picks].copy()

    def seen_by_pixels(self, psf: Array, *, has_pixel: bool) -> Array:
        """A fine PSF as the picked pixels see it. `has_pixel` if it is blurred by them already."""
        taps = []
        for axis, f in enumerate(self.factors):
            if has_pixel or axis < psf.ndim - 2:  # the planes of a stack have no thickness
                taps.append(np.ones(1) if f % 2 else _MIDWAY)
            else:
                taps.append(np.r_[np.ones(f), np.zeros(1 - f % 2)] / f)
        seen = filtered(psf, [line[::-1] for line in taps])
        if seen is not psf and psf.min() >= 0:
            seen = seen.clip(0) / seen.clip(0).sum()
        return seen

    def coarse(self, psf: Array) -> Array:
        """A PSF from `seen_by_pixels`, on the data's own pixels."""
        if self.count == 1:
            return psf
        sides = zip(psf.shape, self.factors, strict=True)
        picked = psf[tuple(slice(n // 2 % f, None, f) for n, f in sides)]
        return picked / picked.sum()

    def dilated(self, taps: Sequence[Array]) -> list[Array]:
        """Filters on the data's pixels, as filters on the fine ones."""
        spaced = [np.zeros((len(t) - 1) * f + 1) for t, f in zip(taps, self.factors, strict=True)]
        for line, own, f in zip(spaced, taps, self.factors, strict=True):
            line[::f] = own
        return spaced


def filtered(psf: Array, taps: Sequence[Array]) -> Array:
    """Convolved with a filter along each axis, and grown to hold the result."""
    from scipy.ndimage import convolve1d

    used = [(axis, line) for axis, line in enumerate(taps) if len(line) > 1]
    if not used:
        return psf
    roomy = np.pad(psf, [(len(line) // 2,) * 2 for line in taps])
    return reduce(lambda x, one: convolve1d(x, one[1], one[0], mode="constant"), used, roomy)
