"""Where a sphere's pixels lie, and what follows from their lying on rings."""

import ducc0
import numpy as np

from ..arrays import Array
from .harmonics import Sphere


def angles(sphere: Sphere) -> tuple[Array, Array]:
    """Each pixel's colatitude and longitude."""
    rings = sphere.rings
    lengths = rings["nphi"].astype(int)
    ring = np.repeat(np.arange(len(lengths)), lengths)
    column = np.arange(len(ring)) - rings["ringstart"].astype(int)[ring]
    return rings["theta"][ring], rings["phi0"][ring] + 2 * np.pi * column / lengths[ring]


def greatest_nearby(values: Array, sphere: Sphere, other: Sphere) -> Array:
    """For each pixel of `other`, the greatest of the values in it, or else the nearest."""
    greatest = values[_nearest_pixels(sphere, *angles(other))]
    np.maximum.at(greatest, _nearest_pixels(other, *angles(sphere)), values)
    return np.asarray(greatest)


def _nearest_pixels(sphere: Sphere, colatitude: Array, longitude: Array) -> Array:
    """For each direction, the nearest pixel of the nearest ring."""
    rings = sphere.rings
    ring = np.searchsorted((rings["theta"][1:] + rings["theta"][:-1]) / 2, colatitude)
    length = rings["nphi"].astype(int)[ring]
    column = np.rint((longitude - rings["phi0"][ring]) * length / (2 * np.pi)).astype(int)
    return np.asarray(rings["ringstart"].astype(int)[ring] + column % length)


def weighted_products(sphere: Sphere, weight: Array, lmax: int) -> Array:
    """The matrix Y^T diag(weight) Y of the modes up to `lmax`, by sums over rings."""
    # The products of two such modes see no more of the weights than twice their multipole.
    grid = Sphere.gauss_legendre(2 * lmax)
    smooth = grid.apply(sphere.up_to(2 * lmax).adjoint(weight)) * grid.areas
    theta, phi = (angle.reshape(2 * lmax + 1, -1) for angle in angles(grid))
    # Mode k of any multipole goes round a ring as wave k: 1, cos, -sin, cos 2, -sin 2...
    wave = np.arange(2 * lmax + 1)
    order = (wave + 1) // 2
    waves = 2**0.5 * np.cos(np.outer(order, phi[0]) + np.pi / 2 * (1 - wave[:, None] % 2))
    waves[0] = 1
    overlaps = (smooth.reshape(len(theta), 1, -1) * waves) @ waves.T
    legendre, rings = [], theta[:, 0].copy()
    for multipole in range(lmax + 1):
        alm = np.zeros((1, (multipole + 1) * (multipole + 2) // 2), complex)
        alm[0, np.cumsum(np.arange(multipole + 1, 0, -1)) - 1] = 1
        by_order = ducc0.sht.alm2leg(alm=alm, lmax=multipole, theta=rings)[0].real
        legendre.append(by_order[:, order[: 2 * multipole + 1]])
    profiles = np.hstack(legendre)
    wave_of = np.concatenate([wave[: 2 * multipole + 1] for multipole in range(lmax + 1)])
    matrix = np.empty((len(wave_of),) * 2)
    for k in wave:
        matrix[wave_of == k] = profiles[:, wave_of == k].T @ (profiles * overlaps[:, k, wave_of])
    return matrix
