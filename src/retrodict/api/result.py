"""What the kinds of result have in common."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array

if TYPE_CHECKING:
    from astropy.table import Table
    from matplotlib.figure import Figure


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its optimum, or its chains do not agree."""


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
    if isinstance(value, tuple):
        return list(map(plain, value))
    return value.item() if isinstance(value, np.generic) else value


def as_table(columns: Mapping[str, Array]) -> Table:
    from astropy.table import Table

    return Table(dict(columns))


def table_rows(columns: Mapping[str, Array]) -> list[dict[str, float]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def report_figure(figure: Figure | None) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("constrained")
    return figure
