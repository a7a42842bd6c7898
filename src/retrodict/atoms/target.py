"""A model in the form that the compiled code takes: whitened, and compressed where it can be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy import sparse

from ..arrays import Array, dot, quotient
from ..likelihoods import Likelihood, PoissonNoise
from ..operators import Reshape
from ..solvers.tall import triangle_of
from .compiled import Data, Table
from .model import Model

# A Gaussian with the variance of a nearly empty bin would forbid the sources that its counts allow.
_LEAST_VARIANCE = 0.1
# Directions in which the largest plausible atom is this faint, in deviations, are left out.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Target:
    table: Table
    data: Data
    #: The error of a typical lone atom's amplitude.
    amplitude_error: float
    #: The least and the greatest mean amplitude that the data can speak of.
    amplitudes: tuple[float, float]
    #: The size of the whitened data.
    size: float
    #: The factor on the errors below which rounding would show in the misfit.
    least_scale: float
    #: ln of the likelihood of a perfect fit, at a noise scale of one.
    log_normalisation: float
    #: What is known to be in the data before any sampling, and each datum's weight.
    _known: Array
    _root_weights: Array
    #: For dense footprints: from compressed data to the whole, along a first axis.
    _expanded: Callable[[Array], Array] | None

    def holding(self, nuisance: Array) -> Target:
        """With the nuisance terms taken out of the Gaussian data, at these values."""
        data = self.data
        fit = np.bincount(
            data.indices, data.terms * np.repeat(nuisance, np.diff(data.starts)), len(data.values)
        )
        return replace(self, data=data._replace(values=data.values - fit, starts=data.starts[:1]))

    def prediction(self, residual: Array) -> Array:
        """The flat response that leaves this whitened residual."""
        model = self.data.values - residual
        if self._expanded:
            return self._known + self._expanded(model)
        return self._known + quotient(model, self._root_weights)


def prepare(model: Model, guess: Array | None = None) -> Target:
    """For counts, the Gaussian stand-in takes its variance from `guess`, a flat response."""
    footprints, nuisance, likelihood = model.footprints, model.nuisance, model.likelihood
    known = nuisance.terms.T @ nuisance.means
    terms = sparse.diags_array(nuisance.deviations) @ nuisance.terms
    counts = deviations = background = exposure = np.empty(0)
    if isinstance(likelihood, PoissonNoise):
        counts, exposure = likelihood.data.ravel(), likelihood.exposure.ravel()
        background = exposure * known + likelihood.background.ravel()
        means = counts + 0.5 if guess is None else background + exposure * (guess - known)
        deviations = np.sqrt(np.hypot(means, _LEAST_VARIANCE)) * likelihood.valid.ravel()
        root_weights = quotient(exposure, deviations)
    else:
        root_weights = np.sqrt(likelihood.expected_weight(None)).ravel()

    coefficients, remainder = footprints.coefficients, 0.0
    expanded, expansion = None, np.empty((0, 0))
    white: Likelihood = likelihood
    if footprints.basis is None:
        values = (likelihood.observed().ravel() - known) * root_weights
        size, weights = np.sqrt(dot(values, values)), root_weights
        error = 1 / (_typical_norm(coefficients) * float(np.median(weights[weights > 0])))
        rows = sparse.csr_array(terms @ sparse.diags_array(weights)).sorted_indices()
        starts, indices, stored = rows.indptr, rows.indices, rows.data
    else:
        dense = terms.toarray()
        columns = np.column_stack([footprints.basis, dense.T, known])
        white, whitened, weights = _whitened(likelihood, columns, root_weights)
        values = white.observed().ravel() * weights - whitened[:, -1]
        size, rank = np.sqrt(dot(values, values)), footprints.basis.shape[1]
        whitened[:, -1] = values
        triangle = triangle_of(whitened)
        mix, turned = triangle[:, :-1], triangle[:, -1]
        coefficients = coefficients @ mix[:, :rank].T
        error = 1 / _typical_norm(coefficients)
        largest = max(_amplitude_range(error, size)[1], 10 * (model.mean_amplitude or 0))
        largest *= 100 if counts.size else 1  # what is left out must not take a mean below zero
        kept = _strong_directions(largest * coefficients, mix[:, rank:].T)
        coefficients, compressed = coefficients @ kept, turned @ kept
        remainder = float(np.sum((turned - kept @ compressed) ** 2))
        shares = np.linalg.lstsq(mix, kept, rcond=1e-14)[0]
        expanded = partial(_combined, footprints.basis, dense.T, shares)
        if counts.size:
            expansion = expanded(np.eye(len(compressed))).T * (root_weights * deviations)
        stored = (mix[:, rank:].T @ kept).ravel()
        starts = np.arange(len(dense) + 1) * len(compressed)
        indices = np.tile(np.arange(len(compressed)), len(dense))
        values, weights = compressed, np.ones(len(compressed))

    shape = _three(footprints.shape if expanded is None else values.shape, 1)
    data = Data(
        _plain(values),
        shape,
        _plain(weights),
        remainder,
        likelihood.count,
        _plain(starts, np.int64),
        _plain(indices, np.int64),
        *map(_plain, (stored, counts, deviations, background, expansion)),
    )
    amplitudes = _amplitude_range(error, size)
    least_scale = float(max(size / 1e6, np.linalg.norm(known * root_weights) / 1e11))
    normalisation = white.log_normalisation()
    table = _table(model, coefficients)
    return Target(
        table,
        data,
        error,
        amplitudes,
        size,
        least_scale,
        normalisation,
        known,
        root_weights,
        expanded,
    )


def _combined(basis: Array, terms: Array, shares: Array, compressed: Array) -> Array:
    own, others = np.split(shares @ compressed, [basis.shape[1]])
    return np.asarray(basis @ own + terms @ others)


def _whitened(
    likelihood: Likelihood, columns: Array, root_weights: Array
) -> tuple[Likelihood, Array, Array]:
    """The likelihood with independent data, the columns in its deviations, and its weights.

    It may overwrite `columns`.
    """
    whiten, white = likelihood.standardise(Reshape((len(columns),), likelihood.data.shape))
    if white is not likelihood:
        columns = np.column_stack([whiten.apply(column) for column in columns.T])
        root_weights = np.sqrt(white.expected_weight(None))
    columns *= root_weights[:, None]
    return white, columns, root_weights


def _strong_directions(coefficients: Array, terms: Array) -> Array:
    rows = np.concatenate([coefficients.reshape(-1, coefficients.shape[-1]), terms])
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[: max(np.count_nonzero(strengths > _NEGLIGIBLE), 1)].T


def _typical_norm(coefficients: Array) -> float:
    norms = np.linalg.norm(coefficients[:, 0], axis=1)
    if not norms.any():
        raise ValueError("No atom within the bounds would change any datum in use.")
    return float(np.median(norms[norms > 1e-3 * norms.max()]))


def _amplitude_range(error: float, size: float) -> tuple[float, float]:
    """Any number of atoms could hide under the noise, so the mean must not sink far into it."""
    return 3 * error, 10 * error * max(size, 30)


def _table(model: Model, coefficients: Array) -> Table:
    footprints = model.footprints
    cells, first_axis = _three(footprints.entries.shape, 1), 3 - len(footprints.bounds)
    origins = np.zeros((3, max(cells)), np.int64)
    for axis, along in enumerate(footprints.origins, first_axis):
        origins[axis, : len(along)] = along
    return Table(
        _plain(coefficients),
        _plain(np.pad(footprints.degrees, ((0, 0), (first_axis, 0))), np.int64),
        _plain(footprints.entries.reshape(cells), np.int64),
        origins,
        _three(footprints.box or coefficients.shape[2:], 1),
        _three(_resolution(coefficients, footprints.degrees, footprints.entries.shape), 1.0),
        first_axis,
        footprints.basis is not None,
    )


def _resolution(coefficients: Array, degrees: Array, cells: tuple[int, ...]) -> tuple[float, ...]:
    """The footprint's size over its slope's, in the middle of a typical cell."""
    units = np.eye(degrees.max() + 2)
    values, slopes = (
        np.asarray(chebyshev.chebval(0, c)) for c in (units, 2 * chebyshev.chebder(units))
    )
    sizes = np.linalg.norm(values[degrees].prod(axis=1) @ coefficients, axis=1)
    seen, lengths = sizes > 1e-3 * sizes.max(), []
    for axis, count in enumerate(cells):
        factors = np.where(np.arange(len(cells)) == axis, slopes[degrees], values[degrees])
        steepness = np.linalg.norm(factors.prod(axis=1) @ coefficients, axis=1)[seen] / sizes[seen]
        lengths.append(1 / max(float(np.median(steepness)), 1 / count))
    return tuple(lengths)


def _three(values: tuple[float, ...], filler: float) -> tuple:  # type: ignore[type-arg]
    return (filler,) * (3 - len(values)) + tuple(map(type(filler), values))


def _plain(values: Array, kind: type = np.float64) -> Array:
    """Numba would compile afresh for any other layout, or for an array that is read-only."""
    return np.array(values, kind, order="C")
