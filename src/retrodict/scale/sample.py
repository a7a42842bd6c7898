"""A strip of blocks that stands for a frame while the noise, the prior and alpha are chosen."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Shape, as_numbers
from ..io.stored import Window, shape_of, slabs, windows
from ..likelihoods.base import NoDataError
from ..methods.patches import activity_of, draw
from .frames import Frame, Part, with_gaps
from .tiling import within

PIXELS = 2**21
# Of each kind of extreme block, this many are taken.
_EXTREMES = 2
# With a PSF that varies: the most blocks to take round the busiest, and the share of their range
# by which a block elsewhere must lie under them to be taken too.
_NEIGHBOURS, _DARKER = 9, 0.05
_SMOOTHING = 5  # pixels


class _Block(NamedTuple):
    window: Window
    #: Of each exposure, the share that holds data.
    seen: Array
    scatter: float
    #: The lowest and highest levels, once smoothed; and the largest datum.
    low: float
    high: float
    top: float


def draw_sample(
    frame: Frame, field: Shape, side: Shape, reach: Shape | None, *, is_whole: bool
) -> tuple[Part, Window, dict[int, float] | None]:
    """The sample, the window of its busiest block, and those of its blocks that a whole fit would
    tune on. Blocks have this `side`.

    A PSF that varies holds only within `reach` of that block, so the sample keeps near it.
    """
    blocks = list(_survey(frame, field, side))
    if not blocks:
        raise NoDataError("There are no valid data: all are masked, not finite, or have no error.")
    seen, scatter, low, high, top = map(np.array, zip(*(b[1:] for b in blocks), strict=True))
    # Fragments along the edge of a mask say little, and would crowd out whole blocks.
    fill = seen.max(axis=1)
    full = np.flatnonzero(fill >= fill.max() / 2)
    busiest = blocks[full[scatter[full].argmax()]].window
    chosen = [*np.argsort(low)[:_EXTREMES]]  # for the floor
    drawn: dict[int, float] = {}
    if reach:
        corners = np.array([[part.start for part in block.window] for block in blocks])
        distances = (abs(corners - [part.start for part in busiest]) / reach).max(axis=1)
        near = [i for i in np.argsort(distances, kind="stable")[:_NEIGHBOURS] if distances[i] <= 1]
        is_darker = low[near].min() - low.min() > _DARKER * (high[near].max() - low[near].min())
        chosen = near + chosen[:1] * bool(is_darker)
    elif is_whole:
        return frame.read([tuple(slice(0, n) for n in field)])[0], busiest, None
    else:
        count = max(PIXELS // prod(side), 4)
        ranked = full[np.argsort(scatter[full], kind="stable")]
        chosen += [*ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]]
        chosen += (drawn := draw(activity_of(scatter, fill), side))
        # A lone source, and saturation, show in these alone.
        chosen += [i for key in (scatter, high, top) for i in np.argsort(-key)[:_EXTREMES]]
    # Each exposure's noise must be measured somewhere.
    chosen += [*seen.argmax(axis=0)[seen[chosen].max(axis=0) < seen.max(axis=0) / 2]]
    # In order of brightness, so that the steps at the joins are small.
    order = sorted(set(chosen), key=lambda i: (low[i] + high[i], i))
    parts = frame.read([blocks[i].window for i in order])
    patches = {order.index(index): weight for index, weight in drawn.items()}
    return _joined(parts, int(np.argmax(np.divide(field, side)))), busiest, patches or None


def _survey(frame: Frame, field: Shape, side: Shape) -> Iterator[_Block]:
    from scipy.ndimage import uniform_filter

    for slab in slabs(field, side):
        slab = _at_least(slab, side)
        part = frame.read([slab])[0]
        exposures = [with_gaps(part, index) for index in range(len(part["data"]))]
        if not any(exposures):
            continue
        blank = np.full(shape_of(slab), np.nan)
        data = np.array([one.data if one else blank for one in exposures])
        with np.errstate(invalid="ignore", divide="ignore"):  # only on missing data
            signals = [(one.data - one.background) / one.exposure for one in exposures if one]
        signal = np.fmax.reduce(signals)
        for own in (_at_least(one, side) for one in windows(shape_of(slab), side)):
            raw, values = data[(slice(None), *own)], signal[own]
            if not (known := values[np.isfinite(values)]).size:
                continue
            smooth = uniform_filter(np.nan_to_num(values, nan=known.mean()), _SMOOTHING)
            yield _Block(
                within(own, tuple(slice(-part.start, part.stop) for part in slab)),
                np.isfinite(raw).reshape(len(raw), -1).mean(axis=1),
                *map(float, (known.std(), smooth.min(), smooth.max(), np.nanmax(raw))),
            )


def _at_least(window: Window, side: Shape) -> Window:
    """One that the end of an axis has cut short starts earlier instead."""
    return tuple(slice(min(w.start, w.stop - n), w.stop) for w, n in zip(window, side, strict=True))


def _joined(parts: list[Part], axis: int) -> Part:
    """With a gap on each side of a join, so that no filter carries one block into the next."""
    for part in parts:
        part["data"] = [as_numbers(one, "data") for one in part["data"]]
        for one in part["data"]:
            np.moveaxis(one, axis, 0)[[0, -1]] = np.nan
    return {
        name: [
            np.ma.concatenate([part[name][index] for part in parts], axis) if np.ndim(one) else one
            for index, one in enumerate(each)
        ]
        for name, each in parts[0].items()
    }
