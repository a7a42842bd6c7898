"""The model to which entropy falls back: the data's broad shape, where it is above the noise."""

from typing import Any

import numpy as np

from ..arrays import Array, fused, mapped, thinned
from .glance import Glance
from .smoothing import smoothed

# The model is smoothed over this many times the resolution.
_SCALE = 2.0
# Light enters the model, and the estimate of a blank sky, from this many deviations up.
_THRESHOLD = 3.0
# The model of blank sky lies between these many e-folds under the smoothed data's noise.
_DEPTHS = 5.0, 200.0
# The prior's variance is at least this many times the noise's. Any tighter, and the risk and the
# error bars would both leave out the noise that the model itself took from the data.
_LEAST_GAIN = 4.0


class BroadModel:
    def __init__(self, glance: Glance, offset: float, resolution: Array, *, positive: bool) -> None:
        mean, error = glance.smoothed(resolution)
        mean -= offset
        self._error = float(np.median(thinned(error, 300_000)))
        if positive:
            size, is_lit = _shrunk(mean, error), bool((mean > 3 * _THRESHOLD * error).all())
            del mean, error
            if not is_lit:
                _add_wider(size, glance, offset, resolution)
        else:
            size = np.hypot(mean, error) / 2
        # A mean of roots lets a star raise the sky round it far less than a plain mean would.
        root = smoothed(np.sqrt(size, out=size), _SCALE * resolution)
        self._light = glance.blur.extend(_square_over(root, 0.03 * self._error**0.5, out=size))
        self._has_blanks = not self._light.all()
        # Noise alone gives the slope p = A^T u / alpha a scatter of this, over alpha.
        self._pull = self._error * glance.typical_weight
        light = self._light[glance.blur.frame]
        squares, total = _moments(light, glance.weight)
        gain = (1 if positive else 2) * squares / (total or 1)
        #: The largest alpha that still leaves the data to set the scales that the model took.
        self.stiffest = max(gain / _LEAST_GAIN, self._pull / 2)
        #: The alpha at which the noise moves a resolution element by about its own size.
        self.natural = self._pull
        #: Below this alpha, noise far outweighs even the deepest model: the prior has let go.
        self.loosest = 0.4 * self._pull / _DEPTHS[1]

    def at(self, alpha: float) -> Array:
        """A positive field follows noise up but not down, and so would add flux to a blank sky.
        There the model lies so deep that h = m exp(p) stays slight for any p that noise gives."""
        if not self._has_blanks:
            return self._light
        depth = np.clip(_DEPTHS[0] + _THRESHOLD * self._pull / alpha, *_DEPTHS)
        return self._light + self._error * np.exp(-depth)


def _add_wider(light: Array, glance: Glance, offset: float, resolution: Array) -> None:
    """To the light that stands out at the resolution, what wider smoothing finds in the rest."""
    for scale in (3, 9, 27):
        light += _shrunk(*glance.smoothed(scale * resolution, less=light + offset))


@mapped
def _square_over(xp: Any, root: Array, least: float) -> Array:
    return xp.where(root > least, root * root, 0)


@fused
def _moments(xp: Any, light: Array, weight: Array) -> Any:
    return (light * weight, light), light


@mapped
def _shrunk(xp: Any, mean: Array, error: Array) -> Array:
    """Zero below the threshold, and tending to `mean` above it."""
    least = _THRESHOLD * error
    return xp.maximum(mean - least * least / xp.maximum(mean, least), 0)
