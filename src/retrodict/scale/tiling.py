"""Overlapping tiles, and weights that fade from each to the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from ..io.stored import Window, Windowed, shape_of
from ..methods.glance import psf_widths
from ..operators import Convolution

Index = tuple[int, ...]

# For each number of axes, how far past a boundary a tile reaches: in the PSF's deviations, and in
# pixels besides. A volume's overlap costs far more.
_HALO = {1: (40, 64), 2: (12, 12), 3: (7, 6)}
# It also reaches past this share of the PSF's light.
_LIGHT = 0.9
# Tiles beyond this many pixels, and this many halos a side, gain little from being larger.
AMPLE_PIXELS, _AMPLE_HALOS = 2**21, 12


@dataclass(frozen=True)
class Tiling:
    """Tiles of one shape. Each is left out over the outer half of its halo, where it is least sure,
    and fades into its neighbour over the inner half of both their halos."""

    field: Shape
    counts: Shape
    halo: Shape

    @property
    def side(self) -> Shape:
        lines = zip(self.field, self.counts, self.halo, strict=True)
        return tuple(-(-(n + 2 * halo * (count - 1)) // count) for n, count, halo in lines)

    def __iter__(self) -> Iterator[Index]:
        return iter(np.ndindex(self.counts))

    def window(self, tile: Index) -> Window:
        """The data that it is fitted to."""
        starts = [int(line[i]) for line, i in zip(self._starts, tile, strict=True)]
        return tuple(slice(at, at + n) for at, n in zip(starts, self.side, strict=True))

    def core(self, tile: Index) -> Window:
        """Where it weighs the most. The cores cover the field once."""
        return tuple(slice(at[i], at[i + 1]) for at, i in zip(self._bounds, tile, strict=True))

    def kept(self, tile: Index) -> Window:
        """Where it has any weight."""
        lines = zip(self.core(tile), self.halo, self.field, strict=True)
        return tuple(
            slice(max(core.start - halo // 2, 0), min(core.stop + halo // 2, n))
            for core, halo, n in lines
        )

    def weights(self, tile: Index, factors: Shape) -> Array:
        """Over `kept`, on pixels `factors` times finer. At each pixel, the tiles' add up to one."""
        lines = []
        for axis, n in enumerate(shape_of(finer(self.kept(tile), factors))):
            line, fade = np.ones(n), self.halo[axis] // 2 * 2 * factors[axis]
            rise = (np.arange(fade) + 0.5) / max(fade, 1)
            if tile[axis] > 0:
                line[:fade] *= rise
            if tile[axis] < self.counts[axis] - 1:
                line[n - fade :] *= 1 - rise
            lines.append(line)
        return reduce(np.multiply, np.ix_(*lines))

    def meeting(self, window: Window) -> Iterator[Index]:
        """The tiles that have weight in it."""
        lines = []
        for part, bounds, halo in zip(window, self._bounds, self.halo, strict=True):
            ends = [part.start - halo // 2, part.stop - 1 + halo // 2]
            first, last = np.searchsorted(bounds[1:-1], ends, "right")
            lines.append(range(first, last + 1))
        return product(*lines)

    @cached_property
    def _starts(self) -> list[Array]:
        lines = zip(self.field, self.side, self.counts, strict=True)
        return [np.arange(count) * (n - side) // max(count - 1, 1) for n, side, count in lines]

    @cached_property
    def _bounds(self) -> list[list[int]]:
        lines = zip(self._starts, self.side, self.field, strict=True)
        return [[0, *((at[:-1] + side + at[1:]) // 2).tolist(), n] for at, side, n in lines]


def halo_for(psfs: Sequence[Array], factors: Shape) -> Shape:
    """In the data's pixels, for PSFs on pixels `factors` times finer."""
    deviations, extra = _HALO[len(factors)]
    halo = np.zeros(len(factors))
    for psf in psfs:
        widths = psf_widths(Convolution(psf, [2 * n + 16 for n in psf.shape], "periodic"))
        halo = np.maximum(halo, np.maximum(deviations * widths, _reach(psf)))
    return tuple(np.ceil(halo / factors + extra).astype(int).tolist())


def tiling_for(field: Shape, halo: Shape, largest: Shape, fits: Callable[[Shape], bool]) -> Tiling:
    """The fewest tiles that fit, with cores within `largest`; or failing that, the smallest."""
    # No core is narrower than its two fades.
    most = [max(n // h - 2, 1) for n, h in zip(field, halo, strict=True)]
    counts = [min(-(-n // core), m) for n, core, m in zip(field, largest, most, strict=True)]
    ample = max(AMPLE_PIXELS, prod(np.minimum(field, _AMPLE_HALOS * np.array(halo)).tolist()))
    while True:
        tiling = Tiling(field, tuple(counts), halo)
        free = [axis for axis in range(len(field)) if counts[axis] < most[axis]]
        if not free or (prod(tiling.side) <= ample and fits(tiling.side)):
            return tiling
        counts[max(free, key=(np.array(tiling.side) / halo).__getitem__)] += 1


def finer(window: Window, factors: Shape) -> Window:
    return tuple(slice(w.start * f, w.stop * f) for w, f in zip(window, factors, strict=True))


def within(window: Window, outer: Window) -> Window:
    """The part that they share, counted from the corner of `outer`."""
    return tuple(
        slice(max(w.start, o.start) - o.start, max(min(w.stop, o.stop), o.start) - o.start)
        for w, o in zip(window, outer, strict=True)
    )


def summed(window: Window, pieces: Iterable[tuple[Window, Windowed]], dtype: Any) -> Array:
    """Each piece is weighted already, and comes with its place."""
    total = np.zeros(shape_of(window), dtype)
    for place, piece in pieces:
        if all(shape_of(shared := within(window, place))):
            total[within(place, window)] += piece[shared]
    return total


def _reach(psf: Array) -> list[int]:
    reaches = []
    for axis, n in enumerate(psf.shape):
        profile = abs(psf).sum(axis=tuple(a for a in range(psf.ndim) if a != axis))
        light = np.cumsum(np.bincount(abs(np.arange(n) - n // 2), profile))
        reaches.append(int(np.searchsorted(light, _LIGHT * light[-1])))
    return reaches
