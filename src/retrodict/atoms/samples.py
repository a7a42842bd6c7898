"""Samples of atoms, and the densities and sums that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ..arrays import Array
from .axis import Axis


@dataclass(frozen=True)
class Samples:
    #: [atom, (position..., amplitude)], sample after sample.
    atoms: Array
    #: The number of atoms in each sample.
    counts: Array

    @staticmethod
    def of(each: Sequence[Array]) -> Samples:
        return Samples(np.concatenate(each), np.array([len(one) for one in each]))

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def starts(self) -> Array:
        return np.r_[0, np.cumsum(self.counts)]

    def sums(self, weights: Array) -> Array:
        """Each sample's sum of amplitudes, with a weight for each atom."""
        return np.bincount(self.owners, weights * self.atoms[:, -1], len(self.counts))

    def bins(self, axes: Sequence[Axis]) -> Array:
        """Each atom's flat bin; -1 if it is outside them all."""
        places = np.array(
            [
                np.searchsorted(a.edges, x, "right") - 1
                for a, x in zip(axes, self.atoms.T, strict=False)
            ]
        )
        shape = tuple(axis.bins for axis in axes)
        is_inside = ((places >= 0) & (places < np.array(shape)[:, None])).all(axis=0)
        return np.where(is_inside, np.ravel_multi_index(tuple(places), shape, "clip"), -1)


class Density:
    """The flux in each bin. Most bins are empty in most samples, so it is kept sparse."""

    def __init__(self, samples: Samples, axes: Sequence[Axis]) -> None:
        self._shape, self._count = tuple(axis.bins for axis in axes), len(samples.counts)
        bins = samples.bins(axes)
        keys = (bins * self._count + samples.owners)[bins >= 0]
        keys, members = np.unique(keys, return_inverse=True)
        self._bins, self._fluxes = (
            keys // self._count,
            np.bincount(members, samples.atoms[bins >= 0, -1]),
        )

    def mean(self) -> Array:
        return self._total(self._fluxes) / self._count

    def std(self) -> Array:
        return np.sqrt((self._total(self._fluxes**2) / self._count - self.mean() ** 2).clip(0))

    def quantile(self, level: float) -> Array:
        order = np.lexsort((self._fluxes, self._bins))
        bins, fluxes = self._bins[order], self._fluxes[order]
        filled = np.bincount(bins)
        ranks = np.arange(len(bins)) - (np.cumsum(filled) - filled)[bins]
        # The empty samples rank between the negative fluxes and the positive.
        ranks += (self._count - filled[bins]) * (fluxes > 0)
        values, chosen = np.zeros(prod(self._shape)), ranks == round(level * (self._count - 1))
        values[bins[chosen]] = fluxes[chosen]
        return values.reshape(self._shape)

    def _total(self, values: Array) -> Array:
        return np.bincount(self._bins, values, prod(self._shape)).reshape(self._shape)
