"""Large data as frames, one a channel, from which windows are cut without reading the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array, Shape, as_numbers, as_real
from ..io.finer import on_finer_grid
from ..io.metadata import Image, Metadata, values_of
from ..io.stored import Stored, Window, shape_of
from ..likelihoods.base import NoDataError
from ..methods import Options
from ..tasks.exposure import Exposure
from ..tasks.inputs import Inputs, sort_inputs
from ..tasks.job import MAPS, Settings, check_settings, voxel_of
from ..tasks.layout import Layout, per_exposure
from ..tasks.oversampling import Oversampling
from ..tasks.psf.microscope import WidefieldPSF
from ..tasks.psf.sources import Sampled
from .footprint import Footprint, footprint
from .tiling import finer
from .varying import PsfGrid

#: For "data" and for each map that was given, an entry an exposure. "model" has one for them all.
Part = dict[str, list[Any]]

# The side that a PSF which is yet to be drawn is taken to have: a profile's, and a microscope's.
_PROFILE_SIDE, _MICROSCOPE_SIDE = 33, 257


def is_dask(values: Any) -> bool:
    return hasattr(values, "__dask_graph__")


@dataclass(frozen=True)
class _View:
    """One channel of an array, which is on pixels `factors` times finer than the data."""

    source: Any
    #: For each of its axes, a fixed slice, or the number of an axis of space.
    index: tuple[slice | int, ...]
    factors: Shape

    def cut(self, window: Window) -> Any:
        """An array, a Dask array, or a function that reads one."""
        own = finer(window, self.factors)
        index = tuple(one if isinstance(one, slice) else own[one] for one in self.index)
        if isinstance(self.source, Stored):
            return partial(_read, self.source, index, shape_of(own))
        return self.source[index].reshape(shape_of(own))


@dataclass(frozen=True)
class Frame:
    number: int
    #: As a `Part`, with views in place of its arrays.
    views: Part

    def cut(self, window: Window) -> Part:
        """Nothing is read yet."""
        return {
            name: [one.cut(window) if isinstance(one, _View) else one for one in each]
            for name, each in self.views.items()
        }

    def read(self, windows: Sequence[Window]) -> list[Part]:
        parts = [self.cut(window) for window in windows]
        if any(is_dask(one) for each in parts[0].values() for one in each):
            from dask.base import compute

            parts = compute(parts)[0]
        return [*map(loaded, parts)]


class Frames:
    """What `retrodict.deconvolve` was given, sorted out without reading the data."""

    def __init__(self, data: Any, psf: Any, settings: Settings, options: Options) -> None:
        check_settings(settings, options)
        self._data, self._psf, self._settings, self._options = data, psf, settings, options
        self.is_varying = callable(psf) or isinstance(psf, PsfGrid)
        if isinstance(psf, PsfGrid):
            psf = psf.at([0.5] * len(psf.shape))
        elif callable(psf):
            first = values_of(data[0] if isinstance(data, list | tuple) else data)
            psf = psf(tuple((n - 1) / 2 for n in np.shape(first) or np.shape(data)))
        self._inputs = inputs = self._sorted(psf)
        self.layout, self.field = inputs.layout, inputs.layout.field
        if isinstance(self._psf, PsfGrid) and len(self._psf.shape) > len(self.field):
            raise ValueError(f"A grid of {self._psf.shape} PSFs does not suit {self.field} data.")
        fine = Oversampling.of(settings.oversample, len(self.field))
        self.factors, self._finer = fine.factors, fine.across(self.layout).factors
        #: The signal's.
        self.signal = fine.signal_of(self.layout)
        self._described, self._voxel = voxel_of(inputs, settings.voxel)
        self.count = prod(self.layout.channels)
        self.arrays: Sequence[Any] = inputs.images

    @property
    def metadata(self) -> Metadata:
        return on_finer_grid(self._described, self._finer)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The estimate's: single precision, unless the data have more."""
        return np.result_type(np.float32, *(one.dtype for one in self.arrays))

    @property
    def paths(self) -> list[Path]:
        return [one.path for one in self.arrays if isinstance(one, Stored)]

    @cached_property
    def is_psf_learned(self) -> bool:
        sources = (one for each in self._inputs.sources for one in each)
        return self._settings.refine or any(isinstance(one, str) for one in sources)

    @property
    def grid(self) -> Shape | None:
        """The cells of a grid of PSFs, along each axis of space."""
        if not isinstance(self._psf, PsfGrid):
            return None
        return (1,) * (len(self.field) - len(self._psf.shape)) + self._psf.shape

    @cached_property
    def fitter(self) -> Fitter:
        voxel = self._voxel if all(self._voxel) else None
        settings = replace(self._settings, channel_axis=(), voxel=voxel, maps={})
        return Fitter(settings, self._options, Metadata(spacing=self._voxel, spacing_unit="um"))

    def footprint(self, fields: int, psf_shape: Shape | None = None) -> Footprint:
        """Of one frame."""
        if psf_shape is None:
            shapes = [_likely_shape(one, len(self.field)) for one in self._inputs.sources[0][:8]]
            psf_shape = tuple(np.max(shapes, axis=0).tolist())
        method, on_gpu = self._settings.method, self._options.device == "cuda"
        one = footprint(method, fields, len(self.arrays), psf_shape, self.factors, on_gpu=on_gpu)
        return one._replace(each_pixel=one.each_pixel * (1 + (self.dtype.kind == "c")))

    def psfs(self, frame: Frame, window: Window) -> list[Any]:
        """One an exposure, at the middle of the window."""
        inputs, middle = self._inputs, [(part.start + part.stop - 1) / 2 for part in window]
        if isinstance(self._psf, PsfGrid):
            fractions = (np.array(middle) + 0.5) / self.field
            inputs = self._sorted(self._psf.at(fractions[-len(self._psf.shape) :].tolist()))
        elif self.is_varying:
            place = self._along_all_axes(self.layout, frame.number, middle)
            inputs = self._sorted(self._psf(tuple(place)))
        return [_as_given(each[frame.number]) for each in inputs.sources]

    def __iter__(self) -> Iterator[Frame]:
        layout, count, coarse = self.layout, len(self.arrays), (1,) * len(self.field)
        given = {name: one for name, one in self._settings.maps.items() if one is not None}
        views = {"data": [self._views(one, layout, coarse, "data") for one in self.arrays]}
        for name, one in given.items():
            if name == "model":
                views[name] = [self._views(one, self.signal, self.factors, name)]
                continue
            is_listed = self._inputs.is_listed
            each = per_exposure(one, count, layout.shape, name) if is_listed else [one]
            views[name] = [self._views(own, layout, coarse, name) for own in each]
        for number in range(self.count):
            yield Frame(number, {name: [v[number] for v in each] for name, each in views.items()})

    def _sorted(self, psf: Any) -> Inputs:
        return sort_inputs(self._data, psf, self._settings.channel_axis, _unread)

    def _views(self, given: Any, layout: Layout, factors: Shape, name: str) -> list[Any]:
        """For each frame."""
        if given is None:
            return [None] * self.count
        source = _unread(values_of(given), name)
        long = [n for n in source.shape if n != 1]
        if long == [n for n in layout.shape if n != 1]:
            axes = [axis for axis, n in enumerate(layout.shape) if n != 1]
        elif long == [n for n in layout.field if n != 1]:
            axes = [
                a for a, n in enumerate(layout.shape) if n != 1 and a not in layout.channel_axes
            ]
        elif prod(long) > self.count:
            raise ValueError(
                f"The {name} has shape {source.shape}, but the data have shape {layout.shape}."
            )
        else:
            return [*layout.split_map(source, name)]
        source, views = _private(source, name), []
        for number in range(self.count):
            roles = self._along_all_axes(layout, number, range(len(self.field)))
            for axis in layout.channel_axes:
                roles[axis] = slice(roles[axis], roles[axis] + 1)
            rest = (roles[axis] for axis in axes)
            index = tuple(slice(0, 1) if n == 1 else next(rest) for n in source.shape)
            views.append(_View(source, index, factors))
        return views

    @staticmethod
    def _along_all_axes(layout: Layout, number: int, space: Sequence[Any]) -> list[Any]:
        """With the frame's own place at the channel axes."""
        place = list(layout.along_all_axes(space, 0))
        for axis, index in zip(
            layout.channel_axes, np.unravel_index(number, layout.channels), strict=True
        ):
            place[axis] = int(index)
        return place


@dataclass(frozen=True)
class Fitter:
    """Turns a part of a frame back into the arguments of a deconvolution."""

    settings: Settings
    options: Options
    metadata: Metadata

    def arguments(self, part: Part, psfs: list[Any] | None) -> tuple[Any, Any, Settings, Options]:
        maps = {name: part.get(name) for name in MAPS} | {"model": part.get("model", [None])[0]}
        images = [Image(one, self.metadata) for one in part["data"]]
        return images, psfs, replace(self.settings, maps=maps), self.options


def loaded(part: Part) -> Part:
    return {name: [one() if callable(one) else one for one in each] for name, each in part.items()}


def with_gaps(part: Part, exposure: int, saturation: Any = None) -> Exposure | None:
    """One exposure, with NaN for all that is no datum; None if that is everything."""
    maps = MAPS | {"saturation": np.inf if saturation is None else saturation}
    maps |= {n: part[n][exposure] for n in MAPS if n in part and part[n][exposure] is not None}
    data = as_numbers(part["data"][exposure], "data")
    known: list[Any] = [one if one is None else as_real(one, name) for name, one in maps.items()]
    try:
        return Exposure(abs(data) if np.iscomplexobj(data) else data, *known).with_gaps()
    except NoDataError:
        return None


def _unread(values: Any, name: str) -> Any:
    is_array = isinstance(getattr(values, "dtype", None), np.dtype) and values.dtype.kind in "biufc"
    if is_dask(values) and np.isnan(values.shape).any():
        raise ValueError(f"The {name} has chunks of unknown size: call compute_chunk_sizes().")
    return values if is_array else as_numbers(values, name)


def _private(values: Any, name: str) -> Any:
    """Tiles are fitted later, when the caller's array may hold something else."""
    if is_dask(values) or isinstance(values, Stored | np.memmap):
        return values
    needed = prod(values.shape) * values.dtype.itemsize
    memory.require(needed, f"a copy of the {name}", "give it as a Dask array")
    return values.copy() if np.ma.isMaskedArray(values) else np.array(values)


def _read(source: Stored, index: Window, shape: Shape) -> Array:
    return source[index].reshape(shape)


def _as_given(source: Any) -> Any:
    if not isinstance(source, Sampled):
        return source
    return Image(source.values, Metadata(spacing=source.voxel, spacing_unit="um"))


def _likely_shape(source: Any, ndim: int) -> Shape:
    if isinstance(source, Sampled):
        return source.values.shape
    return (_MICROSCOPE_SIDE if isinstance(source, WidefieldPSF) else _PROFILE_SIDE,) * ndim
