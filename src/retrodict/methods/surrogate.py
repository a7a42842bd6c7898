"""A first look through any response, by way of the convolution that is most like it.

The surrogate only suggests scales and starting points. Every fit uses the true response.
"""

from copy import copy
from functools import cached_property, reduce
from math import prod

import numpy as np

from ..arrays import Array, cosine_transform, irfft, quotient, rfft
from ..inference import infer
from ..likelihoods import GaussianNoise, Likelihood
from ..operators import Convolution, Crop, Operator
from ..priors import GaussianPrior
from ..solvers import Problem
from .glance import Glance, flat_weight

# Modes that the response passes with less than this share of its peak power are taken for unseen.
_FAINTEST = 1e-4
# A PSF's sum: how near to one needs no scaling; and the least, beside its transform's peak.
_NEARLY_ONE, _LEAST_GAIN = 1e-3, 0.01


def glance_at(response: Operator, likelihood: Likelihood, seed: int, rough: Array | None) -> Glance:
    if isinstance(response, Convolution) and len(response.input_shape) == response.ndim:
        # A glance reads the signal's level from the data's, so the PSF must sum to one.
        gain = response.gain
        if abs(gain - 1).max() < _NEARLY_ONE:
            return Glance(response, likelihood)
        if gain.min() > _LEAST_GAIN * abs(response.transfer).max():
            blur = response.with_transfer(response.transfer / gain, keeps_sign=response.keeps_sign)
            return Glance(blur, likelihood.on(blur.device).over(gain))
    if not 1 <= len(response.input_shape) <= 3:
        raise ValueError(
            f"A method needs a signal with one to three axes, not shape {response.input_shape}."
        )
    return Surrogate(response, likelihood, seed, rough)


class Surrogate(Glance):
    """A rough estimate of the signal, blurred again and given noise like the data's."""

    def __init__(
        self, response: Operator, likelihood: Likelihood, seed: int, rough: Array | None
    ) -> None:
        shape, weight = response.input_shape, flat_weight(likelihood)
        power = _typical_power(response, weight)
        self._peak = float(power.max())
        if not self._peak > 0:
            raise ValueError("The response passes nothing of the signal to the valid data.")
        psf = np.fft.fftshift(irfft(np.sqrt(power / self._peak) + 0j, shape))
        # The margin only keeps a prior's correlations from joining the signal's opposite ends.
        blur = Convolution(psf, shape, margin=[min(n // 8, 16) for n in shape])

        sigma = quotient(1, np.sqrt(weight))
        linear = GaussianNoise(likelihood.observed(), sigma, fit_scale=False)
        if rough is None:
            rough = _rough_estimate(response, linear, weight, self._peak, seed)
        noise = self._peak**-0.5
        image = blur.apply(blur.extend(rough))
        image += noise * np.random.default_rng(seed).standard_normal(shape)
        super().__init__(blur, GaussianNoise(image, noise))
        self.response, self.solver = response @ Crop(blur.grid, blur.window), "auto"
        self.likelihood, self._linear, self._data_weight = likelihood, linear, weight

    @cached_property
    def data_weight(self) -> Array:
        return self._data_weight

    @cached_property
    def blurred_weight(self) -> Array:
        return self.weight

    def with_gaussian_noise(self) -> Glance:
        other = copy(self)
        other.likelihood = self._linear
        return other

    def as_blurred(self, values: Array) -> Array:
        pulled = self.response.adjoint(self._data_weight * values)[self.blur.frame] / self._peak
        modes = cosine_transform(np.array(pulled), self.ndim) / np.sqrt(self.power + _FAINTEST)
        return cosine_transform(modes, self.ndim, forward=False)


def _typical_power(response: Operator, weight: Array) -> Array:
    """The half-spectrum of R^T W R, from its effect on points about the middle of the signal."""
    shape = response.input_shape
    beam = np.zeros(shape)
    for fraction in (0.5, 0.35, 0.65):
        place = tuple(int(fraction * n) for n in shape)
        point = np.zeros(shape)
        point[place] = 1
        seen = response.adjoint(weight * response.apply(point))
        beam += np.roll(seen, np.negative(place), range(len(shape))) / 3
    # Fading the beam fills the gaps between scattered samples of the spectrum.
    fade = reduce(np.multiply, np.ix_(*(np.cos(np.pi * np.fft.fftfreq(n)) ** 2 for n in shape)))
    return rfft(beam * fade, len(shape)).real.clip(0)


def _rough_estimate(
    response: Operator, data: GaussianNoise, weight: Array, peak: float, seed: int
) -> Array:
    flat = response.apply(np.ones(response.input_shape))
    # A response that hardly sees a constant would give it any value.
    seen = np.sum(weight * flat**2)
    is_seen = seen > _FAINTEST**2 * peak * prod(response.input_shape)
    level = np.sum(weight * flat * data.data) / seen if is_seen else 0.0
    problem = Problem(response, data, GaussianPrior(offset=level))
    solution = infer(problem, "risk", seed).fit.solution
    return problem.signal(solution.hidden)
