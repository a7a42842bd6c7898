"""One map of the sphere with its mask, noise, beam and spectrum, ready for the Wiener filter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...arrays import Array, as_real, quotient
from ...inference.infer import refutes
from ...inference.masked import MaskedFit
from ...io.healpix import is_unseen, nside_of
from ...operators.harmonics import Sphere
from .instrument import Beam, positive
from .maps import as_sky_map, companion, left_out, pixels_of
from .pixels import Flat, Healpix, Pixels
from .sizes import require_filter
from .spikes import find_spikes
from .units import ARCMIN

# Multipoles with less signal-to-noise power than this are left out, unless `lmax` asks for them.
_FAINT = 1e-3
# On the noise as given. Data that ask for more show a wrong unit or model, not wrong noise.
_LEAST_SCALE, _MOST_SCALE = 0.1, 10.0
_MOST_ROUNDS = 4


@dataclass(frozen=True)
class MaskedSky:
    """Maps are flat, ring after ring."""

    pixels: Pixels
    sphere: Sphere
    #: Zero where the weight is.
    data: Array
    weight: Array
    #: In the user's layout.
    outliers: Array
    #: By multipole: the sky's rms, and what the beam and the pixels pass of it.
    amplitude: Array
    transfer: Array
    #: The variance that the sky has beyond lmax, over that of the deepest pixels' noise.
    unresolved: float

    def inward(self, image: Array) -> Array:
        return self.pixels.inward(image).ravel()

    def outward(self, image: Array) -> Array:
        return self.pixels.outward(image.reshape(self.pixels.shape))


def describe(
    given: Any,
    spectrum: Any,
    *,
    fwhm: Any,
    depth: Any,
    sigma: Any,
    mask: Any,
    keep: Any,
    lmax: int | None,
    nest: bool | None,
    pixel_window: bool,
    fit_dipole: bool,
) -> MaskedSky:
    sky = as_sky_map(given, "map")
    require_filter(sky.values.size)
    pixels, grid = _grid(sky, nest)
    if fwhm is None and sky.fwhm is None:
        raise ValueError("Give the beam's `fwhm` in arcminutes, or 0 if there is none.")
    beam, power = Beam.of(sky.fwhm if fwhm is None else fwhm), _power(spectrum, fit_dipole)
    weight = _weight(depth, sigma, pixels, grid)
    gaps = left_out(mask, keep, pixels) | is_unseen(sky.values)
    gaps |= pixels.outward(weight.reshape(pixels.shape) == 0)
    outliers = np.zeros(pixels.shape, bool)
    outliers.flat[find_spikes([sky.values], gaps, pixels)] = True
    weight[pixels.inward(gaps | outliers).ravel()] = 0
    if np.count_nonzero(weight) <= 4 * fit_dipole:
        raise ValueError(
            f"Only {np.count_nonzero(weight)} pixels are left. `mask` is true on what is left out, "
            "and `keep` on what is used."
        )

    known = int(min(len(power) - 1, beam.known_to))
    transfer = beam.transfer(known)
    if pixel_window and isinstance(pixels, Healpix):
        transfer = transfer * pixels.window(known)
    seen, most = power[: known + 1] * transfer**2, min(known, grid.lmax)
    if lmax is None:
        is_seen = seen[: most + 1] * (weight / grid.areas).max() > _FAINT
        lmax = int(np.flatnonzero(is_seen).max(initial=2))
    if not (isinstance(lmax, int | np.integer) and 2 <= lmax <= most):
        raise ValueError(
            f"`lmax` must be a whole number from 2 to {most}, which is as far as the pixels, "
            f"the spectrum and the beam go, not {lmax!r}."
        )
    if not seen[: lmax + 1].any():
        raise ValueError(f"The spectrum has no power that the beam passes, up to l = {lmax}.")
    beyond = (seen * (2 * np.arange(known + 1) + 1))[lmax + 1 :].sum() / (4 * np.pi)
    return MaskedSky(
        pixels,
        grid.up_to(int(lmax)),
        np.where(weight > 0, pixels.inward(sky.values).ravel().astype(float), 0),
        weight,
        outliers,
        np.sqrt(power[: lmax + 1]),
        transfer[: lmax + 1],
        float(beyond * np.average(weight, weights=weight)),
    )


def with_noise_scaled(
    sky: MaskedSky, fit: MaskedFit, fit_to: Callable[[MaskedSky], MaskedFit]
) -> tuple[MaskedFit, float]:
    """The fit under noise that the data do not refute, and the factor on the noise as given."""
    count, scale = int(np.count_nonzero(sky.weight)), 1.0
    # G costs solves. This sum has a degree of freedom for each datum, whatever G is.
    if not refutes(fit.chi2 - 2 * fit.entropy, count, count):
        return fit, scale
    for _ in range(_MOST_ROUNDS):
        if not fit.solved.converged or scale == _LEAST_SCALE:
            break
        # A fit that follows nearly every datum says nothing of their noise.
        freedom = count - fit.good.value
        if freedom < count / 10 or not refutes(fit.chi2, freedom, count):
            break
        if (wanted := scale * (fit.chi2 / freedom) ** 0.5) > _MOST_SCALE:
            break
        scale = max(wanted, _LEAST_SCALE)
        fit = fit_to(replace(sky, weight=sky.weight / scale**2))
    return fit, scale


def _grid(sky: Any, nest: bool | None) -> tuple[Pixels, Sphere]:
    """The sphere has the greatest band limit that the pixels allow."""
    shape = sky.values.shape
    if len(shape) == 1 and nside_of(shape[0]) > 1:
        pixels = pixels_of([sky], None, nest, periodic=False, fwhm=0)
        return pixels, Sphere.healpix(nside_of(shape[0]), pixels.multipoles[1])
    is_grid = len(shape) == 2 and shape[0] > 3 and shape[1] >= 2 * shape[0] - 1
    if not is_grid or sky.pixel:
        raise ValueError(
            f"A map of shape {shape} is neither HEALPix's [pixel], of temperature alone, nor a "
            "Gauss-Legendre grid [ring, column] of n rings and at least 2n - 1 columns."
        )
    if nest:
        raise ValueError("`nest` is for HEALPix maps, but this is a Gauss-Legendre grid.")
    # Only the layout is taken from the first, and it is that of an image with no margin.
    return Flat(shape, 1, shape), Sphere.gauss_legendre(shape[0] - 1, columns=shape[1])


def _power(spectrum: Any, fit_dipole: bool) -> Array:
    power = as_real(spectrum, "spectrum")
    if power.ndim != 1 or len(power) < 3:
        raise ValueError(
            f"The spectrum must hold C_l for l = 0, 1, 2 and so on, but it has shape {power.shape}."
        )
    if fit_dipole:
        power[:2] = 0
    if len(faults := np.flatnonzero(~(np.isfinite(power) & (power >= 0)))):
        raise ValueError(
            f"The spectrum must be finite and not negative, but it is {power[faults[0]]:g} "
            f"at l = {faults[0]}."
        )
    return power


def _weight(depth: Any, sigma: Any, pixels: Pixels, grid: Sphere) -> Array:
    """Each pixel's inverse variance, and zero where its noise is zero or unknown."""
    if (depth is None) == (sigma is None):
        raise ValueError("Give the noise as either `depth` or `sigma`, and not as both.")
    name, given = ("sigma", sigma) if depth is None else ("depth", depth)
    if isinstance(given, int | float | np.number) or getattr(given, "ndim", 1) == 0:
        noise = np.full(grid.output_shape, positive(given, name))
    else:
        noise = pixels.inward(companion(given, pixels, name)).ravel().astype(float)
    noise[is_unseen(noise)] = 0
    if (noise < 0).any():
        raise ValueError(f"The {name} is negative in {np.count_nonzero(noise < 0)} pixels.")
    variance = noise**2 if depth is None else (noise * ARCMIN) ** 2 / grid.areas
    return quotient(1, variance)
