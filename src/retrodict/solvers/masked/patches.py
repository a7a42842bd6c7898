"""The sky's freedom under the mask, found in small overlapping patches.

With even noise, masking pixels takes their rows out of M, and Woodbury's identity gives
M^-1 = T + T B^T C^-1 B T. T is the whole sky's diagonal inverse, B the masked rows, and
C = I - B T B^T depends only on the angles between masked pixels. A sum of the inverses of its
blocks stands for C^-1. Unlike a local model of the prior, it knows how a band-limited field must
leak from under the mask.
"""

import numpy as np

from ... import memory
from ...arrays import Array
from ...operators.harmonics import Sphere
from ...operators.rings import angles, greatest_nearby

# The patches' radius and spacing, in radians times the band limit.
_RADIUS, _SPACING = 11.5, 13.5
# Where the patches overlap, their sum counts a field several times.
_GAIN = 0.7
# The share of the band over which the kernel fades.
_TAPER = 0.02
# Added to each block, for the kernel's table and single precision, and for HEALPix's inexact sums.
_RIDGE, _HEALPIX_RIDGE = 1e-5, 1e-3
# Pixels over the squared band limit. With fewer HEALPix's sums fail; with more, patches are dear.
_SPARSE, _CROWDED = 2.4, 5.0
# Pixels with less than this share of the typical weight count as masked.
FAINT = 0.01
# Smaller holes do not slow the solver. Only the poles of a Gauss-Legendre grid hold more.
_FEWEST, _MOST = 4, 800
_PADDING, _CHUNK, _TABLE = 8, 2**16, 2**15


class Patches:
    """`depth` is each pixel's weight a steradian over the typical one, and `signal` is each
    multipole's signal-to-noise power at that typical depth."""

    def __init__(self, sphere: Sphere, depth: Array, signal: Array, *, dipole: bool) -> None:
        lmax = len(signal) - 1
        # The data's own pixels are best by far, since the mask's edge is then exact.
        grid = sphere.up_to(lmax)
        if not _SPARSE * bool(sphere.nside) <= depth.size / lmax**2 <= _CROWDED:
            grid = Sphere.healpix((lmax + 1) // 2, lmax)
            depth = _widened(greatest_nearby(depth, sphere, grid), grid)
        self._grid, self._masked = grid, np.flatnonzero(depth < FAINT)
        # Multipoles that the prior holds at zero would tie all patches together. Leave them free.
        passed = 1 - 1 / (1 + np.maximum.accumulate(signal[::-1])[::-1])
        # So would a sharp band limit, by its ringing.
        passed *= -np.expm1((np.arange(lmax + 1) - lmax - 0.5) / (_TAPER * lmax))
        self._filter = grid.each_mode(np.sqrt(signal) / (1 + signal))
        places = _directions(*angles(grid))[self._masked]
        ridge = _HEALPIX_RIDGE if grid.nside else _RIDGE
        diagonal = (1 + ridge + depth[self._masked]) / grid.areas[self._masked]
        self._blocks = _inverse_blocks(places, diagonal, passed)
        members = [indices.ravel() for indices, _ in self._blocks]
        self._members = self._masked[np.concatenate([np.zeros(0, int), *members])]
        # Unless the monopole and dipole are indeed free, a correction of rank four ties them down.
        self._ties = np.zeros((0, len(self._filter)))
        if not dipole:
            held = grid.each_mode(np.sqrt((passed - signal / (1 + signal)).clip(0)))[:4]
            pulled = np.array(
                [self._through(m) for m in held[:, None] * np.eye(4, len(self._filter))]
            )
            root = np.linalg.cholesky(np.eye(4) + pulled[:, :4] * held)
            self._ties = np.linalg.solve(root, pulled * self._filter)

    def add(self, residual: Array, total: Array) -> None:
        """Add T B^T C^-1 B T residual to `total`."""
        count = len(self._filter)
        total[:count] += self._filter * self._through(self._filter * residual[:count])
        if len(self._ties):
            total[:count] -= (self._ties @ residual[:count]) @ self._ties

    def _through(self, modes: Array) -> Array:
        """Y^T C^-1 Y modes, in single precision."""
        size = abs(modes).max() or 1.0
        field = self._grid.apply((modes / size).astype(np.float32))
        values, start = field.take(self._members), 0
        for indices, inverses in self._blocks:
            part = values[start : start + indices.size].reshape(*indices.shape, 1)
            part[...] = inverses @ part
            start += indices.size
        field = np.bincount(self._members, values, field.size).astype(np.float32)
        return np.multiply(self._grid.adjoint(field), _GAIN * size, dtype=float)


def _widened(depth: Array, grid: Sphere) -> Array:
    """The greatest of adjacent pixels: taking data for a gap costs far more than the reverse."""
    from scipy.spatial import KDTree

    places = _directions(*angles(grid))
    _, near = KDTree(places).query(places, 7, distance_upper_bound=1.25 * grid.pixel_area**0.5)
    return np.asarray(np.append(depth, 0)[near].max(axis=1))


def _inverse_blocks(places: Array, diagonal: Array, passed: Array) -> list[tuple[Array, Array]]:
    """Stacks of patches of like size: their pixels, and their inverses, which padding leaves 0."""
    from scipy.spatial import KDTree

    lmax = len(passed) - 1
    radius, tree = _RADIUS / lmax, KDTree(places)
    centres = _spiral(int(4 * np.pi * (lmax / _SPACING) ** 2) + 12)
    sizes = tree.query_ball_point(centres, radius, return_length=True).clip(max=_MOST)
    padded = np.where(sizes < _FEWEST, 0, -(-sizes // _PADDING) * _PADDING)
    memory.require(5.0 * np.sum(padded * (padded + 8)), "filling the mask", "lower `lmax`")
    kernel, step = _kernel(passed, radius), 2 * radius**2 / _TABLE
    slope, stacks = np.diff(kernel, append=0), []
    for size in np.unique(padded[padded > 0]):
        chosen = centres[padded == size]
        for chunk in np.array_split(chosen, min(len(chosen), len(chosen) * size**2 // _CHUNK + 1)):
            distances, indices = tree.query(chunk, size, distance_upper_bound=radius)
            real = np.isfinite(distances)
            indices[~real] = 0
            vectors = places[indices] * real[..., None]
            # Padding is at right angles to everything, and so beyond the table, whose end is 0.
            entries = 1 / step - (vectors / step) @ vectors.mT
            below = entries.astype(np.intp)
            entries -= below
            blocks = kernel.take(below, mode="clip") + entries * slope.take(below, mode="clip")
            np.einsum("bii->bi", blocks)[...] += diagonal[indices]
            stacks.append((indices, _inverses(blocks) * real[..., None]))
    return stacks


def _kernel(passed: Array, radius: float) -> Array:
    """The entries of -B T B^T, in even steps of 1 - cos(angle) across a patch, and then a 0."""
    from numpy.polynomial import Chebyshev, Legendre

    whole = Legendre(-(2 * np.arange(len(passed)) + 1) / (4 * np.pi) * passed)
    # A patch spans few of its waves, so a short series is exact there, and far cheaper.
    near = Chebyshev.interpolate(whole, 24, (1 - 2 * radius**2, 1))
    return np.append(near(np.linspace(1, 1 - 2 * radius**2, _TABLE + 1)), 0)


def _inverses(blocks: Array) -> Array:
    from scipy.linalg import cholesky, eigvalsh
    from scipy.linalg.lapack import dpotrf, dtrtri

    for block in blocks:
        root, failure = dpotrf(block)
        if failure:  # HEALPix's sums are at their worst near the poles
            lift = 3 * abs(eigvalsh(block, subset_by_index=(0, 0))[0]) + _HEALPIX_RIDGE
            root = cholesky(block + lift * np.eye(len(block)))
        block[...] = dtrtri(root, overwrite_c=True)[0].T
    return np.asarray(blocks.mT @ blocks, np.float32)


def _spiral(count: int) -> Array:
    """Evenly spread directions."""
    turns = np.arange(count) + 0.5
    return _directions(np.arccos(1 - 2 * turns / count), np.pi * (1 + 5**0.5) * turns)


def _directions(theta: Array, phi: Array) -> Array:
    return np.column_stack(
        [np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)]
    )
