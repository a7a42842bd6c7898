"""A PSF's width, by evidence.

The scene is taken for a sum of Gaussian fields whose spectra end as power laws: flat for points,
falling for edges and textures. A PSF cuts off that sum faster than any of them can, and the place
of the cut gives its width. The evidence is Whittle's, on tapered tiles.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, half_spectrum_frequencies
from ..noise.colour import find_stopband
from ..noise.tiles import psf_power, tile_spectra

_TILE = {1: 256, 2: 64, 3: 24}
_PIXELS = 600_000
_MOST_FRAMES = 6
#: The width is sought within this factor of the one given.
RANGE = 2.5
# The data cannot tell the width if they allow a range of this ratio.
_VAGUE = 1.55
# Each field's power is (k² + knee²) ** (-slope / 2), with k in radians a pixel.
_FIELDS = ((0, 0), (0, 2), (0, 3), (0, 4), (0.15, 4), (0.3, 4), (0.6, 4))
# No real scene's spectrum is smoother than this, as a share of it.
_ROUGHNESS = 0.05


@dataclass(frozen=True)
class Stretch:
    #: At the narrow end of one sigma, since the scene's own smoothness can only add to the width.
    factor: float
    #: What the data allow at two sigma.
    least: float
    most: float


def measure_stretch(frames: Sequence[Array], psf_at: Callable[[float], Array]) -> Stretch | None:
    """By how much to stretch these frames' PSF, which `psf_at` draws; None if they cannot tell."""
    from scipy.interpolate import CubicSpline

    weighed = _evidence(frames[:: -(-len(frames) // _MOST_FRAMES)], psf_at)
    if weighed is None:
        return None
    deviance, freedom = weighed
    logs = np.linspace(-np.log(RANGE), np.log(RANGE), 13)
    values = [deviance(np.exp(place)) for place in logs]
    closer = logs[np.argmin(values)] + np.array([-3, -2, -1, 1, 2, 3]) * (logs[1] - logs[0]) / 4
    values += [deviance(np.exp(place)) for place in closer]
    order = np.argsort(logs := np.r_[logs, closer])
    places = np.linspace(logs.min(), logs.max(), 2000)
    curve = np.exp(CubicSpline(logs[order], np.log1p(values)[order])(places)) - 1
    # Where even the best width fits badly, the errors are scaled to match.
    excess = (curve - curve.min()) / max(curve.min() / freedom, 1)
    likely, allowed = (np.exp(places[excess <= sigmas**2]) for sigmas in (1, 2))
    if not 1.01 / RANGE < allowed[0] <= allowed[-1] < min(RANGE / 1.01, _VAGUE * allowed[0]):
        return None
    return Stretch(float(likely[0]), float(allowed[0]), float(allowed[-1]))


def _evidence(
    frames: Sequence[Array], psf_at: Callable[[float], Array]
) -> tuple[Callable[[float], float], int] | None:
    """Minus twice the log evidence of a stretch, less a constant; and its degrees of freedom."""
    from scipy.optimize import nnls

    one = np.ones(())
    found = [tile_spectra(f, one, _TILE[f.ndim], _PIXELS // len(frames)) for f in frames]
    every = [spectra for spectra in found if spectra and spectra.power.any()]
    if not every:
        return None
    spectra, used = every[0], every[0].is_resolved
    power = np.concatenate([each.power for each in every])
    stopband = find_stopband(frames[0], one, psf_at(RANGE**-0.5))
    colour = stopband.colour() if stopband else None
    noise = colour.power(spectra.frequencies) if colour else np.ones(used.shape)

    grid = spectra.grid_for(psf_at(1.2 * RANGE).shape)
    # A tile cannot tell apart the frequencies under its own first.
    squares = sum(k**2 for k in half_spectrum_frequencies(grid)) + (np.pi / max(spectra.side)) ** 2
    fields = [(squares + knee**2) ** (-slope / 2) for knee, slope in _FIELDS]

    # Modes alike in frequency and in the PSF's power are pooled, which evens out directions.
    passed = spectra.expected(psf_power(psf_at(1), grid), grid)[used]
    rings = np.rint(12 * np.log(np.linalg.norm(spectra.frequencies, axis=0)[used]))
    bands = np.rint(np.log(passed + 1e-6) / 2)
    _, cell, members = np.unique(100 * rings + bands, return_inverse=True, return_counts=True)
    if len(members) < 2 * len(_FIELDS):
        return None

    def pooled(values: Array) -> Array:
        return np.bincount(cell, values[used]) / members

    observed = pooled(power.mean(axis=0))
    errors = np.hypot((spectra.worth * len(power) * members) ** -0.5, _ROUGHNESS)

    def deviance(stretch: float) -> float:
        transfer = psf_power(psf_at(stretch), grid)
        parts = [noise, *(spectra.expected(field * transfer, grid) for field in fields)]
        design = np.column_stack([pooled(part) for part in parts]) / observed[:, None]
        design /= design.max(axis=0)
        model = np.ones(len(observed))
        for _ in range(6):  # Fisher scoring, with no power negative
            weights = 1 / (errors * model)
            fitted = design @ nnls(design * weights[:, None], weights, maxiter=500)[0]
            model = np.sqrt(model * fitted.clip(1e-9))
        ratio = 1 / fitted.clip(1e-9)
        return float(np.sum(2 * (ratio - 1 - np.log(ratio)) / errors**2))

    return deviance, len(members) - 4
