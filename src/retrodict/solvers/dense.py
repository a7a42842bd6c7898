"""The dense solver, for few data or few unknowns."""

from functools import cached_property

import numpy as np

from ..arrays import Array, dot
from ..operators import Operator, Rows
from .system import System, Traces
from .tall import tall_qr

_NEGLIGIBLE = 1e-14
# Random mixtures of the columns span a matrix whose rank is safely under their number.
_MIXTURES, _SPARE = (72, 256), 8
# The trace that may be left out of M, whose eigenvalues are at least 1, in a compressed problem.
_IDLE = 0.02


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Laplace transforms and their like have a rank of a few dozen, and need no full SVD."""
    for count in (count for count in _MIXTURES if min(matrix.shape) > 2 * count):
        mixtures = np.random.default_rng(0).standard_normal((matrix.shape[1], count))
        span, triangle = tall_qr(matrix @ mixtures)
        sizes = np.linalg.svd(triangle, compute_uv=False)
        if sizes[-_SPARE] <= _NEGLIGIBLE * sizes[0]:
            left, singular, right = np.linalg.svd(span.T @ matrix, full_matrices=False)
            return span @ left, singular, right
    return np.linalg.svd(matrix, full_matrices=False)


def _is_same(a: Array, b: Array) -> bool:
    return a is b or bool((abs(a - b) <= 1e-15 * a).all())


class Compression:
    """diag(root_weight) A = directions @ rows, with the fewest orthonormal directions."""

    def __init__(self, forward: Operator) -> None:
        self._matrix = forward.matrix()
        self._shape, self._is_compressed = forward.output_shape, isinstance(forward, Rows)
        self._latest: tuple[Array, Array, Array] | None = None
        self._energies: tuple[Array, Array] | None = None

    def busy(self, rows: Array, variance: Array) -> Array | slice:
        """The columns that matter to M. A compact source leaves most of a field all but fixed."""
        if not self._is_compressed:
            return slice(None)
        if self._energies is None or self._energies[0] is not rows:
            self._energies = rows, np.einsum("ij,ij->j", rows, rows)
        terms = self._energies[1] * variance
        rising = np.sort(terms)
        idle = int(np.searchsorted(rising.cumsum()[:-1], _IDLE))
        return np.flatnonzero(terms >= rising[idle]) if idle > len(terms) / 3 else slice(None)

    def at(self, root_weight: Array) -> tuple[Array, Array]:
        if self._is_compressed and not root_weight.ndim:
            rows = self._matrix if root_weight == 1 else root_weight * self._matrix
            return np.eye(len(rows)), rows
        # Gaussian noise passes the same weights every time, and a sample's fit all but the same.
        if self._latest is None or not _is_same(self._latest[0], root_weight):
            weighted = np.broadcast_to(root_weight, self._shape).reshape(-1, 1) * self._matrix
            # Columns may be in any units, so rank is judged with each scaled to unit length.
            lengths = np.sqrt(np.einsum("ij,ij->j", weighted, weighted))
            lengths[lengths == 0] = 1
            weighted /= lengths
            left, singular, right = _svd(weighted)
            rank = max(1, np.count_nonzero(singular > _NEGLIGIBLE * singular[0]))
            rows = singular[:rank, None] * right[:rank] * lengths
            self._latest = root_weight, left[:, :rank], rows
        return self._latest[1:]


class DenseSystem(System):
    def __init__(
        self, forward: Operator, root_weight: Array, variance: Array, compression: Compression
    ) -> None:
        super().__init__(forward, root_weight, variance)
        self._directions, self._plain = compression.at(root_weight)
        self._busy = compression.busy(self._plain, variance.ravel())
        self._rows = self._plain[:, self._busy] * np.sqrt(variance.ravel()[self._busy])

    def good(self, seed: int) -> Traces:
        # G = tr B B^T M^-1, which has no cancellation when it is small.
        if self._gram.trace() < 1:
            return Traces(float(np.sum(self._gram @ self._inverse_root * self._inverse_root)))
        return Traces(len(self._rows) - dot(self._inverse_root, self._inverse_root))

    def good_shares(self, seed: int) -> Array:
        measured, shares = self._inverse_root.T @ self._rows, np.zeros(self.variance.size)
        shares[self._busy] = np.einsum("ij,ij->j", measured, measured)
        return shares.reshape(self.variance.shape)

    def log_determinant(self, seed: int) -> Traces:
        return Traces(2 * float(np.log(abs(self._upper_root.diagonal())).sum()))

    def solve(self, b: Array, tolerance: float) -> Array:
        from scipy.linalg import cho_solve

        inside = b.ravel() @ self._directions
        outside = b.ravel() - self._directions @ inside
        # M would magnify by lambda whatever rounding left along the directions.
        outside -= self._directions @ (outside @ self._directions)
        solved = cho_solve((self._upper_root, False), inside, check_finite=False)
        return np.reshape(outside + self._directions @ solved, b.shape)

    def posterior_variance(self, basis: Operator) -> Array:
        rows = self._plain * np.sqrt(self.variance).ravel()
        _, singular, right = np.linalg.svd(rows, full_matrices=False)
        measured = (right * np.sqrt(self.variance).ravel()).reshape(-1, *self.variance.shape)
        squares = np.array([basis.apply(mode) ** 2 for mode in measured])
        variance = np.tensordot(1 / (1 + singular**2), squares, 1)
        if len(right) < self.variance.size:
            variance += (basis.spread(self.variance) - squares.sum(axis=0)).clip(0)
        return variance

    @cached_property
    def _gram(self) -> Array:
        return self._rows @ self._rows.T

    @cached_property
    def _inverse_root(self) -> Array:
        from scipy.linalg.lapack import dtrtri

        return np.asarray(dtrtri(self._upper_root)[0])

    @cached_property
    def _upper_root(self) -> Array:
        identity, gram = np.eye(len(self._rows)), self._gram
        if gram.diagonal().max() < 1e11:
            return np.linalg.cholesky(identity + gram).T
        # Rounding in the product would swamp the identity; QR never forms it.
        return np.asarray(np.linalg.qr(np.vstack([self._rows.T, identity]), mode="r"))
