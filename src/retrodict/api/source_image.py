"""The result of imaging from visibilities or from modulated counts."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Shape, as_real, to_host
from ..arrays.units import Unit, as_unit, in_unit
from ..extras import need_extra
from ..io.coordinates import world_columns
from ..report.summary import image_text
from .export import Coordinates
from .posterior import Posterior
from .result import plain, report_figure

if TYPE_CHECKING:
    from astropy.wcs import WCS
    from matplotlib.figure import Figure

    from ..io.world import World


@dataclass(frozen=True)
class Region:
    """The flux in a part of an image, and its centroid: NaN unless the flux is positive."""

    flux: float
    flux_error: float
    x: float
    x_error: float
    y: float
    y_error: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SourceImage(Posterior):
    """A Posterior whose `estimate[y, x]` is the flux in each pixel, with x to the west.

    `data`, `residuals` and `outliers` have an entry for each row: a visibility, or a bin of counts.
    Positions are in the pointing's unit; on the sky they are offsets from the phase centre.
    """

    pixel: float
    #: The grid's middle, from the phase centre.
    centre: tuple[float, float]
    back_projection: Array
    #: What the estimate predicts for each row.
    fit: Array
    #: Each row's deviation, after scaling.
    errors: Array
    #: [row, 2]: u and v, or a collimator's pitch and angle.
    places: Array
    #: Each row's detector or baseline.
    groups: Array
    #: Why each row was not used; "" if it was.
    left_out: Array
    #: The noise scale of each group.
    scales: Mapping[str, float]
    #: The circles of `with_regions`, with what was measured in each.
    regions: tuple[Mapping[str, Any], ...] = ()
    # A loaded result keeps the exact error that it was saved with.
    _flux_error: float | None = None

    @property
    def estimate_unit(self) -> Unit:
        return as_unit(self._world.flux_unit)

    @property
    def x(self) -> Array:
        """The position of each column."""
        return self._positions(0)

    @property
    def y(self) -> Array:
        """The position of each row."""
        return self._positions(1)

    @cached_property
    def flux(self) -> tuple[float, float]:
        """The total, and its error."""
        if self._flux_error is None:
            return self.measure(np.ones(self.estimate.shape))
        return float(self.estimate.sum()), self._flux_error

    @property
    def peak(self) -> tuple[float, float]:
        """(x, y) of the brightest pixel; NaN if nothing was detected."""
        if not self.detected:
            return np.nan, np.nan
        row, column = np.unravel_index(to_host(self.estimate).argmax(), self.estimate.shape)
        return float(self.x[column]), float(self.y[row])

    def circle(self, x: float, y: float, radius: float) -> Array:
        """A mask of the pixels whose centres lie inside, for `region` or `measure`."""
        x, y, radius = self._plain((x, y, radius))
        inside = np.hypot(self.x - x, self.y[:, None] - y) <= radius + 1e-9 * self.pixel
        return self._not_empty(inside, f"circle of radius {radius:g} about ({x:g}, {y:g})")

    def box(self, x: tuple[float, float], y: tuple[float, float]) -> Array:
        """Likewise, between two values of x and two of y."""
        x, y = self._plain((x, y))
        across, up = (
            abs(own - (a + b) / 2) <= abs(b - a) / 2 + 1e-9 * self.pixel
            for own, (a, b) in ((self.x, x), (self.y, y))
        )
        return self._not_empty(across & up[:, None], f"box over x {x} and y {y}")

    def region(self, aperture: ArrayLike) -> Region:
        """The flux and the centroid under a mask or weights."""
        flux, error = self.measure(aperture)
        if flux <= 0:
            return Region(flux, error, *[np.nan] * 4)
        weights, centroid = as_real(aperture, "aperture") / flux, []
        for positions in self.x, self.y[:, None]:
            mean = float(np.sum(weights * positions * to_host(self.estimate)))
            # To first order, a change in the image moves its centroid by this weighted sum.
            centroid += [mean, self.measure(weights * (positions - mean))[1]]
        return Region(flux, error, *centroid)

    def with_regions(self, *circles: tuple[float, float, float]) -> SourceImage:
        """The same result, with these (x, y, radius) in its summary, its report and its file."""
        regions = []
        for circle in self._plain(circles):
            found = self.region(self.circle(*circle))
            known = {name: v if np.isfinite(v) else None for name, v in asdict(found).items()}
            place = self._on_the_sky(found.x, found.y) if found.flux > 0 else {}
            regions.append({"circle": tuple(map(float, circle))} | known | place)
        return replace(self, regions=tuple(regions))

    @property
    def wcs(self) -> WCS:
        from astropy.wcs import WCS

        from ..io.fits import image_header

        return WCS(image_header(self.metadata), naxis=2)

    def to_map(self, values: ArrayLike | None = None) -> Any:
        """A sunpy Map of the estimate, or of other values on its grid, such as `std()`."""
        need_extra("solar", "A Map")
        from astropy.io import fits
        from sunpy.map import Map

        from ..io.angles import angle_unit
        from ..io.fits import image_header

        angle_unit(self._world.unit)
        image = as_real(self.estimate if values is None else values, "values")
        if image.shape != self.estimate.shape:
            raise ValueError(
                f"The values have shape {image.shape}, but the grid is {self.estimate.shape}."
            )
        header = fits.PrimaryHDU(image, image_header(self.metadata)).header
        if "WAVELNTH" in header:  # only in a file does sunpy find the unit in the card's comment
            header["WAVEUNIT"] = "keV"
        return Map(image, header)

    def to_dict(self) -> dict[str, Any]:
        (x, y), groups = self.peak, self._group_records()
        reasons = filter(None, self._reasons[0])
        return super().to_dict() | {
            "kind": "image",
            "shape": list(self.estimate.shape),
            "pixel": float(self.pixel),
            "centre": [float(offset) for offset in self.centre],
            "unit": self._world.unit,
            "flux_unit": self._world.flux_unit,
            "flux": self.flux[0],
            "flux_error": self.flux[1],
            "peak": {"x": x, "y": y} | self._on_the_sky(x, y) if self.detected else None,
            "regions": plain(self.regions),
            "groups": groups,
            "left_out": {why: sum(g["left_out"].get(why, 0) for g in groups) for why in reasons},
        }

    def summary(self) -> str:
        return image_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        from ..report.imaging import Maps, draw_imaging
        from ..report.rows import Rows

        figure, images = report_figure(figure), (self.back_projection, self.estimate, self.std())
        dirty, estimate, error = map(to_host, images)
        maps = Maps(dirty, estimate, error, self.x, self.y, self._world)
        rows = Rows(
            self.places, self.data, self.fit, self.errors, self.residuals,
            *self._groups, *self._reasons,
        )  # fmt: skip
        draw_imaging(figure, maps, rows, self.to_dict(), title)
        return figure

    def _pictures(self) -> dict[str, Any]:
        return {"Back projection": self.back_projection, "Estimate": self.estimate}

    def _labels(self, shape: Shape) -> tuple[tuple[str, ...], Coordinates]:
        unit = self._world.unit
        return ("y", "x"), {"y": (("y",), self.y, unit), "x": (("x",), self.x, unit)}

    def _plain(self, places: Any) -> Any:
        return in_unit(places, self._world.unit or None, "region")

    @cached_property
    def _world(self) -> World:
        from ..io.world import world_of

        return world_of(self.metadata)

    @cached_property
    def _groups(self) -> tuple[list[str], Array]:
        return _numbered(self.groups)

    @cached_property
    def _reasons(self) -> tuple[list[str], Array]:
        return _numbered(self.left_out)

    def _positions(self, axis: int) -> Array:
        size, middle = self.estimate.shape[1 - axis], self._world.origin[axis] + self.centre[axis]
        return middle + self.pixel * (np.arange(size) - (size - 1) / 2)

    def _on_the_sky(self, x: float, y: float) -> dict[str, float]:
        if not self._world.is_sky:
            return {}
        pixels = np.array([[y - self.y[0], x - self.x[0]]]) / self.pixel
        return {name: float(v[0]) for name, v in world_columns(self.metadata, pixels).items()}

    def _not_empty(self, mask: Array, name: str) -> Array:
        if not mask.any():
            raise ValueError(
                f"The {name} holds no pixel: x runs from {self.x[0]:.5g} to {self.x[-1]:.5g}, "
                f"and y from {self.y[0]:.5g} to {self.y[-1]:.5g}, in steps of {self.pixel:.4g}."
            )
        return mask

    def _group_records(self) -> list[dict[str, Any]]:
        (names, group), (reasons, reason) = self._groups, self._reasons
        tally = np.bincount(group * len(reasons) + reason, minlength=len(names) * len(reasons))
        squares = np.bincount(group, np.nan_to_num(abs(self.residuals)) ** 2, len(names))
        parts, records = 1 + np.iscomplexobj(self.residuals), []
        for name, counts, chi2 in zip(
            names, tally.reshape(len(names), -1).tolist(), squares.tolist(), strict=True
        ):
            left_out = {why: n for why, n in zip(reasons, counts, strict=True) if n}
            used = left_out.pop("", 0)
            records.append(
                {
                    "name": name,
                    "rows": sum(counts),
                    "used": used,
                    "chi2": chi2,
                    "chi2_per_datum": chi2 / (parts * used) if used else None,
                    "scale": float(self.scales.get(name, 1.0)) if used else None,
                    "left_out": left_out,
                }
            )
        return records


def _numbered(labels: Array) -> tuple[list[str], Array]:
    """The distinct labels, with "detector 9" before "detector 10", and each row's among them."""
    distinct, index = np.unique(labels, return_inverse=True)
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(name)) for name in distinct]
    order = np.argsort(padded)
    return [str(name) for name in distinct[order]], np.argsort(order)[index]
