"""What an exponential of any rate looks like, at any time after the flash."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from ...arrays import Array
from ...atoms.footprints import Footprints, tabulate_dense
from .pulse import Pulse

_TOLERANCE = 1e-9
# The growth of the delays at which exponentials are tabulated.
_GROWTH = 0.03
# Over such a share of the step between those, a curve is straight to a part in a million.
_STRAIGHT, _FEWEST = 0.1, 100


class Kernel:
    """Tabulated once against ln(rate) and delay, so that it serves any times, shift and curve."""

    def __init__(
        self, rates: tuple[float, float], span: float, pulse: Pulse | None, period: float | None
    ) -> None:
        """`span` is the longest delay that will be asked for."""
        self.pulse, self._period = pulse, period
        self._lead = np.zeros(1) if pulse is None else pulse.times - pulse.start
        if period is not None and not self._lead[-1] < period < np.inf:
            raise ValueError(
                f"The period must be longer than the instrument response, which lasts "
                f"{self._lead[-1]:.3g}; not {period}."
            )
        reach = (period or span) * rates[1]
        steps = np.arange(1, np.log1p(reach) / _GROWTH + 8)
        self._tail = np.expm1(_GROWTH * steps) / rates[1]
        delays = np.r_[self._lead, self._lead[-1] + self._tail]
        self._table = tabulate_dense(self._curves, np.log([rates]), delays.shape, _TOLERANCE)
        self._delays = delays
        self._basis = make_interp_spline(delays, self._table.basis, k=5)

    def at(self, times: Array, shift: float, *, as_slopes: bool = False) -> Footprints:
        """With the flash, or the instrument response, `shift` late; or the slope in `shift`."""
        delays = self._since(times, shift)
        values = -self._basis(delays.clip(0), 1) if as_slopes else self._basis(delays.clip(0))
        values[delays < 0] = 0
        return replace(self._table, shape=times.shape, basis=values)

    def curve(self, times: Array, shift: float, weights: Array) -> Array:
        """`at(times, shift).basis @ weights`, without that matrix."""
        delays, basis = self._since(times, shift), self._basis
        return BSpline(basis.t, basis.c @ weights, basis.k)(delays.clip(0)) * (delays >= 0)

    def stretches(self, times: Array, shift: float) -> Array:
        """For rising times, where each stretch starts over which every footprint is straight."""
        steps = np.arange(len(self._delays)) / _STRAIGHT
        labels = np.floor(np.interp(self._since(times, shift), self._delays, steps, left=-1))
        # No stretch may skip a period, or be more than a small part of the record.
        parts = (times - times[0]) // (min(self._period or np.inf, np.ptp(times)) / _FEWEST)
        return np.flatnonzero(np.r_[True, (np.diff(labels) != 0) | (np.diff(parts) != 0)])

    def _since(self, times: Array, shift: float) -> Array:
        delays = times - shift - (self.pulse.start if self.pulse else 0)
        return delays % self._period if self._period else delays

    def _curves(self, log_rates: Array) -> Array:
        rates = np.exp(log_rates)
        during = np.ones_like(rates) if self.pulse is None else _convolved(self.pulse, rates)
        last = during[:, -1:]
        curves = np.hstack([during, last * np.exp(-rates * self._tail)])
        if self._period:  # every earlier flash has left its tail
            since = self._period + np.r_[self._lead - self._lead[-1], self._tail]
            curves += last * np.exp(-rates * since) / -np.expm1(-rates * self._period)
        return curves


def _convolved(pulse: Pulse, rates: Array) -> Array:
    """[rate, time], exactly for a pulse that is straight between its points."""
    z = rates[:, 0] * pulse.step
    whole = -np.expm1(-z) / z
    # The closed form cancels where the decay within a step is slight.
    early = np.where(z < 1e-3, 1 / 2 - z / 3 + z**2 / 8, (whole - np.exp(-z)) / z)
    curves, kept = np.zeros((len(pulse.values), len(z))), np.exp(-z)
    gains = np.outer(pulse.values[:-1], early) + np.outer(pulse.values[1:], whole - early)
    for index, gain in enumerate(gains):
        curves[index + 1] = kept * curves[index] + gain
    return curves.T
