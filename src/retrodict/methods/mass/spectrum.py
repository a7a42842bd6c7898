"""A first look: the power of the mass at each scale, were it Gaussian and the galaxies even.

In a mode whose noise has power 1 the signal has s = sum of a exp(-k² width²), and the evidence is
the sum over modes of (power s / (1 + s) - ln(1 + s)) / 2.
"""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, half_spectrum_frequencies, rfft
from .view import View

_ROUNDS = 60


class Spectrum:
    def __init__(self, view: View, ellipticity: Array) -> None:
        self._view = view
        power = abs(rfft(view.score(ellipticity), 2)) ** 2 / view.weight_map.sum()
        down, across = half_spectrum_frequencies(view.shape)
        k = np.hypot(down, across).ravel()[1:]
        _, ring = np.unique(np.round(12 * np.log(k)), return_inverse=True)
        members = np.bincount(ring)
        self._k, self._power = (np.bincount(ring, v) / members for v in (k, power.ravel()[1:]))
        self._modes = members * view.area / k.size

    def fit(self, widths: Sequence[float]) -> tuple[Array, float]:
        """Each width's variance of mass a pixel, and the log evidence against no mass."""
        shapes = np.exp(-np.square(np.outer(widths, self._k)))
        amplitudes = np.ones(len(widths))
        for _ in range(_ROUNDS):
            total = 1 + amplitudes @ shapes
            seen = amplitudes * (shapes @ (self._modes * self._power / total**2))
            good = amplitudes * (shapes @ (self._modes / total))
            # The half keeps a field that the data do not ask for at about one good measurement.
            amplitudes *= (0.5 + seen) / (good + 0.5 * good / (0.5 + good) + 1e-300)
        signal = amplitudes @ shapes
        evidence = self._modes @ (self._power * signal / (1 + signal) - np.log1p(signal)) / 2
        return amplitudes / self._view.density, float(evidence)

    def best_width(self) -> float:
        ladder = self._view.widths
        return float(max(np.geomspace(ladder[0], ladder[-1], 12), key=lambda w: self.fit([w])[1]))
