"""Maps of the whole sphere or of a flat patch, from real modes in order of multipole.

A field of angular power C_l has independent modes of variance C_l. A polarised map is [Q or U,
pixel], and its modes are [E or B, mode].
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, Self

import ducc0
import numpy as np

from ..arrays import Array, Shape, as_floats, unitary_fft
from .base import Operator


class Harmonics(Operator):
    """`apply` makes a map. It keeps single precision."""

    lmax: int
    #: 0, or 2 for polarisation.
    spin: int
    #: The modes of multipole l are starts[l]:starts[l + 1].
    starts: Array
    #: In steradians.
    pixel_area: float

    @abstractmethod
    def analyse(self, image: Array, refinements: int = 1) -> Array:
        """The modes of a map: the inverse of `apply`, for a map with no power beyond lmax.

        HEALPix's sums are not exact. Each refinement takes about nine tenths off their error.
        """

    @abstractmethod
    def up_to(self, lmax: int, *, coarse: bool = False) -> Harmonics:
        """For the first of these modes; if `coarse`, on the fewest pixels that hold them."""

    @property
    def numbers(self) -> Array:
        """How many modes each multipole has."""
        return np.diff(self.starts)

    @property
    def areas(self) -> Array:
        """Each pixel's, flattened."""
        return np.full(np.prod(self.output_shape[bool(self.spin) :]), self.pixel_area)

    def blurred(self, modes: Array, scale: float) -> Array:
        """The map under a Gaussian whose deviation is 1 / `scale` radians, from any first modes."""
        lmax = int(np.searchsorted(self.starts, modes.shape[-1], "right")) - 2
        low = self.up_to(min(lmax, int(4 * scale) + 1))
        taper = low.each_mode(np.exp(-((np.arange(low.lmax + 1) / scale) ** 2) / 2))
        return low.apply(modes[..., : len(taper)] * taper.astype(modes.dtype))

    @abstractmethod
    def scalar(self) -> Harmonics:
        """Of spin 0, on the same pixels."""

    def each_mode(self, by_multipole: Array) -> Array:
        return np.repeat(by_multipole[..., : self.lmax + 1], self.numbers, axis=-1)

    def _set_shapes(self, pixels: Shape) -> None:
        parts = (2,) * bool(self.spin)
        self.input_shape, self.output_shape = (*parts, int(self.starts[-1])), (*parts, *pixels)


class Sphere(Harmonics):
    """Pixels lie on rings, from north to south. Polarisation has HEALPix's convention."""

    def __init__(
        self, rings: dict[str, Any], areas: Array, lmax: int, spin: int, nside: int
    ) -> None:
        self.rings, self.lmax, self.spin = rings, lmax, spin
        #: The solid angle that a pixel of each ring stands for.
        self.ring_areas = areas
        #: Zero, if the grid is not HEALPix's.
        self.nside = nside
        self.starts = np.arange(lmax + 2) ** 2
        self._set_shapes((int(rings["nphi"].sum()),))
        self.pixel_area = 4 * np.pi / self.output_shape[-1]

    @classmethod
    def healpix(cls, nside: int, lmax: int, spin: int = 0) -> Self:
        """In RING order."""
        rings = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
        return cls(rings, np.full(4 * nside - 1, np.pi / 3 / nside**2), lmax, spin, nside)

    @classmethod
    def gauss_legendre(cls, lmax: int, spin: int = 0, columns: int = 0) -> Self:
        """lmax + 1 rings of equal length, on which analysis is exact."""
        count, columns = lmax + 1, columns or 2 * lmax + 2
        rings = {
            "theta": ducc0.misc.GL_thetas(count),
            "nphi": np.full(count, columns, np.uint64),
            "phi0": np.zeros(count),
            "ringstart": np.arange(count, dtype=np.uint64) * np.uint64(columns),
        }
        return cls(rings, ducc0.misc.GL_weights(count, columns), lmax, spin, 0)

    def up_to(self, lmax: int, *, coarse: bool = False) -> Sphere:
        if coarse:
            return Sphere.gauss_legendre(lmax, self.spin, ducc0.fft.good_size(2 * lmax + 1, True))
        if lmax == self.lmax:
            return self
        return Sphere(self.rings, self.ring_areas, lmax, self.spin, self.nside)

    def scalar(self) -> Sphere:
        return Sphere(self.rings, self.ring_areas, self.lmax, 0, self.nside) if self.spin else self

    @property
    def areas(self) -> Array:
        return np.repeat(self.ring_areas, self.rings["nphi"].astype(int))

    def apply(self, x: Array) -> Array:
        x = np.atleast_2d(as_floats(x))
        pairs = np.zeros((len(x), (self.lmax + 1) * (self.lmax + 2)), x.dtype)
        for pair, modes in zip(pairs, x, strict=True):
            pair[self._places] = modes
        # An order above zero stands for its negative too.
        pairs[:, 2 * self.lmax + 2 :] *= 0.5**0.5
        alm = pairs.view(np.result_type(x, np.complex64))
        return np.reshape(ducc0.sht.synthesis(alm=alm, **self._settings), self.output_shape)

    def adjoint(self, y: Array) -> Array:
        y = np.atleast_2d(as_floats(y))
        pairs = ducc0.sht.adjoint_synthesis(map=y, **self._settings).view(y.dtype)
        pairs[:, 2 * self.lmax + 2 :] *= 2**0.5
        return np.reshape(pairs.take(self._places, axis=1), self.input_shape)

    def analyse(self, image: Array, refinements: int = 1) -> Array:
        image = as_floats(image)
        if not self.nside:
            return self.adjoint(image * self.areas.astype(image.dtype))
        modes = self.pixel_area * self.adjoint(image)
        for _ in range(refinements):
            modes += self.pixel_area * self.adjoint(image - self.apply(modes))
        return modes

    @property
    def _settings(self) -> dict[str, Any]:
        threads = 0 if self.lmax > 150 else 1
        return {"lmax": self.lmax, "spin": self.spin, "nthreads": threads, **self.rings}

    @cached_property
    def _places(self) -> Array:
        """For each mode, its place among the real and imaginary parts of ducc0's coefficients."""
        multipole = self.each_mode(np.arange(self.lmax + 1, dtype=np.int32))
        within = np.arange(len(multipole), dtype=np.int32) - multipole**2
        order, is_imaginary = (within + 1) // 2, (within % 2 == 0) & (within > 0)
        return np.asarray(order * (2 * self.lmax + 1 - order) + 2 * multipole + is_imaginary)


class Patch(Harmonics):
    """A periodic image [y, x] of square pixels, whose side is in radians. Q is positive along x."""

    def __init__(self, shape: Shape, side: float, lmax: int, spin: int = 0) -> None:
        self.shape, self.side, self.spin, self.pixel_area = tuple(shape), side, spin, side**2
        y, x = np.ix_(*(2 * np.pi * np.fft.fftfreq(n, side) for n in shape))
        multipole = np.rint(np.hypot(y, x)).astype(int).ravel()
        self.lmax = lmax
        self._order = np.argsort(multipole, kind="stable")[: np.count_nonzero(multipole <= lmax)]
        self.starts = np.searchsorted(multipole[self._order], np.arange(lmax + 2))
        self._turn = np.exp(2j * np.arctan2(y, x)).ravel()[self._order] if spin else 1
        self._set_shapes(self.shape)

    def up_to(self, lmax: int, *, coarse: bool = False) -> Patch:
        return self if lmax == self.lmax else Patch(self.shape, self.side, lmax, self.spin)

    def scalar(self) -> Patch:
        return Patch(self.shape, self.side, self.lmax) if self.spin else self

    def apply(self, x: Array) -> Array:
        x = as_floats(x)
        if self.spin:
            turned = (x[0] + 1j * x[1]) * self._turn
            x = np.array([turned.real, turned.imag], x.dtype)
        grid = np.zeros((*x.shape[:-1], self.shape[0] * self.shape[1]), x.dtype)
        grid[..., self._order] = x
        return _hartley(grid.reshape(self.output_shape)) / self.side

    def adjoint(self, y: Array) -> Array:
        modes = _hartley(as_floats(y)).reshape(*self.input_shape[:-1], -1)[..., self._order]
        if self.spin:
            turned = (modes[0] + 1j * modes[1]) / self._turn
            modes = np.array([turned.real, turned.imag], modes.dtype)
        return np.asarray(modes / self.side)

    def analyse(self, image: Array, refinements: int = 1) -> Array:
        return self.pixel_area * self.adjoint(image)


def _hartley(image: Array) -> Array:
    """The orthonormal transform to cos + sin, which is real and its own inverse."""
    modes = unitary_fft(image + 0j, 2)
    return np.asarray(modes.real - modes.imag)
