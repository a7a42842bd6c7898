"""From a map of convergence to the mean ellipticity of each galaxy behind it."""

from typing import Any

import numpy as np

from ..arrays import Array, Shape, as_floats, dot, fast_length, irfft, rfft
from .base import Operator
from .nonlinear import NonlinearResponse

# The mean ellipticity is g, or 1 / conj(g) where |g| > 1. No map resolves the crease between the
# two, and this power rounds it: by 0.04% at |g| = 0.7, and by 8% at 1.
_CREASE = 8
# Where the shear and 1 - convergence are both under this, as at a cusp, g takes every value within
# a pixel. Its mean fades instead, or a fit would tune the cusp to one galaxy's shape.
_UNRESOLVED = 0.25


class Shear(Operator):
    """[3, galaxy]: the two shears and the convergence at `places`, which are [2, galaxy] pixels.

    Shear is blind to a uniform sheet, so the convergence is measured from its mean under the
    weights `rim`. The convolution is not periodic: there is no mass beyond the grid.
    """

    def __init__(self, shape: Shape, places: Array, rim: Array) -> None:
        self.input_shape, self.output_shape, self.rim = shape, (3, places.shape[1]), rim / rim.sum()
        reach = np.maximum(places.max(axis=1), np.subtract(shape, 1) - places.min(axis=1))
        lags = np.ceil(reach).astype(int)
        self._grid = tuple(fast_length(max(2 * a + 1, n)) for a, n in zip(lags, shape, strict=True))
        self._window = slice(shape[0]), slice(shape[1])
        transfer = rfft(_shear_of_a_pixel(self._grid), 2).real
        onto = _bilinear(self._grid, places)
        self._tables = {
            np.dtype(kind): (transfer.astype(kind), onto.astype(kind), onto.T.astype(kind))
            for kind in (np.float32, np.float64)
        }

    def apply(self, x: Array) -> Array:
        x = as_floats(x)
        transfer, onto, _ = self._tables[x.dtype]
        padded = np.zeros(self._grid, x.dtype)
        padded[self._window] = x
        shears = irfft(rfft(padded, 2) * transfer, self._grid)
        values = np.array([onto @ field.ravel() for field in (*shears, padded)])
        values[2] -= dot(self.rim, x)
        return values

    def adjoint(self, y: Array) -> Array:
        y = as_floats(y)
        transfer, _, back = self._tables[y.dtype]
        modes = rfft(np.array([back @ part for part in y[:2]]).reshape(2, *self._grid), 2)
        modes *= transfer
        image = irfft(modes[0] + modes[1], self._grid) + (back @ y[2]).reshape(self._grid)
        return image[self._window] - y[2].sum() * self.rim

    def binned(self, values: Array) -> Array:
        """Each galaxy's value, shared among the pixels round it."""
        return (self._tables[np.dtype(float)][2] @ values).reshape(self._grid)[self._window]


class ReducedShear(NonlinearResponse):
    """[2, galaxy]: g = Z shear / (1 - Z (convergence + sheet)), for lensing efficiencies Z.

    Distant mass, or a bias of the shapes, adds a uniform shear. To be blind to that, the value is
    g less its mean under `weights`, and the data must be centred likewise.
    """

    def __init__(
        self, shear: Shear, weights: Array, efficiency: Array | float = 1.0, sheet: float = 0.0
    ) -> None:
        self.shear, self.efficiency, self.sheet = shear, efficiency, sheet
        self.weights = weights / weights.sum()
        self.input_shape, self.output_shape = shear.input_shape, (2, shear.output_shape[1])

    def whole(self, signal: Array) -> Array:
        """With its mean."""
        shear, rest, _, _, divisor = self._parts(signal)
        return shear * (rest / divisor)

    def value(self, signal: Array) -> Array:
        return centred(self.whole(signal), self.weights)

    def linearise(self, signal: Array) -> Operator:
        shear, rest, weak, strong, divisor = self._parts(signal)
        slopes = np.empty((2, *self.shear.output_shape))
        bend = 2 * strong / (np.sum(shear**2, axis=0) + 1e-300)
        slopes[:, :2] = rest * (np.eye(2)[..., None] - bend * shear * shear[:, None])
        slopes[:, 2] = shear * (2 * weak - 1)
        return _Linearised(self.shear, slopes * (self.efficiency / divisor), self.weights)

    def _parts(self, signal: Array) -> tuple[Array, ...]:
        """The shear, 1 - convergence, their shares of the divisor, and it: the greater square."""
        fields = self.shear.apply(signal) * self.efficiency
        shear, rest = fields[:2], 1 - self.efficiency * self.sheet - fields[2]
        weak, strong = (rest**2) ** _CREASE, np.sum(shear**2, axis=0) ** _CREASE
        total = weak + strong + _UNRESOLVED ** (2 * _CREASE)
        return shear, rest, weak / total, strong / total, total ** (1 / _CREASE)


class _Linearised(Operator):
    """In single precision, which is twice as quick and far finer than any shape's noise."""

    def __init__(self, shear: Shear, slopes: Array, weights: Array) -> None:
        self._shear, self._slopes, self._weights = shear, slopes.astype(np.float32), weights
        self.input_shape, self.output_shape = shear.input_shape, (2, shear.output_shape[1])

    def apply(self, x: Array) -> Array:
        fields = self._shear.apply(x.astype(np.float32))
        return centred(np.einsum("ijn,jn->in", self._slopes, fields).astype(float), self._weights)

    def adjoint(self, y: Array) -> Array:
        y = (y - y.sum(axis=1, keepdims=True) * self._weights).astype(np.float32)
        return self._shear.adjoint(np.einsum("ijn,in->jn", self._slopes, y))


def centred(parts: Array, weights: Array) -> Array:
    """[2, galaxy], less the mean under weights that sum to 1."""
    return parts - (parts @ weights)[:, None]


def _shear_of_a_pixel(grid: Shape) -> Array:
    """[2, y, x], with no lag at index 0: the potential's second derivatives for a filled square."""
    y, x = np.ix_(*(np.arange(n + 1) - n // 2 - 0.5 for n in grid))
    corners = np.array([np.arctan(y / x) - np.arctan(x / y), np.log(x * x + y * y)]) / (2 * np.pi)
    return np.fft.ifftshift(np.diff(np.diff(corners, axis=1), axis=2), axes=(1, 2))


def _bilinear(grid: Shape, places: Array) -> Any:
    from scipy.sparse import csr_array

    corner = np.floor(places).astype(int)
    steps = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[:, None]
    beyond = (places - corner)[..., None]
    weights = np.where(steps, beyond, 1 - beyond).prod(axis=0)
    columns = np.ravel_multi_index(tuple(corner[..., None] + steps), grid).astype(np.int32)
    starts = np.arange(0, weights.size + 1, 4, dtype=np.int32)
    onto = csr_array((weights.ravel(), columns.ravel(), starts), (len(weights), np.prod(grid)))
    onto.eliminate_zeros()
    return onto
