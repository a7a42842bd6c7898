"""The result of an inference."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_real, beside, is_on_gpu, to_host
from ..arrays.labelled import in_order
from ..extras import need_extra
from ..inference import AlphaPath
from ..io.metadata import Metadata
from ..report.notebook import Card, fit_rows
from ..report.residuals import Verdict, judge
from ..report.summary import as_text, headline, summary_text
from ..report.view import inner_panels, is_on_grid, panels, row_origin
from .export import Exportable, to_datatree
from .result import Result, freeze, plain, report_figure
from .sources import Source

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result, Exportable):
    """An estimate, its uncertainty, the fit, and a record of every automatic choice.

    With several channels, `alpha`, `noise_scale` and each choice that differs between them are
    tuples with an entry a channel; `chi2`, `good` and `log_evidence` are totals; and `path` is the
    first channel's. A blend lists its `members` and `weights` among the `choices`, and its
    `method`, `alpha`, `good`, `log_evidence` and `hidden` are the leading member's.
    """

    #: The most probable signal.
    estimate: Array
    data: Array
    #: Data minus fit in standard deviations, NaN where a datum was left out.
    residuals: Array
    #: True where a datum was left out as a gross outlier.
    outliers: Array
    #: h, with the margin beyond open edges. Several hidden fields lie along a first axis.
    hidden: Array
    method: str
    alpha: float | tuple[float, ...]
    #: What set alpha.
    rule: str
    #: The fits made while choosing alpha, if it was searched for.
    path: AlphaPath | None
    #: Not reduced; the deviance, for counts.
    chi2: float
    entropy: float
    #: The number of real data used.
    count: int
    #: The number of data that were masked or unusable.
    missing: int
    #: The factor by which the errors were multiplied; the error itself if none was given.
    noise_scale: float | tuple[float, ...]
    converged: bool
    #: How far the objective can be above its minimum, in nats.
    gap: float
    #: False if the data gave no reason to leave the model.
    detected: bool
    choices: Mapping[str, Any]
    notes: tuple[str, ...]
    seed: int
    channel_axes: tuple[int, ...]
    _source: Source
    metadata: Metadata = field(default_factory=Metadata)
    #: Local kernel widths, for methods whose kernel varies over the signal.
    widths: Array | None = None
    #: As a deconvolution used it, on the signal's pixels. Where exposures or channels have their
    #: own, it has their axes as `data` has.
    psf: Array | None = None

    def __post_init__(self) -> None:
        freeze(self)
        if self.path:
            freeze(self.path)

    @property
    def good(self) -> float:
        """G, the number of good measurements."""
        return self._source.good.value

    @property
    def good_error(self) -> float:
        """The stochastic error of `good`; zero where it is exact."""
        return self._source.good.error

    @property
    def log_evidence(self) -> float:
        """ln P(data | prior, alpha), by Laplace's approximation."""
        return self._source.log_evidence.value

    @property
    def log_evidence_error(self) -> float:
        """The stochastic error of `log_evidence`; zero where it is exact."""
        return self._source.log_evidence.error

    def std(self) -> Array:
        """Each element's error. Neighbours' errors are correlated, so use `measure` for sums."""
        return beside(self._source.std, self.estimate).copy()

    def samples(self, count: int) -> Array:
        """Signals that the data allow, along a first axis. A positive prior gives positive ones."""
        if count < 0:
            raise ValueError(f"The number of samples must be zero or more, not {count}.")
        drawn = beside(self._source.samples(count), self.estimate)
        return drawn.reshape(count, *self.estimate.shape)

    def measure(self, aperture: ArrayLike) -> tuple[float, float]:
        """The sum of `aperture * signal`, and its error. `aperture` is a mask or weights."""
        weights = as_real(in_order(aperture, self.metadata.dims), "aperture")
        if weights.shape != self.estimate.shape:
            raise ValueError(
                f"The aperture has shape {weights.shape}, "
                f"but the estimate has shape {self.estimate.shape}."
            )
        if not np.isfinite(weights).all():
            raise ValueError("The aperture holds NaN or infinite weights.")
        total = np.sum(beside(weights, self.estimate) * self.estimate).item()
        return total, self._source.error_of_sum(weights)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, ready for JSON."""
        names = (
            "method converged detected alpha rule chi2 entropy count missing good good_error "
            "log_evidence log_evidence_error noise_scale gap seed notes choices"
        )
        return {name: plain(getattr(self, name)) for name in names.split()} | {
            "outliers": int(self.outliers.sum()),
            **self._verdict.as_record(),
        }

    def to_arviz(self, draws: int | None = None) -> Any:
        """Independent samples of the `signal` as one chain, in the DataTree that ArviZ takes."""
        need_extra("arviz", "Export to ArviZ")
        drawn = to_host(self.samples(self._source.draws if draws is None else draws))
        dims, coordinates = self._labels(self.estimate.shape)
        return to_datatree(
            {"posterior": {"signal": drawn[None]}},
            to_host(self.data),
            dims={"signal": list(dims)},
            coords={dim: coordinates[dim][1] for dim in dims if dim in coordinates},
        )

    def summary(self) -> str:
        """The fit, every choice made, and whether the residuals look like noise, as text."""
        return summary_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        """Draw the report, on `figure` or on a new one of pyplot's."""
        from ..report.figure import draw_report

        if is_on_gpu(self.estimate):
            return self._on_host().plot(title, figure)
        figure = report_figure(figure)
        shown = self._panels(self.std())
        origin = row_origin(self.metadata, is_colour=shown["Estimate"].ndim == 3)
        inner = inner_panels(
            self.hidden, self.widths, self.estimate.ndim, self.channel_axes, self.choices
        )
        draw_report(figure, shown, inner, self.path, self.to_dict(), origin=origin, title=title)
        return figure

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, samples: int | None = None
    ) -> None:
        """Write a .fits file that `load` reads, or a .tif or .npy file with its error beside it.

        A FITS file holds `samples` samples: by default 200 of a small signal, down to 8.
        """
        from .storage import save

        save(self._on_host(), Path(path), samples, overwrite=overwrite)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        return f"<{type(self).__name__}: {self.method}, shape {self.estimate.shape}, {state}>"

    def _card(self) -> Card:
        record = vars(self) | {"outliers": int(self.outliers.sum())}
        rows = fit_rows(record) | {"alpha": f"{as_text(self.alpha)} ({self.rule})"}
        pictures = self._on_host()._pictures()
        return Card(headline(record), rows, self.notes, pictures=pictures, choices=self.choices)

    def _pictures(self) -> dict[str, Any]:
        return dict(list(self._panels(self.estimate).items())[:2])

    def _panels(self, error: Array) -> dict[str, Array]:
        arrays = [self.data, self.estimate, error, self.residuals]
        if (grid := str(self.choices.get("grid"))).startswith("HEALPix"):
            from ..io.healpix import nside_of
            from ..tasks.sky.pixels import Healpix

            pixels = Healpix(nside_of(self.data.size), nest=grid.endswith("NESTED"))
            arrays = [pixels.picture(one, 400) for one in arrays]
        elif grid == "Gauss-Legendre":  # whose rings start from the north
            arrays = [one[::-1] for one in arrays]
        data, estimate, error, residuals = arrays
        return panels(data, estimate, error, residuals, self.channel_axes)

    def _on_host(self) -> Self:
        moved = {name: to_host(value) for name, value in vars(self).items() if is_on_gpu(value)}
        return replace(self, **moved) if moved else self

    @cached_property
    def _verdict(self) -> Verdict:
        is_counts = self.choices["noise"] == "poisson"
        return judge(to_host(self.residuals), self._neighbour_axes, self.good, is_counts=is_counts)

    @property
    def _neighbour_axes(self) -> tuple[int, ...]:
        """Only data on the signal's own grid are known to have neighbours."""
        ahead = self.residuals.ndim - self.estimate.ndim
        if ahead < 0 or not is_on_grid(self.residuals.shape[ahead:], self.estimate.shape):
            return ()
        return tuple(a + ahead for a in range(self.estimate.ndim) if a not in self.channel_axes)
