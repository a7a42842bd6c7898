"""Fields of Gaussian blobs, each on a lattice no finer than its width needs."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, combinations_with_replacement
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Array, Shape, as_floats, beside, namespace, to_device, to_host
from .adapters import Rows
from .banded import Banded
from .base import Operator
from .normal import Normal, Through, Toeplitz

# In deviations.
_REACH, _SPACING = 4.5, 1.3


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
        kernels = [self._kernel(n, line) for n, line in zip(shape, self.lines, strict=True)]
        self._forth, self._back = list(map(Banded, kernels)), [Banded(k.T) for k in kernels]
        self._squares = [Banded(kernel**2) for kernel in kernels]

    def apply(self, blobs: Array) -> Array:
        return self._forth[0].down(self._forth[1].across(blobs))

    def adjoint(self, image: Array) -> Array:
        return self._back[1].across(self._back[0].down(image))

    def spread(self, variance: Array) -> Array:
        return self._squares[0].down(self._squares[1].across(variance))

    def sampled(self, image: Array) -> Array:
        """An image of smooth brightness, as the flux of each blob."""
        return image[np.ix_(*self.lines)] * self.stride**2

    def _kernel(self, length: int, line: Array) -> Array:
        """[pixel, blob]. What would fall beyond the edge is shared among the rest."""
        kernel = _sliding(self.profile, length)[:, line]
        return np.asarray(kernel / kernel.sum(axis=0))


class Lattices(Operator):
    """The sum over fields of gain x blobs. The input is all their lattices, in one vector."""

    keeps_sign = True

    def __init__(self, shape: Shape, widths: Sequence[float], gains: Sequence[float] = ()) -> None:
        self.fields = [Lattice(shape, width) for width in widths]
        self.gains = list(map(float, gains)) or [1.0] * len(widths)
        self.starts = list(accumulate((prod(field.shape) for field in self.fields), initial=0))
        self.input_shape, self.output_shape = (self.starts[-1],), tuple(shape)

    def split(self, x: Array) -> list[Array]:
        spans = zip(self.fields, self.starts, self.starts[1:], strict=False)
        return [x[start:stop].reshape(field.shape) for field, start, stop in spans]

    def images(self, x: Array) -> list[Array]:
        """Each field's share of the output."""
        terms = zip(self.fields, self.gains, self.split(as_floats(x)), strict=True)
        return [field.apply(part if gain == 1 else gain * part) for field, gain, part in terms]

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
        return self._pulled(as_floats(y), namespace(y).empty(self.input_shape, as_floats(y).dtype))

    def spread(self, variance: Array) -> Array:
        terms = zip(self.fields, self.gains, self.split(variance), strict=True)
        return reduce(np.add, (field.spread(gain**2 * part) for field, gain, part in terms))

    def before(self, outer: Operator) -> Operator:
        if not isinstance(outer, Rows):
            return super().before(outer)
        fused = np.empty((len(outer.entries), *self.input_shape))
        for row, out in zip(outer.entries, fused, strict=True):
            self._pulled(row.reshape(self.output_shape), out)
        return Rows(fused, self.input_shape)

    def carry(self, normal: Normal) -> Normal:
        return _Tabulated(normal, self) if isinstance(normal, Toeplitz) else super().carry(normal)

    def _pulled(self, image: Array, out: Array) -> Array:
        for field, gain, part in zip(self.fields, self.gains, self.split(out), strict=True):
            np.multiply(field.adjoint(image), gain, out=part)
        return out


class _Tabulated(Through):
    """Between two blobs that no edge cuts, the matrix depends on their widths and lag alone."""

    def __init__(self, normal: Toeplitz, basis: Lattices) -> None:
        super().__init__(normal, basis.apply, basis.adjoint)
        self._starts, self._tables, self.device = basis.starts, {}, normal.device
        places, whole = [], []
        for field in basis.fields:
            rows, columns = np.ix_(*field.lines)
            places.append((rows * normal.beam.shape[1] + columns).ravel())
            sides = zip((rows, columns), basis.output_shape, strict=True)
            down, across = ((at >= field.reach) & (at < n - field.reach) for at, n in sides)
            whole.append((down & across).ravel())
        self._places, self.is_tabulated = np.concatenate(places), np.concatenate(whole)
        beam = to_device(normal.beam, self.device)
        for a, b in combinations_with_replacement(range(len(places)), 2):
            both = np.convolve(basis.fields[a].profile, basis.fields[b].profile)
            first, second = (Banded(_sliding(both, n)) for n in normal.beam.shape)
            table = first.down(second.across(beam))
            # It is even, so one half is enough.
            self._tables[a, b] = table.ravel()[table.size // 2 :] * (
                basis.gains[a] * basis.gains[b]
            )

    def block(self, elements: Array) -> Array:
        matrix = namespace(elements).empty((len(elements),) * 2)
        places: Any = beside(self._places[to_host(elements)].astype(np.int32), matrix)
        edges = np.searchsorted(to_host(elements), self._starts).tolist()
        for (a, b), table in self._tables.items():
            rows, columns = slice(edges[a], edges[a + 1]), slice(edges[b], edges[b + 1])
            part = table.take(abs(places[rows, None] - places[columns]))
            matrix[rows, columns] = part
            if a != b:
                matrix[columns, rows] = part.T
        return matrix


def _sliding(profile: Array, length: int) -> Array:
    """The matrix of a convolution with an even profile, as a view."""
    padded = np.pad(profile, length)
    middle = len(padded) // 2
    return sliding_window_view(padded[middle - length + 1 : middle + length], length)[::-1]
