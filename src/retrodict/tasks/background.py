"""A smooth background, as B-splines that the sampler fits along with the atoms."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import spsolve

from ..arrays import Array
from ..atoms.model import Nuisance
from ..likelihoods import Likelihood, PoissonNoise


def splines(places: Sequence[Array], knots: Sequence[Array], degree: int) -> sparse.csr_array:
    """[term, datum], on the grid of `places`. A lone knot along an axis makes it constant."""
    lines = [
        BSpline.design_matrix(x, np.pad(along, degree, "edge"), degree).T
        if len(along) > 1
        else sparse.csr_array(np.ones((1, len(x))))
        for x, along in zip(places, knots, strict=True)
    ]
    return sparse.csr_array(reduce(sparse.kron, lines))


def rough_errors(likelihood: Likelihood, fit: Array | None = None) -> Array:
    """Flat, and infinite where there is no datum. Unlike counts' own, they are never zero."""
    shape = likelihood.data.shape
    errors = np.broadcast_to(
        likelihood.deviation(fit if fit is None else fit.reshape(shape)), shape
    )
    if isinstance(likelihood, PoissonNoise):
        errors = np.hypot(errors, 0.7 / np.where(likelihood.valid, likelihood.exposure, 1))
    return np.where(likelihood.valid, errors, np.inf).ravel()


def fitted(terms: sparse.csr_array, values: Array, weights: Array) -> Array:
    """The coefficients, by least squares. Those that no datum sees stay at the median."""
    level = np.median(values[weights > 0])
    normal = terms @ sparse.diags_array(weights) @ terms.T
    ridge = sparse.diags_array(1e-6 * normal.diagonal() + 1e-12 * normal.diagonal().max())
    return level + np.atleast_1d(
        spsolve((normal + ridge).tocsc(), terms @ (weights * (values - level)))
    )


def as_nuisance(terms: sparse.csr_array, likelihood: Likelihood, is_clear: Array) -> Nuisance:
    """Centred on a fit to the data that are clear of atoms, and wide enough not to matter."""
    values, errors = likelihood.observed().ravel(), rough_errors(likelihood)
    seen = np.isfinite(errors)
    even = np.where(seen, np.where(is_clear, 1.0, 1e-4), 0)
    means = fitted(terms, values, even)
    cover = (terms @ seen).clip(1e-9)
    excess = terms @ (abs(values - terms.T @ means) * seen) / cover
    noise = terms @ np.where(seen, errors, 0) / cover
    return Nuisance(terms, means, 3 * np.maximum(excess + noise, errors.min()))
