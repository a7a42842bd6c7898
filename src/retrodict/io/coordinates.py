"""World coordinates for positions on an image's pixels."""

import warnings
from typing import Any

import numpy as np

from ..arrays import Array
from .metadata import Metadata


def world_columns(metadata: Metadata, positions: Array) -> dict[str, Array]:
    """`positions` are [point, axis], in the array's order. A FITS header gives the sky's two axes
    in degrees, named as it names them; a voxel size gives z, y and x."""
    sizes = metadata.micrometres[-positions.shape[1] :]
    if sizes and all(sizes):
        return dict(zip("zyx"[-len(sizes) :], (positions * np.array(sizes)).T, strict=True))
    wcs = wcs_of(metadata, 2) if positions.shape[1] > 1 else None
    if wcs is None or not wcs.has_celestial:
        return {}
    world = wcs.pixel_to_world_values(positions[:, -1], positions[:, -2])
    return {kind[:4].strip("-").lower(): v for kind, v in zip(wcs.wcs.ctype, world, strict=True)}


def wcs_of(metadata: Metadata, ndim: int) -> Any:
    """Of the array's last axes; None if the header gives no coordinates."""
    if not metadata.header:
        return None
    from astropy.io import fits
    from astropy.wcs import WCS

    header = fits.Header.fromstring(metadata.header)
    if not any(header[keyword] for keyword in ("CTYPE?", "CDELT?", "CD?_?")):
        return None
    # These point to distortion tables in other extensions, which were not read.
    for keyword in ("CPDIS*", "D2IM*", "DP?*", "AXISCORR"):
        del header[keyword + "*" * ("*" not in keyword)]
    with warnings.catch_warnings(action="ignore"):  # about cards that the user's own file had
        try:
            return WCS(header, naxis=ndim)
        except ValueError, MemoryError:  # as wcslib reports a header that makes no sense
            return None


def first_axis(metadata: Metadata, length: int) -> tuple[Array, str] | None:
    """A spectrum's abscissa and its unit, if its FITS header gives them."""
    if "CRVAL1" not in metadata.header:
        return None
    from astropy.io import fits
    from astropy.wcs import WCS

    header = fits.Header.fromstring(metadata.header)
    with warnings.catch_warnings(action="ignore"):  # about cards that the user's own file had
        wcs = WCS(header, naxis=[1], preserve_units=True)
    x = wcs.pixel_to_world_values(np.arange(length))
    # IRAF's mark for an axis that holds the logarithm.
    return (10**x if header.get("DC-FLAG") == 1 else x), str(header.get("CUNIT1", ""))
