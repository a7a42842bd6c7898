"""A separation's report: the components, each channel's residuals, the spectra and the summary."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from ..arrays import Array
from .figure import colour_bar, stretch, write

_INCHES = 16


class Picture(NamedTuple):
    title: str
    values: Array
    is_signed: bool


class Curve(NamedTuple):
    name: str
    kind: str
    multipole: Array
    power: Array
    error: Array


def draw_sky(
    figure: Figure,
    maps: Sequence[Picture],
    residuals: Sequence[Picture],
    curves: Sequence[Curve],
    summary: str,
    is_sphere: bool,
    title: str,
) -> None:
    aspect = np.clip(np.divide(*maps[0].values.shape), 0.3, 1.2)
    blocks = [(maps, 3 if is_sphere else 4), (residuals, min(max(len(residuals), 3), 5))]
    rows = [-(-len(pictures) // across) for pictures, across in blocks]
    heights = [
        n * (0.85 * _INCHES / b[1] * aspect + 0.5) for n, b in zip(rows, blocks, strict=True)
    ]
    figure.set_size_inches(_INCHES, sum(heights) + 6)
    parts = figure.add_gridspec(3, height_ratios=[*heights, 5.6])
    for part, (pictures, across) in enumerate(blocks):
        grid = parts[part].subgridspec(rows[part], across)
        for place, picture in enumerate(pictures):
            _show(figure.add_subplot(grid[place]), picture, is_sphere)
    groups = [[one for one in curves if (one.kind == "TT") == is_first] for is_first in (1, 0)]
    groups = [group for group in groups if group]
    last: Any = parts[2].subgridspec(1, len(groups) + 1).subplots(squeeze=False)
    *plots, text = last[0]
    names = list(dict.fromkeys(one.name for one in curves))
    for axes, group in zip(plots, groups, strict=True):
        _spectra(axes, group, names)
    write(text, summary, 110 - 20 * len(groups))
    if title:
        figure.suptitle(title, parse_math=False)


def _show(axes: Axes, picture: Picture, is_sphere: bool) -> None:
    values = picture.values if np.isfinite(picture.values).any() else np.zeros_like(picture.values)
    limit = float(np.nanquantile(abs(values), 0.995)) or 1
    norm = Normalize(-limit, limit) if picture.is_signed else stretch(values)
    colours = colormaps["RdBu_r" if picture.is_signed else "magma"].with_extremes(bad="0.6")
    image = axes.imshow(values, colours, norm, origin="lower")
    axes.set_title(picture.title, parse_math=False, size=10)
    if is_sphere:
        height, width = values.shape
        centre = (width - 1) / 2, (height - 1) / 2
        outline = Ellipse(centre, width - 2, height - 2, fill=False, linewidth=0.6)
        image.set_clip_path(axes.add_patch(outline))
        axes.axis("off")
    colour_bar(axes, image, norm, shrink=0.7, pad=0.02).ax.tick_params(labelsize=8)


def _spectra(axes: Axes, curves: Sequence[Curve], names: Sequence[str]) -> None:
    """A bin whose power is not above its error is shown as an upper limit."""
    for one in curves:
        is_used, colour = one.multipole >= 2, f"C{names.index(one.name)}"
        ell, scale = one.multipole, one.multipole * (one.multipole + 1) / (2 * np.pi)
        power, error = scale * one.power, scale * one.error
        is_seen = is_used & (power > error)
        axes.errorbar(
            ell[is_seen], power[is_seen], error[is_seen], fmt="s" if one.kind == "BB" else "o",
            color=colour, markersize=3.5, linewidth=0.7, label=f"{one.name} {one.kind}",
            markerfacecolor="none" if one.kind == "BB" else colour,
        )  # fmt: skip
        is_limit = is_used & ~is_seen
        limits = power.clip(0) + 2 * error
        axes.plot(ell[is_limit], limits[is_limit], "v", color=colour, markersize=3, alpha=0.4)
    heights = np.concatenate(
        [(abs(one.power) + one.error) * one.multipole * (one.multipole + 1) for one in curves]
    )
    if len(heights := heights[np.isfinite(heights) & (heights > 0)] / (2 * np.pi)):
        axes.set(xscale="log", yscale="log", ylim=(heights.min() / 5, heights.max() * 5))
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set(xlabel="multipole l", ylabel="l (l + 1) C / 2 pi, in each map's unit squared")
    axes.set_title("Power spectra (triangles are upper limits)", size=10)
    for text in axes.legend(fontsize=8, ncols=2).get_texts():
        text.set_parse_math(False)
