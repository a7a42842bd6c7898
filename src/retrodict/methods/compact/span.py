"""Compressing many data, without loss, to the few combinations of pixels that they measure.

With T = R^T R and random images O, the rows (O^T T O)^(-1/2) O^T T span all that R can see, once
there are more images than T has rank. That depends on the coverage alone, so new weights cost only
a small eigenproblem.
"""

from collections.abc import Callable
from math import prod

import numpy as np

from ...arrays import Array
from ...likelihoods import GaussianNoise
from ...likelihoods.gaussian import CompressedNoise
from ...operators import Operator, Rows
from .view import View

# Of the strongest mode's power.
_NEGLIGIBLE = 1e-10
_SPARE = 10
# Products in a Newton step, and elements in a stored matrix, beyond which iterating is quicker.
_MOST_PRODUCTS, _MOST_ELEMENTS = 1e10, 3e7


class Span:
    """`least_rank` is a cheap lower bound on the response's, which spares a hopeless search."""

    def __init__(self, response: Operator, least_rank: int) -> None:
        self.response, pixels = response, prod(response.input_shape)
        self._rows: Array | None = None
        most = int(min((_MOST_PRODUCTS / pixels) ** 0.5, _MOST_ELEMENTS / pixels))
        full = min(prod(response.output_shape), pixels)
        rng, images, echoes = np.random.default_rng(0), *np.empty((2, 0, pixels))
        wanted, rank = min(1.4 * least_rank, full) + 2 * _SPARE, least_rank
        while rank + _SPARE <= most:
            signs = rng.integers(0, 2, (int(min(wanted, most)) - len(images), pixels), np.int8)
            new = 2.0 * signs - 1
            images, echoes = np.vstack([images, new]), np.vstack([echoes, self._normal(new, 1.0)])
            powers, mixtures = _modes(images @ echoes.T, _NEGLIGIBLE)
            rank, wanted = len(powers), min(1.5 * wanted, full + _SPARE)
            if rank + _SPARE <= len(images) or len(images) >= full + _SPARE:
                mixtures /= np.sqrt(powers)
                self._rows, self._duals = mixtures.T @ echoes, mixtures.T @ images
                break
        #: R = columns^T rows.
        self._columns: Array | None = None
        if self._rows is not None and rank * prod(response.output_shape) <= _MOST_ELEMENTS:
            self._columns = self._each(response.apply, self._duals)

    def view(self, noise: GaussianNoise) -> tuple[View, Callable[[Array], Array]]:
        """The data as a method sees them, and the same for any other values that they might have."""
        if self._rows is None:
            return View(self.response, noise), lambda values: values
        weight, columns = noise.expected_weight(None), self._columns
        if columns is None:
            gram = self._duals @ self._normal(self._duals, weight).T
        else:
            weighted = columns * np.sqrt(weight).ravel()
            gram = weighted @ weighted.T
        powers, modes = _modes(gram, 1e-13)

        def compressed(values: Array) -> Array:
            if columns is None:
                pulled = self._duals @ self.response.adjoint(weight * values).ravel()
            else:
                pulled = columns @ (weight * values).ravel()
            return np.asarray(pulled @ modes / np.sqrt(powers))

        data = compressed(noise.data)
        beyond = max(2 * noise.misfit(np.zeros(())) - data @ data, 0)
        rows = Rows((modes * np.sqrt(powers)).T @ self._rows, self.response.input_shape)
        return View(rows, CompressedNoise(data, beyond, noise)), compressed

    def _normal(self, images: Array, weight: Array | float) -> Array:
        response = self.response
        if quick := response.normal(np.asarray(weight)):
            return self._each(quick.apply, images)
        return self._each(lambda x: response.adjoint(weight * response.apply(x)), images)

    def _each(self, function: Callable[[Array], Array], images: Array) -> Array:
        shaped = images.reshape(-1, *self.response.input_shape)
        return np.array([function(image).ravel() for image in shaped])


def _modes(gram: Array, negligible: float) -> tuple[Array, Array]:
    powers, modes = np.linalg.eigh((gram + gram.T) / 2)
    is_kept = powers > negligible * powers[-1]
    return powers[is_kept], modes[:, is_kept]
