"""How maps are pixelised: HEALPix's sphere, or a flat patch.

The user's layout may be NESTED, or open at its edges. The inner one is RING, or padded. A position
is (colatitude, longitude) on the sphere and (y, x) on the inner patch, in radians.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import ducc0
import numpy as np

from ...arrays import Array, Shape, fast_length, half_spectrum_frequencies, irfft, rfft
from ...operators.harmonics import Harmonics, Patch, Sphere
from .units import ARCMIN


class Pixels(ABC):
    @property
    @abstractmethod
    def shape(self) -> Shape:
        """Of a map in the user's layout."""

    @property
    @abstractmethod
    def side(self) -> float:
        """The root of a pixel's area, in radians."""

    @property
    @abstractmethod
    def multipoles(self) -> tuple[int, int]:
        """The greatest that the pixels hold well, and the greatest that they hold at all."""

    @property
    def margin(self) -> Array | None:
        """True on the inner pixels that are not the user's."""
        return None

    @abstractmethod
    def harmonics(self, lmax: int, spin: int = 0) -> Harmonics: ...

    @abstractmethod
    def window(self, lmax: int, spin: int = 0) -> Array:
        """What averaging over a pixel does to each multipole's amplitude."""

    @abstractmethod
    def inward(self, image: Array) -> Array: ...

    @abstractmethod
    def outward(self, image: Array) -> Array: ...

    def levelled(self, image: Array) -> Array:
        """An inner map in single precision, less an offset that no filter is meant to pass."""
        return np.subtract(image, image.mean(), out=np.empty(image.shape, np.float32))

    @abstractmethod
    def picture(self, image: Array, width: int) -> Array:
        """A map in the user's layout as [y, x]. The sphere is in Mollweide's projection."""

    @abstractmethod
    def neighbours(self, pixels: Array) -> Array:
        """[pixel, 8], for flat pixels in the user's layout; -1 where there is none."""

    @abstractmethod
    def around(self, pixel: int, radius: float) -> tuple[Array, Array]:
        """The flat inner pixels near one, and their offsets [2, pixel] in its tangent plane."""

    @abstractmethod
    def positions(self, pixels: Array, offsets: Array) -> Array:
        """[pixel, offset, 2], for offsets [2, any] in each pixel's tangent plane."""

    @abstractmethod
    def nearest(self, positions: Array) -> Array:
        """Their flat inner pixels."""

    @abstractmethod
    def points(self, positions: Array) -> Array:
        """In space, so that small angles are distances."""

    @abstractmethod
    def coordinates(self, positions: Array) -> dict[str, Array]:
        """As a user would state them."""

    @abstractmethod
    def sample(self, image: Array, transfer: Array, positions: Array) -> Array:
        """An inner map, filtered, at exact positions."""

    @abstractmethod
    def scatter(self, fluxes: Array, transfer: Array, positions: Array) -> Array:
        """The inner map of points seen through a filter."""


@dataclass(frozen=True)
class Healpix(Pixels):
    nside: int
    nest: bool = False
    frame: str | None = None

    @property
    def shape(self) -> Shape:
        return (12 * self.nside**2,)

    @property
    def side(self) -> float:
        return (np.pi / 3) ** 0.5 / self.nside

    @property
    def multipoles(self) -> tuple[int, int]:
        return 2 * self.nside, 3 * self.nside - 1

    def harmonics(self, lmax: int, spin: int = 0) -> Sphere:
        return Sphere.healpix(self.nside, lmax, spin)

    def window(self, lmax: int, spin: int = 0) -> Array:
        """Its square is the mean Legendre polynomial between two points of one pixel."""
        from scipy.special import j0

        distances, shares = _distances_in_a_pixel(min(self.nside, 8))
        ell = np.arange(lmax + 1.0)
        wavenumber = np.sqrt((ell * (ell + 1) - spin**2).clip(0))
        return np.sqrt(j0(np.outer(wavenumber, distances * self.side)) @ shares)

    def inward(self, image: Array) -> Array:
        return image.take(self._nested, axis=-1) if self.nest else image

    def outward(self, image: Array) -> Array:
        if not self.nest:
            return image
        nested = np.empty_like(image)
        nested[..., self._nested] = image
        return nested

    def levelled(self, image: Array) -> Array:
        """The sums over pixels turn any level at a pole into a spike, so a dipole takes it off."""
        rings, north, south = self._base.sht_info(), image[:4].mean(), image[-4:].mean()
        levels = (north + south + (north - south) * np.cos(rings["theta"])) / 2
        out = np.repeat(levels.astype(np.float32), rings["nphi"].astype(int))
        return np.subtract(image, out, out=out)

    def picture(self, image: Array, width: int) -> Array:
        """Longitude zero is in the middle, and grows to the left."""
        y, x = np.ix_(*((np.arange(n) + 0.5) * 2 / n - 1 for n in (width // 2, width)))
        turn = np.arcsin(y)
        colatitude = np.arccos((2 * turn + np.sin(2 * turn)) / np.pi)
        longitude = -np.pi * x / np.cos(turn)
        angles = np.stack(np.broadcast_arrays(colatitude, longitude % (2 * np.pi)), axis=-1)
        return np.where(abs(longitude) <= np.pi, image[self._users_base.ang2pix(angles)], np.nan)

    def neighbours(self, pixels: Array) -> Array:
        return self._users_base.neighbors(pixels)

    def around(self, pixel: int, radius: float) -> tuple[Array, Array]:
        centre = self._base.pix2ang(np.array(pixel))
        # Beyond a radian, the tangent plane would fold over.
        first, last = self._base.query_disc(centre, min(radius, 1.0)).T
        counts = last - first
        pixels = np.repeat(last - counts.cumsum(), counts) + np.arange(counts.sum())
        return pixels, _axes_at(*centre)[1:] @ self._base.pix2vec(pixels).T

    def positions(self, pixels: Array, offsets: Array) -> Array:
        axes = _axes_at(*self._base.pix2ang(pixels).T).transpose(2, 0, 1)
        return ducc0.healpix.vec2ang(axes[:, :1] + offsets.T @ axes[:, 1:])

    def nearest(self, positions: Array) -> Array:
        return self._base.ang2pix(positions)

    def points(self, positions: Array) -> Array:
        return ducc0.healpix.ang2vec(positions)

    def coordinates(self, positions: Array) -> dict[str, Array]:
        colatitude, longitude = np.degrees(positions.T)
        return {"longitude": longitude, "latitude": 90 - colatitude}

    def sample(self, image: Array, transfer: Array, positions: Array) -> Array:
        settings = _settings(transfer)
        alm = ducc0.sht.adjoint_synthesis(map=image[None], **settings, **self._base.sht_info())
        alm *= self.side**2 * _each_coefficient(transfer)
        return ducc0.sht.synthesis_general(alm=alm, loc=positions, epsilon=1e-5, **settings)[0]

    def scatter(self, fluxes: Array, transfer: Array, positions: Array) -> Array:
        settings = _settings(transfer)
        alm = ducc0.sht.adjoint_synthesis_general(
            map=fluxes[None], loc=positions, epsilon=1e-5, **settings
        )
        alm *= _each_coefficient(transfer)
        return ducc0.sht.synthesis(alm=alm, **settings, **self._base.sht_info())[0]

    @property
    def _base(self) -> Any:
        return ducc0.healpix.Healpix_Base(self.nside, "RING")

    @property
    def _users_base(self) -> Any:
        return ducc0.healpix.Healpix_Base(self.nside, "NEST" if self.nest else "RING")

    @cached_property
    def _nested(self) -> Array:
        """Each RING pixel's NESTED number."""
        return self._base.ring2nest(np.arange(*self.shape), nthreads=0)


@dataclass(frozen=True)
class Flat(Pixels):
    size: Shape
    #: In arcminutes.
    pixel: float
    #: The inner map's shape. It is `size` for a periodic patch.
    padded: Shape

    @classmethod
    def open(cls, size: Shape, pixel: float, fwhm: float) -> Flat:
        """With a margin that keeps opposite edges apart."""
        least = int(np.ceil(4 * fwhm / pixel))
        return cls(size, pixel, tuple(fast_length(n + min(max(n // 4, least), n)) for n in size))

    @property
    def shape(self) -> Shape:
        return self.size

    @property
    def side(self) -> float:
        return self.pixel * ARCMIN

    @property
    def multipoles(self) -> tuple[int, int]:
        return int(np.pi / self.side) - 1, int(2**0.5 * np.pi / self.side) + 1

    @property
    def margin(self) -> Array | None:
        if self.padded == self.size:
            return None
        return np.pad(np.zeros(self.size, bool), self._widths, constant_values=True)

    def harmonics(self, lmax: int, spin: int = 0) -> Patch:
        return Patch(self.padded, self.side, lmax, spin)

    def window(self, lmax: int, spin: int = 0) -> Array:
        """The root mean square over directions."""
        cycles = np.arange(lmax + 1)[:, None] * self.side / (2 * np.pi)
        angle = (np.arange(8) + 0.5) * np.pi / 32
        square = np.sinc(cycles * np.cos(angle)) * np.sinc(cycles * np.sin(angle))
        return np.sqrt(np.mean(square**2, axis=1))

    def inward(self, image: Array) -> Array:
        if self.padded == self.size:
            return image
        # The margin leads from each edge to the opposite one, so that filters meet no step.
        for axis, (_, width) in zip((-2, -1), self._widths, strict=True):
            first, last = image.take([0], axis), image.take([-1], axis)
            share = np.linspace(0, 1, width + 2)[1:-1].reshape(-1, *[1] * (-1 - axis))
            bridge = (last * (1 - share) + first * share).astype(image.dtype)
            image = np.concatenate([image, bridge], axis)
        return image

    def outward(self, image: Array) -> Array:
        return image[..., : self.size[0], : self.size[1]]

    def picture(self, image: Array, width: int) -> Array:
        return image

    def neighbours(self, pixels: Array) -> Array:
        steps = np.delete(np.mgrid[-1:2, -1:2].reshape(2, 1, -1), 4, axis=-1)
        y, x = np.array(np.unravel_index(pixels, self.size))[..., None] + steps
        is_inside = (y >= 0) & (y < self.size[0]) & (x >= 0) & (x < self.size[1])
        return np.where(is_inside, y * self.size[1] + x, -1)

    def around(self, pixel: int, radius: float) -> tuple[Array, Array]:
        reach = min(int(radius / self.side), (min(self.padded) - 1) // 2)
        steps = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1)
        steps = steps[:, np.hypot(*steps) * self.side <= radius]
        places = steps + np.array(divmod(pixel, self.padded[1]))[:, None]
        return np.ravel_multi_index(tuple(places), self.padded, mode="wrap"), steps * self.side

    def positions(self, pixels: Array, offsets: Array) -> Array:
        return np.transpose(np.divmod(pixels, self.padded[1]))[:, None] * self.side + offsets.T

    def nearest(self, positions: Array) -> Array:
        places = np.rint(np.moveaxis(positions, -1, 0) / self.side).astype(int)
        return np.ravel_multi_index(tuple(places), self.padded, mode="wrap")

    def points(self, positions: Array) -> Array:
        return positions

    def coordinates(self, positions: Array) -> dict[str, Array]:
        return dict(zip(("row", "column"), positions.T / self.side, strict=True))

    def sample(self, image: Array, transfer: Array, positions: Array) -> Array:
        gains, down, across = self._waves(transfer, positions)
        modes = rfft(image, 2) * gains / image.size
        modes[:, 1 : (self.padded[1] + 1) // 2] *= 2
        return np.sum((down @ modes) * across, axis=1).real

    def scatter(self, fluxes: Array, transfer: Array, positions: Array) -> Array:
        gains, down, across = self._waves(transfer, positions)
        modes = ((down.T * fluxes) @ across).conj() * gains / self.side**2
        return irfft(modes, self.padded).astype(fluxes.dtype)

    @property
    def _widths(self) -> list[tuple[int, int]]:
        return [(0, whole - own) for whole, own in zip(self.padded, self.size, strict=True)]

    def _waves(self, transfer: Array, positions: Array) -> tuple[Array, Array, Array]:
        """The filter on the half-spectrum, and each position's phases along y and along x."""
        y, x = (line / self.side for line in half_spectrum_frequencies(self.padded))
        gains = np.append(transfer, 0).take(np.rint(np.hypot(y, x)).astype(int), mode="clip")
        return gains, np.exp(1j * positions[:, :1] * y.T), np.exp(1j * positions[:, 1:] * x)


@cache
def _distances_in_a_pixel(nside: int) -> tuple[Array, Array]:
    """Their histogram, in sides of a pixel. Finer spheres have much the same mix of shapes."""
    parts = 8
    # Each of the twelve faces is like the first, which is polar, or the fifth, which is not.
    fine = ducc0.healpix.Healpix_Base(2 ** int(np.log2(nside)) * parts, "NEST")
    first = np.arange(fine.npix() // 12)
    counts, sums = np.zeros(200), np.zeros(200)
    for face, weight in ((0, 2), (4, 1)):
        points = fine.pix2vec(first + face * len(first)).reshape(-1, parts**2, 3)
        angles = np.arccos((points @ points.mT).clip(max=1)).ravel()
        # The centres of the parts spread a little less than the whole pixel does.
        sides = angles * fine.nside() / parts / (np.pi / 3 * (1 - parts**-2)) ** 0.5
        bins = (sides * 50).astype(int)
        counts += weight * np.bincount(bins, minlength=200)
        sums += weight * np.bincount(bins, sides, 200)
    return sums[counts > 0] / counts[counts > 0], counts[counts > 0] / counts.sum()


def _axes_at(colatitude: Array, longitude: Array) -> Array:
    """Up, south and east."""
    (sin, s), (cos, c) = np.sin([colatitude, longitude]), np.cos([colatitude, longitude])
    return np.array([[sin * c, sin * s, cos], [cos * c, cos * s, -sin], [-s, c, 0 * c]])


def _settings(transfer: Array) -> dict[str, int]:
    return {"lmax": len(transfer) - 1, "spin": 0, "nthreads": 0 if len(transfer) > 150 else 1}


def _each_coefficient(transfer: Array) -> Array:
    return np.concatenate([transfer[order:] for order in range(len(transfer))])
