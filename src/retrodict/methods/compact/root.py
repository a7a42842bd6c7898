"""From normal equations back to white data."""

import numpy as np

from ...arrays import Array


class Root:
    """rows^T rows = gram, with as few rows as its rank."""

    def __init__(self, gram: Array) -> None:
        from scipy.linalg.lapack import dpstrf

        factor, order, rank, _ = dpstrf(gram, tol=1e-11 * gram.diagonal().max())
        upper, self._pivots = np.triu(factor[:rank]), order[:rank] - 1
        self.rows, self._triangle = upper[:, order.argsort()], upper[:, :rank]

    def whitened(self, pulled: Array) -> Array:
        """The data d for which rows^T d = pulled."""
        from scipy.linalg.lapack import dtrtrs

        return np.asarray(dtrtrs(self._triangle, pulled[self._pivots], trans=1)[0])
