"""Each group's noise scale, and the outliers, from the residuals of pilot fits."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...inference.infer import refutes
from ...likelihoods import GaussianNoise
from ...methods import Options
from ...methods.compact import Span, View
from ...methods.compact.blobs import Trial
from ...methods.compact.width import first_trial, with_best_width
from .rows import Sampled

_MOST_ROUNDS = 10
# The weights have settled when the evidence that a change could gain is under this many nats, and
# this many a datum.
_SETTLED, _SETTLED_A_DATUM = 1.0, 0.002
# Noise alone gives an outlier once in this many data sets.
_RARITY = 1000
# Each group's scale is drawn towards the typical one, as if by this many data.
_INERTIA = 4.0
# Errors are never made smaller than this share of those given, or of a first guess.
_LEAST_SCALE, _LEAST_OF_GUESS = 0.1, 1e-4


@dataclass(frozen=True)
class Policy:
    fit_scale: bool = True
    outliers: bool = True
    #: Whether the errors are only a first guess.
    is_guess: bool = False


@dataclass(frozen=True)
class Weights:
    #: One for each group, and a last that stays at 1 for rows in none.
    scales: Array
    is_outlier: Array
    #: Each row's, with its scale.
    deviation: Array


@dataclass(frozen=True)
class Calibration:
    weights: Weights
    view: View
    #: From values for the rows to data for the view.
    compressed: Callable[[Array], Array]
    pilot: Trial | None


def calibrate(
    rows: Sampled,
    span: Span,
    groups: int,
    policy: Policy,
    options: Options,
    rounds: int = _MOST_ROUNDS,
) -> Calibration:
    suspects = rows.suspects() & (rows.group >= 0) & policy.outliers
    weights = Weights(np.ones(groups + 1), suspects, rows.deviation(None))
    pilot, change, count = None, np.inf, rows.observed.size
    for _ in range(rounds):
        options.progress("Checking the errors")
        view, compressed = span.view(_noise(rows, weights))
        if not (view.shows_a_source or rows.select(~weights.is_outlier).shows_light):
            pilot = None
        elif pilot is None or change > 1:
            pilot = with_best_width(first_trial(view, options), options)
        else:
            pilot = pilot.lesson().applied(view)
            pilot = with_best_width(pilot, options) if change > 0.3**2 else pilot
        found = Calibration(weights, view, compressed, pilot)
        weights = _reweighted(rows, span, found, policy)
        change = float(np.mean(np.log(weights.deviation / found.weights.deviation) ** 2))
        moved = np.count_nonzero(weights.is_outlier != found.weights.is_outlier)
        if change < _SETTLED / count + _SETTLED_A_DATUM and moved <= 1e-4 * count:
            break
    return found


def _noise(rows: Sampled, weights: Weights) -> GaussianNoise:
    shape = rows.observed.shape
    sigma, mask = (np.broadcast_to(a, shape) for a in (weights.deviation, weights.is_outlier))
    return GaussianNoise(rows.observed, sigma, mask=mask, fit_scale=False)


def _reweighted(rows: Sampled, span: Span, last: Calibration, policy: Policy) -> Weights:
    observed, scales, parts = rows.observed, last.weights.scales, rows.observed.ndim
    prediction = span.response.apply(last.pilot.signal) if last.pilot else np.zeros(observed.shape)
    deviation = rows.deviation(prediction if last.pilot else None)
    is_outlier = np.zeros(len(deviation), bool)
    if policy.outliers:
        is_outlier = _outliers(rows, rows.squares(prediction), scales, policy)
    if policy.fit_scale or policy.is_guess:
        # Pearson's chi², unlike the deviance, has the same mean however few the counts are.
        squares = _by_row(((observed - prediction) / deviation) ** 2)
        counted = ~is_outlier & (rows.group >= 0)
        if rows.is_counts:
            counted &= prediction > deviation
        freedom = parts - _leverage(span, last)
        chi2, freedom = (
            np.bincount(rows.group[counted], terms[counted], len(scales) - 1)
            for terms in (squares, freedom)
        )
        least = 1 if rows.is_counts else _LEAST_OF_GUESS if policy.is_guess else _LEAST_SCALE
        scales = np.r_[_scales(chi2, freedom.clip(0), scales[:-1], policy).clip(least), 1]
    return Weights(scales, is_outlier, deviation * scales[rows.group])


def _outliers(rows: Sampled, squares: Array, scales: Array, policy: Policy) -> Array:
    from scipy.ndimage import median
    from scipy.special import chdtri

    parts, sizes = rows.observed.ndim, np.bincount(rows.group + 1, minlength=len(scales))[1:]
    own = np.array(median(squares, rows.group + 1, 1 + np.arange(len(sizes))))
    variance = np.where(sizes >= 6, np.maximum(own, np.median(squares)), np.median(squares))
    variance = np.maximum(
        variance / chdtri(parts, 0.5), 0 if policy.is_guess else np.minimum(scales[:-1], 1) ** 2
    )
    limit = chdtri(parts, 1 / (_RARITY * len(squares)))
    return np.asarray(squares > limit * np.r_[variance, np.inf][rows.group])


def _leverage(span: Span, last: Calibration) -> Array:
    """Each row's share of G, by how far the fit follows random changes in the data."""
    shape, weights = span.response.output_shape, last.weights
    if last.pilot is None:
        return np.zeros(shape[-1])
    system, basis, rng = last.pilot.fit.system, last.pilot.basis, np.random.default_rng(0)
    total, count = np.zeros(shape), int(np.clip(3000 // shape[-1], 1, 8))
    for _ in range(count):
        signs = (2.0 * rng.integers(0, 2, shape) - 1) * ~weights.is_outlier
        probe = system.root_weight * last.compressed(signs * weights.deviation)
        moved = basis.apply(system.variance * system.to_hidden(system.solve_probe(probe)))
        total += signs * span.response.apply(moved) / weights.deviation
    return _by_row(total) / count


def _scales(chi2: Array, freedom: Array, last: Array, policy: Policy) -> Array:
    """Given errors stand until the data refute them, and share one scale until groups differ."""
    from scipy.special import chdtri

    is_tested = freedom >= 1
    if not (is_tested.any() and chi2.any()):
        return last
    total, variance = freedom.sum(), chi2.sum() / freedom.sum()
    spread = np.sum((chi2 - variance * freedom)[is_tested] ** 2 / freedom[is_tested])
    # A step once taken is kept on weaker evidence, or the rounds could go to and fro.
    chance = 0.05 if np.ptp(last) else 0.002
    if is_tested.sum() > 1 and spread > 2 * variance**2 * chdtri(is_tested.sum() - 1, chance):
        typical = np.median(chi2[is_tested] / freedom[is_tested])
        return np.asarray(np.sqrt((chi2 + _INERTIA * typical) / (freedom + _INERTIA)))
    is_free = policy.is_guess or refutes(chi2.sum(), total, total if last[0] == 1 else total / 2)
    return np.full(len(last), np.sqrt(variance) if is_free else 1.0)


def _by_row(values: Array) -> Array:
    return np.asarray(np.atleast_2d(values).sum(axis=0))
