"""The maps of `separate` and `filter_sky`."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays.labelled import bare, is_nddata, is_xarray, sigma_of
from ...arrays.units import Unit, in_unit, unit_name, unit_of, unit_product
from ...io.healpix import SkyMap
from ...tasks.sky.instrument import for_each
from ...tasks.sky.maps import as_sky_map
from .labels import metadata_of, pixel_sizes


def plain_map(given: Any, intensity: str = "") -> SkyMap:
    """With the unit, variance and pixel that it carries. An intensity is brought to that unit."""
    own, sigma = unit_of(given), sigma_of(given)
    unit = intensity if intensity and own is not None and own.is_equivalent(intensity) else own
    one = as_sky_map(in_unit(given, unit, "map"), "map")
    one = replace(one, unit=unit_name(unit) or one.unit)
    if sigma is not None:
        one = replace(one, variance=in_unit(sigma, unit, "uncertainty") ** 2)
    if is_nddata(given) and given.wcs is not None:
        one = replace(one, metadata=metadata_of(given))
    if one.values.ndim > 1 and (is_nddata(given) or is_xarray(given)):
        down, across = pixel_sizes(metadata_of(given), one.values.ndim)[-2:]
        if down is not None and across is not None:
            down, across = in_unit([down, across], "arcmin", "pixel")
            if not np.isclose(down, across, rtol=1e-3):
                raise ValueError("A patch's pixels must be square.")
            one = replace(one, pixel=float(down))
    return one


def plain_maps(maps: Any, unit: Any) -> Any:
    """What is no list of maps is left for the task to refuse."""
    if is_nddata(maps):
        from astropy.nddata import NDDataRef

        whole = NDDataRef(maps, copy=False)
        if maps.wcs is not None:  # slicing would turn it into one that FITS cannot hold
            whole = NDDataRef(maps.data, maps.uncertainty, maps.mask, unit=maps.unit)
        wcs = maps.wcs and maps.wcs.low_level_wcs.celestial
        maps = [NDDataRef(whole[index], wcs=wcs) for index in range(len(bare(maps)))]
    if isinstance(maps, str) or not np.iterable(maps):
        return maps
    maps = list(maps)
    if unit is not None and unit_of(maps) is not None:
        raise ValueError("These maps carry their units, so leave `unit` out.")
    return [plain_map(one, "MJy/sr") for one in maps]


def in_unit_of_map(unit: Unit, spectrum: Any, depth: Any, sigma: Any) -> tuple[Any, Any, Any]:
    if unit_of([spectrum, depth, sigma]) is None:
        return bare(spectrum), bare(depth), bare(sigma)
    unit = unit or None
    power, on_sphere = (unit and unit_product((unit, 2), (area, 1)) for area in (None, "sr"))
    return (
        in_unit(spectrum, power, "spectrum", on_sphere),
        in_unit(depth, unit and unit_product((unit, 1), ("arcmin", 1)), "depth"),
        in_unit(sigma, unit, "sigma"),
    )


def plain_variances(variances: Any, maps: list[SkyMap]) -> Any:
    """Each in the square of its own map's unit."""
    if unit_of(variances) is None:
        return variances
    pairs = zip(for_each(variances, len(maps), "variance"), maps, strict=True)
    return [in_unit(own, unit_product((one.unit, 2)), "variance") for own, one in pairs]


def plain_bandpasses(bandpasses: Any) -> Any:
    """A transmission's unit is of no account, since it is brought to a sum of one."""
    if unit_of(bandpasses) is None:
        return bandpasses
    return [
        band if band is None else [in_unit(band[0], "GHz", "bandpass"), *map(bare, band[1:])]
        for band in bandpasses
    ]
