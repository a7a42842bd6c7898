"""From images as they come to a likelihood: the kind of noise, its size, and what to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..arrays import Array
from ..inference.infer import scale_note
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..likelihoods.base import usable
from ..solvers import Solution
from .noise import looks_like_counts, measure_noise
from .outliers import find_outliers

Noise = Literal["auto", "gaussian", "poisson"]

# Noise-free data are given this much, against their own scatter: no real PSF is known better.
_LEAST_NOISE = 3e-4
# Residuals this many times their errors refute them, whatever the finest scales say.
_MISFIT = 1.5
# An error this many times the usual one is a pipeline's way to flag a pixel.
_FLAGGED = 1e5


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
        if self.sigma is not None and self.sigma.ndim:
            valid &= self.sigma < _FLAGGED * np.quantile(self.sigma[valid], 0.1)
        return np.where(valid, self.data, np.nan)


@dataclass(frozen=True)
class Screened:
    likelihood: Likelihood
    missing: Array
    outliers: Array
    #: The factor on the given errors, or the error itself if none was given.
    noise_scale: float = 1.0
    notes: tuple[str, ...] = ()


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
    shape = exposures[0].data.shape
    missing, outliers, errors = [], [], []
    for one in exposures:
        data, sigma = one.valid_data(), None
        if noise == "gaussian":
            data = data - one.background
            errors.append(_errors(data, one, fit_scale=fit_scale))
            sigma = errors[-1].sigma
        missing.append(np.isnan(data))
        outliers.append(find_outliers(data, sigma, one.psf) if find_bad else np.zeros(shape, bool))

    def together(maps: Sequence[Array]) -> Array:
        return maps[0] if len(maps) == 1 else np.stack([np.broadcast_to(m, shape) for m in maps])

    left_out = together(missing) | together(outliers)
    values, background, exposure = (
        together([getattr(one, name) for one in exposures])
        for name in ("data", "background", "exposure")
    )
    if noise == "poisson":
        counts = PoissonNoise(values, background, exposure, mask=left_out)
        return Screened(counts, together(missing), together(outliers))
    with np.errstate(invalid="ignore", divide="ignore"):  # only on data that are left out
        signal, sigma = (
            (values - background) / exposure,
            together([e.sigma for e in errors]) / exposure,
        )
    return Screened(
        GaussianNoise(signal, sigma, mask=left_out, fit_scale=False),
        together(missing),
        together(outliers),
        float(np.exp(np.mean([np.log(e.scale) for e in errors]))),
        tuple(note for e in errors for note in e.notes),
    )


def widened(screened: Screened, solution: Solution) -> Screened | None:
    """With larger errors, if most residuals are well outside them.

    Smoothed data hide their noise from the finest scales, where it was measured.
    """
    likelihood = screened.likelihood
    if not (isinstance(likelihood, GaussianNoise) and solution.converged):
        return None
    if solution.chi2 < _MISFIT**2 * likelihood.count:
        return None
    # The median, so that a few badly fitted stars cannot raise every error.
    factor = 1.4826 * float(
        np.median(abs(likelihood.residuals(solution.prediction)[likelihood.valid]))
    )
    if factor < _MISFIT:
        return None
    note = (
        f"The errors were widened a further {factor:.3g} times to match the residuals: "
        "the noise is smooth, or the PSF is not quite right."
    )
    return replace(
        screened,
        likelihood=likelihood.scaled(factor),
        noise_scale=screened.noise_scale * factor,
        notes=(*screened.notes, note),
    )


@dataclass(frozen=True)
class _Errors:
    sigma: Array
    scale: float = 1.0
    notes: tuple[str, ...] = ()


def _errors(data: Array, one: Exposure, *, fit_scale: bool) -> _Errors:
    if one.sigma is not None and not fit_scale:
        return _Errors(one.sigma)
    given = np.ones(()) if one.sigma is None else one.sigma
    level, floor, notes = measure_noise(data, given, one.psf), _noise_floor(data), []
    if one.sigma is None:
        if level is None:
            raise ValueError("Too few data lie side by side to measure their noise: give sigma.")
        scale = max(level.best, floor)
    else:
        typical = float(np.median(given[np.isfinite(data)] if given.ndim else given))
        # Data with no noise at all are a simulation, and the errors say how closely to fit them.
        if level is None or level.best * typical < floor / 10:
            return _Errors(given)
        scale = max(level.best, floor / typical) if level.refutes_errors() else 1.0
        notes += [scale_note(scale)] if scale != 1 else []
    if not level.correlation:
        return _Errors(given * scale, scale, notes=tuple(notes))
    notes.append(
        f"The noise of neighbouring pixels is correlated ({level.correlation:.2f}), "
        "so the errors are those that hold on large scales."
    )
    return _Errors(given * scale, scale, tuple(notes))


def _noise_floor(data: Array) -> float:
    finite = data[np.isfinite(data)][:: max(1, data.size // 100_000) | 1]
    # Quantiles, so that an outlier cannot set the floor.
    low, high = np.quantile(finite, [0.001, 0.999], method="nearest")
    floor = max(_LEAST_NOISE * np.clip(finite, low, high).std(), 1e-7 * max(abs(low), abs(high)))
    return float(floor or _LEAST_NOISE * np.nanstd(data) or 1)
