"""How long each stage runs: in sweeps, not seconds, so that a seed can be repeated."""

from dataclasses import dataclass
from math import prod

from .compiled import Table
from .tiles import SIDE


@dataclass(frozen=True)
class Effort:
    """In sweeps of each chain."""

    anneal: int
    first: int
    #: Past this, chains stop as soon as they have converged.
    ample: int
    most: int
    evidence: int
    #: The samples that are kept, from all chains together.
    kept: int


def effort_for(table: Table) -> Effort:
    """A sweep visits every tile, so the more tiles the fewer sweeps, down to what is needed."""
    sides = (
        cells / (SIDE[table.first_axis] * resolution)
        for cells, resolution in zip(table.entries.shape, table.resolution, strict=True)
    )
    tiles = prod(1 if side <= 1.5 else side + 1 for side in sides)
    lone, least = (500, 2000, 6000, 120_000, 8000, 1000), (150, 360, 360, 4000, 80, 300)
    return Effort(*(max(int(a / tiles), b) for a, b in zip(lone, least, strict=True)))
