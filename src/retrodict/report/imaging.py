"""The one-page report on an image made from visibilities or from modulated counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import CenteredNorm, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from ..arrays import Array
from .figure import show, write
from .rows import Rows, draw_coverage, draw_profiles, draw_visibilities
from .summary import image_text

if TYPE_CHECKING:
    from ..io.world import World

Record = Mapping[str, Any]
_MOST_BARS = 45


@dataclass(frozen=True)
class Maps:
    back_projection: Array
    estimate: Array
    error: Array
    #: Of each column and of each row.
    x: Array
    y: Array
    world: World


def draw_imaging(figure: Figure, maps: Maps, rows: Rows, record: Record, title: str) -> None:
    figure.set_size_inches(17, 16)
    grid = figure.add_gridspec(3, 1, height_ratios=(4.4, 6.6, 4.8))
    top, middle, bottom = grid[0], grid[1], grid[2]
    _maps(top.subgridspec(1, 3).subplots(), maps, record)
    if record["choices"]["noise"] == "poisson":
        draw_profiles(figure, middle, rows)
    else:
        draw_visibilities(figure, middle, rows, maps.world)
    row = bottom.subgridspec(1, 3, width_ratios=(1, 1, 1.15))
    draw_coverage(figure, row[0], rows, maps.world)
    _misfits(row[1].subgridspec(1, 2).subplots(sharey=True), record["groups"])
    write(figure.add_subplot(row[2]), image_text(record, most=0), 84)
    if title:
        figure.suptitle(title, parse_math=False)


def _maps(row: Any, maps: Maps, record: Record) -> None:
    half, world = record["pixel"] / 2, maps.world
    extent = maps.x[0] - half, maps.x[-1] + half, maps.y[0] - half, maps.y[-1] + half
    unit = f" ({world.flux_unit} a pixel)" if world.flux_unit else ""
    panels = (
        (maps.back_projection, "Back-projection", CenteredNorm(), "RdBu_r"),
        (maps.estimate, "Image" + unit, _stretch(maps.estimate), "magma"),
        (maps.error, "Error (one sigma)", _stretch(maps.error), "viridis"),
    )
    for axes, (values, name, norm, colours) in zip(row, panels, strict=True):
        show(axes, values, name, norm, "lower", colours, extent)
        for label, own in zip(world.labels, (axes.set_xlabel, axes.set_ylabel), strict=True):
            own(f"{label} ({world.unit})" if world.unit else label, parse_math=False)
    if world.limb:
        row[1].add_artist(Circle((0, 0), world.limb, fill=False, color="0.6", linestyle=":"))
    for number, region in enumerate(record["regions"], start=1):
        x, y, radius = region["circle"]
        row[1].add_artist(Circle((x, y), radius, fill=False, color="cyan", linewidth=0.8))
        row[1].annotate(str(number), (x + 0.75 * radius, y + 0.75 * radius), color="cyan")


def _stretch(values: Array) -> Normalize:
    """The peak is never clipped. A square root shows the faint parts of a compact source."""
    low, high = min(float(values.min()), 0), float(values.max())
    is_compact = low == 0 and np.quantile(values, 0.97) < high / 10
    return PowerNorm(0.5 if is_compact else 1, low, high if high > low else low + 1)


def _misfits(pair: Any, groups: list[dict[str, Any]]) -> None:
    used = [group for group in groups if group["used"]]
    title = "chi2 a datum"
    if len(used) > _MOST_BARS:
        used = sorted(used, key=lambda g: -g["chi2_per_datum"] * g["scale"] ** 2)
        used, title = used[:_MOST_BARS], f"{title}, worst {_MOST_BARS} of {len(used)}"
    for axes, key, name in zip(
        pair, ("chi2_per_datum", "scale"), (title, "Noise scale"), strict=True
    ):
        values = [group[key] for group in used]
        axes.barh(range(len(used)), values, color="0.55")
        axes.set_title(name)
        # Where no errors were given the scale is the error itself, and one means nothing.
        if key != "scale" or 0.05 < max(values) < 50:
            axes.axvline(1, color="C3", linewidth=1)
    names, size = [group["name"][:20] or "all" for group in used], min(10, 290 / len(used))
    pair[0].set_yticks(range(len(used)), names, size=size, parse_math=False)
    pair[0].set_ylim(max(len(used), 6) - 0.4, -0.6)
