"""Tests of the shapes themselves: the sign of e2, and the B-mode that no lens makes."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array, dot
from ...likelihoods import GaussianNoise
from ...operators import Lattices
from ...priors import GaussianPrior
from ...solvers import Problem, solve
from ..smoothing import smoothed
from .spectrum import Spectrum
from .view import View

_ROTATIONS = 60
# In nats.
_GAP = 0.02


@dataclass(frozen=True)
class Modes:
    #: [2, y, x]: the E-mode of the shapes and the B-mode of the residuals, in errors.
    maps: Array
    #: How far the B-mode's power is above that of noise, as a Gaussian's deviations.
    excess: float


def log_odds_of_sign(view: View, other: Array) -> float:
    """For the view's ellipticities against the `other` reading of them, under a Gaussian prior.

    The prior has the mean of the two readings' spectra, so the evidences share their determinant.
    """
    readings, basis = (view.noise.data, other), Lattices(view.shape, view.widths)
    variances = np.mean([Spectrum(view, e).fit(view.widths)[0] for e in readings], axis=0)
    variances *= [field.stride**2 for field in basis.fields]
    prior = GaussianPrior(np.repeat(variances, np.diff(basis.starts)), basis)
    problems = (
        Problem(view.weak, GaussianNoise(e, view.noise.sigma), prior, "iterative") for e in readings
    )
    own, rival = (solve(problem, 1.0, tolerance=_GAP) for problem in problems)
    return (rival.chi2 - own.chi2) / 2 - (rival.entropy - own.entropy)


def modes(view: View, residuals: Array, width: float) -> Modes:
    """Masks and edges turn some of a true E-mode into B, so the test is of what the fit has left.

    Its measure of noise is the same residuals, each turned by a random angle.
    """
    from scipy import special

    def seen(ellipticity: Array) -> Array:
        return smoothed(view.score(ellipticity), width)[view.frame]

    def turned(phases: Array | complex) -> Array:
        rotated = (residuals[0] + 1j * residuals[1]) * phases
        return seen(np.array([rotated.real, rotated.imag]))

    rng, count = np.random.default_rng([view.seed, 3]), residuals.shape[1]
    noises = np.array([turned(1j ** rng.integers(4, size=count)) for _ in range(_ROTATIONS)])
    b_mode, powers = turned(-1j), np.sum(noises**2, axis=(1, 2))
    if not np.ptp(powers):
        return Modes(np.zeros((2, *b_mode.shape)), 0.0)
    # The noise's power is close to a gamma variable.
    scale = powers.var(ddof=1) / powers.mean()
    chance = special.gammaincc(powers.mean() / scale, dot(b_mode, b_mode) / scale)
    error = np.sqrt(smoothed(np.mean(noises**2, axis=0), 2 * width).clip(1e-300))
    excess = -special.ndtri(np.clip(chance, 1e-300, 1 - 1e-9))
    return Modes(np.array([seen(view.noise.data), b_mode]) / error, float(excess))
