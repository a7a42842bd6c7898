"""The linear system that every Newton step, trace and error bar comes down to."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from ..arrays import Array, beside, dot
from ..operators import Operator

# Probes are drawn until they hold this many numbers in all, or number _MOST_PROBES.
_PROBE_ELEMENTS = 60_000
_MOST_PROBES = 16


@dataclass(frozen=True)
class Traces:
    """A sum over the eigenvalues of B B^T, with its stochastic error."""

    value: float
    error: float = 0.0

    @classmethod
    def from_probes(cls, samples: list[tuple[float, float]], known: float = 0.0) -> Self:
        """From pairs (z^T F z, z^T F² z). The variance of the first is at most twice tr F²."""
        value, square = np.mean(samples, axis=0)
        return cls(max(known + float(value), 0.0), float(np.sqrt(2 * square / len(samples))))


def probes(used: Array, seed: int) -> Iterator[Array]:
    """Random signs where `used` is true. One seed always gives the same ones, on any device."""
    rng = np.random.default_rng(seed)
    for _ in range(min(ceil(_PROBE_ELEMENTS / used.size), _MOST_PROBES)):
        yield (2.0 * beside(rng.integers(0, 2, used.shape, np.int8), used) - 1) * used


class System(ABC):
    """M = I + B B^T in whitened data space, where B = diag(root_weight) A diag(variance)^(1/2)."""

    #: Whether solutions and traces are exact up to rounding.
    is_exact = True
    #: Conjugate-gradient iterations spent so far.
    iterations = 0

    def __init__(self, forward: Operator, root_weight: Array, variance: Array) -> None:
        self.forward, self.root_weight, self.variance = forward, root_weight, variance

    @abstractmethod
    def solve(self, b: Array, tolerance: float) -> Array:
        """x with |b - M x|² / 2 below `tolerance`. `b` is zero where the weight is."""

    def solve_step(self, b: Array, tolerance: float) -> Array:
        """As `solve`, where nothing but the residual matters. It may overwrite `b`."""
        return self.solve(b, tolerance)

    def recovered(self, b: Array, tolerance: float) -> Array:
        """The Wiener filter's hidden field for the white data b, to `tolerance` nats."""
        return self.variance * self.to_hidden(self.solve(b, tolerance))

    def good(self, seed: int) -> Traces:
        """G, the sum of lambda / (1 + lambda)."""
        followed = ((probe, probe - self.solve_probe(probe)) for probe in self.probes(seed))
        return Traces.from_probes([(dot(probe, part), dot(part, part)) for probe, part in followed])

    def good_shares(self, seed: int) -> Array:
        """Each hidden element's share of G. From probes, only sums over many are accurate."""
        terms = [self.to_hidden(z) * self.to_hidden(self.solve_probe(z)) for z in self.probes(seed)]
        return self.variance * sum(terms) / len(terms)

    @abstractmethod
    def log_determinant(self, seed: int) -> Traces:
        """ln det M, the sum of ln(1 + lambda)."""

    def probes(self, seed: int) -> Iterator[Array]:
        return probes(np.broadcast_to(self.root_weight > 0, self.forward.output_shape), seed)

    def solve_probe(self, probe: Array) -> Array:
        """M^-1 probe, well enough that a trace's bias is lost in its scatter."""
        return self.solve(probe, 2e-4 * dot(probe, probe))

    def posterior_variance(self, basis: Operator) -> Array | None:
        """The variance of each element of L h, if the structure gives it exactly."""
        return None

    def to_data(self, h: Array) -> Array:
        return self.root_weight * self.forward.apply(h)

    def to_hidden(self, x: Array) -> Array:
        return self.forward.adjoint(self.root_weight * x)

    def multiply(self, x: Array) -> Array:
        return x + self.to_data(self.variance * self.to_hidden(x))
