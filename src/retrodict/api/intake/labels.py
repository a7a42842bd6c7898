"""What an NDData or a DataArray says about its pixels, as a result keeps it."""

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...arrays import Array
from ...arrays.labelled import bare, is_nddata, is_xarray
from ...arrays.units import Unit, as_unit, unit_name, unit_of
from ...io.metadata import Image, Metadata

_LETTERS = {
    "x": "X", "y": "Y", "z": "Z", "t": "T", "time": "T", "frame": "T", "c": "C", "channel": "C",
    "band": "C", "s": "S", "rgb": "S",
}  # fmt: skip
# Coordinates are even if their steps differ by less than this share.
_EVEN = 1e-3


def metadata_of(thing: Any) -> Metadata:
    if isinstance(thing, Image):
        return thing.metadata
    if is_nddata(thing):
        return _from_nddata(thing)
    return _from_xarray(thing) if is_xarray(thing) else Metadata()


def unit_in(metadata: Metadata) -> Unit:
    if metadata.unit or not metadata.header:
        return as_unit(metadata.unit)
    from astropy.io import fits

    return as_unit(str(fits.Header.fromstring(metadata.header).get("BUNIT", "")))


def coordinates_in(metadata: Metadata) -> dict[str, tuple[tuple[str, ...], Array, str]]:
    """A DataArray's, each as its dimensions, its values and its unit."""
    return {
        name: (tuple(dims), np.array(values, kind), unit)
        for name, (dims, values, kind, unit) in json.loads(metadata.coordinates or "{}").items()
    }


def pixel_sizes(metadata: Metadata, ndim: int) -> list[Any]:
    """Along each axis, a Quantity; or None where it is not known."""
    from astropy.units import Quantity

    from ...io.coordinates import wcs_of

    if metadata.dims:
        known = coordinates_in(metadata)
        steps = (_step(*known[dim][1:]) if dim in known else None for dim in metadata.dims)
        return [*steps]
    if metadata.micrometres:
        return [size and Quantity(size, "um") for size in metadata.micrometres]
    if (wcs := wcs_of(metadata, ndim)) is None:
        return [None] * ndim
    return [size if str(size.unit) else None for size in wcs.proj_plane_pixel_scales()[::-1]]


def _step(values: Array, unit_text: str) -> Any:
    unit = as_unit(unit_text)
    if unit is None or values.dtype.kind not in "iuf" or len(values) < 2:
        return None
    steps = np.diff(values.astype(float))
    return abs(steps.mean()) << unit if np.ptp(steps) < _EVEN * abs(steps.mean()) else None


def _from_xarray(array: Any) -> Metadata:
    dims, coordinates = tuple(map(str, array.dims)), {}
    for name, coordinate in array.coords.items():
        values = np.asarray(bare(coordinate))
        listed = values if values.dtype.kind in "biuf" else values.astype(str)
        kind = values.dtype.str if values.dtype.kind in "biufM" else "U"
        own = [*map(str, coordinate.dims)], listed.tolist(), kind, unit_name(unit_of(coordinate))
        coordinates[str(name)] = own
    letters = [_LETTERS.get(dim.lower(), "") for dim in dims]
    # Time is a channel only beside an image: a curve is blurred along it.
    is_image = all(letters) and {"X", "Y"} <= {*letters} and len({*letters}) == len(dims)
    described = Metadata(dims=dims, coordinates=json.dumps(coordinates))
    sizes = pixel_sizes(described, len(dims)) if any(c[3] for c in coordinates.values()) else []
    spacing = tuple(
        float(size.to_value("um")) if size is not None and size.unit.is_equivalent("um") else None
        for size in sizes
    )
    return Metadata(
        axes="".join(letters) if is_image else "",
        spacing=spacing if any(spacing) else (),
        spacing_unit="um" if any(spacing) else "",
        dims=dims,
        coordinates=described.coordinates,
    )


def _from_nddata(image: Any) -> Metadata:
    from astropy.io import fits
    from astropy.wcs import WCS

    from ...io.fits import scene_metadata

    wcs = image.wcs and image.wcs.low_level_wcs
    if wcs is not None and not isinstance(wcs, WCS):
        message = "The data's world coordinates are no FITS WCS, so the result will not have them."
        warnings.warn(message, stacklevel=2)
    with warnings.catch_warnings(action="ignore"):  # about cards that the user's own header had
        header = image.meta.copy() if isinstance(image.meta, fits.Header) else _cards(image.meta)
        if isinstance(wcs, WCS):
            for stale in ("CD?_?", "PC?_?", "CROTA?"):
                del header[stale]
            header.update(wcs.to_header(relax=True))
        return scene_metadata(header)


def _cards(meta: Mapping[Any, Any]) -> Any:
    """Those entries that FITS can hold."""
    from astropy.io import fits

    header = fits.Header()
    for keyword, value in meta.items():
        with suppress(ValueError, TypeError):
            header[str(keyword)] = value if np.isscalar(value) else str(value)
    return header
