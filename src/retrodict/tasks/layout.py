"""Which axes of the user's arrays are space, which are channels, and which are exposures."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape, as_real

_MOST_COLOURS = 4


@dataclass(frozen=True)
class Layout:
    """Maps arrays of the data's shape to and from (channel, *field)."""

    shape: Shape
    channel_axes: tuple[int, ...] = ()
    #: The one of those that holds wavelength rather than time, if a file has said.
    colour_axis: int | None = None

    @property
    def field(self) -> Shape:
        return tuple(n for axis, n in enumerate(self.shape) if axis not in self.channel_axes)

    @property
    def channels(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.channel_axes)

    @property
    def colours(self) -> Array:
        """For each channel, its place along the colour axis: by default, the last channel axis."""
        long = [axis for axis in self.channel_axes if self.shape[axis] > 1]
        axis = (
            self.colour_axis if self.colour_axis in self.channel_axes else max(long, default=None)
        )
        if axis is None:
            return np.zeros(prod(self.channels), int)
        return np.indices(self.channels)[self.channel_axes.index(axis)].ravel()

    def along_all_axes(self, values: Sequence[Any], otherwise: Any) -> tuple[Any, ...]:
        """A value for each axis of space, with `otherwise` at the channel axes."""
        rest = iter(values)
        axes = range(len(self.shape))
        return tuple(otherwise if axis in self.channel_axes else next(rest) for axis in axes)

    def split(self, array: Array) -> Array:
        front = np.moveaxis(array, self.channel_axes, range(len(self.channel_axes)))
        return front.reshape(prod(self.channels), *front.shape[len(self.channel_axes) :])

    def join(self, parts: Sequence[Array]) -> Array:
        """The inverse of `split`. Axes that the parts have ahead of the field's stay ahead."""
        whole = parts[0][None] if len(parts) == 1 else np.stack(parts)
        whole = whole.reshape(*self.channels, *parts[0].shape)
        ahead = max(parts[0].ndim - len(self.field), 0)
        places = [axis + ahead for axis in self.channel_axes]
        return np.moveaxis(whole, range(len(places)), places)

    def split_map(self, values: Any, name: str) -> list[Array]:
        """For each channel, its part of a number, a number a channel, or a map."""
        array, count = as_real(values, name), prod(self.channels)
        if array.size == 1:
            return [array.reshape(())] * count
        if array.squeeze().shape == _squeezed(self.shape):
            return list(self.split(array.reshape(self.shape)))
        if array.squeeze().shape == _squeezed(self.field):
            return [array.reshape(self.field)] * count
        if array.squeeze().shape == _squeezed(self.channels):
            return [np.asarray(value) for value in array.ravel()]
        if array.shape == (self.colours.max() + 1,):
            return [np.asarray(value) for value in array[self.colours]]
        raise ValueError(
            f"The {name} has shape {array.shape}, but the data have shape {self.shape}."
        )

    def split_psf(self, psf: Array) -> list[Array]:
        """The PSF of each channel, or the one that they share."""
        ndim = len(self.field)
        if psf.ndim <= ndim:
            return [psf.reshape((1,) * (ndim - psf.ndim) + psf.shape)]
        if (
            psf.ndim == len(self.shape)
            and Layout(psf.shape, self.channel_axes).channels == self.channels
        ):
            return list(self.split(psf))
        raise ValueError(f"A PSF of shape {psf.shape} does not suit data of shape {self.shape}.")


def per_exposure(values: Any, count: int, shape: Shape, name: str) -> list[Any]:
    """For each of several exposures, its own value or the common one."""
    if isinstance(values, list | tuple) or np.shape(values) in ((count,), (count, *shape)):
        if len(values) != count:
            raise ValueError(f"There are {count} exposures but {len(values)} values of {name}.")
        return list(values)
    return [values] * count


def find_layout(shape: Shape, psf_shape: Shape, channel_axis: int | Sequence[int] | None) -> Layout:
    """Axes that the PSF lacks are channels: a short last one, as in RGB, or else the first ones."""
    ndim = len(shape)
    named = [] if channel_axis is None else np.atleast_1d(channel_axis).tolist()
    if any(not -ndim <= axis < ndim for axis in named):
        raise ValueError(f"Data of shape {shape} have no axis {channel_axis} to hold channels.")
    channels = {axis % ndim for axis in named}
    has_own = len(psf_shape) == ndim and all(psf_shape[axis] == shape[axis] for axis in channels)
    if channel_axis is None and _is_colour(shape):
        has_own = has_own and ndim == 3 and psf_shape[-1] == shape[-1]
        channels = {ndim - 1} if len(psf_shape) < ndim or has_own else channels
    spatial = len(psf_shape) - len(channels) * has_own
    others = [axis for axis in range(ndim) if axis not in channels]
    if not 1 <= spatial <= min(3, len(others)):
        raise ValueError(
            f"A PSF of shape {psf_shape} does not suit data of shape {shape}: "
            "it needs one to three axes, and no more than the data's."
        )
    # Axes of length one are never worth blurring along.
    others.sort(key=lambda axis: shape[axis] > 1)
    return Layout(shape, tuple(sorted(channels | set(others[:-spatial]))))


def space_of(shape: Shape, channel_axis: int | Sequence[int] | None) -> int:
    """The number of axes of space, when there is no PSF array to say."""
    named = [-1] * _is_colour(shape) if channel_axis is None else np.atleast_1d(channel_axis)
    channels = {axis % len(shape) for axis in named}
    return int(np.clip(sum(n > 1 for a, n in enumerate(shape) if a not in channels), 1, 3))


def _is_colour(shape: Shape) -> bool:
    return len(shape) >= 2 and shape[-1] <= _MOST_COLOURS and shape[-1] < shape[-2]


def _squeezed(shape: Shape) -> Shape:
    return tuple(n for n in shape if n != 1)
