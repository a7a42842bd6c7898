"""An unbiased estimate of a deconvolution's squared error, up to a constant.

chi² + 2G estimates the error of the *blurred* signal, which hardly sees the modes that
deconvolution exists to restore. Passing the residuals through a weak inverse filter B counts them:

    |B (d - r)|² + 2 trace(B J N B^T),  with J = dr/dd and N the noise's covariance.
"""

from itertools import islice

import numpy as np

from ..arrays import Array, cosine_transform, dot
from ..inference import Fit
from ..inference.search import Score
from ..likelihoods import PoissonNoise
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
# More would add little: the risk has a scatter of its own, equal to that of one probe.
_MOST_PROBES = 3
# Times the typical error.
_NOISIEST = 4


class RestorationRisk:
    def __init__(self, patches: Patches) -> None:
        glance = patches.glance
        likelihood, self._ndim = glance.likelihood, glance.ndim
        power = glance.blur.cosine_power
        limit = _REACH * _power_at_unit_signal_to_noise(glance.power, *glance.spectrum)
        limit = max(limit, _DEEPEST * glance.power.max())
        self._inverse = np.sqrt(power) / (power + limit)

        smooth = None
        if isinstance(likelihood, PoissonNoise):
            mean, error = glance.smoothed(2 * glance.psf_widths)
            smooth = np.maximum(mean, np.maximum(error, glance.level))
        weight = likelihood.expected_weight(smooth)
        # Errors count alike everywhere, except where the data are too noisy to judge them.
        typical = np.median(weight[weight > 0])
        self._emphasis = np.sqrt(patches.weights * np.minimum(typical, _NOISIEST**2 * weight))
        self._noise_shape = glance.noise_shape
        self._observed, self._deviation = likelihood.observed(), likelihood.deviation()

    def __call__(self, fit: Fit) -> Score:
        system, problem, traces = fit.system, fit.problem, []
        for probe in islice(system.probes(fit.seed), _MOST_PROBES):
            x = system.solve_probe(probe)
            hidden = system.variance * system.to_hidden(x)
            change = self._restore(system.forward.apply(hidden))
            noise = self._restore(probe * self._deviation) * self._noise_shape
            ripple = self._emphasis * problem.basis.apply(hidden)[problem.frame]
            unseen = max(dot(ripple, ripple) - dot(change, change), 0)
            traces.append((dot(noise, change), unseen, dot(probe, probe - x)))
        overlap, unseen, good = np.mean(traces, axis=0)
        residual = self._restore(self._observed - fit.solution.prediction)
        risk = dot(residual, residual) + 2 * overlap + _UNSEEN * unseen
        return Score(risk / residual.size, good, _INDIFFERENCE * abs(overlap) / residual.size)

    def _restore(self, values: Array) -> Array:
        return self._inverse * cosine_transform(self._emphasis * values, self._ndim)


def _power_at_unit_signal_to_noise(transfer: Array, spectrum: Array, noise: Array) -> float:
    """The PSF's power below which modes hold more noise than signal, on average."""
    bands = np.minimum(-4 * np.log10(transfer / transfer.max() + 1e-30), 28).astype(int).ravel()
    # The best split puts each band on the side that its own excess favours.
    verdict = np.bincount(bands) * np.tanh(
        np.log(
            np.bincount(bands, (spectrum / noise).ravel()) / np.bincount(bands).clip(1) / 2 + 1e-9
        )
    )
    return float(transfer.max() * 10 ** (-(np.argmax(np.cumsum(verdict)) + 1) / 4))
