"""Sorting the data and PSFs, as the user gave them, into exposures and channels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape, as_numbers, device_of
from ..io.metadata import Image, Metadata, values_of
from .layout import Layout, find_layout, per_exposure, space_of
from .psf.microscope import WidefieldPSF
from .psf.profiles import Profile, PsfModel
from .psf.sources import Sampled, Source, as_source


@dataclass(frozen=True)
class Inputs:
    #: A private copy of each exposure.
    images: list[Array]
    #: For each exposure, each channel's PSF. Channels that share one hold the same object.
    sources: list[list[Source]]
    layout: Layout
    metadata: Metadata
    #: Whether the data came as a list of exposures, so that the maps may too.
    is_listed: bool
    #: Where the user's data lie. The copies are on the host.
    device: str

    def split_map(self, given: Any, name: str) -> list[list[Array | None]]:
        """For each exposure and channel, its part of an option that may be a map."""
        layout = self.layout
        each = (
            per_exposure(given, len(self.images), layout.shape, name) if self.is_listed else [given]
        )
        absent: list[Array | None] = [None] * prod(layout.channels)
        return [
            absent if one is None else [*layout.split_map(values_of(one), name)] for one in each
        ]


def sort_inputs(
    data: Any,
    psf: Any,
    channel_axis: int | Sequence[int] | None,
    convert: Callable[[Any, str], Array] = as_numbers,
) -> Inputs:
    """Only `convert` reads the data, so one that returns them as they are costs no memory."""
    first = data[0] if _is_list(data) else data
    metadata = first.metadata if isinstance(first, Image) else Metadata()
    if channel_axis is None:
        channel_axis = metadata.channel_axes or None
    # A list of PSFs goes with the channels of one image, if it has any, and else with exposures.
    if _is_list(psf):
        is_listed = _is_list(data) or not (channel_axis is not None or isinstance(data, Image))
    else:
        is_array = not isinstance(psf, PsfModel | str | tuple)
        is_listed = _is_list(data) and not (
            is_array and np.ndim(values_of(psf)) > np.ndim(values_of(first))
        )
    images = [convert(values_of(one), "data") for one in (data if is_listed else [data])]
    given = list(psf) if is_listed and _is_list(psf) else [psf] * len(images)
    if len(given) != len(images):
        raise ValueError(f"There are {len(images)} exposures but {len(given)} PSFs.")
    if len({image.shape for image in images}) > 1:
        shapes = ", ".join(str(image.shape) for image in images)
        raise ValueError(f"Exposures must share one pixel grid, but their shapes are {shapes}.")
    shape = images[0].shape
    if not (prod(shape) and shape):
        raise ValueError(f"The data must be an array with elements, not of shape {shape}.")

    sources = [[_source(one, shape) for one in _by_colour(each)] for each in given]
    layout = find_layout(shape, _psf_shape(sources[0][0], shape, channel_axis), channel_axis)
    layout = replace(layout, colour_axis=metadata.colour_axis)
    by_channel = [_by_channel(each, layout, metadata) for each in sources]
    return Inputs(images, by_channel, layout, metadata, is_listed, device_of(values_of(first)))


def _by_colour(psf: Any) -> list[Any]:
    if isinstance(psf, Image) and (axis := psf.metadata.colour_axis) is not None:
        spacing = psf.metadata.spacing[:axis] + psf.metadata.spacing[axis + 1 :]
        described = Metadata(spacing=spacing, spacing_unit=psf.metadata.spacing_unit)
        return [Image(values, described) for values in np.moveaxis(psf.values, axis, 0)]
    return list(psf) if _is_list(psf) else [psf]


def _source(psf: Any, shape: Shape) -> Source:
    source = as_source(psf, len(shape))
    if not isinstance(source, Sampled):
        return source
    values = source.values
    if not values.size:
        raise ValueError("The PSF is empty: it must be an array with elements.")
    # FITS files keep axes of length one ahead of the image.
    while values.ndim > min(2, len(shape)) and len(values) == 1:
        values = values[0]
    return replace(source, values=values)


def _psf_shape(source: Source, shape: Shape, channel_axis: int | Sequence[int] | None) -> Shape:
    """For a PSF that is yet to be drawn, only the number of axes means anything."""
    if isinstance(source, Sampled):
        return source.values.shape
    ndim = space_of(shape, channel_axis)
    if isinstance(source, Profile) and np.size(source.fwhm) > 1:
        ndim = min(ndim, np.size(source.fwhm))
    return (0,) * (min(ndim, 2) if isinstance(source, str) else ndim)


def _by_channel(sources: list[Source], layout: Layout, metadata: Metadata) -> list[Source]:
    colours = layout.colours
    count = colours.max() + 1
    if len(sources) not in (1, count):
        raise ValueError(f"There are {count} channels but {len(sources)} PSFs.")
    options: list[list[Source]] = []
    for index, source in enumerate(sources):
        if isinstance(source, Sampled):
            parts = layout.split_psf(source.values)
            own: list[Source] = [replace(source, values=part) for part in parts]
            if len(own) > 1 and len(sources) == 1:
                return own
            options.append(own[:1])
        elif isinstance(source, WidefieldPSF):
            served = range(count) if len(sources) == 1 else [index]
            drawn = [source.for_channel(metadata, colour, count) for colour in served]
            options.append([drawn[drawn.index(one)] for one in drawn])
        else:
            options.append([source])
    flat = [source for each in options for source in each]
    return [flat[colour % len(flat)] for colour in colours]


def _is_list(thing: Any) -> bool:
    """Of images or PSFs, not of numbers."""
    return (
        isinstance(thing, list | tuple)
        and bool(thing)
        and all(
            isinstance(item, Image | PsfModel | str) or getattr(item, "ndim", 0) for item in thing
        )
    )
