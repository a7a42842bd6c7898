"""The user's maps, checked against each other, and converted only as each is needed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from ...arrays import Array, Shape, as_real
from ...io.healpix import SkyMap, is_unseen, nside_of, read_sky
from .instrument import positive
from .pixels import Flat, Healpix, Pixels


class OnDemand(Sequence[Any]):
    """Ten converted copies of large maps would take the memory that the separation needs."""

    def __init__(self, make: Callable[[int], Any], indices: Sequence[int]) -> None:
        self._make, self._indices = make, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen: Any = self._indices[index]
        return OnDemand(self._make, chosen) if isinstance(index, slice) else self._make(chosen)


def as_sky_map(given: Any, name: str = "maps") -> SkyMap:
    """From an array, a file's name or what `read_sky` gave. Native floats are not copied."""
    given = read_sky(given) if isinstance(given, str | PathLike) else given
    described = given if isinstance(given, SkyMap) else SkyMap(given)
    values = described.values
    if not (type(values) is np.ndarray and values.dtype in (np.float32, np.float64)):
        is_single = getattr(getattr(values, "dtype", None), "char", "") == "f"
        values = as_real(values, name).astype(np.float32 if is_single else float, copy=False)
    return replace(described, values=values)


def sky_maps(maps: Any) -> list[SkyMap]:
    is_several = np.iterable(maps) and not isinstance(maps, str)
    each = [as_sky_map(one) for one in maps] if is_several else []
    if len(each) < 2 or not all(one.values.ndim for one in each):
        raise ValueError("Separation needs the maps of two or more channels, along a first axis.")
    return each


def pixels_of(
    maps: Sequence[SkyMap], pixel: float | None, nest: bool | None, periodic: bool, fwhm: float
) -> Pixels:
    """`fwhm` is the widest beam's."""
    if pixel is None and len(sides := {round(m.pixel, 6) for m in maps if m.pixel}) > 1:
        raise ValueError(f"The maps' pixels differ in size: {sorted(sides)} arcminutes.")
    pixel = next((one.pixel for one in maps if one.pixel), None) if pixel is None else pixel
    axes = 1 if pixel is None else 2
    shapes = list(dict.fromkeys(one.values.shape[-axes:] for one in maps))
    if len(shapes) > 1:
        listed = " and ".join(map(_size, shapes))
        raise ValueError(f"The maps must be of one size, but they have {listed}.")
    shape = shapes[0]
    is_map = len(shape) == 2 and min(shape) >= 8 if axes == 2 else nside_of(shape[0]) > 1
    if not is_map or any(one.values.shape[:-axes] not in ((), (3,)) for one in maps):
        raise ValueError(
            f"A map of shape {maps[0].values.shape} is neither HEALPix's [pixel] or "
            "[I Q U, pixel], nor a patch of 8 x 8 or more with `pixel` in arcminutes."
        )
    if pixel is not None:
        _check_alignment(maps)
        pixel = positive(pixel, "pixel")
        return Flat(shape, pixel, shape) if periodic else Flat.open(shape, pixel, fwhm)
    if len(frames := {one.frame for one in maps if one.frame}) > 1:
        raise ValueError(f"The maps are in different frames: {' and '.join(sorted(frames))}.")
    if nest is not None and any(one.nest == (not nest) for one in maps):
        raise ValueError(f"`nest` is {nest}, but a map's file says otherwise.")
    if nest is None:
        if silent := [one.name for one in maps if one.name and one.nest is None]:
            raise ValueError(f"{silent[0]} does not say if it is RING or NESTED: give `nest`.")
        nest = next((one.nest for one in maps if one.nest is not None), False)
    nside = nside_of(shape[0])
    if nside & (nside - 1) and (nest or any(one.nest for one in maps)):
        raise ValueError(f"NESTED maps need an nside that is a power of two, not {nside}.")
    return Healpix(nside, bool(nest), next(iter(frames), None))


def in_order(one: SkyMap, pixels: Pixels) -> SkyMap:
    """With the results' ordering, if its own file has the other."""
    if not isinstance(pixels, Healpix) or one.nest in (None, pixels.nest):
        return one
    nested = Healpix(pixels.nside, nest=True)
    reorder = nested.inward if one.nest else nested.outward
    variance = None if one.variance is None else reorder(one.variance)
    return replace(one, values=reorder(one.values), variance=variance, nest=pixels.nest)


def companion(given: Any, pixels: Pixels, name: str, *, has_stokes: bool = False) -> Array:
    """A mask or a variance, on the maps' pixels."""
    one = as_sky_map(given, name)
    if one.values.shape not in [pixels.shape, *[(3, *pixels.shape)] * has_stokes]:
        raise ValueError(
            f"The {name} has shape {one.values.shape}, but the maps have {_size(pixels.shape)}."
        )
    return in_order(one, pixels).values


def left_out(mask: Any, keep: Any, pixels: Pixels) -> Array:
    """`mask` is not zero on what is left out. `keep` has HEALPix's sense, and may be apodised."""
    excluded = np.zeros(pixels.shape, bool)
    for given, name in ((mask, "mask"), (keep, "keep")):
        if given is None:
            continue
        if isinstance(given, np.ndarray) and given.dtype == bool:
            given = given.astype(np.float32)
        values = companion(given, pixels, name, has_stokes=True).reshape(-1, *pixels.shape)
        excluded |= (is_unseen(values) | (values != 0 if name == "mask" else values < 0.5)).any(0)
    return excluded


def stokes(values: Array, pixels: Pixels, spin: int) -> Array | None:
    """I, or Q and U, if the map has them."""
    if values.shape == pixels.shape:
        return None if spin else values
    return values[1:] if spin else values[0]


def _check_alignment(maps: Sequence[SkyMap]) -> None:
    if len(headers := {one.metadata.header for one in maps} - {""}) < 2:
        return
    from astropy.io.fits import Header
    from astropy.wcs import WCS

    first, *others = (WCS(Header.fromstring(header)) for header in headers)
    corners = np.array([(0, 0), maps[0].values.shape[:-3:-1]]).T
    for other in others:
        if not np.allclose(other.world_to_pixel(first.pixel_to_world(*corners)), corners, atol=0.1):
            raise ValueError("The patches' world coordinates differ: put them on one grid.")


def _size(shape: Shape) -> str:
    nside = nside_of(shape[0]) if len(shape) == 1 else 0
    return f"nside {nside}" if nside else " x ".join(map(str, shape)) + " pixels"
