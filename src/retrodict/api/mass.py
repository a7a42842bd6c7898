"""The result of mapping mass from shear."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, Shape
from ..arrays.units import in_unit
from ..report.mass_text import mass_text
from ..tasks.lensing.field import Field
from .export import Coordinates
from .posterior import Posterior
from .result import plain, report_figure

if TYPE_CHECKING:
    from astropy.wcs import WCS
    from matplotlib.figure import Figure

# Points along each side of a pixel, to find how much of it a circle covers.
_FINER = 5
_CLEAR, _MOST_PEAKS = 3.5, 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MassMap(Posterior):
    """A Posterior whose `estimate[y, x]` is the convergence; on the sky, x points west.

    A place is (x, y), or on the sky (ra, dec) in degrees. Lengths are in `unit`. `data` and
    `residuals` are e1 + i e2 in the map's axes, for each galaxy. `hidden` is [field, y, x], as
    convergence: the multiscale fit's, or else the only fit's.
    """

    pixel: float
    #: The place of the map's middle.
    centre: tuple[float, float]
    unit: str
    is_sky: bool
    #: [2, galaxy]: the row and the column of each.
    places: Array
    #: How many galaxies were not used, for each reason.
    left_out: Mapping[str, int]
    #: The log evidence of each candidate, against no mass.
    evidence: Mapping[str, float]
    #: [candidate, y, x], in the order of `evidence`.
    candidates: Array
    #: The deviation of each hidden field's blobs.
    scales: tuple[float, ...]
    #: The mean convergence under `rim`, which shear cannot measure.
    sheet: float
    #: The mean of e1 and of e2 that the map leaves: from distant mass, or the shapes' own bias.
    uniform_shear: tuple[float, float]
    #: 1 on the outer part of the galaxies' field.
    rim: Array
    #: Smoothed maps in errors: the shapes' E-mode, and the residuals' B-mode.
    e_mode: Array
    b_mode: Array
    #: How far the B-mode's power is above that of noise, in deviations.
    b_mode_excess: float
    #: Solar masses a square `unit`, at a convergence of 1; None without redshifts.
    critical_density: float | None
    #: The circles of `with_apertures`, with the mass in each.
    apertures: tuple[Mapping[str, Any], ...] = ()

    @property
    def peak(self) -> tuple[float, ...]:
        """The place of the densest pixel; NaN if nothing was detected."""
        if not self.detected:
            return np.nan, np.nan
        row, column = np.unravel_index(self.estimate.argmax(), self.estimate.shape)
        return self._field.place(int(row), int(column))

    @cached_property
    def peaks(self) -> list[dict[str, float]]:
        """The densest few of the local maxima that the E-mode shows too."""
        from scipy.ndimage import maximum_filter

        is_top = self.estimate == maximum_filter(self.estimate, 5)
        pixels = np.argwhere(is_top & (self.e_mode > _CLEAR) & self.detected).tolist()
        pixels.sort(key=lambda pixel: -self.estimate[*pixel])
        return [self._described(*pixel) for pixel in pixels[:_MOST_PEAKS]]

    @property
    def wcs(self) -> WCS:
        return self._field.wcs

    @property
    def mass_unit(self) -> str:
        return "solar masses" if self.critical_density else f"square {self.unit or 'units'}"

    def aperture(
        self, place: Sequence[float], radius: float, annulus: Sequence[float] | None = None
    ) -> Array:
        """The weights of `aperture_mass`, for `measure` or for samples."""
        place, radius, annulus = self._plain(place, radius, annulus)
        if np.shape(place) != (2,) or not 0 < radius < np.inf:
            raise ValueError(
                f"An aperture needs a place and a positive radius, not {place}, {radius}."
            )
        weights = self._disc(place, radius)
        if annulus is not None:
            if np.shape(annulus) != (2,) or not radius <= annulus[0] < annulus[1] < np.inf:
                raise ValueError(
                    f"The annulus is two rising radii beyond {radius:g}, not {annulus}."
                )
            ring = self._disc(place, annulus[1], may_leave=True)
            ring -= self._disc(place, annulus[0], may_leave=True)
            if not ring.any():
                raise ValueError(f"The annulus {tuple(annulus)} holds no part of the map.")
            weights -= ring * weights.sum() / ring.sum()
        return weights * self.pixel**2 * (self.critical_density or 1)

    def aperture_mass(
        self, place: Sequence[float], radius: float, annulus: Sequence[float] | None = None
    ) -> tuple[float, float]:
        """The mass in a circle, and its error, in `mass_unit`.

        With an `annulus` of two radii, the mean there is taken away, and the sheet with it.
        """
        return self.measure(self.aperture(place, radius, annulus))

    def with_apertures(self, *circles: Sequence[float]) -> MassMap:
        """The same result, with these in its summary, its report and its file.

        Each is (x, y, radius), or (x, y, radius, inner, outer) with an annulus.
        """
        apertures = []
        for circle in circles:
            if len(circle) not in (3, 5):
                raise ValueError(f"An aperture is x, y, radius[, inner, outer], not {circle}.")
            place, *radii = self._plain(circle[:2], *circle[2:])
            circle = (*place, *radii)
            mass, error = self.aperture_mass(circle[:2], circle[2], tuple(circle[3:]) or None)
            apertures.append({"circle": tuple(map(float, circle)), "mass": mass, "error": error})
        return replace(self, apertures=tuple(apertures))

    def to_dict(self) -> dict[str, Any]:
        names = (
            "pixel centre unit is_sky left_out evidence scales sheet b_mode_excess "
            "uniform_shear critical_density mass_unit apertures peaks"
        )
        top = np.unravel_index(self.estimate.argmax(), self.estimate.shape)
        return (
            super().to_dict()
            | {"kind": "mass", "shape": list(self.estimate.shape)}
            | {"peak": self._described(*map(int, top)) if self.detected else None}
            | {name: plain(getattr(self, name)) for name in names.split()}
        )

    def summary(self) -> str:
        return mass_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        from ..report.mass import Maps, draw_mass

        figure = report_figure(figure)
        maps = Maps(
            self._field, self.places, self.data.ravel(), self.estimate, self.std(), self.rim,
            self.e_mode, self.b_mode, self.candidates, self.hidden,
        )  # fmt: skip
        draw_mass(figure, maps, self.to_dict(), title)
        return figure

    def _pictures(self) -> dict[str, Any]:
        return {"Convergence": self.estimate, "E-mode (in sigma)": self.e_mode}

    def _labels(self, shape: Shape) -> tuple[tuple[str, ...], Coordinates]:
        """On the sky they are offsets from the map's middle."""
        lines = zip("yx", shape, (0, 0) if self.is_sky else self.centre[::-1], strict=True)
        return ("y", "x"), {
            dim: ((dim,), middle + self.pixel * (np.arange(n) - (n - 1) / 2), self.unit)
            for dim, n, middle in lines
        }

    def _plain(self, place: Any, *lengths: Any) -> tuple[Any, ...]:
        unit = self.unit or None
        place = in_unit(place, "deg" if self.is_sky else unit, "aperture's place")
        return place, *in_unit(lengths, unit, "aperture's radius")

    @cached_property
    def _field(self) -> Field:
        return Field(self.estimate.shape, self.pixel, self.centre, self.unit, self.is_sky)

    def _described(self, row: int, column: int) -> dict[str, float]:
        axes = ("ra", "dec") if self.is_sky else ("x", "y")
        return dict(zip(axes, self._field.place(row, column), strict=True)) | {
            "convergence": float(self.estimate[row, column]),
            "significance": float(self.e_mode[row, column]),
        }

    def _disc(self, place: Sequence[float], radius: float, *, may_leave: bool = False) -> Array:
        """The share of each pixel that lies inside."""
        middle, reach, shape = self._field.pixels(*place), radius / self.pixel, self.estimate.shape
        is_inside = (abs(middle + 0.5 - np.divide(shape, 2)) + reach <= np.divide(shape, 2)).all()
        if not (may_leave or is_inside):
            raise ValueError(
                f"The circle of radius {radius:g} about ({place[0]:g}, {place[1]:g}) leaves the "
                f"map, which is {shape[1] * self.pixel:.4g} by {shape[0] * self.pixel:.4g} "
                f"about ({self.centre[0]:g}, {self.centre[1]:g})."
            )
        y, x = ((np.arange(_FINER * n) + 0.5) / _FINER - 0.5 for n in shape)
        distance = np.hypot(y[:, None] - middle[0], x - middle[1])
        covered = np.clip(0.5 + _FINER * (reach - distance), 0, 1)
        return covered.reshape(shape[0], _FINER, shape[1], _FINER).mean(axis=(1, 3))
