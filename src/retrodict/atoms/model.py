"""A problem for the sampler, as a task states it."""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..likelihoods import GaussianNoise, PoissonNoise
from .footprints import Footprints


@dataclass(frozen=True)
class Nuisance:
    """Linear terms besides the atoms, such as a baseline, with independent Gaussian priors."""

    #: [term, datum]
    terms: sparse.csr_array
    means: Array
    deviations: Array

    @staticmethod
    def none(shape: tuple[int, ...]) -> Nuisance:
        return Nuisance(sparse.csr_array((0, prod(shape))), np.empty(0), np.empty(0))

    def plus(self, term: Array, mean: float, deviation: float) -> Nuisance:
        means, deviations = np.r_[self.means, mean], np.r_[self.deviations, deviation]
        return Nuisance(
            sparse.vstack([self.terms, sparse.csr_array(term[None])], "csr"), means, deviations
        )

    def values(self, standard: Array) -> Array:
        """The coefficients that lie so many deviations from the means."""
        return self.means + self.deviations * standard


@dataclass(frozen=True)
class Model:
    footprints: Footprints
    likelihood: GaussianNoise | PoissonNoise
    nuisance: Nuisance
    signed: bool = False
    #: Each is inferred if it is None.
    mean_atoms: float | None = None
    mean_amplitude: float | None = None

    def __post_init__(self) -> None:
        for name in ("mean_atoms", "mean_amplitude"):
            if (value := getattr(self, name)) is not None and not 0 < value < np.inf:
                raise ValueError(f"The {name} must be a positive number, not {value}.")
