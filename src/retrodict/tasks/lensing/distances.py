"""What redshifts add: how strongly each galaxy is lensed, and the mass of unit convergence."""

from typing import Any

import numpy as np

from ...arrays import Array

_NODES = 200


def efficiencies(lens: float, sources: Array, cosmology: Any = None) -> Array:
    """1 / the critical density, in square arcminutes a solar mass; zero in the foreground."""
    from astropy import constants, units
    from astropy.cosmology import FLRW, Planck18

    cosmology = Planck18 if cosmology is None else cosmology
    if not isinstance(cosmology, FLRW):
        raise ValueError(f"The cosmology must be one of astropy's, not {cosmology!r}.")
    if not 0 < lens < np.inf:
        raise ValueError(f"The lens's redshift must be positive, not {lens}.")
    is_behind = sources > lens
    if not is_behind.any():
        raise ValueError(f"No galaxy lies behind the lens, at redshift {lens:g}.")
    nodes = np.geomspace(lens, sources[is_behind].max(), _NODES)
    # Distances across the line of sight, comoving; the curvature enters only their difference.
    near, far = (cosmology.comoving_transverse_distance(z) for z in (lens, nodes))
    bent = [np.sqrt(1 + cosmology.Ok0 * (d / cosmology.hubble_distance) ** 2) for d in (near, far)]
    ratio = bent[0] - bent[1] * near / far
    inverse = 4 * np.pi * constants.G / constants.c**2 * ratio * (1 + lens) / near
    inverse = inverse.to_value(1 / units.M_sun) / units.arcmin.to(units.rad) ** 2
    return np.where(is_behind, np.interp(sources, nodes, inverse), 0)
