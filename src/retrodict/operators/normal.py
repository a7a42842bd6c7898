"""A^T W A, for operators that can apply it without passing through their data."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from ..arrays import Array, beside, fast_length, padded_filtered, rfft, to_device


class Normal(ABC):
    #: About the largest eigenvalue. Single precision cannot hold every unit, so this is taken out.
    size: float
    #: Which elements of the flattened input `block` can give.
    is_tabulated: Array = np.zeros((), bool)
    #: Where `relative` and `block` take and give their arrays.
    device: str = "cpu"

    def apply(self, x: Array) -> Array:
        return self.size * self.relative_anywhere(x)

    def relative_anywhere(self, x: Array) -> Array:
        return beside(self.relative(to_device(x, self.device)), x)

    @abstractmethod
    def relative(self, x: Array) -> Array:
        """`apply` over `size`, in the precision of x."""

    def block(self, elements: Array) -> Array:
        """The matrix between these elements of the flattened input, which are in rising order."""
        return np.zeros((0, 0))


class Through(Normal):
    """L^T N L."""

    def __init__(self, normal: Normal, *basis: Callable[[Array], Array]) -> None:
        self._normal, self.size, (self._forth, self._back) = normal, normal.size, basis

    def relative(self, x: Array) -> Array:
        return self._back(self._normal.relative_anywhere(self._forth(x)))


class Toeplitz(Normal):
    """Convolution with an even `beam`, given at every lag that the grid has: 2n - 1 an axis."""

    def __init__(self, beam: Array, device: str = "cpu") -> None:
        self.beam, self.device = beam, device
        self._grid = tuple(map(fast_length, beam.shape))
        padded = np.pad(beam, [(0, m - n) for m, n in zip(self._grid, beam.shape, strict=True)])
        transfer = rfft(np.roll(padded, [-(n // 2) for n in beam.shape], (0, 1)), 2).real
        self.size = float(transfer.max()) or 1.0
        self._double = to_device(transfer / self.size, device)
        self._single = self._double.astype(np.float32)

    def between(self, rows: Array, columns: Array) -> Array:
        """The matrix between these pixels."""
        places = rows * self.beam.shape[1] + columns
        return np.asarray(self.beam.take(self.beam.size // 2 + places[:, None] - places))

    def relative(self, x: Array) -> Array:
        return padded_filtered(
            x, self._single if x.dtype == np.float32 else self._double, self._grid
        )
