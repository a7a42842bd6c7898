"""Bins of counts behind modulation collimators."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array, as_real
from ...inference.detection import MARGIN
from ...io.observations import Collimators
from ...operators import Modulation, Operator
from .rows import Grid, Sampled, column, grouped

# An amplitude above 1 can predict no counts at all, so a bin's variance is kept above this share of
# its unmodulated mean.
_DARKEST = 0.02
# A bin is suspect at this many times the counts that full modulation could give it.
_SUSPECT = 5.0


@dataclass(frozen=True)
class Bins(Sampled):
    counts: Array
    amplitude: Array
    phase: Array
    exposure: Array
    background: Array

    is_counts: ClassVar[bool] = True

    def response(self, grid: Grid) -> Operator:
        terms = self.u, self.v, self.amplitude, self.phase
        return Modulation(*terms, grid.shape, grid.pixel, grid.centre)

    @property
    def observed(self) -> Array:
        return np.asarray((self.counts - self.background) / self.exposure)

    @property
    def shows_light(self) -> bool:
        from scipy.special import kl_div

        counts, background = self.counts.sum(), self.background.sum()
        return bool(counts > background and kl_div(counts, background) > 2 * MARGIN)

    def mean(self, prediction: Array | None) -> Array:
        """In counts. With no prediction, that of the unmodulated flux."""
        total = self.exposure.sum()
        level = max(
            np.average(self.observed if prediction is None else prediction, 0, self.exposure),
            1 / total,
        )
        lit = level if prediction is None else np.maximum(prediction, _DARKEST * level)
        return np.asarray(self.background + self.exposure * lit)

    def deviation(self, prediction: Array | None) -> Array:
        return np.asarray(np.sqrt(self.mean(prediction)) / self.exposure)

    def squares(self, prediction: Array) -> Array:
        from scipy.special import kl_div

        return np.asarray(2 * kl_div(self.counts, self.mean(prediction)))

    def suspects(self) -> Array:
        # Sparse counts have a median of zero, and then only the second term stands.
        usual = self.background + self.exposure * max(np.median(self.observed), 0)
        return np.asarray(self.counts > _SUSPECT * (1 + abs(self.amplitude)) * (usual + 3))

    def back_projection(self, response: Operator, weight: Array) -> Array:
        modulated = self.observed - np.average(self.observed, weights=weight)
        return np.asarray(
            response.adjoint(weight * modulated) / (weight @ self.amplitude**2 / 2 or 1)
        )


def bins_of(counts: ArrayLike, collimators: Collimators) -> tuple[Bins, Array, Array]:
    """Also the groups' names, and each bin's pitch and angle."""
    if not isinstance(collimators, Collimators):
        raise ValueError("The collimators must be a Collimators, as read_counts gives.")
    values = as_real(counts, "counts").ravel()
    names = "pitch", "angle", "amplitude", "phase", "exposure", "background"
    columns = [column(getattr(collimators, name), len(values), name) for name in names]
    pitch, angle, amplitude, phase, exposure, background = columns
    is_usable = np.isfinite([values, *columns]).all(axis=0) & (exposure > 0)
    for name, numbers in ("counts", values), ("background", background):
        if (numbers[is_usable] < 0).any():
            raise ValueError(
                f"The {name} cannot be negative, as {numbers[is_usable].min():.3g} is."
            )
    if (pitch[is_usable] <= 0).any():
        raise ValueError("Each collimator's pitch must be positive.")
    labels = collimators.groups
    if labels is None:
        labels = np.char.mod("pitch %.5g", pitch)
    groups, group = grouped(labels, len(values))
    with np.errstate(all="ignore"):  # in bins that are not used
        u, v = np.cos(angle) / pitch, -np.sin(angle) / pitch
    bins = Bins(u, v, group, is_usable, values, amplitude, phase, exposure, background)
    return bins, groups, np.column_stack([pitch, angle])
