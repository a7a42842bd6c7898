"""A signal's power spectrum, learned by evidence."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..arrays import Array, beside, cosine_frequencies, in_blocks, to_host
from .glance import Glance

_KNOTS_PER_OCTAVE = 1.5
# The prior's deviation for a change of logarithmic slope from one knot to the next.
_BEND = 0.5


@dataclass(frozen=True)
class Spectrum:
    """Power against cycles a pixel. Its logarithm is linear between knots in ln frequency."""

    knots: Array
    heights: Array

    def __call__(self, frequency: Array) -> Array:
        line = beside(self.knots, frequency), beside(self.heights, frequency)

        def block(frequency: Array, power: Array) -> None:
            np.exp(np.interp(np.log(np.maximum(frequency, 1e-300)), *line), out=power)

        in_blocks(block, frequency, power := np.empty_like(frequency))
        return power


def radial_frequency(frequencies: list[Array]) -> Array:
    """Cycles a pixel."""
    squares = reduce(np.add, ((k / (2 * np.pi)) ** 2 for k in frequencies))
    return np.sqrt(squares, out=squares)


def learn_spectrum(glance: Glance) -> Spectrum:
    """Power against frequency: a falling power law whose slope bends smoothly.

    It maximises Whittle's form of the evidence, in which the data's modes are independent.
    """
    from scipy.optimize import minimize

    observed, noise = glance.spectrum
    frequency = radial_frequency(cosine_frequencies(glance.blur.field)).ravel()[1:]
    first, last = np.log(2 * frequency.min()), np.log(2 * frequency.max())
    knots = np.linspace(first, last, 2 + int(_KNOTS_PER_OCTAVE * (last - first) / np.log(2)))
    frames = glance.image.size / observed.size

    # Modes alike in frequency and in the PSF's power enter only through their mean.
    transfer = to_host(glance.power).ravel()[1:].astype(float)
    bands = np.rint(20 * np.log(frequency)) * 1000 + np.rint(-5 * np.log(transfer + 1e-20))
    _, group, counts = np.unique(bands, return_inverse=True, return_counts=True)
    place, transfer, power = (
        np.bincount(group, values) / counts
        for values in (np.log(frequency), transfer, observed.ravel()[1:] / noise)
    )

    def ramps(log_frequency: Array) -> Array:
        return np.clip(log_frequency[:, None], knots[:-1], knots[1:]) - knots[:-1]

    design = np.column_stack([np.ones_like(place), ramps(place)])

    def cost(level_and_slopes: Array) -> tuple[float, Array]:
        signal = transfer * np.exp(design @ level_and_slopes)
        total = signal + 1
        bends = np.diff(level_and_slopes[1:]) / _BEND
        value = frames * counts @ (power / total + np.log(total)) + bends @ bends
        gradient = design.T @ (frames * counts * (1 - power / total) * signal / total)
        gradient[1:] -= 2 * np.diff(bends, prepend=0, append=0) / _BEND
        return value / 2, gradient / 2

    level = np.log(power[place <= knots[1]].mean() + 1)
    start = np.r_[level, np.full(len(knots) - 1, -2.0)]
    bounds = [(level - 40, level + 40), *[(-12, 0)] * (len(knots) - 1)]
    found = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    heights = np.log(noise) + found[0] + ramps(knots) @ found[1:]
    return Spectrum(knots, heights)
