"""What the compiled code is given, and how it is compiled.

Positions and data always have three axes here, the unused ones first. A position is measured in the
footprint table's cells. An atom is a row of (position, amplitude). Data are whitened.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numba

from ..arrays import Array

AMPLITUDE = 3
_FILES = ("chain", "compiled", "counts", "distinct", "glide", "group", "moves", "tiles")
# Not all of fastmath: infinities mark the impossible, and must survive.
_OPTIONS: dict[str, Any] = {
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
_UNWRAPPED: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_UNCOUNTED: dict[str, Any] = _UNWRAPPED | {"_nrt": False}


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """For code that Python calls, which is cached on disk.

    Numba would miss a change in another file, so the cache's name holds a checksum of them all.
    """
    sources = b"".join(Path(__file__).with_stem(name).read_bytes() for name in _FILES)
    function.__qualname__ += f"_{crc32(sources):08x}"
    return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    return numba.njit(**_UNWRAPPED)(function)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """For code that allocates nothing. Counting references to its arrays would treble its cost."""
    return numba.njit(**_UNCOUNTED)(function)


class Table(NamedTuple):
    """An atom's footprint: in each cell, a polynomial in its position."""

    #: [entry, term, element of the box]
    coefficients: Array
    #: [term, axis]: the Chebyshev polynomials whose product is each term.
    degrees: Array
    #: Each cell's entry.
    entries: Array
    #: [axis, cell]: where the box begins in the data.
    origins: Array
    box: tuple[int, int, int]
    #: How far an atom moves, along each axis, to change its footprint by about its own size.
    resolution: tuple[float, float, float]
    first_axis: int
    #: Whether every footprint covers all the data, whose weights it already includes.
    is_dense: bool


class Data(NamedTuple):
    """A Gaussian likelihood, and for counts what it takes to correct it."""

    values: Array
    shape: tuple[int, int, int]
    root_weights: Array
    #: Twice the misfit that no model can change.
    remainder: float
    number: int
    #: The nuisance terms, as sparse rows, scaled so that their priors are standard normal.
    starts: Array
    indices: Array
    terms: Array
    #: Empty unless the data are counts.
    counts: Array
    #: Each count's, by which it was whitened.
    deviations: Array
    #: For dense footprints: the mean counts with no atoms, and what each compressed datum adds.
    background: Array
    expansion: Array


class Rules(NamedTuple):
    """The prior, and what is sampled besides the atoms."""

    signed: bool
    #: The mean of the exponential prior on the mean number; zero if that is fixed.
    expected: float
    #: The range of the log-uniform prior on the mean amplitude; no range if that is fixed.
    amplitudes: tuple[float, float]
    #: The least noise scale; zero if that is fixed.
    least_scale: float
    #: For each visit to a tile of full size.
    moves: int
    #: The share of the moves in which the other atoms glide, at several times the cost.
    gliding: float


class Conditions(NamedTuple):
    """What holds still while atoms move."""

    #: Multiplies the misfit: the annealing's coolness over the square of the noise scale.
    weight: float
    #: Atoms a cell.
    density: float
    amplitude: float
    signed: bool
    gliding: float


class Group(NamedTuple):
    """The atoms in one tile, the patch of data that they reach, and room to work.

    A slot holds one column of a linear model: an atom's footprint, its slope, or a nuisance term.
    """

    columns: Array
    gram: Array
    #: Each column's product with `target`.
    pulls: Array
    positions: Array
    #: A Gaussian that stands in for each coefficient's prior when it is drawn.
    means: Array
    precisions: Array
    #: Every slot: the nuisance terms, the atoms, and then those that are spare.
    members: Array
    values: Array
    #: The same for a proposal.
    trial: Array
    drawn: Array
    #: The Cholesky factor of the trial's precision, and its inverse times the pulls.
    factor: Array
    half: Array
    #: The patch's data, less the atoms of other tiles.
    target: Array
    root_weights: Array
    indices: Array
    #: The tile's two corners; and the patch's first corner and its extent.
    tile: Array
    patch: Array
    #: Which nuisance terms are members.
    terms: Array
    #: The numbers of nuisance terms, of members in all, of data in the patch, and of slots taken.
    sizes: Array
    #: The last glide's.
    shifts: Array
    #: The members' score, as `moves` defines it.
    score: Array
    #: `counts.excess`, where the patch is all the data and it is known; else NaN.
    excess: Array
    scratch: Array
    marks: Array
    polynomials: Array
