"""Compressing many data, without loss, to the few combinations of pixels that they measure.

With T = R^T R and random images O, the rows (O^T T O)^(-1/2) O^T T span all that R can see, once
there are more images than T has rank. That depends on the coverage alone, so new weights cost only
a small factorisation.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from ...arrays import Array
from ...likelihoods import GaussianNoise
from ...likelihoods.gaussian import CompressedNoise
from ...operators import Operator, Rows
from .root import Root
from .view import View

# Of the strongest mode's power.
_NEGLIGIBLE = 1e-10
_SPARE = 10
# Products in a Newton step, and elements in a stored matrix, beyond which iterating is quicker.
_MOST_PRODUCTS, _MOST_ELEMENTS = 1e10, 3e7
_MOST_RANK = 800


class Span:
    """`least_rank` is a cheap lower bound on the response's, which spares a hopeless search."""

    def __init__(self, response: Operator, least_rank: int) -> None:
        self.response = response
        self._rows: Array | None = None
        if found := self._search(least_rank):
            self._rows, self._duals = found
        #: R = columns^T rows.
        self._columns: Array | None = None
        if found and len(self._duals) * prod(response.output_shape) <= _MOST_ELEMENTS:
            self._columns = self._each(response.apply, self._duals)

    def view(self, noise: GaussianNoise) -> tuple[View, Callable[[Array], Array]]:
        """The data as a method sees them, and the same for any other values of theirs."""
        if self._rows is None:
            return View(self.response, noise), lambda values: values
        weight, columns = noise.expected_weight(None), self._columns
        if columns is None:
            gram = self._duals @ self._normal(self._duals, weight).T
        else:
            weighted = columns * np.sqrt(weight).ravel()
            gram = weighted @ weighted.T
        root = Root(gram)

        def compressed(values: Array) -> Array:
            if columns is None:
                pulled = self._duals @ self.response.adjoint(weight * values).ravel()
            else:
                pulled = columns @ (weight * values).ravel()
            return root.whitened(pulled)

        rows = Rows(root.rows @ self._rows, self.response.input_shape)
        return View(rows, CompressedNoise(compressed(noise.data), noise)), compressed

    def _search(self, least_rank: int) -> tuple[Array, Array] | None:
        """The rows, and the images that each of them alone sees; unless there are too many."""
        pixels, rng = prod(self.response.input_shape), np.random.default_rng(0)
        enough = min(prod(self.response.output_shape), pixels) + _SPARE
        most = int(min((_MOST_PRODUCTS / pixels) ** 0.5, _MOST_ELEMENTS / pixels, _MOST_RANK))
        (images, echoes), made, rank = np.empty((2, most, pixels)), 0, least_rank
        while rank + _SPARE <= most and made < most:
            new = slice(made, made := min(int(1.6 * rank) + 2 * _SPARE, enough, most))
            images[new] = 2 * rng.integers(0, 2, images[new].shape, np.int8) - 1
            echoes[new] = self._normal(images[new], 1.0)
            powers, mixtures = np.linalg.eigh(images[:made] @ echoes[:made].T)
            rank = int(np.sum(powers > _NEGLIGIBLE * powers[-1]))
            if rank + _SPARE <= made or made == enough:
                mixtures = (mixtures[:, -rank:] / np.sqrt(powers[-rank:])).T
                return mixtures @ echoes[:made], mixtures @ images[:made]
        return None

    def _normal(self, images: Array, weight: Array | float) -> Array:
        response = self.response
        if quick := response.normal(np.asarray(weight)):
            return self._each(quick.apply, images)
        return self._each(lambda x: response.adjoint(weight * response.apply(x)), images)

    def _each(self, function: Callable[[Array], Array], images: Array) -> Array:
        shaped = images.reshape(-1, *self.response.input_shape)
        return np.array([function(image).ravel() for image in shaped])
