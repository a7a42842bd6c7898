"""A first look, by matched filters, at sources on an empty sky."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, dot
from ...inference.detection import MARGIN, source_log_odds
from ...likelihoods import GaussianNoise
from ...likelihoods.gaussian import CompressedNoise
from ...operators import Lattices, Operator, Rows
from ...operators.normal import Toeplitz
from ...priors import Entropy, Prior
from ...solvers import Problem, Solver
from ..smoothing import smoothed
from .root import Root

_LOST = 3.0


@dataclass(frozen=True)
class Match:
    """A Gaussian source of one width, at every place."""

    width: float
    flux: Array
    error: float

    @property
    def significance(self) -> Array:
        return self.flux / self.error


class View:
    """A response from an image to real data, whose errors are Gaussian and taken as right."""

    def __init__(self, response: Operator, likelihood: GaussianNoise) -> None:
        self.response, self.likelihood, self.shape = response, likelihood, response.input_shape
        self.is_dense = isinstance(response, Rows)
        self._weight = likelihood.expected_weight(None)
        self._normal = response.normal(self._weight)
        self._errors: dict[float, float] = {}
        self._latest: tuple[object, Problem] | None = None

    def problem(self, prior: Prior) -> Problem:
        solver: Solver = "dense" if self.is_dense else "iterative"
        return Problem(self.response, self.likelihood, prior, solver)

    def on_lattices(self, widths: tuple[float, ...], gains: tuple[float, ...]) -> Problem:
        """An entropy problem that still needs its model. Fit after fit asks for the same one."""
        if self._latest is None or self._latest[0] != (widths, gains):
            prior = Entropy(1.0, Lattices(self.shape, widths, gains))
            self._latest = (widths, gains), self.problem(prior)
        return self._latest[1]

    def within(self, support: Array) -> tuple[Array, GaussianNoise] | None:
        """A matrix and white data, for light that is confined to these pixels; if that is cheap."""
        if self.is_dense:
            return self.response.matrix()[:, support.ravel()], self.likelihood
        if not isinstance(self._normal, Toeplitz):
            return None
        root = Root(self._normal.between(*np.nonzero(support)))
        return root.rows, CompressedNoise(root.whitened(self._pulled[support]), self.likelihood)

    def flux_error(self, width: float) -> float:
        """That of a lone Gaussian source, whose deviation is `width` pixels."""
        if width not in self._errors:
            self._errors[width] = max(self._information(width), 1e-300) ** -0.5
        return self._errors[width]

    def _information(self, width: float) -> float:
        point = np.zeros(self.shape)
        point[self.shape[0] // 2, self.shape[1] // 2] = 1
        source = smoothed(point, width)
        return dot(source, self._echo(source))

    def match(self, width: float, pulled: Array) -> Match:
        error = self.flux_error(width)
        return Match(width, smoothed(pulled, width) * error**2, error)

    def unfitted(self, image: Array) -> Array:
        """The weighted back-projection of the residuals."""
        return self._pulled - self._echo(image)

    def _echo(self, image: Array) -> Array:
        if self._normal:
            return self._normal.apply(image)
        return self.response.adjoint(self._weight * self.response.apply(image))

    @cached_property
    def _pulled(self) -> Array:
        return self.response.adjoint(self._weight * self.likelihood.data)

    @cached_property
    def widest(self) -> float:
        """The width beyond which a source fills the field, or even the shortest baseline loses it.

        If the coverage has no hole in its middle, twice the width at most doubles the error.
        """
        width = 0.5
        while 2 * width <= min(self.shape) / 6 and self.flux_error(
            2 * width
        ) < _LOST * self.flux_error(width):
            width *= 2
        return width

    @property
    def best_match(self) -> Match:
        return self.match(max(self._survey)[1], self._pulled)

    @property
    def shows_a_source(self) -> bool:
        """Whether one of any width, anywhere, has more evidence than none."""
        odds = [one[2] for one in self._survey]
        return bool(np.logaddexp.reduce(odds) - np.log(len(odds)) > MARGIN)

    @cached_property
    def _survey(self) -> list[tuple[float, float, float]]:
        """For each width: the greatest significance, that width, and the log odds of a source."""
        rows = []
        for width in self.widest / 2.0 ** np.arange(np.log2(4 * self.widest)):
            significance = self.match(width, self._pulled).significance.clip(0)
            rows.append((float(significance.max()), width, source_log_odds(significance)))
        return rows
