"""What the results that lie on named axes share: `Atoms` and `Distribution`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..arrays import Array
from ..arrays.units import as_unit, is_known, unit_product
from ..atoms.axis import Axis
from ..io.metadata import Metadata
from ..report.notebook import Curve
from .export import Coordinates
from .intake.labels import unit_in
from .result import as_table

if TYPE_CHECKING:
    from astropy.table import Table

# Of the columns that a task derives. A custom atom's axes may have these names too.
_UNITS = {"radius": "nm"} | dict.fromkeys("xyz", "um") | dict.fromkeys(("ra", "dec"), "deg")


def components_table(
    columns: Mapping[str, Array], axes: Sequence[Axis], strength: str, metadata: Metadata
) -> Table:
    along, flux = as_unit(axes[0].unit), unit_in(metadata)
    units = {"lifetime": unit_product((along, -1))} if is_known(along) else {}
    units |= {"height": unit_product((flux, 1), (along, -1))} if is_known(flux) else {}
    units |= {strength: flux, **_UNITS, **{axis.name: as_unit(axis.unit) for axis in axes}}
    return as_table(columns, units)


def axis_labels(axes: Sequence[Axis]) -> tuple[tuple[str, ...], Coordinates]:
    coordinates: Coordinates = {axis.name: ((axis.name,), axis.centres, axis.unit) for axis in axes}
    return tuple(coordinates), coordinates


def curve_pictures(
    x: Array, label: str, data: Array, axis: Axis, estimate: Array
) -> dict[str, Any]:
    return {
        "Data": Curve(x, data, label),
        "Estimate": Curve(axis.centres, estimate, axis.label, axis.is_log),
    }
