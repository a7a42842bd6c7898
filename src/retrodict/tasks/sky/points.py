"""Radio and sub-millimetre point sources: found by a matched filter, and subtracted or masked."""

from dataclasses import dataclass, replace

import numpy as np

from ...arrays import Array
from .photometry import joint_fluxes
from .pixels import Pixels
from .records import Channels
from .units import slope

#: The chance that a Gaussian sky gives any source.
_FALSE_ALARM = 0.003
# Each costs two transforms.
_MOST_SEARCHED = 5
# In the filtered source's FWHM: the radius within which its noise is measured, and the length of
# the stretches of pixels whose noise picks the candidates, at this many deviations.
_SURROUNDINGS, _STRETCH, _CANDIDATE = 7, 100, 4.5
# A source must be this many times brighter than any broader hump that it stands on.
_CONTRAST = 3.0
# Dust is far from Gaussian: its filtered peaks are like those of Student's t with these degrees.
_DUSTY_GHZ, _DUSTY_DEGREES = 250.0, 25
# Thermal SZ clusters are dark below this many GHz.
_SZ_NULL = 200.0


@dataclass(frozen=True)
class Sources:
    positions: Array
    significance: Array
    is_radio: Array
    #: [source, channel], in microkelvin steradians.
    fluxes: Array
    errors: Array
    #: The fluxes over what each channel alone could tell from its sky.
    heights: Array

    @classmethod
    def none(cls, channels: int) -> Sources:
        return cls(np.zeros((0, 2)), np.zeros(0), np.zeros(0, bool), *np.zeros((3, 0, channels)))

    def columns(self, pixels: Pixels, frequencies: Array) -> dict[str, Array]:
        """Fluxes are in janskys."""
        return pixels.coordinates(self.positions) | {
            "significance": self.significance,
            "is_radio": self.is_radio,
            "flux": self.fluxes * slope(frequencies),
            "flux_error": self.errors * slope(frequencies),
        }


class _Filter:
    """Matched to a point in one channel, against that channel's own power. It keeps the flux."""

    def __init__(self, channels: Channels, index: int, pixels: Pixels) -> None:
        from scipy.ndimage import uniform_filter1d

        harmonics, self.beam, self.pixels = channels.harmonics, channels.beams[index], pixels
        self.raw, self._mask = _bridged(channels, index, pixels), channels.mask
        modes = harmonics.pixel_area * harmonics.adjoint(self.raw)
        ell, numbers = np.arange(harmonics.lmax + 1), harmonics.numbers.astype(float)
        sums = np.bincount(harmonics.each_mode(ell), np.square(modes, dtype=float), len(ell))
        width = max(harmonics.lmax // 16, 3)
        power, count = (uniform_filter1d(v * (ell > 1), width) for v in (sums, numbers))
        # The floor stands for rounding. The taper keeps the cut at lmax from ringing.
        power = np.maximum(power / count.clip(1e-9), 1e-12 * power.max() / count.max() + 1e-300)
        taper = np.sin(np.pi / 2 * np.minimum(ell / width / 2, (1 - ell / len(ell)) * 3).clip(0, 1))
        gains = self.beam * taper**2 * power.min() / power * (ell > 1)
        self.area = harmonics.pixel_area * self.raw.size
        self.transfer = gains * self.area / np.sum(numbers * gains * self.beam)
        self.image = harmonics.apply(modes * harmonics.each_mode(self.transfer.astype(modes.dtype)))
        self.image, self._shares = self.image.ravel(), numbers / self.area
        self.kernel = _Profile(self._shares * self.transfer * self.beam)

    def search(self, searches: int, degrees: float) -> list[tuple[Array, float, float]]:
        """Each source's position, significance and width, on a sky with Student's tails."""
        from scipy.special import stdtrit

        width, found = self.kernel.fwhm, []
        trials = searches * min(self.image.size, 4 * self.area / width**2)
        threshold = -stdtrit(degrees, _FALSE_ALARM / trials)
        for pixel in self._candidates():
            near, offsets = self.pixels.around(pixel, _SURROUNDINGS * width)
            values, radii = self.image[near], np.hypot(*offsets)
            is_core = radii <= max(width, 1.5 * self.pixels.side)
            if self.image[pixel] < abs(values[radii < 2 * width]).max():
                continue
            if self._mask is not None and self._mask.ravel()[near[radii < 2 * width]].any():
                continue
            is_sky = ~is_core & (True if self._mask is None else ~self._mask.ravel()[near])
            flux, offset = self._fit(values[is_core], offsets[:, is_core])
            radii = np.hypot(*(offsets - offset[:, None]))
            rest = values - flux * self.kernel(radii)
            # The Galaxy's roughness changes from place to place, so the closest sky has a say too.
            close = _deviation(rest[is_sky & (radii < 3 * width)])
            significance = flux / max(_deviation(rest[is_sky]), close, 1e-6 * flux)
            if significance > threshold and self._is_compact(flux, near, radii):
                position = self.pixels.positions(np.array([pixel]), offset[:, None])[0, 0]
                found.append((position, significance, width))
                self.image[near] = rest
        return found

    def is_dark(self, position: Array) -> bool:
        centre = int(self.pixels.nearest(position))
        near = self.pixels.around(centre, _SURROUNDINGS * self.kernel.fwhm)[0]
        return bool(self.image[centre] < -_CANDIDATE * np.median(abs(self.image[near])) * 1.48)

    def measure(self, positions: Array, nearby: Array) -> tuple[Array, Array]:
        """Fluxes, fitted together since neighbours overlap, and what is left on pixels `nearby`."""
        from scipy.sparse import csc_array, identity
        from scipy.sparse.linalg import spsolve
        from scipy.spatial import KDTree

        tree, reach = KDTree(self.pixels.points(positions)), _SURROUNDINGS * self.kernel.fwhm
        pairs = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
        overlaps = csc_array((self.kernel(pairs["v"]), (pairs["i"], pairs["j"])), (tree.n, tree.n))
        heights = self.pixels.sample(self.raw, self.transfer, positions)
        fluxes = spsolve(overlaps + 1e-4 * identity(tree.n), heights.astype(float))
        fitted = self.pixels.scatter(fluxes, self.transfer * self.beam, positions)
        return fluxes, self.image[nearby] - fitted.ravel()[nearby]

    def _candidates(self) -> list[int]:
        """The brightest first. Pixels follow each other along rings or rows."""
        length = int(_STRETCH * max(self.kernel.fwhm / self.pixels.side, 1))
        starts = np.arange(0, max(self.image.size - length, 1), length)
        lengths = np.diff(starts, append=self.image.size)
        deviations = np.add.reduceat(abs(self.image), starts) / lengths * np.sqrt(np.pi / 2)
        limits = (_CANDIDATE * deviations).astype(self.image.dtype)
        pixels = np.flatnonzero(self.image > np.repeat(limits, lengths))
        if self._mask is not None:
            pixels = pixels[~self._mask.ravel()[pixels]]
        # The Galaxy gives thousands. A spiral of pixels round each, read at once, rules most out.
        spiral, heights = _spiral(60, 1.2, 3) * self.kernel.fwhm, self.image[pixels]
        rest = self.image[self.pixels.nearest(self.pixels.positions(pixels, spiral))]
        rest = rest - heights[:, None] * self.kernel(np.hypot(*spiral))
        pixels = pixels[heights > _CANDIDATE * np.sqrt(np.mean(rest**2, axis=1))]
        return pixels[np.argsort(-self.image[pixels])].tolist()

    def _fit(self, values: Array, offsets: Array) -> tuple[float, Array]:
        """The flux and the offset from the central pixel, by Gauss and Newton."""
        place, step = np.zeros(2), 0.01 * self.pixels.side
        for _ in range(4):
            shifts = place + step * np.array([(0, 0), (1, 0), (0, 1)])
            shapes = self.kernel(np.linalg.norm(offsets - shifts[..., None], axis=1))
            shapes[1:] = (shapes[1:] - shapes[0]) / 0.01
            flux, *moments = np.linalg.lstsq(shapes.T, values)[0]
            place += self.pixels.side * np.clip(np.divide(moments, abs(flux) or 1), -0.5, 0.5)
        return float(flux), place

    def _is_compact(self, flux: float, near: Array, radii: Array) -> bool:
        """The crest of a Galactic cloud passes the filter too, but much of the cloud is left."""
        seen = _Profile(self._shares * self.beam)
        rest = self.raw.ravel()[near] - flux * seen(radii)
        is_ring = (radii > 2 * seen.fwhm) | (radii > 0.9 * radii.max())
        is_ring &= radii < 4 * seen.fwhm
        hump = rest[radii < max(seen.fwhm, self.pixels.side)].mean() - np.median(rest[is_ring])
        return bool(flux * seen(np.zeros(1))[0] > _CONTRAST * hump)


class _Profile:
    """A radial function, from what each multipole adds to its centre."""

    def __init__(self, terms: Array) -> None:
        from scipy.special import j0

        # Smooth terms need no more than a few hundred multipoles to stand for them.
        starts = np.arange(0, len(terms), len(terms) // 200 + 1)
        ell = np.add.reduceat(np.arange(len(terms)) + 0.5, starts) / np.diff(
            starts, append=len(terms)
        )
        terms = np.add.reduceat(terms, starts)
        self._radii = np.linspace(0, 30, 600) / np.sqrt(terms @ ell**2 / terms.sum())
        self._values = j0(np.outer(self._radii, ell)) @ terms
        self.fwhm = 2 * float(self._radii[np.argmax(self._values < self._values[0] / 2)])

    def __call__(self, radii: Array) -> Array:
        return np.interp(radii, self._radii, self._values, right=0)


def find_points(channels: Channels, pixels: Pixels) -> Sources:
    """In temperature. Where there are none, this costs two transforms for each channel searched."""
    from scipy.spatial import KDTree

    ghz, count = np.array([band.centre for band in channels.bands]), len(channels.bands)
    searched = _searched(ghz, channels.noise[:, -1], channels.beams[:, -1])
    degrees = np.where(ghz > _DUSTY_GHZ, _DUSTY_DEGREES, np.pi * _SURROUNDINGS**2)
    found = []
    low: list[_Filter] = []
    for index in searched:  # upwards, so that clusters are known by then
        own = _Filter(channels, index, pixels)
        seen = own.search(len(searched), degrees[index])
        found += [one for one in seen if not any(other.is_dark(one[0]) for other in low)]
        low += [own] * bool(ghz[index] < _SZ_NULL)
    if not found:
        return Sources.none(count)
    # Of one source's detections, that with the best position stands.
    found.sort(key=lambda one: one[2] / one[1])
    positions, significance, widths = map(np.array, zip(*found, strict=True))
    tree = KDTree(pixels.points(positions))
    is_first = np.array(
        [min(near) == i for i, near in enumerate(tree.query_ball_point(tree.data, widths))]
    )
    order = [index for index in np.argsort(-significance) if is_first[index]]
    return _measured(channels, pixels, positions[order], significance[order])


def _measured(channels: Channels, pixels: Pixels, positions: Array, significance: Array) -> Sources:
    spiral = _spiral(400, 1, _SURROUNDINGS) * _widths(channels).max()
    nearby = pixels.nearest(pixels.positions(pixels.nearest(positions), spiral))
    each = [
        _Filter(channels, i, pixels).measure(positions, nearby) for i in range(len(channels.bands))
    ]
    single, rest = (np.stack(values, axis=1).astype(float) for values in zip(*each, strict=True))
    is_sky = np.ones(nearby.shape) if channels.mask is None else ~channels.mask.ravel()[nearby]
    covariances = (rest * is_sky[:, None]) @ rest.mT / is_sky.sum(axis=1).clip(1)[:, None, None]
    ghz = np.array([band.centre for band in channels.bands])
    fluxes, errors, is_radio = joint_fluxes(single, covariances, ghz)
    alone = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    return Sources(positions, significance, is_radio, fluxes, errors, fluxes / alone.clip(1e-300))


def subtracted(channels: Channels, sources: Sources, pixels: Pixels) -> Channels:
    maps = [
        image - pixels.scatter(own.astype(image.dtype), beam, sources.positions)
        for image, own, beam in zip(channels.maps, sources.fluxes.T, channels.beams, strict=True)
    ]
    return replace(channels, maps=maps)


def discs(channels: Channels, sources: Sources, pixels: Pixels) -> Array:
    """True out to where each source has sunk below the error of its flux, in every channel."""
    heights = sources.heights.clip(1, 1e6)
    radii = np.max(_widths(channels) * np.sqrt(np.log2(3 * heights)) / 2 * (heights > 3), axis=1)
    mask = np.zeros(channels.harmonics.output_shape, bool)
    for centre, radius in zip(pixels.nearest(sources.positions).tolist(), radii, strict=True):
        mask.ravel()[pixels.around(centre, radius + pixels.side)[0]] = True
    return mask


def _searched(ghz: Array, noise: Array, beams: Array) -> list[int]:
    """The deepest channel in each of a few equal ranges of log frequency, and both ends."""
    depths = np.nan_to_num(noise, nan=1) / np.maximum(beams**2, 1e-300)
    steps = np.rint((_MOST_SEARCHED - 1) * np.log(ghz / ghz.min()) / (np.ptp(np.log(ghz)) or 1))
    depths[[ghz.argmin(), ghz.argmax()]] = 0
    return [int(np.argmin(np.where(steps == step, depths, np.inf))) for step in np.unique(steps)]


def _bridged(channels: Channels, index: int, pixels: Pixels) -> Array:
    """With lines across its holes, in place of steps."""
    image, mask, margin = channels.maps[index], channels.mask, pixels.margin
    if mask is not None and (is_hole := (mask if margin is None else mask & ~margin).ravel()).any():
        steps, image = np.flatnonzero(np.diff(is_hole)), image.copy()
        banks, holes = np.unique(steps + is_hole[steps]), np.flatnonzero(is_hole)
        image.ravel()[holes] = np.interp(holes, banks, image.ravel()[banks])
    return pixels.levelled(image)


def _widths(channels: Channels) -> Array:
    """The FWHM of a point in each channel, as far as lmax shows it."""
    return np.array([_Profile(channels.harmonics.numbers * beam).fwhm for beam in channels.beams])


def _spiral(count: int, inner: float, outer: float) -> Array:
    """Offsets [2, count] that cover a ring evenly."""
    turns = np.pi * (3 - 5**0.5) * np.arange(count)
    return np.sqrt(np.linspace(inner**2, outer**2, count)) * [np.cos(turns), np.sin(turns)]


def _deviation(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=float)))) if len(values) else np.inf
