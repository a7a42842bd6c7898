"""Tables of what one atom of unit amplitude adds to the data, wherever it lies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.polynomial import chebyshev

from .. import memory
from ..arrays import Array, Shape

# Nodes along each axis of a cell, by the number of axes.
_ORDER = {1: 8, 2: 6, 3: 5}
_LARGEST_TABLE = 2**25


@dataclass(frozen=True)
class Footprints:
    """The positions are divided into cells. `compiled.Table` describes the arrays."""

    #: [axis, (low, high)]
    bounds: Array
    #: The data's.
    shape: Shape
    coefficients: Array
    degrees: Array
    entries: Array
    #: For each axis; none if the footprints cover all the data.
    origins: tuple[Array, ...] = ()
    box: Shape = ()
    #: [datum, element]: for footprints that cover all the data, the few curves that make them up.
    basis: Array | None = None

    @property
    def cell(self) -> Array:
        """A cell's size along each axis."""
        return np.ptp(self.bounds, axis=1) / self.entries.shape

    def along(self, positions: Array) -> Array:
        """[element, position]: footprints along one axis, as weights on the `basis`."""
        places = (positions - self.bounds[0, 0]) / self.cell[0]
        cells = places.astype(int).clip(0, len(self.entries) - 1)
        polynomials = chebyshev.chebvander(2 * (places - cells) - 1, self.degrees.max())
        weights = polynomials[:, self.degrees[:, 0]]
        return np.einsum("pt,pte->ep", weights, self.coefficients[self.entries[cells]])

    def through(self, linear: Callable[[Array], Array]) -> Footprints:
        """Dense footprints, after a linear map of the data that acts on each column."""
        assert self.basis is not None
        basis = linear(self.basis)
        return replace(self, basis=basis, shape=(len(basis),))


def tabulate_dense(
    function: Callable[[Array], Array], bounds: Array, shape: Shape, tolerance: float
) -> Footprints:
    """`function` takes [atom, axis] to [atom, datum]. Cells shrink until `tolerance` is met."""
    ndim = len(bounds)
    cells = np.full(ndim, {1: 8, 2: 4, 3: 2}[ndim])
    while True:
        corners = np.indices(tuple(cells)).reshape(ndim, -1).T
        places = bounds[:, 0] + (corners[:, None] + nodes(ndim)) * np.ptp(bounds, axis=1) / cells
        what = f"a table of {places.size // ndim} footprints on {prod(shape)} data"
        memory.require(56.0 * places.size / ndim * prod(shape), what, "use fewer data")
        values = function(places.reshape(-1, ndim)).reshape(len(corners), -1, prod(shape))
        if not np.isfinite(values).all():
            where = places[~np.isfinite(values).all(axis=2)][0]
            raise ValueError(f"The footprint is not finite for an atom at {where.tolist()}.")
        coefficients, degrees, sizes = _polynomials(values, ndim)
        errors = np.array([sizes[along == along.max()].max() for along in degrees.T])
        # The last term overstates what is left out.
        is_coarse = errors > 10 * tolerance
        if not is_coarse.any() or values.size * 2 ** is_coarse.sum() > _LARGEST_TABLE:
            break
        cells[is_coarse] *= 2
    if errors.max() > max(300 * tolerance, 1e-4):
        raise ValueError(
            "The footprint changes too fast with position to be tabulated: make it smooth, "
            "narrow the bounds, or use fewer data."
        )
    coefficients, degrees = coefficients[:, sizes > tolerance / 10], degrees[sizes > tolerance / 10]
    basis, strengths, mix = np.linalg.svd(coefficients.reshape(-1, prod(shape)).T, False)
    rank = np.count_nonzero(strengths > strengths[0] * tolerance / 30)
    compressed = (mix[:rank].T * strengths[:rank]).reshape(*coefficients.shape[:2], rank)
    entries = np.arange(len(corners)).reshape(cells)
    return Footprints(bounds, shape, compressed, degrees, entries, basis=basis[:, :rank].copy())


def tabulate_local(
    values: Array,
    entries: Array,
    origins: tuple[Array, ...],
    bounds: Array,
    shape: Shape,
    tolerance: float,
) -> Footprints:
    """`values` are [entry, node, box...], with the atom at each of a cell's `nodes`.

    `origins` must not fall from one cell to the next.
    """
    coefficients, degrees, sizes = _polynomials(values.reshape(*values.shape[:2], -1), len(shape))
    kept = sizes > tolerance
    return Footprints(
        bounds, shape, coefficients[:, kept], degrees[kept], entries, origins, values.shape[2:]
    )


def nodes(ndim: int) -> Array:
    """[node, axis]: where, between 0 and 1, a cell's footprints are needed."""
    line = (1 + chebyshev.chebpts1(_ORDER[ndim])) / 2
    return line[_degrees(ndim)]


def _degrees(ndim: int) -> Array:
    return np.indices((_ORDER[ndim],) * ndim).reshape(ndim, -1).T


def _polynomials(values: Array, ndim: int) -> tuple[Array, Array, Array]:
    """The coefficients, each term's degrees, and its largest size beside the footprint's."""
    order = _ORDER[ndim]
    inverse = np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(order), order - 1))
    coefficients = values
    for axis in range(ndim):
        coefficients = inverse @ coefficients.reshape(len(values) * order**axis, order, -1)
    coefficients = coefficients.reshape(values.shape)
    sizes = np.linalg.norm(coefficients, axis=2).max(axis=0)
    if not sizes.any():
        raise ValueError("The footprint is zero everywhere within the bounds.")
    return coefficients, _degrees(ndim), sizes / sizes.max()
