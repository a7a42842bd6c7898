"""PSFs that are drawn from a formula."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import numpy as np

from ... import memory
from ...arrays import Array, as_real
from ...arrays.units import in_unit, unit_of


class PsfModel(ABC):
    """A PSF that can be drawn on any grid."""

    @abstractmethod
    def draw(self, shape: Sequence[int], voxel: Sequence[float] | None = None) -> Array:
        """The PSF for data of this shape, with odd sides and unit sum."""


@dataclass(frozen=True)
class Profile(PsfModel):
    """A function of radius, as it appears in the image: the pixel's own blur is part of it."""

    #: The full width at half maximum in pixels, or one for each axis. Zero is no blur.
    fwhm: float | Sequence[float]

    def __post_init__(self) -> None:
        widths = as_real(in_unit(self.fwhm, unit_of(self.fwhm), "PSF's FWHM"), "PSF's FWHM")
        is_usable = np.isfinite(widths).all() and (widths >= 0).all() and widths.any()
        if not (is_usable and widths.ndim <= 1 and widths.size <= 3):
            raise ValueError(
                f"The PSF's FWHM must be a positive number, or one for each axis; not {self.fwhm}."
            )

    @abstractmethod
    def height(self, radius2: Array) -> Array:
        """At squared distances from the centre, in units of the FWHM."""

    def stretched(self, factor: float) -> Self:
        return replace(self, fwhm=np.multiply(self.fwhm, factor).tolist())

    def draw(self, shape: Sequence[int], voxel: Sequence[float] | None = None) -> Array:
        widths = per_axis(self.fwhm, len(shape), "PSF's FWHM")
        # Out to where the light is negligible, or too even to tell from the sky.
        radii = np.linspace(0, 8, 161)
        reach = radii[self.height(radii**2) > 1e-6][-1]
        lines = []
        for width, n in zip(widths, shape, strict=True):
            half = min(int(np.ceil(reach * width)), n - 1)
            lines.append(np.arange(-half, half + 1) / (width or 1))
        size = prod(map(len, lines))
        memory.require(25 * size, f"a PSF of {size} pixels", "check its FWHM")
        psf = self.height(np.asarray(sum(line**2 for line in np.ix_(*lines))))
        return psf / psf.sum()


@dataclass(frozen=True)
class GaussianPSF(Profile):
    """A Gaussian of `fwhm` pixels, which may differ between the axes."""

    def height(self, radius2: Array) -> Array:
        return 0.5 ** (4 * radius2)


@dataclass(frozen=True)
class MoffatPSF(Profile):
    """(1 + r² / a²) ** -beta, of `fwhm` pixels: seeing, with wings that a Gaussian lacks."""

    beta: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 < self.beta < np.inf:
            raise ValueError(f"A Moffat PSF's beta must be over 1, not {self.beta}.")

    def height(self, radius2: Array) -> Array:
        return (1 + 4 * (2 ** (1 / self.beta) - 1) * radius2) ** -self.beta


def per_axis(values: Any, ndim: int, name: str) -> Array:
    """One number for every axis, one for each, or two for a stack: its depth, and across it."""
    numbers = as_real(values, name).ravel()
    if len(numbers) == 2 and ndim == 3:
        return numbers[[0, 1, 1]]
    if len(numbers) not in (1, ndim):
        raise ValueError(
            f"The {name} has {len(numbers)} numbers, but the data have {ndim} axes of space."
        )
    return np.broadcast_to(numbers, ndim)
