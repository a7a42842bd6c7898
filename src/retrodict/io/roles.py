"""Columns that are known by their roles, such as e1 or u."""

from collections.abc import Iterable, Mapping, Sequence

from .faults import option
from .tables import Table


def check_offers(table: Table, offers: Mapping[str, Sequence[int]], used: Iterable[str]) -> None:
    """`offers` are the columns whose names suit each role. One that is used needs exactly one."""
    for role in used:
        if len(offers.get(role, ())) != 1:
            fault = "several columns may be" if offers.get(role) else "no column is named as"
            raise ValueError(
                f"{fault} {role}, so give {role}=COLUMN in {option('columns')}: "
                f"they are {table.listing}"
            )
