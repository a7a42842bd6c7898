"""The result of maximum entropy for a decay: a continuous distribution of rates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, Shape
from ..atoms.axis import Axis
from ..report.notebook import Card
from ..report.summary import component_columns
from .export import Coordinates
from .on_axes import axis_labels, components_table, curve_pictures
from .posterior import Posterior
from .regions import region_weights
from .result import report_figure, table_rows

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Distribution(Posterior):
    """A Posterior whose `estimate` is the amplitude in each bin of a `grid` of rates."""

    axes: tuple[Axis, ...]
    x: Array
    x_label: str
    #: The data without noise; NaN where a datum was left out.
    fit: Array
    _columns: Mapping[str, Array]

    @property
    def grid(self) -> Array:
        return self.axes[0].centres

    @property
    def components(self) -> Table:
        """The peaks that stand clear of their errors: each one's mean rate and its amplitude."""
        return components_table(self._columns, self.axes, "amplitude", self.metadata)

    def measure(self, *region: Any) -> tuple[float, float]:
        """The amplitude in a range, `measure(low, high)`, or under weights; and its error."""
        bins = np.arange(len(self.grid))
        return super().measure(region_weights(region, self.axes, self.grid[:, None], bins))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"kind": "distribution", "components": table_rows(self._columns)}

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        from ..report.components import Shown, draw_distribution

        figure = report_figure(figure)
        shown = Shown(
            self.axes, "amplitude", self.x, self.x_label, self.data, self.fit, self.residuals
        )
        draw_distribution(figure, shown, (self.estimate, self.std()), self.to_dict(), title)
        return figure

    def _card(self) -> Card:
        return replace(super()._card(), table=component_columns(table_rows(self._columns)))

    def _pictures(self) -> dict[str, Any]:
        return curve_pictures(self.x, self.x_label, self.data, self.axes[0], self.estimate)

    def _labels(self, shape: Shape) -> tuple[tuple[str, ...], Coordinates]:
        return axis_labels(self.axes)

    @property
    def _neighbour_axes(self) -> tuple[int, ...]:
        return (0,)
