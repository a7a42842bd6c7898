"""The galaxies of `mass_map`."""

from dataclasses import replace
from typing import Any

from ...arrays.labelled import aligned, bare, in_order, sigma_of
from ...arrays.units import in_unit
from ...io.catalogues import Shapes


def plain_shapes(shapes: Shapes, mask: Any) -> tuple[Shapes, Any]:
    """With places in their own unit. A weight's unit is of no account."""
    like, place = in_order(shapes.e1, "yx"), "deg" if shapes.is_sky else shapes.unit or None
    given = vars(shapes) | {"sigma": sigma_of(like) if shapes.sigma is None else shapes.sigma}
    units = {"x": place, "y": place} | dict.fromkeys(("e1", "e2", "sigma", "redshift"), "")
    columns = {n: in_unit(aligned(given[n], like, n), unit, n) for n, unit in units.items()}
    weight, mask = bare(aligned(shapes.weight, like, "weight")), bare(aligned(mask, like, "mask"))
    return replace(shapes, **columns, weight=weight), mask
