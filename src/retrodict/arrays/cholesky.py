"""A positive matrix, factorised for many solves."""

import numpy as np

from .devices import Array, is_on_gpu, namespace, scipy_for


class Cholesky:
    """It may overwrite the matrix."""

    def __init__(self, matrix: Array) -> None:
        xp, linalg = namespace(matrix), scipy_for(matrix, "linalg")
        if is_on_gpu(matrix):
            self._lower = xp.linalg.cholesky(matrix)
            # Substitution goes row by row, and would leave a GPU idle.
            self._inverse = linalg.solve_triangular(self._lower, xp.eye(len(matrix)), lower=True)
        else:
            self._lower = linalg.cholesky(
                matrix.T, lower=True, overwrite_a=True, check_finite=False
            )

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._lower.diagonal()).sum())

    def solve(self, b: Array) -> Array:
        if is_on_gpu(b):
            return self._inverse.T @ (self._inverse @ b)
        from scipy.linalg.blas import dtrsv

        return dtrsv(self._lower, dtrsv(self._lower, b, lower=True), lower=True, trans=True)
