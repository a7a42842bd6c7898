"""Ranges of multipoles, over which the channels' modes are brought to one beam and unit noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...arrays import Array
from ...operators.harmonics import Harmonics

#: Maps have arbitrary zero levels and dipoles, so nothing is learned from lower multipoles.
FIRST = 2
# A bin's width: as a share of its first multipole, and at most; and the fewest modes in one.
_GROWTH, _WIDEST, _FEWEST = 0.2, 80, 150
_BLIND = 1e-20
# The slope of the sky's power.
_RED = -2.5
# In ln of power: the fall in sensitivity that earns a needlet, and that after which none is added.
_FALL, _HOPELESS = 1.5, 12.0


@dataclass(frozen=True)
class Span:
    """Multipoles from `first`, each with a weight: 1 in a bin, or a needlet's window."""

    harmonics: Harmonics
    first: int
    window: Array

    @property
    def multipoles(self) -> slice:
        return slice(self.first, self.first + len(self.window))

    @property
    def modes(self) -> slice:
        starts = self.harmonics.starts
        return slice(starts[self.first], starts[self.multipoles.stop])

    @property
    def weights(self) -> Array:
        """Each multipole's share of the power of white modes under the window."""
        return np.asarray(self.harmonics.numbers[self.multipoles] * self.window**2)

    @property
    def count(self) -> float:
        return float(self.weights.sum())

    @property
    def independence(self) -> float:
        """The share of its modes that count when two red fields are compared."""
        power = np.arange(self.first, self.multipoles.stop) ** _RED
        return float((self.weights @ power) ** 2 / (self.weights @ power**2) / self.count)

    def mean(self, by_multipole: Array) -> Array:
        return np.asarray(by_multipole[..., self.multipoles] @ self.weights / self.count)

    def each_mode(self, values: Array) -> Array:
        """From values for its own multipoles."""
        return np.repeat(values, self.harmonics.numbers[self.multipoles], axis=-1)

    def whitening(self, beams: Array, noise: Array) -> tuple[Array, Array]:
        """Factors [channel, multipole], and each channel's gain on the sky once they are applied.

        The noise then has unit variance on average. Where a beam vanishes the gain does too, and
        nothing diverges.
        """
        root = np.sqrt(noise[:, self.multipoles])
        sensitivity = abs(beams[:, self.multipoles]).clip(_BLIND) / root
        gain = (sensitivity**-2 @ self.weights / self.count) ** -0.5
        sign = np.where(beams[:, self.multipoles] < 0, -1, 1)
        return sign * gain[:, None] / sensitivity / root, gain


def bins(harmonics: Harmonics) -> list[Span]:
    starts, edges = harmonics.starts, [FIRST]
    while (first := edges[-1]) <= harmonics.lmax:
        filled = int(np.searchsorted(starts, starts[first] + _FEWEST))
        edge = max(first + min(int(_GROWTH * first), _WIDEST), filled)
        is_last = edge > harmonics.lmax or starts[-1] - starts[edge] < _FEWEST
        edges.append(harmonics.lmax + 1 if is_last else edge)
    return [Span(harmonics, a, np.ones(b - a)) for a, b in pairwise(edges)]


def by_multipole(spans: Sequence[Span], values: Sequence[float]) -> Array:
    """From a value for each bin. The first serves for the multipoles below it."""
    return np.repeat(values, np.diff([0, *(span.multipoles.stop for span in spans)]))


def needlets(harmonics: Harmonics, beams: Array, noise: Array) -> list[Span]:
    """Overlapping windows whose squares add up to one.

    Their peaks are an octave apart, or closer where the channels' combined sensitivity falls fast.
    """
    lowest = min(int(np.searchsorted(harmonics.starts, 2 * _FEWEST)), harmonics.lmax)
    sensitivity = np.log(np.sum(beams**2 / noise, axis=0).clip(1e-300))
    fall = (sensitivity.max() - np.minimum.accumulate(sensitivity)).clip(max=_HOPELESS)
    place = np.log2(np.arange(harmonics.lmax + 1).clip(lowest) / lowest) + fall / _FALL
    place -= place[0]
    count, spans = round(place[-1]), []
    place *= count / (place[-1] or 1)
    for index in range(count + 1):
        if len(inside := FIRST + np.flatnonzero(abs(place[FIRST:] - index) < 1)):
            window = np.cos(np.pi / 2 * (place[inside] - index))
            spans.append(Span(harmonics, int(inside[0]), window))
    return [span for span in spans if span.count]
