"""Filling a mask smoothly, so that its edges do not ring through every mode."""

from collections.abc import Callable

import numpy as np

from ...arrays import Array
from ...operators.harmonics import Harmonics

_STEP = 3.0
# Where less of a neighbourhood than this is known, the broader scales stand.
_SLIGHT = 0.03


def filler(harmonics: Harmonics, mask: Array) -> Callable[[Array], Array]:
    """From the broadest scale down, each gap takes the local mean of what is still unexplained."""
    scales = [harmonics.lmax / 4]
    while harmonics.starts[int(scales[0] / _STEP)] > 4:
        scales.insert(0, scales[0] / _STEP)

    def smoothed(grid: Harmonics, image: Array, scale: float) -> Array:
        low = grid.up_to(min(int(4 * scale), grid.lmax))
        return low.blurred(low.analyse(image, 0), scale)

    known = (~mask).astype(np.float32)
    shares = [smoothed(harmonics.scalar(), known, scale).clip(0) for scale in scales]
    gains = [share / (share**2 + _SLIGHT**2) for share in shares]

    def filled(image: Array) -> Array:
        image = np.where(mask, 0, image)
        smooth = np.zeros_like(image) + (0 if harmonics.spin else image.sum() / known.sum())
        for scale, gain in zip(scales, gains, strict=True):
            smooth += gain * smoothed(harmonics, known * (image - smooth), scale)
        return np.where(mask, smooth, image)

    return filled
