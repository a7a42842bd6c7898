"""The one-page reports on atoms, and on a distribution of rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..arrays import Array
from ..atoms.axis import Axis
from .figure import show, stretch, write
from .summary import atoms_text, summary_text

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Shown:
    axes: tuple[Axis, ...]
    strength: str
    x: Array | None
    x_label: str
    data: Array
    fit: Array
    residuals: Array


def draw_atoms(
    figure: Figure,
    shown: Shown,
    estimate: Array,
    band: tuple[Array, Array],
    continuum: tuple[Array, Array] | None,
    record: Record,
    origin: str,
    title: str,
) -> None:
    """`continuum` is maximum entropy's estimate and error, if there is one to set beside."""
    layout = [["fit", "atoms", "mem"], ["residuals", "number", "text"]]
    if not continuum:
        layout = [["fit", "atoms", "text"], ["residuals", "number", "text"]]
    if record["kind"] == "lines":
        layout = [["fit"] * 3, ["residuals"] * 3, ["atoms"] * 3, ["number", "text", "text"]]
    figure.set_size_inches(16, 12 if len(layout) > 2 else 9)
    heights = (3, 1.2, 2, 3.5) if len(layout) > 2 else None
    grid: Any = figure.subplot_mosaic(layout, height_ratios=heights, width_ratios=(1, 1, 1.1))  # type: ignore[arg-type]
    if shown.data.ndim == 1:
        _curve(grid["fit"], grid["residuals"], shown, record)
    else:
        data, residuals = _plane(shown.data), _plane(shown.residuals)
        show(grid["fit"], data, "Data", stretch(data), origin)
        show(grid["residuals"], residuals, "Residuals (sigma)", Normalize(-4, 4), origin, "RdBu_r")
    if len(shown.axes) == 1:
        _density(grid["atoms"], shown, estimate, band, "Massive Inference")
        _mark(grid["atoms"], shown, record)
    else:
        _map(grid["atoms"], shown, record, origin)
    if record["kind"] == "lines":
        grid["atoms"].sharex(grid["fit"])
    if continuum:
        _continuum(grid["mem"], shown, *continuum)
    _numbers(grid["number"], record)
    write(grid["text"], atoms_text(record, most=8), 120 if len(layout) > 2 else 70)
    if title:
        figure.suptitle(title, parse_math=False)


def draw_distribution(
    figure: Figure, shown: Shown, continuum: tuple[Array, Array], record: Record, title: str
) -> None:
    figure.set_size_inches(12, 9)
    grid: Any = figure.subplots(2, 2)
    _curve(grid[0, 0], grid[1, 0], shown, record)
    _continuum(grid[0, 1], shown, *continuum)
    write(grid[1, 1], summary_text(record), 72)
    if title:
        figure.suptitle(title, parse_math=False)


def _curve(top: Axes, bottom: Axes, shown: Shown, record: Record) -> None:
    x = np.arange(len(shown.data)) if shown.x is None else shown.x
    bottom.sharex(top)
    order = np.argsort(x)
    x, data, fit, residuals = (v[order] for v in (x, shown.data, shown.fit, shown.residuals))
    used, size = np.isfinite(residuals), float(np.clip(60 / np.sqrt(len(x)), 1.5, 6))
    # The line bridges a lone gap, but not a stretch that was left out.
    is_drawn = used | ~(np.roll(used, 1) & np.roll(used, -1))
    top.plot(x[used], data[used], ".", markersize=size, color="0.4", label="data")
    top.plot(x[is_drawn], fit[is_drawn], color="C3", linewidth=1, label="fit")
    is_wide = np.nanmin(fit) > 0 and np.nanmax(fit) > 50 * np.nanmin(fit)
    if is_wide and record["choices"]["noise"] == "poisson":
        top.set_yscale("log")
    after = x[used & (x > 0)]
    # Times that were taken ever more sparsely are best seen that way.
    if record["kind"] != "lines" and len(after) > 3 and np.median(after) < after[-1] / 10:
        if after[0] == x[used][0]:
            top.set_xscale("log")
        else:
            top.set_xscale("symlog", linthresh=np.quantile(after, 0.1))
    top.set(xlim=top.get_xlim(), ylim=top.get_ylim(), title="Fit")  # outliers must not set them
    if (left := ~used & np.isfinite(data) & np.isfinite(x)).any():
        top.plot(
            x[left],
            data[left].clip(*top.get_ylim()),
            "x",
            markersize=4,
            color="C1",
            label="left out",
        )
    top.legend()
    bottom.plot(x, residuals, ".", markersize=size, color="0.4")
    bottom.axhline(0, color="C3", linewidth=1)
    bottom.set_title("Residuals (sigma)")
    bottom.set_xlabel(shown.x_label, parse_math=False)


def _density(axes: Axes, shown: Shown, mean: Array, band: tuple[Array, Array], title: str) -> None:
    axis = shown.axes[0]
    axes.stairs(band[1], axis.edges, baseline=band[0], fill=True, alpha=0.3, label="68% band")
    axes.stairs(mean, axis.edges, color="C0", label="mean")
    axes.set(title=title, xscale="log" if axis.is_log else "linear", xlim=(axis.low, axis.high))
    axes.set_xlabel(axis.label, parse_math=False)
    axes.set_ylabel(f"{shown.strength} in a bin", parse_math=False)


def _continuum(axes: Axes, shown: Shown, estimate: Array, error: Array) -> None:
    low, high = estimate - error, estimate + error
    band = (
        low.clip(0) if estimate.min() >= 0 else low,
        high.clip(max=0) if estimate.max() <= 0 else high,
    )
    _density(axes, shown, estimate, band, "Maximum entropy")
    axes.legend()


def _mark(axes: Axes, shown: Shown, record: Record) -> None:
    if rows := record["components"]:
        values, spans = [], []
        for name in (shown.axes[0].name, shown.strength):
            value, low, high = (
                np.array([row[name + n] for row in rows]) for n in ("", "_low", "_high")
            )
            values.append(value)
            spans.append([value - low, high - value])
        axes.errorbar(
            values[0],
            values[1],
            spans[1],
            spans[0],
            fmt="o",
            color="C3",
            markersize=4,
            label="components",
        )
        sizes = abs(values[1])
        if sizes.max() > 100 * sizes.min():
            axes.set_yscale("symlog", linthresh=sizes.min())
    axes.legend()


def _map(axes: Axes, shown: Shown, record: Record, origin: str) -> None:
    """The components, over the data if they lie on its pixels."""
    down, across = shown.axes[-2:] if record["kind"] == "sources" else shown.axes[1::-1]
    if record["kind"] == "sources":
        data = _plane(shown.data)
        axes.imshow(data, norm=stretch(data), cmap="gray", origin=origin)  # type: ignore[arg-type]
    else:
        axes.set(xlim=(across.low, across.high), ylim=(down.low, down.high))
    x, y, flux, chance = (
        np.array([row[name] for row in record["components"]])
        for name in (across.name, down.name, shown.strength, "probability")
    )
    sizes = np.clip(4000 / max(len(x), 1), 4, 120) * (
        0.15 + np.sqrt(abs(flux) / abs(flux).max(initial=1e-300))
    )
    for chosen, colour, label in (
        (chance > 0.9, "C2", "over 90%"),
        (chance <= 0.9, "C1", "less sure"),
    ):
        axes.scatter(
            x[chosen], y[chosen], sizes[chosen], facecolors="none", edgecolors=colour, label=label
        )
    axes.set_title(f"Components, sized by {shown.strength}")
    axes.set_xlabel(across.label, parse_math=False)
    axes.set_ylabel(down.label, parse_math=False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2)


def _numbers(axes: Axes, record: Record) -> None:
    seen = []
    for name, label, offset in (
        ("p_components", "distinct components", -0.2),
        ("p_atoms", "atoms", 0.2),
    ):
        numbers = np.flatnonzero(np.array(record[name]) > 1e-3)
        axes.bar(numbers + offset, np.array(record[name])[numbers], 0.4, label=label)
        seen += numbers.tolist()
    axes.set(
        title="How many",
        xlabel="number",
        ylabel="probability",
        xlim=(min(seen) - 1.5, max(seen) + 1.5),
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()


def _plane(values: Array) -> Array:
    """A volume, as its most extreme value along each line of sight."""
    while values.ndim > 2:
        picks = abs(np.nan_to_num(values)).argmax(axis=0)
        values = np.take_along_axis(values, picks[None], 0)[0]
    return values
