"""The images of `deconvolve` and `find_sources`, their maps, and their PSFs."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays.labelled import aligned, bare, in_order, is_nddata, is_xarray, sigma_of
from ...arrays.units import Unit, in_unit, unit_of, unit_product
from ...io.metadata import Image, Metadata
from ...tasks.layout import space_of
from ...tasks.psf.profiles import Profile
from ...tasks.psf.sources import voxel_sizes
from .labels import metadata_of, pixel_sizes, unit_in

# Pixels whose sizes differ by less than this share are of one size.
_SAME_SIZE = 0.01


class Images:
    """The data as the user gave them: one image, or a list of exposures."""

    def __init__(
        self, data: Any, exposure: Any, channel_axis: Any = None, voxel: Any = None
    ) -> None:
        self._given, self._is_listed = data, isinstance(data, list | tuple) and len(data) > 0
        self._first = data[0] if self._is_listed else data
        self._metadata = metadata_of(self._first)
        self._unit = unit_of(data) or unit_in(self._metadata)
        self._exposure_unit = unit_of(exposure)
        self.channel_axis = self._numbered(channel_axis)
        self.voxel = in_unit(voxel, "um", "voxel")

    @property
    def unit(self) -> Unit:
        """The signal's; None if only the data's own header tells it."""
        if self._exposure_unit is None:
            return unit_of(self._given)
        return unit_product((self._unit, 1), (self._exposure_unit, -1))

    @property
    def data(self) -> Any:
        plain = in_unit(aligned(self._given, self._first, "exposure"), self._unit, "data")
        if isinstance(self._first, Image) or self._metadata == Metadata():
            return plain
        if self._is_listed:
            return [Image(plain[0], self._metadata), *plain[1:]]
        return Image(plain, self._metadata)

    def maps(self, noise: str, **given: Any) -> dict[str, Any]:
        """The data's own uncertainty is their sigma, unless their noise is described otherwise."""
        is_described = any(given[name] is not None for name in ("sigma", "gain", "read_noise"))
        if not is_described and noise in ("auto", "gaussian"):
            each = self._given if self._is_listed else [self._given]
            own = [one.sigma if isinstance(one, Image) else sigma_of(one) for one in each]
            if any(one is not None for one in own):
                given["sigma"] = own if self._is_listed else own[0]
        return {name: self._map(one, name) for name, one in given.items()}

    def in_signal_unit(self, value: Any, name: str) -> Any:
        return in_unit(in_order(value, self._metadata.dims), self.unit or self._unit, name)

    def psf(self, psf: Any, oversample: Any = 1) -> Any:
        """Its values' unit is of no account, since it is brought to a sum of one."""
        if isinstance(psf, Profile):
            is_plain = unit_of(psf.fwhm) is None
            return psf if is_plain else replace(psf, fwhm=self.in_pixels(psf.fwhm, "PSF's FWHM"))
        if isinstance(psf, list | tuple):
            if any(map(self._is_width, psf)) and isinstance(psf, tuple):
                return self.in_pixels(psf, "PSF's FWHM")
            if any(map(self._is_width, psf)):
                raise ValueError("A FWHM for each axis is a tuple, and a list holds whole PSFs.")
            each = [self.psf(one, oversample) for one in psf]
            return tuple(each) if isinstance(psf, tuple) else each
        if self._is_width(psf):
            return self.in_pixels(psf, "PSF's FWHM")
        if not (is_xarray(psf) or is_nddata(psf)):
            return bare(psf)
        psf = in_order(psf, self._metadata.dims)
        described = metadata_of(psf)
        if not (described.micrometres and self._has_voxel) and np.all(np.equal(oversample, 1)):
            self._check_sampling(pixel_sizes(described, bare(psf).ndim))
        return Image(bare(psf), Metadata(spacing=described.micrometres, spacing_unit="um"))

    def width(self, width: Any) -> Any:
        """In pixels along the last axis."""
        return width if unit_of(width) is None else _in_pixels(width, self._sizes[-1], "width")

    def in_pixels(self, widths: Any, name: str) -> Any:
        """One width spans every axis that has its kind of unit; several span the last axes."""
        if unit_of(widths) is None:
            return widths
        if isinstance(widths, list | tuple) or np.ndim(widths):
            pairs = zip(widths[::-1], [*self._sizes[::-1], *[None] * len(widths)], strict=False)
            return tuple(_in_pixels(one, size, name) for one, size in pairs)[::-1]
        unit = unit_of(widths)
        suits = [size is not None and unit.is_equivalent(size.unit) for size in self._sizes]
        if not any(suits):
            return _in_pixels(widths, self._sizes[-1], name)
        each = [
            _in_pixels(widths, size, name) if is_spanned else 0.0
            for size, is_spanned in zip(self._sizes, suits, strict=True)
        ]
        # Planes that are not blurred into each other are better fitted one by one.
        each = each[1:] if len(each) == 3 and not each[0] else each
        return tuple(each) if len(each) > 1 else each[0]

    def _map(self, given: Any, name: str) -> Any:
        if name == "model":
            return self.in_signal_unit(given, name)
        given = aligned(given, self._first, name)
        unit = {"mask": unit_of(given), "exposure": self._exposure_unit}.get(name, self._unit)
        if name != "gain" or unit_of(given) is None:
            return in_unit(given, unit, name)
        each = (unit_product((unit, 1), (quantum, -1)) for quantum in ("electron", "photon"))
        return in_unit(given, next(each) if unit else None, name, *each, unit)

    def _numbered(self, axes: Any) -> Any:
        if isinstance(axes, list | tuple):
            return [*map(self._numbered, axes)]
        if not isinstance(axes, str):
            return axes
        if axes not in self._metadata.dims:
            raise ValueError(f"The data have no dimension named {axes!r} to hold channels.")
        return self._metadata.dims.index(axes)

    def _is_width(self, psf: Any) -> bool:
        if unit_of(psf) is None or isinstance(psf, list | tuple):
            return False
        shape = np.shape(bare(psf))
        return not shape or (len(shape) == 1 and shape[0] <= min(len(self._shape), 3))

    def _check_sampling(self, sizes: list[Any]) -> None:
        for own, size in zip(sizes[::-1], self._sizes[::-1], strict=False):
            if own is not None and size is not None and own.unit.is_equivalent(size.unit):
                ratio = float(own / size)
                if abs(ratio - 1) > _SAME_SIZE:
                    raise ValueError(
                        f"The PSF's pixels are {ratio:.3g} times the size of the data's: "
                        "resample it, or give oversample."
                    )

    @property
    def _has_voxel(self) -> bool:
        return self.voxel is not None or bool(self._metadata.micrometres)

    @property
    def _shape(self) -> tuple[int, ...]:
        return np.shape(self._first.values if isinstance(self._first, Image) else bare(self._first))

    @cached_property
    def _sizes(self) -> list[Any]:
        """A pixel's, along each axis of space."""
        from astropy.units import Quantity

        shape, named = self._shape or (2,), self.channel_axis
        named = self._metadata.channel_axes or None if named is None else named
        ndim = space_of(shape, named)
        if self.voxel is not None:
            return [Quantity(size, "um") for size in voxel_sizes(self.voxel, ndim, "voxel")]
        channels = {axis % len(shape) for axis in np.atleast_1d(() if named is None else named)}
        sizes = enumerate(pixel_sizes(self._metadata, len(shape)))
        return [size for a, size in sizes if a not in channels and shape[a] > 1][-ndim:] or [None]


def _in_pixels(width: Any, size: Any, name: str) -> float:
    unit = unit_of(width)
    if unit is None or unit.is_equivalent("pix"):
        return float(in_unit(width, "pix", name))
    if size is None:
        raise ValueError(
            f"The {name} is in {unit}, but the size of the data's pixels is not known: "
            "give it in pixels, or give the data a voxel size, a WCS or even coordinates."
        )
    return float(in_unit(width, size.unit, name) / size.value)
