"""A first look at blurred data, by linear filters alone: their level, floor and spectrum."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ..arrays import (
    Array,
    beside,
    cosine_frequencies,
    cosine_transform,
    is_uniform,
    quotient,
    thinned,
    to_host,
)
from ..inference.detection import MARGIN, source_log_odds
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..operators import Convolution, Operator
from ..solvers import Solver
from ..solvers.holes import HoleFiller
from .smoothing import gaussian_transfer, smoothed

# Enough elements for a quantile.
_SAMPLE = 300_000


@dataclass(frozen=True)
class Floor:
    #: The lowest level that the data reach, beyond their noise.
    level: float
    #: The noise of the smoothed data from which it was read.
    error: float
    #: Whether much of the frame lies at that level, as a blank sky does.
    is_sky: bool


@dataclass(frozen=True)
class Gist:
    """What a glance finds of all the data, and a part of them must not find afresh."""

    level: float
    middle: float
    floor: Floor
    flat_rate: float | None


class Glance:
    """Exposures are merged into one `image`, with inverse variances `weight`."""

    def __init__(self, blur: Convolution, likelihood: Likelihood, gist: Gist | None = None) -> None:
        self.blur, self.ndim = blur, blur.ndim
        #: What fits use.
        self.response: Operator = blur
        self.likelihood = likelihood = likelihood.on(blur.device)
        self.solver: Solver = "iterative"
        self._flat_rate = gist.flat_rate if gist else _flat_rate(likelihood)
        image, weight = likelihood.observed(), flat_weight(likelihood, self._flat_rate)
        if blur.has_exposures:
            self._shares = weight.mean(axis=tuple(range(1, weight.ndim)))
            image, weight = (weight * image).sum(axis=0), weight.sum(axis=0)
            image = quotient(image, weight)
        self.image, self.weight = image, weight
        self._is_even = is_uniform(weight)
        self.level = float(image.mean() if self._is_even else np.average(image, weights=weight))
        if gist:
            self.level, self.middle, self.floor = gist.level, gist.middle, gist.floor

    @property
    def gist(self) -> Gist:
        return Gist(self.level, self.middle, self.floor, self._flat_rate)

    @cached_property
    def middle(self) -> float:
        """The median."""
        return float(np.median(self._sample(self.image)))

    @cached_property
    def power(self) -> Array:
        """The blur's, in each cosine mode."""
        power = self.blur.cosine_power
        if not self.blur.has_exposures:
            return power
        return np.tensordot(self._shares / self._shares.sum(), power, 1).reshape(self.blur.field)

    @cached_property
    def psf_widths(self) -> Array:
        return psf_widths(self.blur)

    @property
    def psf_width(self) -> float:
        return float(np.exp(np.log(self.psf_widths).mean()))

    @cached_property
    def typical_weight(self) -> float:
        return float(self.weight.flat[0] if self._is_even else np.median(self._sample(self.weight)))

    def smoothed(self, widths: Array, less: Any = None) -> tuple[Array, Array]:
        """The weighted mean of the image, `less` a map, under a Gaussian; and that mean's error."""
        level, weight = self.level if less is None else 0.0, None if self._is_even else self.weight
        less, lines = level if less is None else less, self._energy(widths)
        mean = smoothed(self.image, widths, less, weight, level * self._is_even)
        if self._is_even:
            lines[0] /= self.typical_weight
            return mean, reduce(np.multiply, map(np.sqrt, lines))
        energy = reduce(np.multiply, lines)
        slight = 1e-3 * self.weight.mean()
        total = smoothed(self.weight, widths).clip(0) + slight
        # A Gaussian's square is a Gaussian, narrower by sqrt 2.
        squares = smoothed(self.weight, widths / np.sqrt(2)).clip(0) + slight
        return level + mean / total, np.sqrt(energy * squares) / total

    @cached_property
    def blurred_weight(self) -> Array:
        """The inverse variance that each of the blur's outputs is expected to have."""
        if not isinstance(self.likelihood, PoissonNoise):
            return self.likelihood.expected_weight(None)
        mean, error = self.smoothed(2 * self.psf_widths)
        return self.likelihood.expected_weight(np.maximum(mean, np.maximum(error, self.level)))

    @cached_property
    def data_weight(self) -> Array:
        """The same, for the response's."""
        return self.blurred_weight

    @cached_property
    def normal_power(self) -> Array:
        """Roughly the half-spectrum of R^T W R."""
        return self.blur.total_power * float(self.blurred_weight.mean())

    def with_gaussian_noise(self) -> Glance:
        """A linear filter knows counts only by their variance, taken here from their local mean."""
        mean, error = self.smoothed(2 * self.psf_widths)
        counts = self.likelihood
        # Weights that followed a handful of counts would bias the answer low.
        sigma = counts.deviation(np.maximum(mean, 4 * error))
        noise = GaussianNoise(counts.observed(), sigma, mask=~counts.valid, fit_scale=False)
        return Glance(self.blur, noise)

    def as_blurred(self, values: Array) -> Array:
        """An array of the data's kind, as the blur would have given it."""
        return values

    @cached_property
    def floor(self) -> Floor:
        widths = np.maximum(self.psf_widths, 1)
        mean, error = self._smoothed_sample(widths)
        typical = float(np.median(error))
        # Of pure noise, this quantile is the noise's mean.
        lowest = float(np.quantile(mean + 3.1 * error, 0.001))
        near = abs(mean - lowest) < 3 * error
        is_sky = bool(near.mean() > 0.5)
        lowest = float(np.median(mean[near])) if is_sky else lowest
        # Faint haze lifts that level, but wider smoothing sees the gaps in it.
        mean, error = self._smoothed_sample(4 * widths)
        return Floor(min(lowest, float(np.quantile(mean + 2.4 * error, 0.01))), typical, is_sky)

    def _smoothed_sample(self, widths: Array) -> tuple[Array, Array]:
        mean, error = self.smoothed(widths)
        return self._sample(mean), self._sample(np.broadcast_to(error, mean.shape))

    def _sample(self, values: Array) -> Array:
        """Some of those that lie on valid data."""
        return thinned(values if self._is_even else values[self.weight > 0], _SAMPLE)

    @cached_property
    def spectrum(self) -> tuple[Array, float]:
        """The power of each cosine mode, averaged over frames, on the host; and the noise's."""
        seen = self.weight > 0
        image = np.where(seen, self.image - self.level, 0)
        # Edges and holes would leak the strong modes into the weak.
        lines = (beside(line, image) for line in np.ix_(*map(_tukey, self.blur.field)))
        taper = reduce(np.multiply, lines, np.ones_like(image))
        if not seen.all():
            HoleFiller(seen, self.ndim).fill(image)
            taper *= (2 * smoothed(seen * 1.0, np.full(self.ndim, 3.0)) - 1).clip(1e-3, 1) ** 2
        power = self._to_modes(image * taper) ** 2 / np.mean(taper**2)
        noise = np.average(1 / self.weight[seen], weights=taper[seen] ** 2)
        # Filling scattered gaps spreads each datum's noise over them.
        noise /= np.average(seen, weights=taper**2)
        power = power.reshape(-1, *self.blur.field).mean(axis=0)
        return to_host(power), float(noise)

    @cached_property
    def skewness(self) -> float:
        """That of detail at the PSF's scale, which stars, beads and lines raise.

        The two sides of an edge, like texture and noise, go up and down alike.
        """
        fine, error = self.smoothed(0.5 * self.psf_widths)
        detail = ((fine - self.smoothed(self.psf_widths)[0]) / error)[self.weight > 0]
        return float(np.mean(detail**3) / (np.mean(detail**2) ** 1.5 or 1))

    @cached_property
    def shows_structure(self) -> bool:
        """Whether a random field or a lone source of any width has more evidence than flatness."""
        from scipy.special import logsumexp

        white = self._to_modes(np.sqrt(self.weight) * (self.image - self.level)) ** 2
        ladder = [self.psf_widths * step for step in (1, 2, 4, 8, 16)]
        threshold = MARGIN + np.log(4 * len(ladder))
        odds = []
        for widths in ladder:
            shape = self._gaussian(widths) ** 2
            for strength in (1, 3, 10):  # in units of the faintest field that could be told
                gain = shape * strength / np.sqrt(np.sum(shape**2) / 2)
                odds.append(float(np.sum(white * gain / (1 + gain) - np.log1p(gain))) / 2)
                if odds[-1] > threshold:
                    return True
            mean, error = self.smoothed(widths)
            significance = (mean - self.level) / error
            odds.append(source_log_odds(significance[self.weight > 0]))
        return bool(logsumexp(odds) > threshold)

    def _energy(self, widths: Array) -> list[Array]:
        """The sum of the squared kernel, along each axis. Near an edge its mirror image adds."""
        lines = []
        for n, width in zip(self.blur.field, widths, strict=True):
            power = gaussian_transfer([np.pi * np.fft.fftfreq(2 * n, 0.5)], np.array([width])) ** 2
            overlap = np.fft.ifft(power).real
            lines.append(overlap[0] + overlap[1::2])
        return [beside(line, self.image) for line in np.ix_(*lines)]

    def _gaussian(self, widths: Array) -> Array:
        return gaussian_transfer(cosine_frequencies(self.blur.field, self.image), widths)

    def _to_modes(self, values: Array) -> Array:
        return cosine_transform(values.astype(float), self.ndim)


def psf_widths(blur: Convolution) -> Array:
    """For each axis, the deviation in pixels of a Gaussian with the same half-power point."""
    widths, power = [], blur.total_power
    for axis, n in enumerate(blur.field):
        lines: Any = np.moveaxis(power, axis, 0)
        along = to_host(lines[(..., *[0] * (blur.ndim - 1))])[: blur.grid[axis] // 2 + 1]
        places = np.arange(n) * blur.grid[axis] / (2 * n)
        line = np.interp(places, np.arange(len(along)), along / along[0])
        first = int(np.argmax(line < 0.5)) or n - 1
        loss = -np.log(np.clip(line[first], 1e-3, 1))
        widths.append(max(np.sqrt(loss) * n / (np.pi * max(first, 1)), 0.5))
    return np.array(widths)


def flat_weight(likelihood: Likelihood, rate: float | None = None) -> Array:
    """A bin's own count would bias its weight, so counts take the variance of a flat scene."""
    rate = rate or _flat_rate(likelihood)
    return likelihood.expected_weight(None if rate is None else beside(rate, likelihood.data))


def _flat_rate(likelihood: Likelihood) -> float | None:
    if not isinstance(likelihood, PoissonNoise):
        return None
    excess = max(float(np.sum(likelihood.data - likelihood.background)), 1)
    return excess / float(likelihood.exposure.sum())


def _tukey(length: int) -> Array:
    distance = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(distance / min(length / 2, 24), 1)) ** 2
