"""Filling gaps in the data smoothly, so that a preconditioner does not see them as sharp edges."""

from itertools import product
from typing import Any

import numpy as np

from ..arrays import Array, beside, scipy_for, to_host

_DEPTH = 8


class HoleFiller:
    """A linear map that fills holes from their rims inwards, with means of known neighbours."""

    def __init__(self, known: Array, ndim: int) -> None:
        from scipy.ndimage import maximum_filter
        from scipy.sparse import csr_matrix

        self._layers: list[tuple[Array, Array, Any, Any]] = []
        like, sparse = known, scipy_for(known, "sparse").csr_matrix
        axes, known = range(-ndim, 0), to_host(known).copy()
        offsets = np.array(
            [(0,) * (known.ndim - ndim) + o for o in product((-1, 0, 1), repeat=ndim)]
        )
        for depth in range(_DEPTH):
            rim = np.flatnonzero(maximum_filter(known, 3, axes=axes) & ~known)
            if not rim.size:
                break
            places = np.array(np.unravel_index(rim, known.shape))[:, :, None] + offsets.T[:, None]
            neighbours = np.ravel_multi_index(tuple(places), known.shape, mode="clip")
            closeness = 4.0 ** -abs(offsets).sum(axis=1)
            weights = known.ravel()[neighbours] * closeness
            # Fading to zero keeps the fill from making an edge of its own.
            weights *= (1 - (depth / _DEPTH) ** 2) / weights.sum(axis=1, keepdims=True)
            rows, columns = weights.nonzero()
            sources, index = np.unique(neighbours[rows, columns], return_inverse=True)
            means = csr_matrix((weights[rows, columns].astype(np.float32), (rows, index)))
            both = sparse(means), sparse(means.T.tocsr())
            self._layers.append((beside(rim, like), beside(sources, like), *both))
            known.ravel()[rim] = True

    def fill(self, x: Array) -> None:
        """In place, on a contiguous array that is zero in the holes."""
        flat = x.ravel()
        for rim, sources, means, _ in self._layers:
            flat[rim] = means @ flat[sources]

    def drain(self, x: Array) -> None:
        """The adjoint of `fill`, in place. What it leaves in the holes is meaningless."""
        flat = x.ravel()
        for rim, sources, _, shares in reversed(self._layers):
            flat[sources] += shares @ flat[rim]
