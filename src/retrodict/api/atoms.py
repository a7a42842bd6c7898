"""The result of Massive Inference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, Shape
from ..atoms.axis import Axis
from ..atoms.samples import Density, Samples
from ..extras import need_extra
from ..io.metadata import Metadata
from ..report.notebook import Card, Curve, fit_rows
from ..report.residuals import judge
from ..report.summary import atoms_headline, atoms_rows, atoms_text, component_columns
from ..report.view import one_plane, row_origin
from .export import Coordinates, Exportable, to_datatree
from .on_axes import axis_labels, components_table, curve_pictures
from .regions import region_weights
from .result import Result, freeze, plain, report_figure, table_rows

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure

# So that asking after a number that was never seen gives zero.
_SPARE_NUMBERS = 20


@dataclass(frozen=True)
class Rival:
    """Maximum entropy's answer, from the same description of the data."""

    estimate: Array
    error: Array
    log_evidence: float


class Later:
    """A value that is worked out when it is first asked for, or pickled."""

    def __init__(self, value: Any) -> None:
        """`value` may be a function that gives it."""
        self._value = value

    def get(self) -> Any:
        if isinstance(self._value, Callable):  # type: ignore[arg-type]
            self._value = self._value()
        return self._value

    def __reduce__(self) -> tuple[Any, ...]:
        return Later, (self.get(),)


@dataclass(frozen=True, eq=False, repr=False)
class Atoms(Result, Exportable):
    """How many components there are, where and how strong.

    An atom is one term of a sample. A component is an atom, or a cluster of them, that the data
    cannot do without.
    """

    #: "decay", "lines", "sources" or "atoms".
    kind: str
    #: The coordinates of a position, with the bins of `estimate`.
    axes: tuple[Axis, ...]
    #: What an atom's amplitude is called.
    strength: str
    #: The number of atoms, [chain, draw].
    trace: Array
    #: The number of distinct components in each sample that was kept.
    component_counts: Array
    data: Array
    #: A curve's abscissa.
    x: Array | None
    x_label: str
    #: The posterior mean of the data without noise, and the data less that in deviations. Both
    #: are NaN where a datum was left out.
    fit: Array
    residuals: Array
    #: True where a datum was left out for not fitting.
    outliers: Array
    #: Not reduced; the deviance, for counts.
    chi2: float
    #: The numbers of data used, and of those that were masked or unusable.
    count: int
    missing: int
    #: The factor by which the errors were multiplied; the error itself if none was given.
    noise_scale: float
    mean_atoms: float
    mean_amplitude: float
    converged: bool
    #: The chains' disagreement, which is 1 if there is none.
    rhat: float
    #: Of the number of atoms.
    effective_samples: float
    #: The other unknowns, such as a baseline, each as (value, error).
    parameters: Mapping[str, tuple[float, float]]
    choices: Mapping[str, Any]
    notes: tuple[str, ...]
    seed: int
    _columns: Mapping[str, Array]
    #: [column, chain, draw, component], for the columns that have errors; NaN where it is absent.
    _draws: Array
    #: Other quantities as [chain, draw].
    _traces: Mapping[str, Array]
    _samples: Samples
    _evidence: Later
    _rival: Later
    metadata: Metadata = field(default_factory=Metadata)
    #: For sources, as it was used.
    psf: Array | None = None

    def __post_init__(self) -> None:
        freeze(self)

    @property
    def p_atoms(self) -> Array:
        """The probability of each number of atoms, from zero."""
        return _shares(self.trace.ravel())

    @property
    def p_components(self) -> Array:
        """The probability of each number of distinct components, from zero."""
        return _shares(self.component_counts)

    @property
    def components(self) -> Table:
        """The most probable number of them: medians, errors, 68% intervals and probabilities."""
        return components_table(self._columns, self.axes, self.strength, self.metadata)

    @property
    def detected(self) -> bool:
        return bool(self.p_components.argmax())

    @property
    def grid(self) -> Array | tuple[Array, ...]:
        """The centres of the bins of `estimate`; a tuple if there are several axes."""
        centres = tuple(axis.centres for axis in self.axes)
        return centres if len(centres) > 1 else centres[0]

    @property
    def estimate(self) -> Array:
        """The mean flux in each bin."""
        return self._density.mean()

    @property
    def log_evidence(self) -> float:
        """ln P(data), by annealing. It takes about as long as the fit, when first asked for."""
        return float(self._evidence.get()[0])

    @property
    def log_evidence_error(self) -> float:
        return float(self._evidence.get()[1])

    @property
    def log_odds_of_lines(self) -> float | None:
        """For a decay: `log_evidence` less that of a continuous distribution of rates."""
        rival = self._rival.get()
        return rival and self.log_evidence - rival.log_evidence

    def std(self) -> Array:
        """Each bin's error. An atom may lie in any of several bins, so use `measure` for sums."""
        return self._density.std()

    def band(self, level: float = 0.68) -> tuple[Array, Array]:
        """The central interval of the flux in each bin."""
        if not 0 < level <= 1:
            raise ValueError(f"The band's level must lie between 0 and 1, not {level}.")
        return self._density.quantile((1 - level) / 2), self._density.quantile((1 + level) / 2)

    def samples(self, count: int | None = None) -> list[Array]:
        """Sets of atoms, spread over the chains, each as rows of (position..., amplitude)."""
        each = np.split(self._samples.atoms.copy(), self._samples.starts[1:-1])
        if count is not None and not 0 <= count <= len(each):
            raise ValueError(f"This result holds {len(each)} samples, so cannot give {count}.")
        picks = np.linspace(0, len(each), len(each) if count is None else count, endpoint=False)
        return [each[int(pick)] for pick in picks]

    def measure(self, *region: Any) -> tuple[float, float]:
        """The flux in a region, and its error: `measure(low, high)`, a (low, high) for each axis,
        or weights with the shape of `estimate`."""
        positions, bins = self._samples.atoms[:, :-1], self._samples.bins(self.axes)
        sums = self._samples.sums(region_weights(region, self.axes, positions, bins))
        return float(sums.mean()), float(sums.std())

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, ready for JSON."""
        names = (
            "kind converged detected chi2 count missing log_evidence log_evidence_error "
            "log_odds_of_lines noise_scale mean_atoms mean_amplitude rhat effective_samples seed "
            "notes parameters choices"
        )
        neighbours = tuple(range(self.residuals.ndim)) if self.kind != "atoms" else ()
        good = min(float(self.trace.mean()) * (len(self.axes) + 1), self.count / 2)
        verdict = judge(
            self.residuals, neighbours, good, is_counts=self.choices["noise"] == "poisson"
        )
        return (
            {"method": "atoms"}
            | {name: plain(getattr(self, name)) for name in names.split()}
            | {
                "outliers": int(self.outliers.sum()),
                "p_atoms": np.trim_zeros(self.p_atoms, "b").tolist(),
                "p_components": np.trim_zeros(self.p_components, "b").tolist(),
                "components": table_rows(self._columns),
                **verdict.as_record(),
            }
        )

    def to_arviz(self) -> Any:
        """The chains, in the DataTree that ArviZ takes."""
        need_extra("arviz", "Export to ArviZ")
        posterior = {"atoms": self.trace, **self._traces}
        misfit = {"misfit": posterior.pop("misfit")}
        groups = {"posterior": posterior, "sample_stats": misfit}
        names = [name for name in self._columns if f"{name}_error" in self._columns]
        if self._draws.size:
            groups["components"] = dict(zip(names, self._draws, strict=True))
        return to_datatree(groups, self.data, dims={name: ["component"] for name in names})

    def summary(self) -> str:
        """The components, the fit, every choice made, and how the residuals look, as text."""
        return atoms_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        """Draw the report, on `figure` or on a new one of pyplot's."""
        from ..report.components import Shown, draw_atoms

        rival, figure = self._rival.get(), report_figure(figure)
        shown = Shown(
            self.axes, self.strength, self.x, self.x_label, self.data, self.fit, self.residuals
        )
        origin = row_origin(self.metadata)
        continuum = rival and (rival.estimate, rival.error)
        draw_atoms(
            figure, shown, self.estimate, self.band(), continuum, self.to_dict(), origin, title
        )
        return figure

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, samples: int | None = None
    ) -> None:
        """Write a .fits file that `load` reads, the components as .csv, or the estimate as .tif or
        .npy with its error beside it. FITS holds all the samples, unless told how many."""
        from .storage import save

        save(self, Path(path), samples, overwrite=overwrite)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        number = int(self.p_components.argmax())
        return f"<Atoms: {self.kind}, {number} component{'s' * (number != 1)}, {state}>"

    def _card(self) -> Card:
        chances = {"p_atoms": self.p_atoms, "p_components": self.p_components}
        record = vars(self) | chances | {"method": "atoms", "outliers": int(self.outliers.sum())}
        axis, rows = self.axes[0], atoms_rows(record) | fit_rows(record)
        pictures: dict[str, Any] = {"Estimate": one_plane(self.estimate, ())}
        if self.x is not None:
            pictures = curve_pictures(self.x, self.x_label, self.data, axis, self.estimate)
        elif len(self.axes) == 1:
            pictures = {"Estimate": Curve(axis.centres, self.estimate, axis.label)}
        if self.kind == "sources":
            pictures = {"Data": one_plane(self.data, ()), **pictures}
        table = component_columns(table_rows(self._columns))
        return Card(atoms_headline(record), rows, self.notes, table, pictures, self.choices)

    def _labels(self, shape: Shape) -> tuple[tuple[str, ...], Coordinates]:
        return super()._labels(shape) if self.metadata.dims else axis_labels(self.axes)

    @cached_property
    def _density(self) -> Density:
        return Density(self._samples, self.axes)


def _shares(counts: Array) -> Array:
    return np.bincount(counts, minlength=counts.max() + _SPARE_NUMBERS) / len(counts)
