"""Drawing visibilities and counts against their fit, and where they lie in the Fourier plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..arrays import Array
from ..io.angles import angle_in

if TYPE_CHECKING:
    from ..io.world import World

# More points than these would only hide each other.
_MOST_POINTS, _MOST_ERROR_BARS, _MOST_RINGS, _MOST_PROFILES = 12_000, 600, 12, 12
_LEFT_OUT_COLOURS = ("C9", "C6", "C8", "C2", "C4")
_ABOVE = {
    "loc": "lower right",
    "bbox_to_anchor": (1, 1),
    "ncols": 3,
    "frameon": False,
    "borderpad": 0,
}


@dataclass(frozen=True)
class Rows:
    #: u and v, or pitch and angle.
    places: Array
    data: Array
    fit: Array
    errors: Array
    residuals: Array
    #: The groups' names, and which of them each row has.
    names: list[str]
    group: Array
    #: Likewise the reasons for leaving a row out, with "" for none.
    reasons: list[str]
    reason: Array

    @cached_property
    def used(self) -> Array:
        return np.array([not why for why in self.reasons])[self.reason]

    @cached_property
    def frequencies(self) -> Array:
        """u + iv."""
        first, second = np.where(np.isfinite(self.places), self.places, np.nan).T
        if np.iscomplexobj(self.data):
            return first + 1j * second
        return np.exp(-1j * second) / np.where(first > 0, first, np.nan)

    @cached_property
    def rings(self) -> Array | None:
        """Their radii, if the rows lie on a few circles, as those of collimators do."""
        radii = np.sort(abs(self.frequencies[_thinned(np.isfinite(self.frequencies))]))
        radii = radii[radii > 0]
        rings = np.split(radii, np.flatnonzero(radii[1:] > 1.05 * radii[:-1]) + 1)
        if not 1 < len(rings) <= min(_MOST_RINGS, len(radii) / 2):
            return None
        is_thin = all(ring[-1] < 1.05 * ring[0] for ring in rings)
        return np.array([ring.mean() for ring in rings]) if is_thin else None


def draw_visibilities(figure: Figure, place: Any, rows: Rows, world: World) -> None:
    panels = place.subgridspec(3, 1, height_ratios=(2, 1.6, 1.2)).subplots(sharex=True)
    amplitudes, phases, residuals = panels
    chosen = _thinned(rows.used)
    outliers = _thinned(~rows.used & np.array([w == "outlier" for w in rows.reasons])[rows.reason])
    both = np.r_[chosen, outliers]
    # A visibility and its conjugate are one measurement, so half the plane shows them all.
    angles = np.angle(rows.frequencies[both]) % (2 * np.pi) / np.pi
    data, fit, misfit = (
        np.where(angles < 1, values[both], values[both].conj())
        for values in (rows.data, rows.fit, rows.residuals)
    )
    x, count = _abscissa(panels, rows, both, angles % 1, world), len(chosen)
    size, errors = _marker_size(count), rows.errors[chosen]
    spread = np.degrees(errors / np.maximum(abs(data[:count]), errors / 2))
    for axes, part, bars in (amplitudes, abs, errors), (phases, _degrees, spread):
        if count <= _MOST_ERROR_BARS:
            axes.errorbar(x[:count], part(data[:count]), bars, fmt="none", color="0.8", zorder=1)
        _dots(axes, x[:count], part(data[:count]), size, "0.35", "data")
        _dots(axes, x[:count], part(fit[:count]), 0.7 * size, "C3", "fit")
        low, high = axes.get_ylim()
        limits = (0, high) if axes is amplitudes else (max(low, -185), min(high, 185))
        axes.set(xlim=axes.get_xlim(), ylim=limits)  # outliers must not set them
        if len(outliers):
            _crosses(axes, x[count:], part(data[count:]).clip(*limits), "C1", "outlier")
    _dots(residuals, x[:count], misfit[:count].real, size, "0.35", "real")
    _dots(residuals, x[:count], misfit[:count].imag, size, "C0", "imaginary")
    residuals.axhline(0, color="C3", linewidth=1)

    total = rows.used.sum()
    amplitudes.set_title("Visibilities" + f", {count} of the {total} used" * int(count < total))
    amplitudes.set_ylabel(_labelled("Amplitude", world.flux_unit, "\n"), parse_math=False)
    phases.set_ylabel("Phase (degrees)")
    phases.locator_params("y", nbins=5, steps=[1, 3, 4.5, 9])
    residuals.set_ylabel("Residual\n(sigma)")
    for axes in amplitudes, residuals:
        _legend(axes, **_ABOVE)


def draw_profiles(figure: Figure, place: Any, rows: Rows) -> None:
    """Counts against the fit, for each detector that was used."""
    groups = np.unique(rows.group[rows.used])[:_MOST_PROFILES]
    columns = 1 + (len(groups) > 3)
    grid = place.subgridspec(-(-len(groups) // columns), columns)
    for index, group in enumerate(groups):
        axes, own = figure.add_subplot(grid[index]), rows.group == group
        # Thinning would alias the modulation, so a long profile shows its start.
        bins = np.flatnonzero(own)[: _MOST_POINTS // 6]
        used, data, numbers = rows.used[bins], rows.data[bins], np.arange(len(bins))
        _dots(axes, numbers[used], data[used], _marker_size(len(bins)), "0.35", "counts")
        axes.plot(np.where(used, rows.fit[bins], np.nan), color="C3", linewidth=0.7, label="fit")
        axes.set(xlim=(-1, len(bins)), ylim=(0, axes.get_ylim()[1]), ylabel="counts")
        if not used.all():
            heights = np.nan_to_num(data[~used]).clip(*axes.get_ylim())
            _crosses(axes, numbers[~used], heights, "C1", "left out")
        name = rows.names[group] + f", the first of {own.sum()} bins" * int(len(bins) < own.sum())
        axes.set_title(name, loc="left", size=10, parse_math=False)
        if index >= len(groups) - columns:
            axes.set_xlabel("bin")
        if not index:
            _legend(axes, **_ABOVE)


def draw_coverage(figure: Figure, place: Any, rows: Rows, world: World) -> None:
    """Every row with its conjugate. Rings in geometric steps get a logarithmic radius."""
    rings, (scale, unit) = rows.rings, _frequency_unit(rows, world)
    axes: Any = figure.add_subplot(place, polar=rings is not None)
    colours = iter(_LEFT_OUT_COLOURS * len(rows.reasons))
    for number, why in enumerate(rows.reasons):
        own = rows.reason == number
        points = scale * rows.frequencies[_thinned(own)]
        points = np.r_[points, -points]
        x, y = points.real, points.imag
        if rings is not None:
            x, y = np.angle(points), abs(points)
        label = f"{why or 'used'} ({own.sum()})"
        if why == "outlier":
            _crosses(axes, x, y, "C1", label)
        else:  # a flagged channel lies under those that were used, and must not hide them
            size = 1.3 * _marker_size(len(rows.data))
            _dots(axes, x, y, size * (2 if why else 1), next(colours) if why else "0.25", label)
            axes.lines[-1].set_zorder(1.5 if why else 1.8)
    if rings is None:
        axes.set_aspect("equal", "datalim")
        axes.set_xlabel(
            _labelled("u, to the west" if world.is_sky else "u", unit), parse_math=False
        )
        axes.set_ylabel(_labelled("v", unit), parse_math=False)
    else:
        axes.set(rscale="log", rlim=(scale * rings[0] / 2, scale * rings[-1] * 1.3))
        axes.minorticks_off()
        axes.set_thetagrids([0, 90], ["u", "v"])
    axes.set_title("Coverage" if rings is None else _labelled("Coverage", unit), parse_math=False)
    _legend(axes, loc="upper center", bbox_to_anchor=(0.5, -0.12 * (rings is None)), ncols=2)


def _abscissa(panels: Any, rows: Rows, chosen: Array, turns: Array, world: World) -> Array:
    """The baseline's length; or for rings, each in turn from the finest, round half its circle."""
    radii, rings, axes = abs(rows.frequencies[chosen]), rows.rings, panels[-1]
    if rings is None:
        scale, unit = _frequency_unit(rows, world)
        axes.set_xlabel(_labelled("Baseline", unit), parse_math=False)
        return scale * radii
    nearest = abs(radii[:, None] - rings).argmin(axis=1)
    shown, ring = np.unique(-nearest, return_inverse=True)
    labels = []
    for index, radius in enumerate(rings[-shown]):
        groups = np.unique(rows.group[chosen][ring == index])
        name = rows.names[groups[0]] if len(groups) == 1 and len(rows.names) > 1 else ""
        labels.append(f"{name}\n{1 / radius:.3g} {world.unit}".strip())
        for panel in panels:
            panel.axvline(index, color="0.8", linewidth=0.8)
    axes.set_xticks(np.arange(len(shown)) + 0.5, labels, parse_math=False)
    axes.set(xlim=(0, len(shown)), xlabel="Pitch, and within each the angle from 0 to 180 degrees")
    return ring + turns


def _frequency_unit(rows: Rows, world: World) -> tuple[float, str]:
    if not world.is_sky:
        return 1.0, world.unit and f"1/{world.unit}"
    wavelengths = angle_in("rad", world.unit)
    longest = wavelengths * np.nanmax(abs(rows.frequencies))
    power = int(np.clip(np.log10(max(longest, 1)) // 3, 0, 3))
    return wavelengths / 1000**power, f"{' kMG'[power]}\N{GREEK SMALL LETTER LAMDA}".strip()


def _thinned(among: Array) -> Array:
    """At random, since rows come in cycles of baselines and channels."""
    places = np.flatnonzero(among)
    if len(places) <= _MOST_POINTS:
        return places
    return np.random.default_rng(0).choice(places, _MOST_POINTS, replace=False)


def _degrees(values: Array) -> Array:
    return np.angle(values, deg=True)


def _labelled(name: str, unit: str, space: str = " ") -> str:
    return f"{name}{space}({unit})" if unit else name


def _marker_size(count: int) -> float:
    return float(np.clip(90 / np.sqrt(count), 1.5, 7))


def _dots(axes: Axes, x: Array, y: Array, size: float, colour: str, label: str) -> None:
    # As vectors, many points would make a PDF slow to open.
    axes.plot(x, y, ".", markersize=size, color=colour, label=label, rasterized=len(x) > 2000)


def _crosses(axes: Axes, x: Array, y: Array, colour: str, label: str) -> None:
    axes.plot(x, y, "x", markersize=4, color=colour, label=label)


def _legend(axes: Axes, **where: Any) -> None:
    handles: Any = axes.legend(fontsize=9, **where).legend_handles
    for handle in handles:
        handle.set_markersize(7)
