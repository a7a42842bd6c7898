"""The spectrum of noise that resampling has correlated.

Resampling acts along each axis in turn, so the noise's spectrum is a product over the axes. Each
factor can then be read, down to zero frequency, from modes that are too fine along some other axis
for the PSF to have passed the scene.
"""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from .tiles import Spectra, psf_power, tile_spectra

_TILE = {1: 64, 2: 32, 3: 20}
_PIXELS = 250_000
# Radians a pixel. A line has no other axis to look along, so it must use coarser modes.
_FINE = {1: 0.25 * np.pi, 2: 0.6 * np.pi, 3: 0.6 * np.pi}
# The share of a mode's power that may be the scene's.
_MOST_LEAK = 0.2
# The prior's deviations for the terms of a factor's logarithm, which `_terms` lists.
_TERMS = np.array([3.0, 2.0, 1.5, 1.5])
_LEAST_CORRELATION = 0.08
_SIGNIFICANCE = 4.0
#: Where each axis's factor is tabulated, in radians a pixel.
FREQUENCIES = np.pi * (np.arange(64) + 0.5) / 64


@dataclass(frozen=True)
class Colour:
    #: The deviation of white noise with the same power on large scales, over the given errors.
    level: float
    #: For each axis, the power at `FREQUENCIES` over that at zero.
    factors: Array

    @property
    def rms(self) -> float:
        """One datum's deviation, over the given errors."""
        return self.level * float(np.sqrt(self.factors.mean(axis=1).prod()))

    @property
    def correlations(self) -> Array:
        """Between neighbours, along each axis."""
        return self.factors @ np.cos(FREQUENCIES) / self.factors.sum(axis=1)

    def power(self, frequencies: list[Array]) -> Array:
        """Over the power at zero frequency."""
        lines = zip(frequencies, self.factors, strict=True)
        return np.prod([np.interp(k, FREQUENCIES, factor) for k, factor in lines], axis=0)


@dataclass(frozen=True)
class Stopband:
    """The data's quieter tiles, and the most that a scene seen through the PSF could give them."""

    spectra: Spectra
    #: Mean power in each mode, and the number of tiles behind it.
    power: Array
    count: int
    leak: Array

    def colour(self) -> Colour | None:
        """None unless the noise is plainly correlated, alike all over the frame."""
        spectra = self.spectra
        axes = [axis for axis, n in enumerate(spectra.side) if n > 1]
        is_fine = np.max(spectra.frequencies, axis=0) >= _FINE[len(axes)]
        power, leak = self.power[is_fine], self.leak[is_fine]
        design = np.column_stack(
            [np.ones(len(power)), *(_terms(spectra.frequencies[a][is_fine]) for a in axes)]
        )
        worth = spectra.worth * self.count
        prior = np.diag(np.r_[1e-6, np.tile(_TERMS**-2, len(axes))])
        logs = np.log(power)
        terms = np.linalg.solve(design.T @ design + prior, design.T @ logs)
        for _ in range(10):  # Fisher scoring of Whittle's likelihood
            model = np.exp(design @ terms)
            # Rows, columns and flicker leave spikes that belong to neither scene nor resampling.
            used = (leak < _MOST_LEAK * model) & (power < (2 + 10 / self.count**0.5) * model)
            if used.mean() < 0.25:
                return None
            ratio, rows = power[used] / model[used], design[used]
            covariance = np.linalg.inv(worth * rows.T @ rows + prior)
            terms += covariance @ (worth * rows.T @ (ratio - 1) - prior @ terms)

        factors, level = np.ones((len(spectra.side), len(FREQUENCIES))), terms[0]
        tilt = np.cos(FREQUENCIES) @ _terms(FREQUENCIES) / len(FREQUENCIES)
        for index, axis in enumerate(axes):
            own = slice(1 + len(_TERMS) * index, 1 + len(_TERMS) * (index + 1))
            factor = np.exp(_terms(FREQUENCIES) @ terms[own])
            doubt = np.sqrt(tilt @ covariance[own, own] @ tilt)
            if tilt @ terms[own] > max(_LEAST_CORRELATION, _SIGNIFICANCE * doubt):
                factors[axis] = factor
            else:
                level += np.log(factor.mean())
        colour = Colour(float(np.exp(level / 2)), factors)
        if (factors == 1).all() or covariance[0, 0] > 0.6**2:
            return None

        # A scene that is sharper than its PSF says would pass for noise, but it is uneven, it is no
        # product over the axes, and it is not what the coarse modes of the quiet tiles show.
        each = np.mean(spectra.power[:, is_fine][:, used] / model[used], axis=1)
        low, high = np.quantile(each, [0.15, 0.75])
        is_even = high < low * (1.5 + 4 / np.sqrt(spectra.worth * used.sum()))
        fits = np.mean((ratio - 1) ** 2) < 0.1 + 3 / self.count
        coarse = ~is_fine & spectra.is_resolved
        expected = colour.level**2 * colour.power(spectra.frequencies)
        has_room = np.mean(self.power[coarse] / expected[coarse]) > 0.6 if coarse.any() else True
        return colour if is_even and fits and has_room else None


def find_stopband(data: Array, sigma: Array, psf: Array) -> Stopband | None:
    """None if the data are too few, or too full of holes, to show a spectrum."""
    spectra = tile_spectra(data, sigma, _TILE[data.ndim], _PIXELS)
    if spectra is None:
        return None
    radius = np.linalg.norm(spectra.frequencies, axis=0)
    is_coarse = radius < 0.3 * np.pi
    coarse, fine = (
        spectra.power[:, part].mean(axis=1) for part in (is_coarse, radius > 0.6 * np.pi)
    )
    # Padding has no noise, and a hot pixel would whiten its tile.
    plain = np.flatnonzero((fine > 1e-3 * np.median(fine)) & (fine < 4 * np.median(fine)))
    if len(plain) < 4:
        return None
    quiet = plain[np.argsort(coarse[plain])[: max(len(plain) // 2, min(len(plain), 16))]]
    power = spectra.power[quiet].mean(axis=0)
    if not power.all():
        return None

    grid = spectra.grid_for(psf.shape)
    passed = spectra.expected(psf_power(psf, grid), grid)
    # No scene has more power at finer scales, so each ring bounds all the rings beyond it.
    ring, resolved = (radius * 8 / np.pi).astype(int), spectra.is_resolved
    seen, through = (
        np.bincount(ring[resolved], p[resolved], ring.max() + 1) for p in (power, passed)
    )
    scene = np.divide(seen, through, np.full(len(seen), 1e30 * power.max()), where=through > 0)
    leak = passed * np.minimum.accumulate(scene)[ring]
    return Stopband(
        Spectra(spectra.power[plain], spectra.side, spectra.worth), power, len(quiet), leak
    )


def _terms(frequencies: Array) -> Array:
    """All vanish at zero frequency. The second is the near zero of linear interpolation."""
    u = np.sin(frequencies / 2) ** 2
    return np.column_stack([u, np.log(1 - 0.99 * u), u**2, u**6])
