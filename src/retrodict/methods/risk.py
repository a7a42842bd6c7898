"""An unbiased estimate of a deconvolution's squared error, up to a constant.

chi² + 2G estimates the error of the *blurred* signal, which hardly sees the modes that
deconvolution exists to restore. Passing the residuals through a weak inverse filter B counts them:

    |B (d - r)|² + 2 trace(B J N B^T),  with J = dr/dd and N the noise's covariance.

The trace comes from nudging the data with random signs: to first order for a fixed prior, and by
fitting the nudged `twin` for one that learns from the data, so that the learning is charged for.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ..arrays import Array, beside, cosine_transform, dot, to_host
from ..inference import Fit
from ..inference.search import Score
from ..likelihoods import Likelihood
from ..solvers.system import probes
from .patches import Patches

# B inverts the blur down to this fraction of the power at which signal and noise are equal.
_REACH = 0.1
# Bright stars stand above the noise far deeper than this, but chasing them speckles all else.
_DEEPEST = 3e-4
# Once positivity alone holds the fit the risk is level, while modes that B cannot see turn to
# speckle. So a smaller alpha must save this share of the error that the noise causes.
_INDIFFERENCE = 0.04
# The weight of the noise that reaches the modes beyond B. It is under 1 because the signal that
# positivity recovers there cannot be measured, and so earns no credit.
_UNSEEN = 0.12
# The most that a blend is credited for what the data cannot judge, in units of the noise.
_MOST_HEDGED = 3
# More would add little: the risk has a scatter of its own, equal to that of one probe.
_MOST_PROBES = 3
# Times the typical error.
_NOISIEST = 4
# The twin's nudge, in deviations: well above the solvers' tolerance, and adding little noise.
_NUDGE = 0.3


@dataclass(frozen=True)
class Assessment:
    risk: float
    #: Roughly the part of the error that the noise causes.
    noise: float
    #: G, which for a prior that learns includes what it learned.
    good: float
    chi2: float
    #: The restored residuals and the signal, each weighted so that its squares add up to a risk.
    residual: Array
    signal: Array
    #: What the noise is multiplied by, mode by mode, on its way into the risk.
    sensitivity: Array

    @property
    def indifference(self) -> float:
        return _INDIFFERENCE * self.noise

    @property
    def log_evidence(self) -> float:
        """Akaike's estimate, up to a constant. Laplace's would not charge for a learned model."""
        return -self.chi2 / 2 - self.good

    def doubt(self, other: Assessment) -> float:
        """The standard error of the difference between two risks, from the noise and the nudge."""
        difference = self.sensitivity - other.sensitivity
        return (8 * dot(difference, difference)) ** 0.5 / self.residual.size

    def beats(self, other: Assessment, deviations: float = 1.0) -> bool:
        return self.risk + deviations * self.doubt(other) < other.risk

    def distance(self, other: Assessment) -> float:
        """A blend with weights w and 1 - w has w (1 - w) times this less risk than their mean.

        Where the data cannot judge between the two, their errors still partly cancel. But that
        never outweighs a clear lead.
        """
        seen, whole = (
            dot(d, d) for d in (self.residual - other.residual, self.signal - other.signal)
        )
        unseen = _UNSEEN * max(whole - seen, 0) / self.residual.size
        return seen / self.residual.size + min(unseen, _MOST_HEDGED * min(self.noise, other.noise))


class RestorationRisk:
    def __init__(self, patches: Patches, seed: int) -> None:
        self._glance = glance = patches.glance
        self._likelihood, self._seed = glance.likelihood, seed
        power = glance.blur.cosine_power
        limit = _REACH * _power_at_unit_signal_to_noise(to_host(glance.power), *glance.spectrum)
        limit = max(limit, _DEEPEST * float(glance.power.max()))
        self._inverse = np.sqrt(power) / (power + limit)

        weight = glance.blurred_weight
        # Errors count alike everywhere, except where the data are too noisy to judge them.
        typical = np.median(weight[weight > 0])
        self._emphasis = np.sqrt(
            beside(patches.weights, weight) * np.minimum(typical, _NOISIEST**2 * weight)
        )
        self._observed, self._deviation = self._likelihood.observed(), self._likelihood.deviation()

    def __call__(self, fit: Fit) -> Score:
        system, problem, scores = fit.system, fit.problem, []
        residual = self._restore(self._observed - fit.solution.prediction)
        for probe in islice(system.probes(fit.seed), _MOST_PROBES):
            x = system.solve_probe(probe)
            hidden = system.variance * system.to_hidden(x)
            moved = system.forward.apply(hidden), problem.basis.apply(hidden)
            risk, noise = self._risk_and_noise(residual, probe, *moved)
            scores.append((risk, dot(probe, probe - x), _INDIFFERENCE * noise))
        return Score(*np.mean(scores, axis=0))

    @cached_property
    def twin(self) -> Likelihood:
        return self._likelihood.nudged(_NUDGE * self._probe)

    def of_twins(self, signal: Array, twin_signal: Array) -> Assessment:
        """From the signals fitted, in the same way, to the data and to their `twin`."""
        response, ripple = self._glance.response, (twin_signal - signal) / _NUDGE
        prediction, change = response.apply(signal), response.apply(ripple)
        residual, weight = self._restore(self._observed - prediction), self._glance.data_weight
        return Assessment(
            *self._risk_and_noise(residual, self._probe, change, ripple),
            good=dot(self._probe * self._deviation * weight, change),
            chi2=self.chi2(prediction),
            residual=residual,
            sensitivity=self._inverse * residual,
            signal=self._emphasis * signal[self._glance.blur.frame],
        )

    def chi2(self, prediction: Array) -> float:
        """With weights that no fit can change."""
        misses = self._observed - prediction
        return dot(misses * self._glance.data_weight, misses)

    @cached_property
    def _probe(self) -> Array:
        return next(probes(self._likelihood.valid, self._seed))

    def _risk_and_noise(
        self, residual: Array, probe: Array, change: Array, ripple: Array
    ) -> tuple[float, float]:
        """The `probe` makes a `change` in the prediction, and a `ripple` in the signal."""
        change, ripple = self._restore(change), self._emphasis * ripple[self._glance.blur.frame]
        overlap = dot(self._restore(probe * self._deviation), change)
        unseen = max(dot(ripple, ripple) - dot(change, change), 0)
        risk = dot(residual, residual) + 2 * overlap + _UNSEEN * unseen
        return risk / residual.size, abs(overlap) / residual.size

    def _restore(self, values: Array) -> Array:
        image = self._emphasis * self._glance.as_blurred(values)
        return self._inverse * cosine_transform(image, self._glance.ndim)


def _power_at_unit_signal_to_noise(transfer: Array, spectrum: Array, noise: float) -> float:
    """The PSF's power below which modes hold more noise than signal, on average."""
    bands = np.minimum(-4 * np.log10(transfer / transfer.max() + 1e-30), 28).astype(int).ravel()
    counts = np.bincount(bands)
    excess = np.bincount(bands, spectrum.ravel() / noise) / counts.clip(1)
    # The best split puts each band on the side that its own excess favours.
    verdict = counts * np.tanh(np.log(excess / 2 + 1e-9))
    return float(transfer.max() * 10 ** (-(np.argmax(np.cumsum(verdict)) + 1) / 4))
