"""Priors that know the signal by its power spectrum, given or learned: Wiener and FastMEM."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..arrays import as_real, half_spectrum_frequencies
from ..inference import Outcome, infer
from ..inference.outcome import Choices
from ..likelihoods import GaussianNoise, PoissonNoise
from ..operators import Convolution, FourierBasis
from ..priors import GaussianPrior, Prior, SignedEntropy
from ..solvers import Problem, solve
from .flat import flat_outcome
from .glance import Glance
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
        root.transfer *= peak**0.5
        return SignedEntropy(1.0, root @ FourierBasis(root.input_shape), study.whole.level)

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
        spectrum = learn_spectrum(_with_gaps_filled(study.patches.glance, options.seed))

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
        every = power.size // 200_000 | 1
        gain = glance.typical_weight * blur.total_power.ravel()[::every] * power.ravel()[::every]
        good = np.mean(gain / (1 + gain)) * glance.image.size
        # The spectrum was learned with the edges faded, and so misses an object that lies on one.
        if -2 * solution.alpha * solution.entropy > 2 * good + 10:
            outcome = infer(problem, "classic", options.seed, guess=0.3 * natural_alpha)
    origin = "learned" if options.spectrum is None else "given"
    choices: Choices = {"prior": prior.name, "spectrum": origin, "offset": glance.level}
    return replace(outcome, method=method, choices=choices)


def _with_gaps_filled(glance: Glance, seed: int) -> Glance:
    """Scattered gaps make a steep scene look rough. They get a fit's values, and noise."""
    from scipy.ndimage import maximum_filter

    blur, seen = glance.blur, glance.weight > 0
    if seen.mean() > 0.98 or blur.has_exposures:
        return glance
    is_near = maximum_filter(seen, 5, axes=range(-glance.ndim, 0))
    sigma = np.where(seen, glance.weight, glance.typical_weight) ** -0.5
    data = GaussianNoise(glance.image, sigma, mask=~seen)
    noise = sigma * np.random.default_rng(seed).standard_normal(seen.shape)
    frequency = radial_frequency(half_spectrum_frequencies(blur.grid))
    level = glance.level
    for _ in range(2):
        root = blur.input_filter(np.sqrt(learn_spectrum(glance)(frequency)))
        problem = Problem(blur, data, GaussianPrior(1, root, level), "iterative", 300)
        fitted = solve(problem, 1.0, tolerance=0.01 * data.count).prediction
        filled = np.where(seen, data.data, fitted + noise)
        glance = Glance(blur, GaussianNoise(filled, sigma, mask=~is_near))
    return glance
