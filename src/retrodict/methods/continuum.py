"""Maximum entropy for a one-dimensional signal behind a small, badly conditioned matrix."""

from dataclasses import dataclass, replace
from math import log, pi, sqrt

import numpy as np

from ..arrays import Array, as_real
from ..inference import Outcome
from ..inference.average import Average
from ..inference.detection import MARGIN
from ..inference.infer import refutes, scale_note
from ..inference.mixture import AveragedFit
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..priors import Entropy, GaussianPrior, Prior, SignedEntropy
from ..solvers import Problem, Solution
from .quadratic import Quadratic
from .reduction import Reduction, reduce

#: The width of the prior on ln of an unknown noise scale: four decades.
NOISE_RANGE = log(1e4)
# Beyond this ratio of the data's length to their errors, rounding swamps the prior.
_SHARPEST = 1e7
_MOST_ROUNDS = 8
# In nats: within one error.
_SETTLED = 0.5
# A plain fit with more free parameters a datum than this says little about the noise.
_CROWDED = 0.25


@dataclass(frozen=True)
class _Pass:
    """A fit with Gaussian errors that are taken as known."""

    reduction: Reduction
    average: Average
    #: The signal, and then the nuisance in units of its prior's deviation.
    unknowns: Array
    #: For counts: how far the Gaussian fit may be from their own optimum, in nats.
    drift: float = 0.0

    @property
    def good(self) -> float:
        return self.average.good + self.reduction.marginal.good


def continuum(
    matrix: Array,
    likelihood: Likelihood,
    *,
    nuisance: Array | None = None,
    nuisance_scale: Array | None = None,
    signed: bool = False,
    seed: int = 0,
) -> Outcome:
    """The flux in each cell, averaged by evidence over the kernel, alpha and the model.

    `matrix` is data x cells. The columns of `nuisance` are further terms, whose coefficients have
    Gaussian priors of mean zero and deviation `nuisance_scale`; `choices["baseline"]` gives them.
    """
    scales, extra = _nuisance(nuisance, nuisance_scale, len(matrix))
    cells = np.shape(matrix)[-1]
    joint = Problem(np.hstack([matrix, extra * scales]), likelihood, GaussianPrior(), "iterative")
    if joint.is_complex:
        raise ValueError("A continuum is real: give a SignedEntropy prior for complex signals.")
    noise = joint.likelihood
    prior = SignedEntropy(1.0) if signed else Entropy(1.0)
    scale, notes = 1.0, tuple[str, ...]()
    if isinstance(noise, GaussianNoise):
        found, scale, offset = _fit_gaussian(joint, cells, noise, prior)
        notes = (scale_note(scale),) if scale != 1 and not noise.fit_scale else ()
        prediction, noise = joint.predict(found.unknowns), noise.scaled(scale)
    elif isinstance(noise, PoissonNoise):
        found, prediction, offset = _fit_counts(joint, cells, noise, prior)
    else:
        raise ValueError("A continuum needs GaussianNoise or PoissonNoise.")

    average, marginal = found.average, found.reduction.marginal
    offset += noise.log_normalisation() + marginal.log_constant
    # This problem only describes the result. Nothing is solved with it.
    problem = Problem(matrix, likelihood, prior, "iterative").with_likelihood(noise)
    chi2, signal = 2 * noise.misfit(prediction), average.signal
    gap, converged = average.gap + found.drift, average.converged and found.drift < _SETTLED
    solution = Solution(
        problem, average.alpha, np.zeros(cells), np.zeros_like(prediction), signal, prediction,
        chi2, average.entropy, gap, converged, steps=0, iterations=0,
    )  # fmt: skip
    fit = AveragedFit(
        solution, seed, found.good, average.log_evidence + offset, lambda: average.members(seed)
    )
    choices: dict[str, str | float | tuple[float, ...]] = {"prior": prior.name}
    choices["width"] = average.width
    if nuisance is not None:
        choices["baseline"] = tuple((found.unknowns[cells:] * scales).tolist())
    return Outcome(
        fit,
        "mem",
        "evidence",
        average.path(marginal.beyond, offset),
        noise_scale=scale,
        detected=bool(average.log_evidence > MARGIN - marginal.data @ marginal.data / 2),
        choices=choices,
        notes=notes,
    )


def _nuisance(columns: Array | None, scales: Array | None, count: int) -> tuple[Array, Array]:
    if columns is None:
        return np.zeros(0), np.zeros((count, 0))
    columns = as_real(columns, "nuisance")
    if columns.ndim != 2 or len(columns) != count:
        raise ValueError(f"The nuisance has shape {columns.shape}, but {count} rows are needed.")
    sizes = as_real(np.nan if scales is None else scales, "nuisance scale").ravel()
    if len(sizes) not in (1, columns.shape[1]) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise ValueError("Each nuisance column needs a positive nuisance_scale.")
    return np.broadcast_to(sizes, columns.shape[1]), columns


def _fit(reduction: Reduction, prior: Prior) -> _Pass:
    marginal = reduction.marginal
    average = Average(marginal.forward, marginal.data, marginal.unit, prior)
    return _Pass(reduction, average, np.r_[average.signal, reduction.nuisance_for(average.signal)])


def _fit_gaussian(
    joint: Problem, cells: int, noise: GaussianNoise, prior: Prior
) -> tuple[_Pass, float, float]:
    """Also the factor on the errors, and what learning it adds to ln evidence."""
    given = reduce(joint.forward, cells, noise.data, noise.root_weight(noise.data))
    length = sqrt(given.data @ given.data + given.beyond)
    least = length / _SHARPEST or 1.0
    _, chi2, free = given.plain_fit(signed=not prior.is_positive)
    freedom = max(noise.count - free, 1.0)
    is_learned = noise.fit_scale
    if is_learned is None and refutes(chi2, freedom, noise.count):
        is_learned = True
    scale = max(sqrt(chi2 / freedom), least) if is_learned else 1.0
    if noise.fit_scale and free > _CROWDED * noise.count:
        # That fit took the noise for signal. From above, the scale falls to the right one.
        scale = max(scale, 0.1 * length / sqrt(noise.count))
    for remaining in range(_MOST_ROUNDS)[::-1]:
        found = _fit(given.scaled(scale), prior)
        chi2 = 2 * noise.misfit(joint.predict(found.unknowns))
        freedom = max(noise.count - found.good, 1.0)
        is_learned = is_learned or (is_learned is None and refutes(chi2, freedom, noise.count))
        if not is_learned:
            return found, scale, 0.0
        # ln scale has the deviation 1 / sqrt(2 freedom), so this is the evidence left to gain.
        better = max(sqrt(chi2 / freedom), least)
        gain = freedom * log(better / scale) ** 2
        if gain < 0.2 or not remaining:
            break
        scale = better
    return found, scale, min(gain, 0.2) + log(sqrt(pi / freedom) / NOISE_RANGE)


def _fit_counts(
    joint: Problem, cells: int, noise: PoissonNoise, prior: Prior
) -> tuple[_Pass, Array, float]:
    """Also the prediction, and what the true likelihood there adds to ln evidence."""
    quadratic = Quadratic.about_counts(noise)
    first = reduction = reduce(joint.forward, cells, quadratic.data, quadratic.root_weight)
    # Plain fits bring the expansion close cheaply, so that one survey is usually enough.
    is_rough = True
    for remaining in range(3 * _MOST_ROUNDS)[::-1]:
        if is_rough:
            unknowns, _, free = reduction.plain_fit(signed=not prior.is_positive)
            if free > _CROWDED * noise.count:
                is_rough = False
                continue
        else:
            found = _fit(reduction, prior)
            unknowns = found.unknowns
        prediction = joint.predict(unknowns)
        drift = quadratic.pull(prediction, reduction.directions) ** 2 / 2
        is_settled = drift < _SETTLED
        if not is_rough and (is_settled or not remaining):
            break
        is_rough = is_rough and not is_settled and remaining > _MOST_ROUNDS
        quadratic = quadratic.towards(prediction)
        reduction = first.reweighted(quadratic.data, quadratic.root_weight)
    possible = quadratic.possible(prediction)
    correction = quadratic.misfit(prediction) - noise.misfit(possible)
    return replace(found, drift=drift), possible, correction
