"""An unbiased estimate of a deconvolution's squared error, up to a constant.

chi² + 2G estimates the error of the *blurred* signal, which hardly sees the modes that deconvolution
exists to restore. Passing the residuals through a weak inverse filter B first counts them:

    |B (d - r)|² + 2 trace(B J N B^T),  with J = dr/dd and N the noise's covariance.
"""

import numpy as np

from ..arrays import Array, cosine_transform, dot
from ..inference import Fit
from ..likelihoods import PoissonNoise
from .patches import Patches

# B inverts the blur down to this fraction of the power at which signal and noise are equal.
_REACH = 0.1
# Bright stars stand above the noise far deeper than this, but chasing them speckles all else.
_DEEPEST = 3e-4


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
        self._whiten = np.sqrt(patches.weights * likelihood.expected_weight(smooth))
        self._observed, self._deviation = likelihood.observed(), likelihood.deviation()

    def __call__(self, fit: Fit) -> tuple[float, float]:
        system, traces = fit.system, []
        for probe in system.probes(fit.seed):
            x = system.solve_probe(probe)
            change = system.forward.apply(system.variance * system.to_hidden(x))
            overlap = dot(self._restore(probe * self._deviation), self._restore(change))
            traces.append((overlap, dot(probe, probe - x)))
        overlap, good = np.mean(traces, axis=0)
        residual = self._restore(self._observed - fit.solution.prediction)
        return (dot(residual, residual) + 2 * overlap) / residual.size, good

    def _restore(self, values: Array) -> Array:
        return self._inverse * cosine_transform(self._whiten * values, self._ndim)


def _power_at_unit_signal_to_noise(transfer: Array, spectrum: Array, noise: float) -> float:
    """The PSF's power below which modes hold more noise than signal, on average."""
    bands = np.minimum(-4 * np.log10(transfer / transfer.max() + 1e-30), 28).astype(int).ravel()
    # The best split puts each band on the side that its own excess favours.
    verdict = np.bincount(bands) * np.tanh(
        np.log(np.bincount(bands, spectrum.ravel()) / np.bincount(bands).clip(1) / noise / 2 + 1e-9)
    )
    return float(transfer.max() * 10 ** (-(np.argmax(np.cumsum(verdict)) + 1) / 4))
