"""From a spectrum as it was recorded to a model of its lines."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from ... import memory
from ...arrays import Array, as_map
from ...atoms.axis import Axis
from ...atoms.footprints import Footprints, nodes, tabulate_dense, tabulate_local
from ...atoms.model import Model, Nuisance
from ...likelihoods import Likelihood
from ..background import as_nuisance, fitted, rough_errors, splines
from ..curves import Points
from ..description import Columns, Description, compared_directly
from ..exposure import Exposure
from ..screening import Noise, screen_for_atoms
from .widths import SHAPES, Peak, Shape, Widths, measure_peaks, significance, width_trend

# In FWHM: the background cannot bend within less than this.
_STIFFEST = 3
# In chi²: what the residuals between two knots must hold for a knot to be added.
_BEND = 16
# Blends can make lines as wide as need be, but nothing makes them narrower than the width.
_TOO_WIDE = 1.25
_WIDTH_SCATTER = 0.05
# In a spectrum this short, lines trade flux with the background, and must be drawn along with it.
_FEW_WIDTHS = 80


@dataclass(frozen=True)
class Settings:
    """`retrodict.fit_lines` describes them."""

    width: float | None
    fwhm: float | None
    shape: str
    background: Array | float | None
    signed: bool | None
    outliers: bool
    fit_scale: bool
    mean_atoms: float | None
    mean_amplitude: float | None
    name: str
    unit: str


def describe(points: Points, settings: Settings) -> Description:
    x, (shape, width) = points.x, _shape_and_width(settings)
    if points.sigma is not None and points.sigma.ndim == 2:
        raise ValueError("Lines take an error for each point, not a covariance.")
    known = np.zeros(())
    if settings.background is not None:
        given = as_map(settings.background, points.given_y.shape, "background")
        known = given[points.places] if given.ndim else given
    spacing = float(np.median(np.diff(np.unique(x))))
    exposure = Exposure(points.y, points.sigma, None, known, np.ones(()), None, None, None, None)
    # Until the width is known, only what is sharper than any line can be an outlier.
    blur = shape.at(np.arange(-8.0, 9), np.clip((width or 0) / spacing / 2, 0.7, 2))
    noise: Noise = "poisson" if points.is_counts else "gaussian"
    screened = screen_for_atoms(
        exposure, blur / blur.sum(), noise, settings.outliers, settings.fit_scale
    )
    likelihood = screened.likelihood

    seen = likelihood.valid
    y, errors = likelihood.observed()[seen], rough_errors(likelihood)[seen]
    sign = _sign(y, errors, (width or 2 * spacing) / spacing) if settings.signed is None else 1
    peaks = measure_peaks(x[seen], sign * y, errors, shape)
    widths, notes = _widths(peaks, width, (x[0], x[-1]), spacing)
    is_fitted = width is None or bool(notes)

    nuisance = Nuisance.none(x.shape)
    if settings.background is None:
        nuisance = _background(
            x, likelihood, shape.fwhm * widths.at(x), 0 if settings.signed else sign
        )
    smooth = len(nuisance.means)
    # The width's error reaches the lines' through its slope. Each strong line has its own, or it
    # would be split to make up a width that is never quite the trend's.
    scatter = min(np.hypot(_WIDTH_SCATTER, 2 * min(peak.error for peak in peaks)), 0.3)
    for slope in _widenings(x, peaks, widths, shape) if is_fitted else ():
        nuisance = nuisance.plus(sign * slope, 0.0, scatter)
    tolerance = float(np.clip(0.03 * np.median(errors) / (np.ptp(y) or 1), 1e-8, 1e-3))
    model = Model(
        _footprints(x, widths, shape, sign, tolerance),
        likelihood,
        nuisance,
        bool(settings.signed),
        settings.mean_atoms,
        settings.mean_amplitude,
    )
    directly = compared_directly(model, points.y)

    def compare(prediction: Array) -> tuple[Array, Array]:
        fit, residuals = directly(prediction)
        return points.spread(fit), points.spread(residuals)

    def derive(columns: Columns) -> Columns:
        position, flux = columns["position"], columns["flux"]
        height = {"height": flux * shape.at(0 * position, widths.at(position))}
        return height | (
            {"counts": flux / np.interp(position, x, np.gradient(x))} if points.is_counts else {}
        )

    def parameters(terms: Array) -> Columns:
        if not is_fitted:
            return {}
        weights = [1 / (peak.error**2 + 1e-4) for peak in peaks for _ in peak.positions]
        stretch = np.exp(np.average(terms[:, smooth:], 1, weights))
        names = ["width"] if len(set(widths.values)) == 1 else ["width at start", "width at end"]
        return {name: value * stretch for name, value in zip(names, widths.values, strict=False)}

    axis = Axis(
        "position",
        x[0],
        x[-1],
        int(np.clip(np.ptp(x) / spacing, 100, 4 * len(x))),
        unit=settings.unit,
    )
    return Description(
        kind="lines",
        model=model,
        axes=(axis,),
        strength="flux",
        data=points.given_y,
        compare=compare,
        missing=points.spread(screened.missing, True),
        outliers=points.spread(screened.outliers, False),
        x=points.given_x,
        x_label=f"{settings.name} ({settings.unit})" if settings.unit else settings.name,
        noise_scale=screened.noise_scale,
        sign=sign,
        derive=derive,
        parameters=parameters,
        choices={
            **screened.choices,
            "shape": settings.shape,
            "amplitudes": "signed" if settings.signed else ("positive", "negative")[sign < 0],
            "background terms": smooth,
            **({} if is_fitted else {"width": width}),
        },
        notes=(*points.notes, *screened.notes, *notes),
    )


def _shape_and_width(settings: Settings) -> tuple[Shape, float | None]:
    if settings.shape not in SHAPES:
        raise ValueError(f"The shape must be {' or '.join(SHAPES)}, not {settings.shape!r}.")
    if settings.width is not None and settings.fwhm is not None:
        raise ValueError("Give either the width or the FWHM, not both.")
    shape = SHAPES[settings.shape]
    width = settings.width if settings.fwhm is None else settings.fwhm / shape.fwhm
    if width is not None and not 0 < width < np.inf:
        raise ValueError(
            f"The lines' width must be positive, not {settings.width or settings.fwhm or 0}."
        )
    return shape, width


def _sign(y: Array, errors: Array, width: float) -> int:
    """-1 for absorption. A line's own flanks dip less than half as far as it rises."""
    scores = np.array([significance(y, errors, min(width * k, len(y) / 9)) for k in (0.5, 1, 3)])
    return -1 if -scores.min() > 1.2 * scores.max() + 2 else 1


def _widths(
    peaks: list[Peak], width: float | None, ends: tuple[float, float], spacing: float
) -> tuple[Widths, list[str]]:
    found = width_trend(peaks, ends)
    if width is None:
        return found, []
    if not spacing / 5 < width < np.ptp(ends):
        raise ValueError(
            f"A width of {width:.3g} does not suit points {spacing:.3g} apart, over a range of "
            f"{np.ptp(ends):.3g}: it is in the units of x."
        )
    if max(found.values) * _TOO_WIDE * (1 + 4 * min(peak.error for peak in peaks)) < width:
        return found, [
            f"The lines are narrower than the given width of {width:.3g}, so it was fitted. "
            "It is a Gaussian's deviation, or half a Lorentzian's FWHM."
        ]
    return Widths(ends, (width, width)), []


def _background(x: Array, likelihood: Likelihood, fwhm: Array, sign: int) -> Nuisance:
    """A cubic, which gains knots wherever the data between the lines bend more."""
    values, knots = likelihood.observed(), x[[0, -1]]
    points = int(np.ceil(np.median(fwhm) / np.median(np.diff(np.unique(x))))) | 1
    errors, is_clear = rough_errors(likelihood), likelihood.valid
    for _ in range(16):
        terms = splines([x], [knots], 3)
        for _ in range(2):
            fit = terms.T @ fitted(terms, values, (is_clear + 1e-4) / errors**2)
            errors = rough_errors(likelihood, fit)
            residuals = (values - fit) / errors
            bumps = significance(residuals, np.ones(len(x)), max(points / 2.4, 0.7))
            is_line = (bumps * sign if sign else abs(bumps)) > 3
            is_clear = likelihood.valid & ~maximum_filter1d(is_line, 2 * points + 1)

        homes = np.searchsorted(knots, x, "right").clip(1, len(knots) - 1) - 1
        along = 2 * (x - knots[homes]) / np.diff(knots)[homes] - 1
        shapes = np.polynomial.legendre.legvander(along, 5).T * is_clear
        bends = sum(
            np.bincount(homes, one * residuals, len(knots) - 1) ** 2
            / np.bincount(homes, one**2, len(knots) - 1).clip(1)
            for one in shapes
        )
        middles = (knots[1:] + knots[:-1]) / 2
        has_room = np.diff(knots) > 2 * _STIFFEST * np.interp(middles, x, fwhm)
        if not (is_bent := (bends > _BEND + len(shapes)) & has_room).any():
            break
        knots = np.sort(np.r_[knots, middles[is_bent]])
    return as_nuisance(splines([x], [knots], 3), likelihood, is_clear)


def _widenings(x: Array, peaks: list[Peak], widths: Widths, shape: Shape) -> Iterator[Array]:
    """Each measured line's slope against ln(width)."""
    for peak in peaks:
        for position, flux in zip(peak.positions, peak.fluxes, strict=True):
            wider, narrower = (
                shape.at(x - position, widths.at(position) * k) for k in (1.001, 0.999)
            )
            slope = flux * (wider - narrower) / 0.002
            yield np.where(abs(slope) > 1e-4 * abs(slope).max(), slope, 0)


def _footprints(x: Array, widths: Widths, shape: Shape, sign: int, tolerance: float) -> Footprints:
    count = int(np.ceil(np.ptp(x) / min(widths.values)))
    if count <= _FEW_WIDTHS:
        return tabulate_dense(
            lambda centres: sign * shape.at(x - centres, widths.at(centres)),
            *(x[None, [0, -1]], x.shape, tolerance),
        )
    edges = np.linspace(x[0], x[-1], count + 1)
    reach = shape.reach(tolerance) * max(widths.values)
    origins = np.searchsorted(x, edges[:-1] - reach)
    box = int((np.searchsorted(x, edges[1:] + reach) - origins).max(initial=1))
    what = f"a table of lines at {count} places, each {box} points wide,"
    memory.require(36.0 * count * len(nodes(1)) * box, what, "fit a part of the range at a time")
    centres = edges[:-1, None, None] + nodes(1) * (edges[1] - edges[0])
    reached = x[(origins[:, None] + np.arange(box)).clip(max=len(x) - 1)]
    values = sign * shape.at(reached[:, None] - centres, widths.at(centres))
    return tabulate_local(
        values, np.arange(count), (origins,), x[None, [0, -1]], x.shape, tolerance
    )
