"""An image's Fourier transform at scattered frequencies, and the counts that it modulates."""

from math import log2, prod

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, ScatteredTransform, Shape, as_real
from .base import Operator
from .normal import Toeplitz

_PRECISION = 1e-8
# Compression divides by the beam's faintest modes.
_BEAM_PRECISION = 1e-12
# In products of the separable transform: the non-uniform FFT's cost for each point, and for each
# pixel and factor of two in their number. A near tie goes to the exact one.
_POINT_COST, _PIXEL_COST = 400, 12


class VisibilityTransform(Operator):
    """V = sum of I[y, x] exp(+2 pi i (u x + v y)), for a real image.

    The middle of the grid is at `centre`, as (x, y). `u` and `v` are in cycles for each unit of
    `pixel`. The transform is `exact`, or else a non-uniform FFT of relative error `precision`; by
    default it is whichever costs less. Iterations never pass through the data, and run on
    `normal_device`.
    """

    is_complex = True

    def __init__(
        self,
        u: ArrayLike,
        v: ArrayLike,
        shape: Shape,
        pixel: float = 1.0,
        centre: tuple[float, float] = (0.0, 0.0),
        *,
        exact: bool | None = None,
        precision: float = _PRECISION,
        normal_device: str = "cpu",
    ) -> None:
        u, v = as_real(u, "u coordinates"), as_real(v, "v coordinates")
        if u.ndim != 1 or u.shape != v.shape or not np.isfinite([u, v]).all():
            raise ValueError("u and v must be finite vectors of one length.")
        if len(shape) != 2 or min(shape) < 1:
            raise ValueError(f"An image has rows and columns, not shape {tuple(shape)}.")
        self.input_shape, self.output_shape = tuple(shape), u.shape
        #: [point, (v, u)], in cycles a pixel.
        self.frequencies = np.column_stack([v, u]) * pixel
        pixels = prod(shape)
        if exact is None:
            exact = len(u) * pixels <= _POINT_COST * len(u) + _PIXEL_COST * pixels * log2(pixels)
        self.exact, self._normal_device = exact, normal_device
        self._transform = (
            _Separable(self.frequencies, self.input_shape)
            if exact
            else ScatteredTransform(self.frequencies, self.input_shape, precision)
        )
        # Both transforms count from the pixel n // 2, which on an even axis is past the middle.
        origin = [0.5 * (1 - n % 2) for n in shape] + np.array(centre[::-1]) / pixel
        self._shift = np.exp(2j * np.pi * (self.frequencies @ origin)) if origin.any() else None
        self._unshift = None if self._shift is None else self._shift.conj()
        self._latest: tuple[Array, Toeplitz] | None = None

    def apply(self, x: Array) -> Array:
        values = self._transform.apply(x)
        return values if self._shift is None else np.multiply(values, self._shift, out=values)

    def adjoint(self, y: Array) -> Array:
        return self._transform.adjoint(y if self._unshift is None else y * self._unshift)

    def matrix(self) -> Array:
        down, across = _phasors(self.frequencies, self.input_shape)
        down = down if self._shift is None else down * self._shift[:, None]
        return np.reshape(down[:, :, None] * across[:, None], (len(down), -1))

    def normal(self, weight: Array) -> Toeplitz:
        weight, latest = np.broadcast_to(weight, self.output_shape), self._latest
        if latest is None or not np.allclose(latest[0], weight, rtol=1e-14, atol=0):
            lags = tuple(2 * n - 1 for n in self.input_shape)
            v, u = self.frequencies.T
            wide = VisibilityTransform(u, v, lags, precision=_BEAM_PRECISION)
            latest = self._latest = weight, Toeplitz(wide.adjoint(weight), self._normal_device)
        return latest[1]


class Modulation(Operator):
    """Each bin sums I [1 + amplitude cos(2 pi (u x + v y) + phase)] over the image."""

    def __init__(
        self,
        u: Array,
        v: Array,
        amplitude: Array,
        phase: Array,
        shape: Shape,
        pixel: float,
        centre: tuple[float, float] = (0.0, 0.0),
    ) -> None:
        # Bins that differ only in phase share one visibility.
        distinct, self._which = np.unique(u + 1j * v, return_inverse=True)
        self._transform = VisibilityTransform(distinct.real, distinct.imag, shape, pixel, centre)
        self._factors = amplitude * np.exp(1j * phase)
        self.input_shape, self.output_shape = self._transform.input_shape, u.shape
        self.frequencies = self._transform.frequencies[self._which]
        self.keeps_sign = bool((abs(amplitude) <= 1).all())

    def apply(self, x: Array) -> Array:
        return np.asarray(x.sum() + (self._factors * self._transform.apply(x)[self._which]).real)

    def adjoint(self, y: Array) -> Array:
        pulled = y * self._factors.conj()
        real, imaginary = (np.bincount(self._which, part) for part in (pulled.real, pulled.imag))
        return np.asarray(y.sum() + self._transform.adjoint(real + 1j * imaginary))


class _Separable:
    """Along x by one real matrix product, and then along y point by point."""

    def __init__(self, frequencies: Array, shape: Shape) -> None:
        down, across = _phasors(frequencies, shape)
        self._down = np.ascontiguousarray(down.T)
        self._across = np.ascontiguousarray(across.T).view(float)

    def apply(self, x: Array) -> Array:
        return np.asarray(np.einsum("yk,yk->k", (x @ self._across).view(complex), self._down))

    def adjoint(self, y: Array) -> Array:
        return np.asarray((y * self._down.conj()).view(float) @ self._across.T)


def _phasors(frequencies: Array, shape: Shape) -> list[Array]:
    """For each axis, [point, pixel]."""
    pairs = zip(frequencies.T, shape, strict=True)
    return [np.exp(2j * np.pi * np.outer(k, np.arange(n) - n // 2)) for k, n in pairs]
