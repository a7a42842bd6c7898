"""The shapes as the methods see them, and how well they measure a blob of mass."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, Shape, dot
from ...likelihoods import GaussianNoise
from ...operators import Operator
from ...operators.shear import ReducedShear
from ..smoothing import smoothed


@dataclass(frozen=True)
class View:
    response: ReducedShear
    #: Of the ellipticities, [2, galaxy].
    noise: GaussianNoise
    #: The map, within the grid's margin.
    frame: tuple[slice, slice]
    #: The number of pixels that the galaxies cover.
    area: float
    seed: int = 0

    @property
    def shape(self) -> Shape:
        return self.response.input_shape

    @cached_property
    def weak(self) -> Operator:
        """The response to slight mass."""
        return self.response.linearise(np.zeros(self.shape))

    @cached_property
    def weight(self) -> Array:
        """Of each ellipticity."""
        return self.noise.expected_weight(None)

    @cached_property
    def weight_map(self) -> Array:
        """Shear has the power of the mass that makes it, so this is the weight of mass too."""
        efficiency = self.response.efficiency
        gain = efficiency / (1 - efficiency * self.response.sheet)
        return self.response.shear.binned(self.weight[0] * gain**2)

    @cached_property
    def density(self) -> float:
        """The mean weight of a pixel that has galaxies."""
        return float(self.weight_map.sum() / self.area)

    @cached_property
    def widths(self) -> list[float]:
        """A ladder of scales in pixels, from the galaxies' spacing to a part of the field."""
        spacing = np.sqrt(self.area / self.noise.data.shape[1])
        ladder = max(1.0, 1.1 * spacing) * 2.6 ** np.arange(5)
        return ladder[: max(2, np.count_nonzero(ladder < self.area**0.5 / 5))].tolist()

    @property
    def log_evidence_of_nothing(self) -> float:
        return self.noise.log_normalisation() - self.noise.misfit(np.zeros(()))

    def mass_error(self, width: float) -> float:
        """Of a lone Gaussian blob, as convergence times pixels."""
        return float(np.sqrt(4 * np.pi * width**2 / self.density))

    def score(self, ellipticity: Array) -> Array:
        """Kaiser and Squires' inversion, times the weight."""
        return self.weak.adjoint(self.weight * ellipticity)

    def significance(self, score: Array, width: float) -> Array:
        """Of a Gaussian blob at each pixel, in errors."""
        nearby = smoothed(self.weight_map, width / np.sqrt(2))
        # In a hole, the noise comes from the galaxies round it.
        return smoothed(score, width) * np.sqrt(
            4 * np.pi * width**2 / np.maximum(nearby, self.density / 2)
        )

    def levelled(self, signal: Array) -> Array:
        """The map of a signal on the whole grid, measured from the rim."""
        return signal[self.frame] - dot(self.response.shear.rim, signal)
