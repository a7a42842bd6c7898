"""What the kinds of result have in common."""

import contextlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array
from ..io.metadata import Metadata
from ..report.notebook import Card, html

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its optimum, or its chains do not agree."""


def warn_unconverged(message: str) -> None:
    """At the user's own line."""
    ours = str(Path(__file__).parents[1]), str(Path(contextlib.__file__).with_suffix(""))
    warnings.warn(message, ConvergenceWarning, skip_file_prefixes=ours)


@cache
def package_version() -> str:
    return metadata.version("retrodict")


class Displayed:
    """A notebook shows its `_card`, which must take no fit and no sampling."""

    def _card(self) -> Card:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        own: Any = self
        card, described = self._card(), getattr(own, "metadata", Metadata())
        if unit := str(getattr(own, "estimate_unit", None) or ""):
            card = replace(card, rows={"unit": unit, **card.rows})
        return html(repr(self)[1:-1], card, getattr(own, "settings", {}), described)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Displayed):
    #: The `function` that was called, and the arguments as they were given. Of a long array,
    #: only the shape and the unit are kept.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: That of the retrodict which made it.
    version: str = field(default_factory=package_version)


def amended[R](result: R, **changes: Any) -> R:
    """With these attributes. A result in tiles is changed in place, since it is still at work."""
    if is_dataclass(result):
        return replace(result, **changes)  # type: ignore[type-var]
    vars(result).update(changes)
    return result


def in_unit_of[R](result: R, unit: Any) -> R:
    """With the unit of its estimate, if there is one."""
    own: Any = result
    return result if unit is None else amended(own, metadata=replace(own.metadata, unit=str(unit)))


class _Fixed(Mapping[str, Any]):
    """A read-only dictionary that, unlike a mapping proxy, can be pickled."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = dict(values)

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Any:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def freeze(result: Any) -> None:
    """Make a frozen dataclass's arrays and mappings read-only too."""
    for name, value in vars(result).items():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif isinstance(value, Mapping):
            object.__setattr__(result, name, _Fixed(value))


def plain(value: Any) -> Any:
    """For JSON."""
    if isinstance(value, Mapping):
        return {name: plain(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.item() if isinstance(value, np.generic) else value


def frozen(value: Any) -> Any:
    """The inverse of `plain`."""
    if isinstance(value, dict):
        return {name: frozen(one) for name, one in value.items()}
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def as_table(columns: Mapping[str, Array], units: Mapping[str, Any] | None = None) -> Table:
    """A column's error and interval have its unit."""
    from astropy.table import Table

    table = Table(dict(columns))
    for name, unit in (units or {}).items():
        for own in {name, f"{name}_error", f"{name}_low", f"{name}_high"} & columns.keys():
            table[own].unit = unit
    return table


def table_rows(columns: Mapping[str, Array]) -> list[dict[str, float]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def report_figure(figure: Figure | None) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    return figure
