"""The CMB under foregrounds whose covariance varies over the sky.

In each needlet band, pixels are sorted into classes by how bright the foregrounds are round them.
Each class has a Wiener filter of its own for the combinations of channels that hold no CMB, and
what that finds is taken off the noise-weighted map.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, thinned
from ...operators.harmonics import Harmonics
from .bands import Span
from .powers import Mixing, Subtraction

# The most classes by the first guide and by the second, and the fewest modes in a class.
_CLASSES, _FEWEST = (8, 3), 150
# Above 1, the bright classes are the smaller.
_SKEW = 1.5
# Brightness is judged over 1 / (this x the band's greatest multipole) radians.
_LOCAL = 0.2


@dataclass(frozen=True)
class Cleaned:
    span: Span
    #: Scalar harmonics on the band's own grid, and there the power of the modes' error.
    grid: Harmonics
    variance: Array

    def mapped(self, modes: Array) -> Array:
        return _mapped(self.grid, self.span, modes)

    def analysed(self, image: Array) -> Array:
        return self.grid.analyse(image.reshape(self.grid.output_shape))[self.span.modes]


def cleaned(
    span: Span,
    white: Array,
    mixing: Mixing,
    guides: Sequence[Array],
    level: Array | None,
    *,
    is_mixed: bool,
) -> tuple[Array, Cleaned]:
    """The CMB's modes, under the window once.

    `white` is [channel, mode]. The `guides` are the first modes of two maps of brightness, and
    `level` of the noise's relative variance, which is zero in a mask. If the CMB `is_mixed`
    with the foregrounds by its edges, a likeness of the two is no sign of wrong spectra.
    """
    grid = span.harmonics.up_to(span.multipoles.stop - 1, coarse=True)
    share, scale = grid.areas, _LOCAL * grid.lmax
    unit, window = (share.sum() / span.count) ** 0.5, span.each_mode(span.window)
    share /= share.sum()
    blind, best = mixing.directions.T @ white, mixing.towards_cmb @ white * window
    blind *= unit * window
    # Along its own axes, each direction has the whole of single precision to itself.
    axes = np.linalg.eigh(blind @ blind.T).eigenvectors
    maps = np.array([_mapped(grid, span, axis @ blind) for axis in axes.T])
    mixing, uncleaned = mixing.turned(axes), _mapped(grid, span, unit * best)
    del blind

    noise = np.ones(len(share), np.float32)
    if level is not None:
        noise = grid.blurred(level, scale).ravel().clip(0.05)
    orders = [grid.blurred(guide, scale).ravel() for guide in guides]
    found, variance = np.zeros((2, len(share)), np.float32)
    for pixels in _classes(orders, share, int(span.count / _FEWEST)):
        own, weight = maps[:, pixels].astype(float), share[pixels] / noise[pixels].clip(0.5)
        seen = weight @ noise[pixels]
        one = Subtraction(mixing, (own * weight) @ own.T / seen, span.count * seen)
        left = uncleaned[pixels] - one.weights @ own
        missed = one.missed(
            own @ (weight * left) / seen, weight @ left**2 / seen, span.independence
        )
        found[pixels] = (one.weights + missed * (not is_mixed)) @ own
        variance[pixels] = one.variance * noise[pixels]
    band = Cleaned(span, grid, variance / np.float64(mixing.gain) ** 2)
    modes = best - band.analysed(found) / unit
    return modes / mixing.gain, band


def _classes(orders: Sequence[Array], share: Array, most: int) -> list[Array]:
    second = int(np.clip(most // _CLASSES[0], 1, _CLASSES[1]))
    classes = [np.arange(len(share))]
    for order, number in zip(orders, (np.clip(most, 1, _CLASSES[0]), second), strict=True):
        cuts, parted = (np.arange(1, number) / number) ** _SKEW, []
        for pixels in classes:
            some = thinned(pixels, 20_000)
            edges = np.quantile(
                order[some], 1 - cuts[::-1], weights=share[some], method="inverted_cdf"
            )
            rank = np.searchsorted(edges, order[pixels])
            parted += [pixels[rank == index] for index in range(number)]
        classes = [pixels for pixels in parted if len(pixels)]
    return classes


def _mapped(grid: Harmonics, span: Span, modes: Array) -> Array:
    whole = np.zeros(grid.input_shape, np.float32)
    whole[span.modes] = modes
    return grid.apply(whole).ravel()
