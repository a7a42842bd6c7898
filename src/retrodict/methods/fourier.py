"""Priors that know the signal by its power spectrum, given or learned: Wiener and FastMEM."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import as_real, beside, scipy_for, thinned, to_host
from ..inference import Outcome, infer
from ..inference.outcome import Choices
from ..likelihoods import GaussianNoise, PoissonNoise
from ..operators import FourierBasis
from ..priors import GaussianPrior, Prior, SignedEntropy
from ..solvers import Problem, solve
from .flat import Flat
from .glance import Glance
from .options import Options
from .spectrum import Spectrum, learn_spectrum, radial_frequency
from .study import Study
from .tuning import Tuning


@dataclass(frozen=True)
class Spectral(Tuning):
    method: str
    #: None if the user gave one.
    spectrum: Spectrum | None
    level: float

    def fit(self, glance: Glance, options: Options) -> Outcome:
        options.progress("Solving")
        is_linear = self.method == "wiener"
        if is_linear and isinstance(glance.likelihood, PoissonNoise):
            glance = glance.with_gaussian_noise()
        blur, spectrum = glance.blur, self.spectrum or options.spectrum
        assert spectrum is not None
        frequency = radial_frequency(blur.frequencies())
        power = spectrum(frequency if self.spectrum else to_host(frequency))
        power = beside(as_real(power, "spectrum", stay=True), frequency)
        power = np.broadcast_to(power, frequency.shape)
        if not (np.isfinite(power).all() and power.min() >= 0 and power.any()):
            raise ValueError("The spectrum must be finite and not negative, at zero frequency too.")
        peak = float(power.max())
        if is_linear:
            root = blur.input_filter(np.sqrt(power / peak))
            prior: Prior = GaussianPrior(peak, root, self.level)
        else:
            modes = FourierBasis(blur.input_shape, blur.ndim, device=blur.device)
            prior = SignedEntropy(1.0, blur.input_filter(np.sqrt(power)) @ modes, self.level)
        # For small amplitudes entropy's variance is 2 m / alpha, which then is the spectrum.
        natural = 1.0 if is_linear else 2.0
        problem = Problem(glance.response, glance.likelihood, prior, "auto", options.max_iterations)
        alpha = natural if options.alpha == "auto" else options.alpha
        outcome = infer(problem, alpha, options.seed, guess=natural)
        if self.spectrum and options.alpha == "auto":
            solution = outcome.fit.solution
            gain = thinned(blur.total_power, 200_000) * thinned(power, 200_000)
            good = np.mean(gain / (1 / glance.typical_weight + gain)) * glance.image.size
            # The spectrum was learned with the edges faded, and misses an object that lies on one.
            if -2 * solution.alpha * solution.entropy > 2 * good + 10:
                outcome = infer(problem, "classic", options.seed, guess=0.3 * natural)
        origin = "learned" if self.spectrum else "given"
        choices: Choices = {"prior": prior.name, "spectrum": origin, "offset": self.level}
        return replace(outcome, method=self.method, choices=choices)


def wiener(study: Study) -> Tuning:
    """The linear filter, exact with masks and open edges."""
    is_counts = isinstance(study.whole.likelihood, PoissonNoise)
    return _tune(study.with_gaussian_noise() if is_counts else study, "wiener")


def fastmem(study: Study) -> Tuning:
    """Signed entropy on each mode's two parts, whose model is their expected size.

    With periodic edges and even noise each mode is solved alone; otherwise the solver iterates.
    """
    return _tune(study, "fastmem")


def _tune(study: Study, method: str) -> Tuning:
    options = study.options
    if options.spectrum is not None:
        return Spectral(method, None, study.whole.level)
    if isinstance(options.alpha, str) and not study.shows_structure:
        return Flat.of(study, method, signed=True)
    options.progress("Learning the spectrum")
    spectrum = learn_spectrum(_with_gaps_filled(study.patches.glance, options.seed))
    return Spectral(method, spectrum, study.whole.level)


def _with_gaps_filled(glance: Glance, seed: int) -> Glance:
    """Scattered gaps make a steep scene look rough. They get a fit's values, and noise."""
    blur, seen = glance.blur, glance.weight > 0
    if seen.mean() > 0.98 or blur.has_exposures:
        return glance
    is_near = scipy_for(seen, "ndimage").maximum_filter(seen, 5, axes=range(-glance.ndim, 0))
    sigma = np.where(seen, glance.weight, glance.typical_weight) ** -0.5
    data = GaussianNoise(glance.image, sigma, mask=~seen)
    noise = sigma * beside(np.random.default_rng(seed).standard_normal(seen.shape), seen)
    frequency = radial_frequency(blur.frequencies())
    level = glance.level
    for _ in range(2):
        root = blur.input_filter(np.sqrt(learn_spectrum(glance)(frequency)))
        problem = Problem(blur, data, GaussianPrior(1, root, level), "iterative", 300)
        fitted = solve(problem, 1.0, tolerance=0.01 * data.count).prediction
        filled = np.where(seen, data.data, fitted + noise)
        glance = Glance(blur, GaussianNoise(filled, sigma, mask=~is_near))
    return glance
