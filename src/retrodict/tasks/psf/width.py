"""A PSF's width, by evidence.

The scene is taken for a Gaussian field whose power is a power law plus a constant, the constant
being that of points. A PSF cuts that spectrum off faster than any power law can, and the place of
the cut gives its width. The evidence is Whittle's, on tapered tiles.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...arrays import Array, half_spectrum_frequencies
from ..noise.colour import find_stopband
from ..noise.tiles import psf_power, tile_spectra

_TILE = {1: 256, 2: 64, 3: 24}
_PIXELS = 600_000
_MOST_FRAMES = 6
#: The width is sought within this factor of the one given.
RANGE = 2.5
# The most by which the width may be in doubt, as a share of it.
_MOST_DOUBT = 0.15
# The prior's deviation for a bend in the scene's spectrum: a change of slope in each e-fold.
_BEND = 0.5
_STEEPEST = 5.0


@dataclass(frozen=True)
class Stretch:
    factor: float
    #: As a share of the factor: the noise's part, and the change when the spectrum may bend.
    doubt: float

    @property
    def is_known(self) -> bool:
        return self.doubt < _MOST_DOUBT and abs(np.log(self.factor)) < 0.97 * np.log(RANGE)


def measure_stretch(frames: Sequence[Array], psf_at: Callable[[float], Array]) -> Stretch:
    """By how much to stretch the PSF of these frames. `psf_at` draws it at any stretch."""
    from scipy.optimize import least_squares

    ndim, one = frames[0].ndim, np.ones(())
    frames = frames[:: -(-len(frames) // _MOST_FRAMES)]
    found = [tile_spectra(frame, one, _TILE[ndim], _PIXELS // len(frames)) for frame in frames]
    every = [spectra for spectra in found if spectra and spectra.power.any()]
    if not every:
        return Stretch(1.0, np.inf)
    spectra, used = every[0], every[0].is_resolved
    power = np.concatenate([each.power for each in every])
    worth, observed = spectra.worth * len(power), power.mean(axis=0)[used]
    observed = np.maximum(observed / np.quantile(observed, 0.1), 1e-30)
    stopband = find_stopband(frames[0], one, psf_at(1 / RANGE**0.5))
    colour = stopband and stopband.colour()
    noise_shape = colour.power(spectra.frequencies)[used] if colour else np.ones(len(observed))

    grid = spectra.grid_for(psf_at(RANGE).shape)
    # A tile cannot tell apart the frequencies under its own first.
    squares = sum(k**2 for k in half_spectrum_frequencies(grid))
    log_frequency = np.log(squares + (np.pi / max(spectra.side)) ** 2) / 2 + 1
    transfers: dict[float, Array] = {}

    # Modes alike in direction and size are pooled, since a scene's own vary far more than chance.
    cells = sum(
        np.rint(np.sqrt(k[used] * 40)) * 100**axis for axis, k in enumerate(spectra.frequencies)
    )
    _, cell, members = np.unique(cells, return_inverse=True, return_counts=True)

    def misses(x: Array) -> Array:
        """Their squares sum to minus twice the log evidence, less a constant."""
        stretch, noise, points, field, slope, bend = np.r_[x, 0.0][:6]
        if stretch not in transfers:
            if len(transfers) > 3:
                transfers.clear()
            transfers[stretch] = psf_power(psf_at(np.exp(stretch)), grid)
        falling = -slope * log_frequency - bend * log_frequency.clip(-2) ** 2 / 2
        scene = np.exp(points) + np.exp(field + falling)
        model = spectra.expected(scene * transfers[stretch], grid)[used]
        ratio = np.bincount(cell, observed / (model + np.exp(noise) * noise_shape)) / members
        deviance = 2 * worth * members * (ratio - 1 - np.log(ratio))
        return np.r_[np.sign(ratio - 1) * np.sqrt(deviance.clip(0)), bend / _BEND]

    def best(start: Sequence[float]) -> Any:
        limit, top = np.log(RANGE), np.log(observed.max()) + 10
        bounds = np.array(
            [(-limit, limit), (-20, top), (-20, top), (-20, top), (0, _STEEPEST), (-3, 3)]
        )
        return least_squares(misses, start, bounds=bounds[: len(start)].T, ftol=1e-4, max_nfev=40)

    level = np.log(np.quantile(observed, 0.99))
    starts = ([stretch, 0, level - 3, level - 1, 2] for stretch in (-0.4, 0.4))
    plain = min(map(best, starts), key=lambda fit: fit.cost)
    bent = best([*plain.x, 0])
    # The errors are scaled to the scatter, since no real scene is quite an isotropic field.
    scatter = max(2 * bent.cost / max(len(members) - 6, 1), 1)
    own, others = bent.jac[:, 0], bent.jac[:, 1:]
    unshared = own - others @ np.linalg.lstsq(others, own, rcond=1e-4)[0]
    error = np.sqrt(scatter) / max(float(np.linalg.norm(unshared)), 1e-9)
    return Stretch(float(np.exp(plain.x[0])), float(np.hypot(error, bent.x[0] - plain.x[0])))
