"""From images as they come to a likelihood: the kind of noise, its size, and what to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..arrays import Array
from ..inference.infer import scale_note
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..likelihoods.base import usable
from .noise import looks_like_counts, measure_noise
from .outliers import find_outliers

Noise = Literal["auto", "gaussian", "poisson"]

# Noise-free data are given this much, against their own scatter: no real PSF is known better.
_LEAST_NOISE = 3e-4


@dataclass(frozen=True)
class Exposure:
    """One real image of one channel, with data = exposure * (psf * signal) + background + noise."""

    data: Array
    psf: Array
    sigma: Array | None
    mask: Array
    background: Array
    exposure: Array

    def valid_data(self) -> Array:
        """With NaN for all that is missing."""
        positive = [self.exposure] if self.sigma is None else [self.exposure, self.sigma]
        finite = map(np.isfinite, [self.data, self.background, *positive])
        valid = usable(self.mask, self.data.shape, *finite, *(values > 0 for values in positive))
        return np.where(valid, self.data, np.nan)


@dataclass(frozen=True)
class Screened:
    likelihood: Likelihood
    missing: Array
    outliers: Array
    #: The factor on the given errors, or the error itself if none was given.
    noise_scale: float
    notes: tuple[str, ...]


def choose_noise(exposures: Sequence[Exposure], noise: Noise) -> Noise:
    has_sigma = any(one.sigma is not None for one in exposures)
    if noise == "poisson" and has_sigma:
        raise ValueError("Poisson noise takes no sigma: the counts set their own errors.")
    if noise != "auto":
        return noise
    is_counts = not has_sigma and all(looks_like_counts(one.valid_data()) for one in exposures)
    return "poisson" if is_counts else "gaussian"


def screen(
    exposures: Sequence[Exposure], noise: Noise, *, find_bad: bool, fit_scale: bool
) -> Screened:
    """Several exposures gain a first axis."""
    missing, outliers, sigmas, scales, notes = [], [], [], [], []
    for one in exposures:
        data, sigma = one.valid_data(), None
        if noise == "gaussian":
            data = data - one.background
            sigma, scale = _errors(data, one, notes, fit_scale=fit_scale)
            sigmas.append(sigma / np.where(one.exposure > 0, one.exposure, 1))
            scales.append(scale)
        missing.append(np.isnan(data))
        outliers.append(
            find_outliers(data, sigma, one.psf) if find_bad else np.zeros_like(missing[0])
        )

    def together(maps: Sequence[Array]) -> Array:
        return (
            maps[0] if len(maps) == 1 else np.stack([np.broadcast_to(m, data.shape) for m in maps])
        )

    left_out = together(missing) | together(outliers)
    values, background, exposure = (
        together([getattr(one, name) for one in exposures])
        for name in ("data", "background", "exposure")
    )
    likelihood: Likelihood
    if noise == "poisson":
        likelihood = PoissonNoise(values, background, exposure, mask=left_out)
    else:
        signal = np.where(left_out, 0, values) - np.where(left_out, 0, background)
        np.divide(signal, exposure, signal, where=~left_out)
        likelihood = GaussianNoise(signal, together(sigmas), mask=left_out, fit_scale=False)
    scale = float(np.exp(np.mean(np.log(scales)))) if scales else 1.0
    return Screened(likelihood, together(missing), together(outliers), scale, tuple(notes))


def _errors(
    data: Array, one: Exposure, notes: list[str], *, fit_scale: bool
) -> tuple[Array, float]:
    given = np.ones(()) if one.sigma is None else one.sigma
    if one.sigma is not None and not fit_scale:
        return given, 1.0
    level = measure_noise(data, given, one.psf)
    if level is not None and level.correlation:
        notes.append(
            f"Neighbouring pixels' noise is correlated ({level.correlation:.2f}). It was treated as "
            "white noise of the same power on large scales."
        )
    finite = data[np.isfinite(data)][:: max(1, data.size // 100_000) | 1]
    # Quantiles, so that an outlier cannot set the floor.
    low, high = np.quantile(finite, [0.001, 0.999], method="nearest")
    floor = max(_LEAST_NOISE * np.clip(finite, low, high).std(), 1e-7 * max(abs(low), abs(high)))
    if one.sigma is None:
        if level is None:
            raise ValueError(
                "Too few valid data lie side by side to measure the noise: give sigma."
            )
        sigma = max(level.best, floor) or 1e-7 * float(np.nanmax(abs(data))) or 1.0
        return np.asarray(sigma), sigma
    # Data with no noise at all are a simulation, and the errors say how closely to fit them.
    typical = float(np.median(given[np.isfinite(data)] if given.ndim else given))
    if (
        level is None
        or level.best < 0.02
        or level.best * typical < floor
        or not level.refutes_errors()
    ):
        return given, 1.0
    notes.append(scale_note(level.best))
    return given * level.best, level.best
