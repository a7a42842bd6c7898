"""The one-page report on a mass map."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import AsinhNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import LogLocator

from ..arrays import Array
from ..tasks.lensing.field import Field
from .figure import show, write
from .mass_text import mass_text

_STICKS = 18
_NAMES = {"mem": "Single-scale MEM", "multiscale": "Multiscale MEM", "haloes": "MEM about haloes"}


@dataclass(frozen=True)
class Maps:
    field: Field
    #: Each galaxy's row and column, and its ellipticity: NaN if it was left out.
    places: Array
    ellipticity: Array
    estimate: Array
    error: Array
    rim: Array
    e_mode: Array
    b_mode: Array
    candidates: Array
    hidden: Array


def draw_mass(figure: Figure, maps: Maps, record: Mapping[str, Any], title: str) -> None:
    figure.set_size_inches(22, 11.5)
    sides = figure.add_gridspec(1, 2, width_ratios=(17, 4))
    field, rows = maps.field, sides[0].subgridspec(3, 1)
    top, middle, bottom = (
        rows[i].subgridspec(1, max(4, count)) for i, count in enumerate((4, 4, len(maps.hidden)))
    )
    corner = np.zeros(2) if field.is_sky else np.array(field.centre)
    half = field.pixel * np.array(field.shape[::-1]) / 2
    (left, low), (right, high) = corner - half, corner + half
    extent, unit = (left, right, low, high), f" ({field.unit})" * bool(field.unit)
    labels = ("West of the centre", "North of the centre") if field.is_sky else ("x", "y")

    def panel(cell: Any, values: Array, name: str, norm: Normalize, colours: str) -> Axes:
        axes = figure.add_subplot(cell)
        show(axes, values, name, norm, "lower", colours, extent)
        axes.set_xlabel(labels[0] + unit)
        if cell.is_first_col():  # elsewhere it would read as the label of a colour bar
            axes.set_ylabel(labels[1] + unit)
        return axes

    def on_axes(pixels: Array) -> tuple[Any, Any]:
        return left + (pixels[1] + 0.5) * field.pixel, low + (pixels[0] + 0.5) * field.pixel

    mass, reach = _stretch(np.array([maps.estimate, *maps.candidates])), max(maps.e_mode.max(), 4)
    errors = Normalize(-reach, reach)
    axes = panel(top[0], maps.e_mode, "Shear, over its E-mode (sigma)", errors, "RdBu_r")
    _sticks(axes, on_axes(maps.places), maps.ellipticity, extent)
    axes = panel(top[1], maps.estimate, "Convergence, and the rim (dotted)", mass, "magma")
    axes.contour(maps.rim, [0.5], colors="0.7", linestyles=":", extent=extent, origin="lower")
    for number, aperture in enumerate(record["apertures"], start=1):
        x, y = on_axes(field.pixels(*aperture["circle"][:2]))
        for radius, style in zip(aperture["circle"][2:], ("-", "--", "--"), strict=False):
            axes.add_artist(Circle((x, y), radius, fill=False, color="cyan", lw=0.8, ls=style))
        corner = 0.75 * aperture["circle"][2]
        axes.annotate(str(number), (x + corner, y + corner), color="cyan")
    panel(top[2], maps.error, "Error (one sigma)", _stretch(maps.error), "viridis")
    panel(top[3], maps.b_mode, "B-mode of the residuals (sigma)", errors, "RdBu_r")
    for i, (name, evidence) in enumerate(record["evidence"].items()):
        panel(middle[i], maps.candidates[i], f"{_NAMES[name]}: {evidence:+.1f} nats", mass, "magma")
    _profile(figure.add_subplot(middle[3]), maps, unit)
    for i, (hidden, scale) in enumerate(zip(maps.hidden, record["scales"], strict=True)):
        name = f"Hidden field {i + 1}: {scale:.2g} {field.unit}"
        panel(bottom[i], hidden, name, Normalize(0, hidden.max()), "magma")
    write(figure.add_subplot(sides[1]), mass_text(record), 56)
    if title:
        figure.suptitle(title, parse_math=False)


def _stretch(values: Array) -> Normalize:
    """A cusp is far above its halo, and must not be clipped."""
    low, high = float(values.min()), float(values.max())
    high = high if high > low else low + 1
    return AsinhNorm((high - low) / 8, low, high)


def _sticks(axes: Axes, places: tuple[Array, Array], e: Array, extent: tuple[float, ...]) -> None:
    """The mean ellipticity in each of a few cells, along its major axis."""
    used = np.isfinite(e)
    side = max(extent[1] - extent[0], extent[3] - extent[2]) / min(_STICKS, used.sum() ** 0.5 / 3)
    edges = [np.arange(start, stop + side, side) for start, stop in (extent[:2], extent[2:])]
    x, y, e = places[0][used], places[1][used], e[used]
    counts, *sums = (
        np.histogram2d(x, y, edges, weights=w)[0] for w in (None, x, y, e.real, e.imag)
    )
    is_full = counts > counts[counts > 0].mean() / 3
    x, y, e1, e2 = (total[is_full] / counts[is_full] for total in sums)
    stick = np.hypot(e1, e2) * np.exp(0.5j * np.arctan2(e2, e1))
    stick *= side / 2 / (abs(stick).max() or 1)
    ends = x + 1j * y + np.array([[-1], [1]]) * stick
    axes.plot(ends.real, ends.imag, color="black", linewidth=1, scalex=False, scaley=False)


def _profile(axes: Axes, maps: Maps, unit: str) -> None:
    """The shapes themselves round the peak: a lens turns them tangentially, and never at 45°."""
    row, column = np.unravel_index(maps.estimate.argmax(), maps.estimate.shape)
    used = np.isfinite(maps.ellipticity)
    offset = (maps.places[1, used] - column + 1j * (maps.places[0, used] - row)) * maps.field.pixel
    turned = -maps.ellipticity[used] * np.exp(-2j * np.angle(offset))
    # Each ring holds twice the galaxies of the last.
    ranks = np.argsort(abs(offset))
    rings = np.split(ranks, [n for n in 12 * 2 ** np.arange(14) if 1.5 * n < len(ranks)])
    radii = [abs(offset[ring]).mean() for ring in rings]
    for part, name, colour in (turned.real, "tangential", "C3"), (turned.imag, "cross", "0.6"):
        errors = [part[ring].std(ddof=1) / len(ring) ** 0.5 for ring in rings]
        means = [part[ring].mean() for ring in rings]
        axes.errorbar(radii, means, errors, fmt="o", color=colour, label=name)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(title="Mean ellipticity round the peak", xlabel="Radius" + unit, xscale="log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.legend()
