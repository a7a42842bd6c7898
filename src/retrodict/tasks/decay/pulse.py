"""An instrument's response to an instant flash."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import uniform_filter1d

from ...arrays import Array, as_real

_FINER = 4


@dataclass(frozen=True, eq=False)
class Pulse:
    """On even times from `start`, with unit sum."""

    start: float
    step: float
    values: Array

    @property
    def times(self) -> Array:
        return self.start + self.step * np.arange(len(self.values))

    @property
    def fwhm(self) -> float:
        return self.step * np.count_nonzero(self.values > self.values.max() / 2)

    @property
    def middle(self) -> float:
        """When a slow decay has risen half way."""
        return float(self.times[np.searchsorted(np.cumsum(self.values), 0.5)])


def pulse_from(irf: Any, times: Array) -> Pulse:
    """`irf` lies on the first of the decay's `times`, or is a pair of its own times and values."""
    values = as_real(irf, "instrument response")
    if values.ndim == 2 and len(values) == 2:
        times, values = values
    elif values.ndim != 1 or len(values) > len(times):
        raise ValueError(
            f"The instrument response has shape {values.shape}: it must lie on the decay's "
            f"{len(times)} times, or be a pair of its own times and values."
        )
    known = np.isfinite(values) & np.isfinite(times[: len(values)])
    times, firsts = np.unique(times[: len(values)][known], return_index=True)
    values = values[known][firsts]
    if len(values) < 3 or not values.max() > 0:
        raise ValueError("The instrument response needs three points or more, and a positive peak.")

    dark, scatter = _dark_level(values)
    lit = np.flatnonzero(uniform_filter1d(values - dark, 9) > max(scatter, 1e-7 * values.max()))
    # The pulse ends at the first long gap on either side of its peak.
    stretches = np.split(lit, np.flatnonzero(np.diff(lit) > 9) + 1)
    own = max(stretches, key=lambda stretch: np.sum(values[stretch] - dark))
    if not len(own):
        raise ValueError("The instrument response has no peak above its noise.")
    times, values = (v[own[0] : own[-1] + 1] for v in (times, values - dark))
    step = float(np.median(np.diff(times)))
    # The response and the decay are binned alike, so interpolation must add no blur of its own.
    curve = CubicSpline(np.r_[times[0] - step, times, times[-1] + step], np.pad(values, 1))
    fine = np.arange(times[0] - step, times[-1] + step, step / _FINER)
    shape = curve(fine).clip(0)
    return Pulse(float(fine[0]), step / _FINER, shape / shape.sum())


def _dark_level(values: Array) -> tuple[float, float]:
    """The mean and scatter far from the peak, if the record is long enough to show them."""
    recorded = np.trim_zeros(values)
    width, peak = np.count_nonzero(values > values.max() / 2), int(recorded.argmax())
    distance = np.arange(len(recorded)) - peak
    far = recorded[(distance < -4 * width) | (distance > 15 * width)]
    if len(far) < 20:
        return 0.0, 0.0
    parts = np.array_split(far, min(len(far) // 5, 15))
    level = float(np.median([part.mean() for part in parts]))
    return level, float(np.median([np.diff(part).std() for part in parts]) / np.sqrt(2))
