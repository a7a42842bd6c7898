"""From a survey of a prior's settings to the mean signal, and to members that carry its errors."""

from functools import cached_property

import numpy as np

from ..arrays import Array
from ..likelihoods import GaussianNoise
from ..operators import Matrix
from ..priors import Prior
from ..solvers import Problem, Solution, solve
from ..solvers.family import TOLERANCE
from .fit import Fit
from .outcome import AlphaPath, Outcome
from .survey import bump_model, survey

_WIDTH_RATIO = 1.5
_MEMBERS = 24
# Six steps with the mean and covariance of a unit Gaussian in the bump's three settings.
_STEPS = np.sqrt(3) * np.kron(np.eye(3), [[1], [-1]])


class Average:
    """For white data = forward (s / unit) + noise, under an entropy whose model is learned."""

    def __init__(self, forward: Array, data: Array, unit: float, prior: Prior) -> None:
        from scipy.special import logsumexp

        self._forward, self._data, self._unit, self._prior = forward, data, unit, prior
        self.widths = kernel_widths(forward.shape[1])
        self._rungs = survey(smoothed(forward, self.widths[:, None, None]), data, prior)
        evidence = np.array([rung.log_evidence for rung in self._rungs])
        #: Less the likelihood's normalisation.
        self.log_evidence = float(logsumexp(evidence))
        #: [rung, kernel]
        self._weights = np.exp(evidence - self.log_evidence)
        self._alphas = np.array([rung.quanta / unit for rung in self._rungs])

    @cached_property
    def signal(self) -> Array:
        hidden = np.array([rung.family.hidden for rung in self._rungs])
        fields = np.einsum("rk,rkc->kc", self._weights / self._alphas[:, None], hidden)
        signal = smoothed(fields, self.widths[:, None]).sum(axis=0)
        return signal.clip(0) if self._prior.is_positive else signal

    @property
    def alpha(self) -> float:
        return float(np.exp(self._weights.sum(axis=1) @ np.log(self._alphas)))

    @property
    def width(self) -> float:
        return float(self._weights.sum(axis=0) @ self.widths)

    @property
    def good(self) -> float:
        return float(np.sum(self._weights * [rung.good for rung in self._rungs]))

    @property
    def gap(self) -> float:
        return float(np.sum(self._weights * [rung.family.gap for rung in self._rungs]))

    @property
    def converged(self) -> bool:
        return self.gap <= 2 * TOLERANCE

    @property
    def entropy(self) -> float:
        return float(self._weights.sum(axis=1) @ self.path(0, 0).entropy)

    def path(self, chi2_beyond: float, log_constant: float) -> AlphaPath:
        """At each alpha, the means over the kernels; and ln evidence, with alpha's own prior."""
        from scipy.special import logsumexp

        rows = []
        for alpha, rung in zip(self._alphas, self._rungs, strict=True):
            evidence = logsumexp(rung.log_evidence)
            if np.isfinite(evidence):
                share, u = np.exp(rung.log_evidence - evidence), rung.family.multiplier
                chi2, peak = share @ np.vecdot(u, u), share @ rung.family.peak
                entropy, good = (peak + chi2 / 2) / alpha, share @ rung.good
                rows.append((alpha, chi2 + chi2_beyond, entropy, good, evidence + log_constant))
        return AlphaPath(*np.transpose(rows))

    def members(self, seed: int) -> list[tuple[float, Outcome]]:
        """Fits of equal weight, spread over the kernels, alphas and bumps that the data allow."""
        cells, likelihood = self._forward.shape[1], GaussianNoise(self._data, 1)
        response = Matrix(self._forward / self._unit)
        places = np.searchsorted(self._weights.cumsum(), (np.arange(_MEMBERS) + 0.5) / _MEMBERS)
        problems: dict[int, Problem] = {}
        members = []
        for index, place in enumerate(places):
            row, column = divmod(int(place), len(self.widths))
            if column not in problems:
                kernel = Matrix(smoothed(np.eye(cells), self.widths[column]).clip(0))
                prior = type(self._prior)(1.0, kernel)
                problems[column] = Problem(response, likelihood, prior, "dense")
            rung, alpha = self._rungs[row], self._alphas[row]
            step = np.linalg.cholesky(rung.bump_covariance[column]) @ _STEPS[index % len(_STEPS)]
            model, _ = bump_model(rung.bump[column] + step, cells)
            problem = problems[column].with_model(self._unit * model)
            slope, u = rung.family.slope[column], rung.family.multiplier[column]
            hidden = rung.family.hidden[column] / alpha
            start = Solution.guessed(problems[column], alpha, slope, u, hidden)
            solution = solve(problem, alpha, start, TOLERANCE)
            members.append((1 / _MEMBERS, Outcome(Fit(solution, seed), "mem", "evidence")))
        return members


def kernel_widths(cells: int) -> Array:
    """Standard deviations in cells: none, and then from half a cell to an eighth of them all."""
    return np.r_[0, np.exp(np.arange(np.log(0.5), np.log(cells / 8), np.log(_WIDTH_RATIO)))]


def smoothed(values: Array, width: Array | float) -> Array:
    """Along the last axis, by a Gaussian that is reflected at the ends and so keeps the flux."""
    from scipy.fft import dct, idct, rfft

    cells = values.shape[-1]
    distance = cells - abs(np.arange(2 * cells) - cells)
    transfer = rfft(np.exp(-((distance / np.maximum(width, 0.01)) ** 2) / 2)).real[..., :cells]
    return np.asarray(idct(dct(values) * (transfer / transfer[..., :1])))
