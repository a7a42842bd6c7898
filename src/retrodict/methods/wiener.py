"""The Wiener filter, exact with masks and open edges, for a given or a learned spectrum."""

from dataclasses import replace

import numpy as np

from ..arrays import as_real, cosine_frequencies, half_spectrum_frequencies
from ..inference import Outcome, infer
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..operators import Convolution
from ..priors import GaussianPrior
from ..solvers import Problem
from .flat import flat_outcome
from .glance import Glance
from .options import Options
from .patches import representative
from .spectrum import learn_spectrum, radial_frequency


def wiener(blur: Convolution, likelihood: Likelihood, options: Options) -> Outcome:
    if isinstance(likelihood, PoissonNoise):
        likelihood = _second_moments(Glance(blur, likelihood, options.colour))
    glance, spectrum = Glance(blur, likelihood, options.colour), options.spectrum
    if spectrum is None:
        if isinstance(options.alpha, str) and not glance.shows_structure():
            return flat_outcome(glance, "wiener", options.seed, positive=False)
        options.progress("Learning the spectrum")
        spectrum = learn_spectrum(representative(glance).glance)

    frequency = radial_frequency(half_spectrum_frequencies(blur.grid))
    power = np.broadcast_to(as_real(spectrum(frequency), "spectrum"), frequency.shape)
    if not (np.isfinite(power).all() and power.min() >= 0 and power.any()):
        raise ValueError("The spectrum must be finite and not negative, at zero frequency too.")
    options.progress("Solving")
    peak = float(power.max())
    prior = GaussianPrior(peak, blur.input_filter(np.sqrt(power / peak)), glance.level)
    problem = Problem(blur, likelihood, prior, max_iterations=options.max_iterations)
    outcome = infer(problem, options.alpha, options.seed, guess=1.0)
    if options.spectrum is None and options.alpha == "auto":
        gain = (
            glance.typical_weight
            * glance.power
            * spectrum(radial_frequency(cosine_frequencies(blur.field)))
        )
        # The spectrum was learned with the edges faded, and so misses an object that lies on one.
        if -2 * outcome.fit.solution.entropy > 2 * np.sum(gain / (1 + gain)) + 10:
            outcome = infer(problem, "classic", options.seed, guess=0.3)
    origin = "learned" if options.spectrum is None else "given"
    return replace(
        outcome, choices={"prior": prior.name, "spectrum": origin, "offset": glance.level}
    )


def _second_moments(glance: Glance) -> GaussianNoise:
    """A linear filter knows counts only by their variance, taken here from their local mean."""
    mean, error = glance.smoothed(2 * glance.psf_widths)
    counts = glance.likelihood
    # Weights that followed a handful of counts would bias the answer low.
    sigma = counts.deviation(np.maximum(mean, 4 * error))
    return GaussianNoise(counts.observed(), sigma, mask=~counts.valid, fit_scale=False)
