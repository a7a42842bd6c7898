"""A PSF that varies over the field."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ..arrays import Shape, as_real
from ..io.metadata import Image, values_of


class PsfGrid:
    """The PSFs at the centres of equal cells that cover the image, interpolated between them.

    Parameters
    ----------
    psfs
        Arrays of one shape, or Gaussians' FWHMs, in rows from the data's first; or one array that
        holds them along its first axes.
    shape
        The number of cells along each of the last axes of space, as in (rows, columns).
    """

    def __init__(self, psfs: Any, shape: Sequence[int]) -> None:
        cells = as_real(shape, "PSF grid's shape").ravel()
        if not (1 <= len(cells) <= 3 and cells.min() >= 1 and not (cells % 1).any()):
            raise ValueError(f"A PSF grid's shape is one to three whole numbers, not {shape}.")
        self.shape: Shape = tuple(cells.astype(int).tolist())
        listed = list(psfs) if isinstance(psfs, list | tuple) else None
        first = listed[0] if listed else psfs
        self._metadata = first.metadata if listed and isinstance(first, Image) else None
        values = as_real(
            values_of(psfs) if listed is None else [*map(values_of, listed)], "PSF grid"
        )
        if values.shape[: len(cells)] != self.shape:
            if values.shape[:1] != (prod(self.shape),):
                raise ValueError(
                    f"A grid of shape {self.shape} needs {prod(self.shape)} PSFs, "
                    f"but these have shape {values.shape}."
                )
            values = values.reshape(*self.shape, *values.shape[1:])
        if own := tuple(range(len(cells), values.ndim)):
            sums = values.sum(own, keepdims=True)
            if not (sums > 0).all():
                raise ValueError("Each PSF of a grid must be finite, and pass a positive flux.")
            values = values / sums
        self.values_of = values

    def at(self, fractions: Sequence[float]) -> Any:
        """At a place given as a fraction of the way along each of the grid's axes."""
        values = self.values_of
        for fraction, count in zip(fractions, self.shape, strict=True):
            place = np.clip(fraction * count - 0.5, 0, count - 1)
            values = np.tensordot((1 - abs(np.arange(count) - place)).clip(0), values, 1)
        return values if self._metadata is None else Image(values, self._metadata)
