"""Small tiles that stand for an image of any size, and their power spectra."""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...arrays import Array, Shape, fast_length, half_spectrum_frequencies, irfft, rfft

# Kaiser's parameter, for side lobes 66 dB down: a scene can be that far above its noise.
_TAPER = 9.0
_SHORTEST = 12
_MOST_MISSING = 0.05


def cut_tiles(values: Array, side: Shape, most: int, overlap: int = 1) -> Array:
    """Up to `most` tiles along a first axis. If few enough, they overlap `overlap` deep."""
    for depth in range(overlap, 0, -1):
        counts = [
            1 + -(-(n - s) // max(s // depth, 1)) for n, s in zip(values.shape, side, strict=True)
        ]
        if prod(counts) <= most:
            break
    # At random, since a regular choice could follow a row or a plane.
    chosen = np.random.default_rng(0).choice(prod(counts), min(most, prod(counts)), replace=False)
    places = zip(np.unravel_index(np.sort(chosen), counts), counts, values.shape, side, strict=True)
    corners = tuple(index * (n - s) // max(count - 1, 1) for index, count, n, s in places)
    return sliding_window_view(values, side)[corners]


def neighbour_mean(values: Array, side: Shape) -> Array:
    """The mean of the others in a box round each element; NaN where all of them are."""
    from scipy.ndimage import correlate1d

    def others(each: Array) -> Array:
        # Direct sums, since one wild value would spoil a running sum for the rest of its line.
        total = each
        for axis, n in enumerate(side):
            total = correlate1d(total, np.ones(n), axis, mode="constant")
        return total - each

    known = ~np.isnan(values)
    total, count = others(np.where(known, values, 0)), others(known.astype(np.float32))
    return np.divide(total, count, np.full_like(total, np.nan), where=count > 0.5)


@dataclass(frozen=True)
class Spectra:
    """Tapered tiles' half-spectra, scaled so that white noise has its variance in every mode."""

    power: Array
    side: Shape
    #: How many independent modes each of these is worth, given the taper and the overlap.
    worth: float

    @cached_property
    def frequencies(self) -> list[Array]:
        """Radians a pixel along each axis, without sign."""
        return [*np.broadcast_arrays(*map(abs, half_spectrum_frequencies(self.side)))]

    @cached_property
    def is_resolved(self) -> Array:
        """The modes that removing each tile's mean has left alone."""
        bins = [k * n / (2 * np.pi) for k, n in zip(self.frequencies, self.side, strict=True)]
        return np.linalg.norm(bins, axis=0) > _TAPER / np.pi

    def grid_for(self, psf_shape: Shape) -> Shape:
        """A grid on which that PSF's autocorrelation does not wrap round into a tile."""
        sides = zip(psf_shape, self.side, strict=True)
        return tuple(fast_length(max(n, side) + side) for n, side in sides)

    def expected(self, spectrum: Array, grid: Shape) -> Array:
        """What the tiles would show, on average, of a field with this half-spectrum on `grid`."""
        covariance = irfft(spectrum.astype(complex), grid)
        for axis, n in enumerate(self.side):
            taper, lines = np.kaiser(n, _TAPER), np.moveaxis(covariance, axis, -1)
            overlap = np.correlate(taper, taper, "full")[n - 1 :] / (taper @ taper)
            folded = lines[..., :n] * overlap
            folded[..., 1:] += lines[..., grid[axis] - n + 1 :] * overlap[:0:-1]
            covariance = np.moveaxis(folded, -1, axis)
        return rfft(covariance, len(grid)).real.clip(0)


def tile_spectra(data: Array, sigma: Array, length: int, pixels: int) -> Spectra | None:
    """Of about `pixels` data in tiles `length` a side, in units of `sigma`; None if none is whole.

    An axis too short to show a spectrum has a side of one.
    """
    side = tuple(min(n, length) if n >= _SHORTEST else 1 for n in data.shape)
    if prod(side) == 1:
        return None
    most, axes = max(pixels // prod(side), 4), tuple(range(1, data.ndim + 1))
    tiles = cut_tiles(data, side, most, overlap=3)
    taper = reduce(np.multiply, np.ix_(*(np.kaiser(n, _TAPER) for n in side)))
    # A tapered tile is worth its central part, and half the modes mirror the others.
    worth = min(np.sum(taper**2) ** 2 / np.sum(taper**4) / taper.size, data.size / tiles.size)
    variance = np.full(len(tiles), 1.0 if sigma.ndim else sigma**2)
    missing = np.isnan(tiles)
    if sigma.ndim:
        squares = np.where(missing, 0, cut_tiles(sigma, side, most, overlap=3)) ** 2
        variance = np.sum(squares * taper**2, axes) / np.sum(taper**2)
    # The padding round a mosaic repeats one value.
    repeats = np.mean(np.diff(tiles, axis=1 + int(np.argmax(side))) == 0, axes)
    used = missing.mean(axes) <= _MOST_MISSING
    if not used.any():
        return None
    used &= repeats <= 2 * np.quantile(repeats[used], 0.05) + 0.02
    tiles, variance = tiles[used], variance[used]
    while (missing := np.isnan(tiles)).any():
        tiles[missing] = neighbour_mean(tiles, (1, *(min(n, 3) for n in side)))[missing]
    tiles -= np.sum(tiles * taper, axes, keepdims=True) / taper.sum()
    power = abs(rfft(tiles * taper, data.ndim)) ** 2
    power /= np.sum(taper**2) * variance.reshape(-1, *[1] * data.ndim)
    return Spectra(power, side, float(worth))


def psf_power(psf: Array, grid: Shape) -> Array:
    """The squared transfer function on `grid`, which must hold the PSF."""
    padded = np.pad(psf, [(0, n - k) for n, k in zip(grid, psf.shape, strict=True)])
    return abs(rfft(padded, psf.ndim)) ** 2
