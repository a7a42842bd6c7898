"""A camera's noise: variance = gain * (datum - offset) + read_noise²."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np

from ...arrays import Array
from .level import long_axes
from .tiles import cut_tiles, neighbour_mean

_SIDE = 6
_MOST_BLOCKS = 25_000
# Independent values behind each point of the line, at least.
_FEWEST = 12
# The share of a point's variance that may be the scene's.
_MOST_LEAK = 0.2
# No camera follows the line better than this, and the points are not measured better.
_SLACK = 0.03
_SIGNIFICANCE = 4.5
# One photon's variance is this many times the least that Gaussian errors can stand for.
_FEWEST_PHOTONS = 0.3
# Under this many photons, the nearest neighbours are too few to give the variance.
_DIM = 15


@dataclass(frozen=True)
class Camera:
    """Each is a number or a map, in the data's units."""

    gain: Array
    offset: Array
    read_noise: Array

    def sigma(self, data: Array) -> Array:
        """Each datum's error, from the light round it.

        Its own value would give low data the more weight, and lose a photon from every pixel.
        """
        photons = (data - self.offset) / self.gain + (self.read_noise / self.gain) ** 2
        own = photons.clip(-1e15, 1e15).astype(np.float32)
        mean = neighbour_mean(own, (3,) * own.ndim)
        np.copyto(mean, own, where=np.isnan(mean))
        if (dim := mean < _DIM).any():
            wide = neighbour_mean(own, ({1: 21, 2: 7, 3: 5}[own.ndim],) * own.ndim)
            agrees = (mean - wide) ** 2 * (3**own.ndim - 1) < 9 * np.maximum(wide, 1)
            np.copyto(mean, wide, where=dim & agrees)
        # On and beside a sharp peak, the neighbours say less than the datum does.
        root = np.sqrt(abs(own))
        mean = np.clip(mean, own - 2 * root, own + 4 * np.minimum(np.sqrt(abs(mean)), 3 * root + 3))
        least = np.maximum((self.read_noise / self.gain) ** 2 / 4, _FEWEST_PHOTONS)
        return self.gain * np.sqrt(np.fmax(mean, least), dtype=float)


@dataclass(frozen=True)
class _Points:
    """Variance against brightness, dimmest first."""

    level: Array
    variance: Array
    #: Of the variance, as a share of it.
    error: Array

    def deviance(self, model: Array | float) -> float:
        ratio = self.variance / np.maximum(model, 1e-3 * self.variance)
        return float(np.sum(2 * (ratio - 1 - np.log(ratio)) / self.error**2))


def measure_camera(
    data: Array,
    psf: Array,
    gain: float | None = None,
    offset: float | None = None,
    read_noise: float | None = None,
) -> Camera | None:
    """The camera whose line the data follow, with any part of it given; None if they show none.

    The line has two numbers and a camera three. With neither the offset nor the read noise given,
    the darkest part of the image is taken to be unlit, which makes both upper limits.
    """
    points = _points(data, psf)
    if points is None:
        return None
    dark = float(points.level[0])
    is_pinned = offset is not None and read_noise is not None
    origin = offset if offset is not None and is_pinned else dark
    line = _fit_line(points, origin, gain, np.square(read_noise or 0) if is_pinned else None)
    if line is None:
        return None
    # A single photon is seen in the darkest block that has any noise: more gain is the scene's.
    if gain is None and points.variance[0] < (line[0] / 10) ** 2:
        return None
    gain, variance = line
    if offset is None:
        offset = dark if read_noise is None else dark - (variance - read_noise**2) / gain
    if read_noise is None:
        read_noise = np.sqrt(max(variance + gain * (offset - dark), 0))
    return Camera(*map(np.asarray, (gain, offset, read_noise)))


def _fit_line(
    points: _Points, origin: float, slope: float | None, height: float | None
) -> tuple[float, float] | None:
    """The slope, and the height at `origin`, where not given; None unless the line is plain."""
    columns = np.column_stack([points.level - origin, np.ones(len(points.level))])
    line, free = np.array([slope or 0.0, height or 0.0]), np.array([slope is None, height is None])
    if len(columns) < free.sum():
        return None
    fitted, target = points.variance, points.variance - columns @ line
    for _ in range(5):
        errors = points.error * np.maximum(fitted, points.variance / 2)
        design = columns[:, free] / errors[:, None]
        scale = np.linalg.norm(design, axis=0)
        inverse = np.linalg.pinv(design / scale) / scale[:, None]
        line[free] = inverse @ (target / errors)
        fitted = columns @ line
    if slope is None:
        level = np.average(points.variance, weights=points.error**-2) if height is None else height
        sloped, flat = (points.deviance(model) for model in (fitted, level))
        # Points that stray from the line make its slope the less certain.
        scatter = max(sloped / max(len(fitted) - free.sum(), 1), 1)
        if line[0] <= 0 or flat - sloped < _SIGNIFICANCE**2 * scatter:
            return None
    return float(line[0]), float(line[1])


def _points(data: Array, psf: Array) -> _Points | None:
    """Blocks are expanded in orthonormal polynomials. Those of the highest degrees hold the noise,
    and those of middling degree show whether the scene could have reached them."""
    axes = long_axes(data.shape)
    if not axes:
        return None
    side = tuple(_SIDE if axis - data.ndim in axes else 1 for axis in range(data.ndim))
    fine, middling = _bases(len(axes))
    blocks = cut_tiles(data, side, _MOST_BLOCKS, overlap=3).reshape(-1, fine.shape[1])
    # The finest degrees span a quarter of all modes, however much the blocks overlap.
    worth = min(len(fine), data.size / len(blocks) / 4)
    level = blocks @ np.mean(fine**2, axis=0)
    noise, detail = (np.mean((blocks @ basis.T) ** 2, axis=1) for basis in (fine, middling))
    # Padding and clipping leave no noise to see.
    order = np.flatnonzero(noise > (1e-12 * level) ** 2)
    order = order[np.argsort(level[order])]
    level, noise, detail = level[order], noise[order], detail[order]
    fewest = int(np.ceil(_FEWEST / worth))
    if len(order) < 2 * fewest:
        return None

    passed = _passed(psf, side, fine) / _passed(psf, side, middling)
    share = np.clip(3 * passed, 0.02, 0.6)
    allowed, colour = _MOST_LEAK * (1 - share) / share, None
    grain = 2 if passed > 0.1 else 30
    rows: list[tuple[float, float, float]] = []
    for part in _bins(level, noise, fewest):
        typical = np.median(noise[part]) / (1 - 2 / (9 * len(fine))) ** 3  # chi²'s mean from median
        quiet = (detail[part] < (4 * (colour or 3) + allowed) * typical) & (
            noise[part] < 8 * typical
        )
        if quiet.sum() < fewest / 2:
            continue
        mean, variance, coarser = (each[part][quiet].mean() for each in (level, noise, detail))
        error = np.sqrt(2 / (worth * quiet.sum()))
        # Correlated noise has more power in the middling degrees too, at every brightness.
        colour = colour or np.clip(coarser / variance, 1, 1 + 0.5 / share)
        # Hot pixels, and stars as small, are as white as noise but scatter more than they shine.
        is_grainy = rows and variance > grain * rows[0][1] + (mean - rows[0][0]) ** 2 / 2
        if coarser < variance * (colour * (1 + error) + allowed) and not is_grainy:
            rows.append((mean, variance, np.hypot(error, _SLACK)))
    return _Points(*np.transpose(rows)) if rows else None


def _bins(level: Array, noise: Array, fewest: int) -> list[slice]:
    """Runs of the sorted blocks, shorter at the bright end, where few blocks span a wide range."""
    count = len(level)
    tail = count - count / 12 * 0.5 ** np.arange(1, 12)
    edges = [0]
    for edge in np.r_[np.linspace(0, count, 13)[1:-1], tail].astype(int):
        start = edges[-1]
        if min(edge - start, count - edge) < fewest:
            continue
        # Blocks nearer in level than their noise were sorted by that noise, not by their light.
        if level[edge] - level[(start + edge) // 2] > np.sqrt(np.median(noise[start:edge])) / 2:
            edges.append(edge)
    return [slice(*pair) for pair in pairwise([*edges, count])]


def _bases(ndim: int) -> tuple[Array, Array]:
    """As rows: a block's polynomials of the highest degrees, and those of middling degree."""
    line = np.linalg.qr(np.vander(np.linspace(-1, 1, _SIDE), increasing=True)).Q.T
    lines: list[Array] = [line] * ndim
    basis, degrees = reduce(np.kron, lines), np.indices((_SIDE,) * ndim).reshape(ndim, -1)
    is_fine = degrees.mean(axis=0) >= _SIDE - 2
    return basis[is_fine], basis[~is_fine & (degrees.min(axis=0) >= 2)]


def _passed(psf: Array, side: tuple[int, ...], basis: Array) -> float:
    """The power of a white scene that reaches these polynomials, from the PSF's core."""
    peak = np.unravel_index(psf.argmax(), psf.shape)
    reach = [24 if n > 1 else 2 for n in side]
    roomy = np.pad(psf, [(n - 1, n - 1) for n in side])
    core = roomy[
        tuple(
            slice(max(p - r, 0), p + r + 2 * n) for p, r, n in zip(peak, reach, side, strict=True)
        )
    ]
    blocks = cut_tiles(core, side, core.size, overlap=_SIDE).reshape(-1, basis.shape[1])
    return float(np.mean((blocks @ basis.T) ** 2)) + 1e-300
