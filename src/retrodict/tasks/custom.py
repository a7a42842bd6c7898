"""Atoms whose footprint is the user's own function."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import make_interp_spline

from .. import memory
from ..arrays import Array, Shape, as_real
from ..atoms.axis import Axis
from ..atoms.footprints import tabulate_dense
from ..atoms.model import Model, Nuisance
from ..likelihoods import GaussianNoise, PoissonNoise
from ..operators import Matrix
from .background import rough_errors
from .description import Columns, Description, compared_directly
from .noise.leverage import gross_outliers

_BINS = {1: 200, 2: 64, 3: 32}


def describe(
    footprint: Any,
    likelihood: Any,
    bounds: Any,
    terms: Any,
    names: Sequence[str] | None,
    prior: tuple[bool, float | None, float | None],
    seeks_outliers: bool,
) -> Description:
    """`prior` is the last three of a `Model`'s fields."""
    if not isinstance(likelihood, GaussianNoise | PoissonNoise):
        raise ValueError("find_atoms takes a footprint, a likelihood and bounds, in that order.")
    if np.iscomplexobj(likelihood.data):
        raise ValueError("Atoms need real data: stack the real and the imaginary parts.")
    limits = np.atleast_2d(as_real(bounds, "bounds"))
    ndim, shape = len(limits), likelihood.data.shape
    if not (
        limits.shape[1:] == (2,)
        and ndim <= 3
        and np.isfinite(limits).all()
        and np.diff(limits).min() > 0
    ):
        raise ValueError(
            f"The bounds must be (low, high) for each of up to three axes, not {bounds}."
        )
    names = names or (("position",) if ndim == 1 else tuple("xyz"[:ndim]))
    if len(set(names) - {"amplitude", "probability"}) != ndim:
        raise ValueError(f"The {ndim} axes need a name each, not {names}.")

    if not callable(footprint):
        footprint = _between_columns(footprint, limits, shape)

    def footprints(positions: Array) -> Array:
        values = as_real([footprint(*position) for position in positions], "footprint")
        if values.shape[1:] != shape:
            raise ValueError(
                f"The footprint has shape {values.shape[1:]}, but the data have shape {shape}."
            )
        return np.where(likelihood.valid, values, 0)

    size = float(np.linalg.norm(likelihood.observed().ravel() / rough_errors(likelihood)))
    tolerance = 1e-7 if likelihood.fit_scale else float(np.clip(0.03 / (size or 1), 1e-8, 1e-4))
    table = tabulate_dense(
        footprints, limits, shape, tolerance if ndim == 1 else max(tolerance, 1e-6)
    )
    missing, outliers, kept = ~likelihood.valid, np.zeros(shape, bool), likelihood
    if seeks_outliers:
        assert table.basis is not None
        columns = np.hstack([table.basis, _nuisance(terms, likelihood).terms.toarray().T])
        outliers = gross_outliers(Matrix(columns), likelihood)
        kept = likelihood.without(outliers) if outliers.any() else likelihood
    model = Model(table, kept, _nuisance(terms, kept), *prior)
    data = np.where(missing, np.nan, likelihood.data)

    def parameters(values: Array) -> Columns:
        return {f"term {number}": column for number, column in enumerate(values.T, start=1)}

    return Description(
        kind="atoms",
        model=model,
        axes=tuple(
            Axis(n, low, high, _BINS[ndim])
            for n, (low, high) in zip(names, limits.tolist(), strict=True)
        ),
        strength="amplitude",
        data=data,
        compare=compared_directly(model, data),
        missing=missing,
        outliers=outliers,
        parameters=parameters,
        choices={"noise": "poisson" if isinstance(likelihood, PoissonNoise) else "gaussian"},
    )


def _between_columns(matrix: Any, limits: Array, shape: Shape) -> Callable[[float], Array]:
    size = prod(getattr(matrix, "shape", ()))
    memory.require(32 * size, f"a matrix of footprints with {size} entries")
    columns = as_real(matrix.toarray() if sparse.issparse(matrix) else matrix, "footprint")
    if len(limits) > 1 or columns.ndim != 2 or len(columns) != prod(shape) or columns.shape[1] < 6:
        raise ValueError(
            f"A matrix of footprints needs a row for each of the {prod(shape)} data, and six "
            f"columns or more along one axis; not shape {columns.shape}."
        )
    places = np.linspace(limits[0, 0], limits[0, 1], columns.shape[1])
    curve = make_interp_spline(places, columns.T, k=5)
    return lambda position: curve(position).reshape(shape)


def _nuisance(terms: Any, likelihood: GaussianNoise | PoissonNoise) -> Nuisance:
    """Each term's prior lets it be as large as the data."""
    shape = likelihood.data.shape
    if terms is None:
        return Nuisance.none(shape)
    values = as_real(terms, "nuisance terms")
    values = values[None] if values.shape == shape else values
    if values.shape[1:] != shape or not np.isfinite(values).all():
        raise ValueError(f"Each nuisance term must be finite, and have the data's shape {shape}.")
    values = values.reshape(len(values), -1)
    if not (heights := abs(values).max(axis=1)).all():
        raise ValueError("A nuisance term is zero everywhere.")
    size = abs(likelihood.observed()).max() or rough_errors(likelihood).min()
    return Nuisance(sparse.csr_array(values), np.zeros(len(values)), size / heights)
