"""Choosing the pixel and the field, and finding the rows that they cannot hold."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10

import numpy as np

from ...arrays import Array
from ...methods.compact.blobs import Trial
from ...methods.smoothing import smoothed
from .rows import Grid, Sampled

# Pixels across the pilot's field, and the fewest and the most across an automatic one.
_PILOT, _FEWEST, _MOST = 49, 65, 1025
# Pixels in the finest fringe that shows the source: at least, and at most.
_COARSEST, _FINEST = 4.0, 10.0
# Baselines beyond a gap of this factor see emission that no other constrains.
_GAP = 30.0
# The field must hold light that is this significant, and this share of the peak's brightness.
_CLEAR, _DIMMEST = 5.0, 1e-3
_ROUND_NUMBERS = np.array([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8])


def check_grid(
    shape: int | Sequence[int] | None, pixel: float | None, centre: Sequence[float]
) -> tuple[tuple[int, ...] | None, tuple[float, float]]:
    if pixel is not None and not 0 < pixel < np.inf:
        raise ValueError(f"The pixel must be a positive angle, not {pixel}.")
    if np.shape(centre) != (2,) or not np.isfinite(centre).all():
        raise ValueError(f"The centre must be two numbers, x and y, not {centre}.")
    middle = float(centre[0]), float(centre[1])
    if shape is None:
        return None, middle
    sides = np.ravel(shape)
    if len(sides) not in (1, 2) or sides.dtype.kind not in "iu" or sides.min() < 4:
        raise ValueError(f"The shape must be rows and columns, of 4 or more each, not {shape}.")
    return tuple(np.broadcast_to(sides, 2).tolist()), middle


def beyond_a_gap(length: Array) -> Array:
    """Short baselines, such as those within one site, that are cut off from the great majority."""
    lengths = np.sort(length[length > 0])
    gaps = np.flatnonzero(
        lengths[1 : len(lengths) // 2] > _GAP * lengths[: max(len(lengths) // 2 - 1, 0)]
    )
    return (length > 0) & (length <= (lengths[gaps[-1]] if len(gaps) else 0))


def choose_grid(
    rows: Sampled,
    shape: tuple[int, ...] | None,
    pixel: float | None,
    centre: tuple[float, float],
    pilot_on: Callable[[Grid], Trial | None],
) -> Grid:
    if shape and pixel:
        return Grid(shape, pixel, centre)
    length = rows.length
    if not length.any():
        raise ValueError("Every row is at zero frequency, so there is nothing to make an image of.")
    holding = 0.5 / float(np.maximum(abs(rows.u), abs(rows.v)).max())
    field = min(1 / length[length > 0].min(), _MOST * holding)
    needed = _needed_field(rows, Grid((_PILOT, _PILOT), field / _PILOT, centre), pilot_on)
    # Light that runs off the edge of the widest fringe's field still shows in the other fringes.
    field = 1.5 * field if field < needed < np.inf else min(field, needed)
    fringe = 1 / _last_signal(rows)
    if pixel is None and shape:
        # A source that spills over the edge spoils everything, while coarse pixels only blur it.
        least = field / min(shape)
        pixel = _rounded(min(holding, fringe / _COARSEST, max(least, fringe / _FINEST)))
        pixel = pixel if pixel >= 0.7 * least else _rounded(1.1 * least)
    elif pixel is None:
        pixel = _rounded(
            min(holding, np.clip(field / _FEWEST, fringe / _FINEST, fringe / _COARSEST))
        )
    side = int(np.clip(ceil(field / pixel), _FEWEST, _MOST)) | 1
    return Grid(shape or (side, side), pixel, centre)


def _needed_field(rows: Sampled, wide: Grid, pilot_on: Callable[[Grid], Trial | None]) -> float:
    """From a coarse image of all that the shortest baseline can see; infinite if that is empty."""
    weight, reaches = rows.deviation(None) ** -2, []
    if rows.length[rows.is_held(wide.pixel)].any() and (pilot := pilot_on(wide)):
        image = pilot.signal
        for width in 1.0, 2.0:
            area, error = 4 * np.pi * width**2, pilot.view.flux_error(width)
            flux = area * smoothed(image, width)
            is_clear = flux > np.clip(_CLEAR * error, _DIMMEST * flux.max(), 0.4 * flux.max())
            # The wider look is for faint light, and must not count the wings of the bright.
            reaches += _reach(is_clear & (area * image > flux / 3), wide)
    # With so little of the data, the pilot could miss a faint and compact source.
    if weight[rows.is_held(wide.pixel)].sum() < 0.2 * weight.sum():
        side = min(int(2 * _PILOT * wide.pixel * rows.length.max()), _MOST) | 1
        fine = Grid((side, side), _PILOT * wide.pixel / side, wide.centre)
        dirty = rows.back_projection(rows.response(fine), weight)
        reaches += _reach(dirty > (_CLEAR + 1) * 1.48 * np.median(abs(dirty)), fine)
    return 2 * (1.2 * max(reaches, default=np.inf) + 2 * wide.pixel)


def _reach(is_lit: Array, grid: Grid) -> list[float]:
    offsets = abs(np.argwhere(is_lit) - grid.shape[0] // 2)
    return [float(grid.pixel * offsets.max())] if is_lit.any() else []


def _last_signal(rows: Sampled) -> float:
    """The highest frequency at which the data hold more than noise, by half octaves."""
    length, observed = rows.length, rows.observed
    if rows.is_counts:
        observed = observed - np.average(observed, weights=rows.deviation(None) ** -2)
    power = np.atleast_2d((observed / rows.deviation(None)) ** 2).mean(axis=0).clip(max=100)
    octave = np.floor(2 * np.log2(length.max() / length.clip(1e-6 * length.max()))).astype(int)
    number, total = np.bincount(octave), np.bincount(octave, power)
    is_seen = total > 1.2 * number + 4 * np.sqrt(number + 1)
    return float(length[octave == is_seen.argmax()].max() if is_seen.any() else np.median(length))


def _rounded(value: float) -> float:
    """Down to a round number."""
    decade = 10.0 ** floor(log10(value))
    return float(
        f"{decade * _ROUND_NUMBERS[_ROUND_NUMBERS * decade <= value * (1 + 1e-12)][-1]:.3g}"
    )
