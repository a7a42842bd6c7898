"""Fields of Gaussian blobs, each on a lattice no finer than its width needs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from .adapters import Rows
from .base import Operator
from .normal import Normal, Through, Toeplitz

# In deviations.
_REACH, _SPACING = 4.5, 1.3
# Longer axes keep their kernels in sparse matrices.
_DENSE_LENGTH = 160


class Lattice:
    """Blobs of unit flux, whose standard deviation is `width` pixels."""

    def __init__(self, shape: Shape, width: float) -> None:
        self.width, self.stride = width, max(int(_SPACING * width), 1)
        self.reach = int(_REACH * width)
        profile = np.exp(-((np.arange(-self.reach, self.reach + 1) / (width or 1)) ** 2) / 2)
        self.profile = profile / profile.sum()
        #: The pixel at the centre of each row, and of each column.
        self.lines = [np.arange((n - 1) % self.stride // 2, n, self.stride) for n in shape]
        self.shape = tuple(map(len, self.lines))
        self.kernels = [self._kernel(n, line) for n, line in zip(shape, self.lines, strict=True)]

    def sampled(self, image: Array) -> Array:
        """An image of smooth brightness, as the flux of each blob."""
        return image[np.ix_(*self.lines)] * self.stride**2

    def _kernel(self, length: int, line: Array) -> Any:
        """[pixel, blob]. What would fall beyond the edge is shared among the rest."""
        offsets = np.arange(length)[:, None] - line + self.reach
        is_near = (offsets >= 0) & (offsets < len(self.profile))
        kernel = np.where(is_near, self.profile.take(offsets, mode="clip"), 0)
        kernel /= kernel.sum(axis=0)
        if length <= _DENSE_LENGTH:
            return kernel
        from scipy.sparse import csr_array

        return csr_array(kernel)


class Lattices(Operator):
    """The sum over fields of gain x blobs. The input is all their lattices, in one vector."""

    keeps_sign = True

    def __init__(self, shape: Shape, widths: Sequence[float], gains: Sequence[float] = ()) -> None:
        self.fields = [Lattice(shape, width) for width in widths]
        self.gains = list(gains) or [1.0] * len(widths)
        self.starts = np.cumsum([0, *(prod(field.shape) for field in self.fields)])
        self.input_shape, self.output_shape = (int(self.starts[-1]),), tuple(shape)

    def split(self, x: Array) -> list[Array]:
        parts = zip(np.split(x, self.starts[1:-1]), self.fields, strict=True)
        return [part.reshape(field.shape) for part, field in parts]

    def images(self, x: Array) -> list[Array]:
        """Each field's share of the output."""
        terms = zip(self.fields, self.gains, self.split(x), strict=True)
        return [_between(*field.kernels, gain * part) for field, gain, part in terms]

    def scattered(self, x: Array) -> Array:
        """[field, y, x]: each blob's flux, in the pixel at its centre."""
        images = np.zeros((len(self.fields), *self.output_shape))
        terms = zip(images, self.fields, self.gains, self.split(x), strict=True)
        for image, field, gain, part in terms:
            image[np.ix_(*field.lines)] = gain * part
        return images

    def apply(self, x: Array) -> Array:
        return reduce(np.add, self.images(x))

    def adjoint(self, y: Array) -> Array:
        terms = zip(self._transposed, self.gains, strict=True)
        return np.concatenate([gain * _between(*pair, y).ravel() for pair, gain in terms])

    def spread(self, variance: Array) -> Array:
        terms = zip(self.fields, self.gains, self.split(variance), strict=True)
        spreads = (_between(*(k**2 for k in f.kernels), g**2 * part) for f, g, part in terms)
        return reduce(np.add, spreads)

    def before(self, outer: Operator) -> Operator:
        if not isinstance(outer, Rows):
            return super().before(outer)
        rows = outer.entries.reshape(-1, *self.output_shape)
        fused = np.empty((len(rows), *self.input_shape))
        for field, gain, start in zip(self.fields, self.gains, self.starts, strict=False):
            down, across = (k if isinstance(k, np.ndarray) else k.toarray() for k in field.kernels)
            up = np.ascontiguousarray(gain * down.T)
            # Row by row, the products stay in the cache.
            for row, out in zip(rows, fused[:, start : start + prod(field.shape)], strict=True):
                np.matmul(up @ row, across, out=out.reshape(field.shape))
        return Rows(fused, self.input_shape)

    def carry(self, normal: Normal) -> Normal:
        return _Tabulated(normal, self) if isinstance(normal, Toeplitz) else super().carry(normal)

    @cached_property
    def _transposed(self) -> list[list[Any]]:
        return [[kernel.T for kernel in field.kernels] for field in self.fields]


class _Tabulated(Through):
    """Between two blobs that no edge cuts, the matrix depends only on their widths and their lag."""

    def __init__(self, normal: Toeplitz, basis: Lattices) -> None:
        from scipy.ndimage import convolve1d

        super().__init__(normal, basis.apply, basis.adjoint)
        self._starts, self._tables = basis.starts, {}
        places, whole = [], []
        for field in basis.fields:
            rows, columns = np.ix_(*field.lines)
            places.append((rows * normal.beam.shape[1] + columns).ravel())
            sides = zip((rows, columns), basis.output_shape, strict=True)
            down, across = ((at >= field.reach) & (at < n - field.reach) for at, n in sides)
            whole.append((down & across).ravel())
        self._places, self.is_tabulated = np.concatenate(places), np.concatenate(whole)
        for a, b in combinations_with_replacement(range(len(places)), 2):
            both = np.convolve(basis.fields[a].profile, basis.fields[b].profile)
            table = convolve1d(convolve1d(normal.beam, both, 0), both, 1)
            self._tables[a, b] = table.ravel() * (basis.gains[a] * basis.gains[b])

    def block(self, elements: Array) -> Array:
        matrix, places = np.empty((len(elements),) * 2), self._places[elements]
        edges = np.searchsorted(elements, self._starts)
        for (a, b), table in self._tables.items():
            rows, columns = slice(edges[a], edges[a + 1]), slice(edges[b], edges[b + 1])
            part = table.take(places[rows, None] + len(table) // 2 - places[columns])
            matrix[rows, columns] = part
            if a != b:
                matrix[columns, rows] = part.T
        return matrix


def _between(down: Any, across: Any, values: Array) -> Array:
    """down @ values @ across.T, with the matrices on the left, where sparse ones are quick."""
    return np.asarray(down @ (across @ values.T).T)
