"""The one-page report: data, estimate, error, residuals, the alpha curve and the summary."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import AsinhNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter

from ..arrays import Array
from ..inference import AlphaPath
from .summary import summary_text

_CRITERIA = {"classic": "-2 alpha S - G", "historic": "chi2 - n", "risk": "chi2 + 2G"}


def draw_report(
    figure: Figure,
    panels: Mapping[str, Array],
    inner: Mapping[str, Array],
    path: AlphaPath | None,
    record: Mapping[str, Any],
    *,
    origin: str,
    title: str,
) -> None:
    """`panels` are the data, estimate, error and residuals: lines, images, or RGB images.

    `inner` are the method's own, which get a row underneath.
    """
    figure.set_size_inches(15, 13 if inner else 9)
    rows = figure.add_gridspec(2, 1, height_ratios=(9, 4)) if inner else figure.add_gridspec()
    grid: Any = rows[0].subgridspec(2, 3).subplots()
    if inner:
        row: Any = rows[1].subgridspec(1, len(inner)).subplots(squeeze=False)[0]
        for axes, (name, values) in zip(row, inner.items(), strict=True):
            show(axes, values, name, stretch(values), origin)
    names = list(panels)
    data, estimate, error, residuals = panels.values()
    stretches = stretch(data), stretch(estimate)
    # One scale shows the sharpening fairly, unless an exposure gives the two different units.
    if data.shape == estimate.shape and 0.3 < _size(estimate) / (_size(data) or 1) < 10:
        stretches = (stretch(np.stack([data, estimate])),) * 2
    show(grid[0, 0], data, names[0], stretches[0], origin)
    show(
        grid[0, 1],
        estimate,
        names[1],
        stretches[1],
        origin,
    )
    if estimate.ndim == 1:
        places = np.arange(len(estimate))
        grid[0, 1].fill_between(places, estimate - error, estimate + error, alpha=0.3, linewidth=0)
    show(grid[0, 2], _grey(error), names[2], stretch(error), origin, "viridis")
    show(grid[1, 0], _grey(residuals), names[3], Normalize(-4, 4), origin, "RdBu_r")
    _alpha_curve(grid[1, 1], path, record)

    write(grid[1, 2], summary_text(record), 58)
    if title:
        figure.suptitle(title, parse_math=False)


def write(axes: Axes, summary: str, width: int) -> None:
    text = "\n".join(
        textwrap.fill(line, width, subsequent_indent=" " * 21 * line.startswith(" "))
        for line in summary.splitlines()
    )
    axes.axis("off")
    points = 72 * axes.get_position().height * axes.figure.get_figheight()  # type: ignore[union-attr]
    size = min(8.5, points / len(text.splitlines()))
    axes.text(
        0, 1, text, va="top", family="monospace", size=size, parse_math=False, in_layout=False
    )


def _size(values: Array) -> float:
    return float(np.nanmean(abs(values)))


def _grey(values: Array) -> Array:
    return values[..., 1] if values.ndim == 3 else values


def stretch(values: Array) -> Normalize:
    """Linear for a photograph; arcsinh where a few bright pixels would leave the rest black."""
    low, middle, bright, high = np.nanquantile(values, [0.001, 0.5, 0.9, 0.9999])
    if bright > low and high - low > 6 * (bright - low):
        return AsinhNorm(max(bright - middle, (high - low) / 1000), low, high)
    return Normalize(low, high if high > low else low + (abs(low) or 1))


def show(
    axes: Axes,
    values: Array,
    name: str,
    norm: Normalize,
    origin: Any,
    colours: str = "magma",
    extent: tuple[float, float, float, float] | None = None,
) -> None:
    axes.set_title(name, parse_math=False)
    if values.ndim == 1:
        axes.plot(values, linewidth=0.9)
    elif values.ndim == 3:
        axes.imshow(
            np.ma.filled(norm(values.ravel()), 0).clip(0, 1).reshape(values.shape), origin=origin
        )
    else:
        palette = colormaps[colours].with_extremes(bad="0.6")
        image = axes.imshow(values, norm=norm, cmap=palette, origin=origin, extent=extent)
        colour_bar(axes, image, norm, shrink=0.8)


def colour_bar(axes: Axes, image: AxesImage, norm: Normalize, **layout: Any) -> Colorbar:
    ticks = norm.inverse(np.linspace(0, 1, 5))
    # Three figures, but 6260 rather than 6.26e+03.
    labels = FuncFormatter(lambda value, _: f"{float(f'{value:.3g}'):g}")
    bar = axes.figure.colorbar(image, ax=axes, ticks=ticks, format=labels, **layout)
    bar.minorticks_off()
    return bar


def _alpha_curve(axes: Axes, path: AlphaPath | None, record: Mapping[str, Any]) -> None:
    axes.set_title("Choice of alpha")
    if path is None or len(path.alpha) < 2:
        axes.axis("off")
        reason = record["rule"]
        if "spectrum" in record["choices"]:
            reason = "the spectrum sets the prior's strength"
        elif reason == "evidence":
            reason = "the evidence sets that of each hidden field"
        axes.text(0.5, 0.5, f"No search for alpha:\n{reason}", ha="center", va="center")
        return
    axes.semilogx(path.alpha, path.criterion, "o-")
    axes.axvline(np.ravel(record["alpha"])[0], color="black", linestyle="--", label="chosen")
    if record["rule"] in ("classic", "historic"):
        axes.set_yscale("symlog")
    axes.set(xlabel="alpha", ylabel=_CRITERIA.get(record["rule"], record["rule"]))
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.set_xlim(path.alpha.min() / 2, path.alpha.max() * 2)
    axes.legend()
