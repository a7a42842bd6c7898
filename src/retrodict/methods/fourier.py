"""Priors that know the signal by its power spectrum, given or learned: Wiener and FastMEM."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import as_real, half_spectrum_frequencies, mode_mean
from ..inference import Outcome, infer
from ..inference.outcome import Choices
from ..likelihoods import PoissonNoise
from ..operators import Convolution, FourierBasis
from ..priors import GaussianPrior, Prior, SignedEntropy
from ..solvers import Problem
from .flat import flat_outcome
from .spectrum import learn_spectrum, radial_frequency
from .study import Study


def wiener(study: Study) -> Outcome:
    """The linear filter, exact with masks and open edges."""
    if isinstance(study.whole.likelihood, PoissonNoise):
        study = study.with_gaussian_noise()

    def prior(root: Convolution, peak: float) -> Prior:
        return GaussianPrior(peak, root, study.whole.level)

    return _fit(study, "wiener", prior, 1.0)


def fastmem(study: Study) -> Outcome:
    """Signed entropy on each mode's two parts, whose model is their expected size.

    With periodic edges and even noise each mode is solved alone; otherwise the solver iterates.
    """

    def prior(root: Convolution, peak: float) -> Prior:
        scaled = root.with_transfer(root.transfer * peak**0.5)
        return SignedEntropy(1.0, scaled @ FourierBasis(root.input_shape), study.whole.level)

    # For small amplitudes the variance is 2 m / alpha, so this alpha agrees with the spectrum.
    return _fit(study, "fastmem", prior, 2.0)


def _fit(
    study: Study,
    method: str,
    prior_for: Callable[[Convolution, float], Prior],
    natural_alpha: float,
) -> Outcome:
    """`prior_for` takes the root of the spectrum over its peak, as a filter, and that peak."""
    glance, options = study.whole, study.options
    blur, spectrum = glance.blur, options.spectrum
    if spectrum is None:
        if isinstance(options.alpha, str) and not study.shows_structure:
            return flat_outcome(study, method, signed=True)
        options.progress("Learning the spectrum")
        spectrum = learn_spectrum(study.patches.glance)

    frequency = radial_frequency(half_spectrum_frequencies(blur.grid))
    power = np.broadcast_to(as_real(spectrum(frequency), "spectrum"), frequency.shape)
    if not (np.isfinite(power).all() and power.min() >= 0 and power.any()):
        raise ValueError("The spectrum must be finite and not negative, at zero frequency too.")
    options.progress("Solving")
    peak = float(power.max())
    prior = prior_for(blur.input_filter(np.sqrt(power / peak)), peak)
    problem = Problem(glance.response, glance.likelihood, prior, "auto", options.max_iterations)
    alpha = natural_alpha if options.alpha == "auto" else options.alpha
    outcome = infer(problem, alpha, options.seed, guess=natural_alpha)
    if options.spectrum is None and options.alpha == "auto":
        solution = outcome.fit.solution
        gain = glance.typical_weight * blur.total_power * power
        good = mode_mean(gain / (1 + gain), blur.grid) * glance.image.size
        # The spectrum was learned with the edges faded, and so misses an object that lies on one.
        if -2 * solution.alpha * solution.entropy > 2 * good + 10:
            outcome = infer(problem, "classic", options.seed, guess=0.3 * natural_alpha)
    origin = "learned" if options.spectrum is None else "given"
    choices: Choices = {"prior": prior.name, "spectrum": origin, "offset": glance.level}
    return replace(outcome, method=method, choices=choices)
