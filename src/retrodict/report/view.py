"""Cutting what can be drawn out of arrays with any number of axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from ..io.metadata import Metadata


def panels(
    data: Array, estimate: Array, error: Array, residuals: Array, channel_axes: tuple[int, ...]
) -> dict[str, Array]:
    """RGB stays in colour. Otherwise: the first channel and exposure, and the busiest plane."""
    where = []
    if np.iscomplexobj(data) or np.iscomplexobj(estimate):
        where.append("real part")
    data, estimate, residuals = data.real, estimate.real, residuals.real
    if data.ndim > estimate.ndim and is_on_grid(data.shape[1:], estimate.shape):
        data, residuals = data[0], residuals[0]
        where.append("first exposure")

    cut: tuple[int | slice, ...] = (slice(None),) * estimate.ndim
    if not (channel_axes == (2,) and estimate.shape[2:] == (3,)):
        cut = _cut(estimate, channel_axes)
        if any(estimate.shape[axis] > 1 for axis in channel_axes):
            where.append("first channel")
        where += [
            f"plane {i}" for a, i in enumerate(cut) if a not in channel_axes and i != slice(None)
        ]

    if is_on_grid(data.shape, estimate.shape):
        sides = zip(cut, data.shape, estimate.shape, strict=True)
        coarse = tuple(i if isinstance(i, slice) else i * n // fine for i, n, fine in sides)
        data, residuals = data[coarse], residuals[coarse]
    elif data.ndim > 2:
        data, residuals = data.ravel(), residuals.ravel()
    return {
        f"Data ({', '.join(where)})" if where else "Data": data,
        "Estimate": estimate[cut],
        "Error (one sigma)": error[cut],
        "Residuals (in sigma)": residuals,
    }


def inner_panels(
    hidden: Array,
    widths: Array | None,
    ndim: int,
    channel_axes: tuple[int, ...],
    choices: Mapping[str, Any],
) -> dict[str, Array]:
    """The hidden fields if there are several, or the pseudo-image and its kernels' widths."""
    named = {}
    if widths is not None:
        named = {"Pseudo-image": hidden, "Pixon radius (pixels)": widths}
    elif hidden.ndim > ndim and "scales" in choices:
        scales = choices["scales"]
        # With several channels there may be a tuple for each, and the first channel is drawn.
        scales = scales if isinstance(scales[0], float) else scales[0] or ()
        pairs = enumerate(zip(scales, hidden, strict=False), start=1)
        named = {f"Hidden field {i}: {scale:.3g} pixels": field for i, (scale, field) in pairs}
    return {name: one_plane(values, channel_axes) for name, values in named.items()}


def row_origin(metadata: Metadata, *, is_colour: bool = False) -> str:
    """A photograph's rows run down. Those of a FITS image or a map run up."""
    return "upper" if metadata.axes or (is_colour and not metadata.header) else "lower"


def one_plane(values: Array, channel_axes: tuple[int, ...]) -> Array:
    return values.real[_cut(values.real, channel_axes)]


def is_on_grid(shape: tuple[int, ...], signal_shape: tuple[int, ...]) -> bool:
    """Whether data of this shape lie on the signal's pixels, or on whole blocks of them."""
    pairs = zip(shape, signal_shape, strict=False)
    is_blocked = len(shape) == len(signal_shape) > 1 and not any(fine % n for n, fine in pairs)
    return is_blocked or shape == signal_shape


def _cut(values: Array, channel_axes: tuple[int, ...]) -> tuple[int | slice, ...]:
    cut: list[int | slice] = [
        0 if axis in channel_axes else slice(None) for axis in range(values.ndim)
    ]
    space = [axis for axis in range(values.ndim) if axis not in channel_axes]
    for axis in space[:-2]:
        planes = values[tuple(cut)]
        cut[axis] = int(planes.reshape(len(planes), -1).std(axis=1).argmax())
    return tuple(cut)
