"""A component as maps: its estimate, errors and samples at the results' beam."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...operators.harmonics import Harmonics
from .fields import EvenField


@dataclass(frozen=True)
class Component:
    unit: str
    #: T; or E and B.
    fields: Sequence[EvenField]
    harmonics: Harmonics
    beam: Array
    mask: Array | None
    #: The noise's relative variance in each pixel, if it is uneven.
    unevenness: Array | None
    seed: int

    @property
    def modes(self) -> Array:
        return self._smoothed([field.modes for field in self.fields])

    def estimate(self) -> Array:
        return self.harmonics.apply(self.modes)

    def std(self) -> Array:
        """In a mask, and as far as the beam reaches into one, the component's own scatter."""
        variance = (
            np.mean([field.variance(self.beam) for field in self.fields], axis=0) * self._level
        )
        if self.mask is not None:
            own = np.mean(
                [field.pixel_variance(field.power * self.beam**2) for field in self.fields]
            )
            variance = variance + own * self._hidden**2
        return np.broadcast_to(np.sqrt(variance), self.harmonics.output_shape).copy()

    def sample(self, index: int) -> Array:
        rng, harmonics = np.random.default_rng([self.seed, index]), self.harmonics
        error = harmonics.apply(self._smoothed([field.deviation(rng) for field in self.fields]))
        error *= np.sqrt(self._level)
        if self.mask is not None:
            roots = [harmonics.each_mode(np.sqrt(field.power)) for field in self.fields]
            unseen = self._smoothed([root * rng.standard_normal(len(root)) for root in roots])
            error += self._hidden * harmonics.apply(unseen)
        return np.asarray(self.estimate() + error)

    @cached_property
    def _hidden(self) -> Array:
        """The share of each pixel's beam that lies in the mask."""
        scalar, mask = self.harmonics.scalar(), np.asarray(self.mask, np.float32)
        smooth = scalar.apply(scalar.analyse(mask, 0) * scalar.each_mode(self.beam))
        return np.asarray(np.maximum(abs(smooth), mask).clip(max=1))

    @property
    def _level(self) -> Array | float:
        return 1.0 if self.unevenness is None or self.fields[0].is_local else self.unevenness

    def _smoothed(self, modes: Sequence[Array]) -> Array:
        beam = self.harmonics.each_mode(self.beam.astype(modes[0].dtype))
        return np.reshape(np.multiply(modes, beam), self.harmonics.input_shape)
