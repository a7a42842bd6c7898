"""Matrices and other libraries' operators, as operators."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Shape, as_numbers
from .base import Operator


class Matrix(Operator):
    """y = M x."""

    is_stored = True

    def __init__(self, entries: ArrayLike) -> None:
        self.entries = as_numbers(entries, "matrix")
        if self.entries.ndim != 2 or not self.entries.size:
            raise ValueError(f"A matrix needs rows and columns, not shape {self.entries.shape}.")
        if not np.isfinite(self.entries).all():
            raise ValueError("The matrix holds NaN or infinite entries.")
        self.output_shape, self.input_shape = self.entries.shape[:1], self.entries.shape[1:]
        self.is_complex = np.iscomplexobj(self.entries)
        self.keeps_sign = not self.is_complex and bool((self.entries >= 0).all())

    def apply(self, x: Array) -> Array:
        return self.entries @ x

    def adjoint(self, y: Array) -> Array:
        return (y.conj() @ self.entries).conj()

    def matrix(self) -> Array:
        return self.entries

    def spread(self, variance: Array) -> Array:
        return abs(self.entries) ** 2 @ variance

    def after(self, inner: Operator) -> Operator:
        if isinstance(inner, Matrix):
            return Matrix(self.entries @ inner.entries)
        return super().after(inner)


class Rows(Operator):
    """A real matrix on a shaped input. Its rows are independent, so it needs no compression."""

    is_stored = True

    def __init__(self, entries: Array, input_shape: Shape) -> None:
        self.entries, self.input_shape, self.output_shape = entries, input_shape, entries.shape[:1]

    def apply(self, x: Array) -> Array:
        return self.entries @ x.ravel()

    def adjoint(self, y: Array) -> Array:
        return (y @ self.entries).reshape(self.input_shape)

    def matrix(self) -> Array:
        return self.entries

    def after(self, inner: Operator) -> Operator:
        whole = super().after(inner)
        if isinstance(whole, Rows) or whole.is_complex:
            return whole
        pulled = [inner.adjoint(row.reshape(self.input_shape)).ravel() for row in self.entries]
        fused = Rows(np.array(pulled), inner.input_shape)
        fused.frame = whole.frame
        return fused


class Foreign(Operator):
    """Anything with `shape`, `matvec` and `rmatvec`, as SciPy's and PyLops' operators have."""

    def __init__(self, wrapped: Any) -> None:
        self.wrapped = wrapped
        rows, columns = wrapped.shape
        self.input_shape = tuple(getattr(wrapped, "dims", (columns,)))
        self.output_shape = tuple(getattr(wrapped, "dimsd", (rows,)))
        self.is_complex = np.dtype(wrapped.dtype).kind == "c"

    def apply(self, x: Array) -> Array:
        return np.reshape(self.wrapped.matvec(x.ravel()), self.output_shape)

    def adjoint(self, y: Array) -> Array:
        return np.reshape(self.wrapped.rmatvec(y.ravel()), self.input_shape)


def as_operator(thing: Any) -> Operator:
    """An operator, an array, a sparse matrix, or a SciPy or PyLops linear operator."""
    if isinstance(thing, Operator):
        return thing
    if hasattr(thing, "rmatvec"):
        return Foreign(thing)
    if hasattr(thing, "tocsr"):
        from scipy.sparse.linalg import aslinearoperator

        return Foreign(aslinearoperator(thing))
    return Matrix(thing)


def covariance_root(covariance: ArrayLike) -> Matrix:
    """L with L L^H = C: the lower Cholesky factor, or an eigenvector root if C is singular."""
    entries = Matrix(covariance).entries
    rounding = 1e-6 * abs(entries).max()
    if entries.shape[0] != entries.shape[1] or abs(entries - entries.conj().T).max() > rounding:
        raise ValueError("A covariance must be a square, symmetric matrix.")
    try:
        return Matrix(np.linalg.cholesky(entries))
    except np.linalg.LinAlgError:
        variances, directions = np.linalg.eigh(entries)
    if variances[0] < -1e-6 * variances[-1]:
        raise ValueError("The covariance has a negative eigenvalue, so it is not a covariance.")
    return Matrix(directions * np.sqrt(variances.clip(0)))
