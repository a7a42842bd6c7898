"""Widening errors that no fit can meet.

The noise is measured on the finest scales. A PSF that is not quite right, or noise too smooth to be
seen there, shows only in the residuals; and a fit that strains after them rings.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from ..inference import Outcome
from ..likelihoods import GaussianNoise, Likelihood
from ..methods import Options
from ..operators import Convolution
from ..operators.convolution import blur_by
from ..priors import Entropy
from ..solvers import Problem, Solution, solve
from .psf.prepare import cropped, padded_alike
from .screening import Screened

# Residuals this many times their errors refute them, whatever the finest scales say.
_MISFIT = 1.5
# These are quick enough to run twice. The others are spared that by a trial on a crop.
_QUICK = ("wiener", "fastmem", "mem")
_CROP = {1: 1024, 2: 64, 3: 28}
_TRIAL_EFFORT = 200  # iterations a fit
# The prior's variance over the noise's, in the trial's ever looser fits.
_GAINS = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6)


@dataclass(frozen=True)
class Widening:
    factor: float = 1.0
    #: What is missed is no photon noise, so this adds to all errors alike, in quadrature.
    added: float = 0.0

    def applied(self, screened: Screened) -> Screened:
        noise = screened.likelihood
        if self.factor == 1 or not isinstance(noise, GaussianNoise):
            return screened
        sigma = np.hypot(noise.sigma, self.added)
        note = (
            f"The errors were widened a further {self.factor:.3g} times to match the residuals: "
            "the noise is smooth, or the PSF is not quite right."
        )
        return replace(
            screened,
            likelihood=GaussianNoise(noise.data, sigma, mask=~noise.valid, fit_scale=False),
            noise_scale=screened.noise_scale * self.factor,
            notes=(*screened.notes, note),
        )


def fit_allowing_misfit[Found: Outcome](
    method: str,
    fit: Callable[[Convolution, Likelihood, Options], Found],
    blur: Convolution,
    screened: Screened,
    options: Options,
) -> tuple[Found, Widening]:
    """`fit` is the named method's."""
    likelihood, widening = screened.likelihood, Widening()
    if not isinstance(likelihood, GaussianNoise):
        return fit(blur, likelihood, options), widening
    if method in _QUICK:
        outcome = fit(blur, likelihood, options)
        factor = _excess(outcome.fit.solution) if outcome.fit.solution.converged else 1.0
        if factor == 1:
            return outcome, widening
        judged: Likelihood = likelihood
        del outcome
    else:
        block = options.strip.block if options.strip else blur.field
        small, judged = _busiest_crop(blur, likelihood, block)
        factor = 1.0 if options.positive is False else _trial(small, judged)
    if factor != 1:
        widening = Widening(factor, float(np.median(_errors(judged))) * (factor**2 - 1) ** 0.5)
    return fit(blur, widening.applied(screened).likelihood, options), widening


def _errors(likelihood: Likelihood) -> Array:
    sigma = likelihood.deviation()
    return sigma[likelihood.valid] if sigma.ndim else sigma


def _trial(blur: Convolution, likelihood: Likelihood) -> float:
    """The excess that is left by a positive signal, however freely it may follow the data."""
    data = likelihood.observed()[likelihood.valid]
    sigma = _errors(likelihood)
    typical = float(np.median(sigma))
    floor = min(float(np.median(data)) - typical, 0)
    if np.mean(data < floor - 4 * sigma) > 1e-3:  # a signal of both signs can fit almost anything
        return 1.0
    model = max(float(data.mean()) - floor, typical)
    problem = Problem(blur, likelihood, Entropy(model, None, floor), "iterative", _TRIAL_EFFORT)
    solution, factor = None, np.inf
    for gain in _GAINS:
        solution = solve(problem, model / (gain * typical**2), solution, 0.02 * likelihood.count)
        previous, factor = factor, _excess(solution)
        if factor == 1 or factor > 0.85 * previous:
            return min(factor, previous)
    return 1.0  # still falling, so nothing is refuted


def _excess(solution: Solution) -> float:
    """The size of most residuals over their errors, if that refutes them; otherwise 1."""
    likelihood = solution.problem.likelihood
    if solution.chi2 < _MISFIT**2 * likelihood.count:
        return 1.0
    # The median, so that a few badly fitted stars cannot raise every error.
    residuals = likelihood.residuals(solution.prediction)[likelihood.valid]
    factor = 1.4826 * float(np.median(abs(residuals)))
    return factor if factor >= _MISFIT else 1.0


def _busiest_crop(
    blur: Convolution, likelihood: Likelihood, block: Shape
) -> tuple[Convolution, Likelihood]:
    """Round the largest departure from the usual level, or the whole if that is hardly larger."""
    from scipy.ndimage import uniform_filter

    side = tuple(min(n, _CROP[blur.ndim]) for n in block)
    if prod(blur.field) < 2 * prod(side):
        return blur, likelihood
    step = max(round((prod(blur.field) / 200_000) ** (1 / blur.ndim)), 1) | 1
    sparse: Any = (..., *[slice(step // 2, None, step)] * blur.ndim)
    image, valid = likelihood.observed()[sparse], likelihood.valid[sparse]
    activity = abs(image - np.median(image[valid])) * valid + np.finfo(float).tiny * valid
    activity = activity.reshape(-1, *activity.shape[-blur.ndim :]).sum(axis=0)
    activity = uniform_filter(activity, [max(n // step // 2, 1) for n in side], mode="constant")
    centre = step * np.array(np.unravel_index(activity.argmax(), activity.shape)) + step // 2
    first = centre // block * block
    corner = np.clip(centre - np.array(side) // 2, first, first + block - side)
    crop: Any = (..., *map(slice, corner, corner + side, strict=True))
    psfs = padded_alike([cropped(psf, side) for psf in blur.psfs])
    return blur_by(psfs, side, "open", "cpu"), likelihood.select(lambda a: a[crop])
