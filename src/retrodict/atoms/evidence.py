"""The evidence, by annealing from the prior to the posterior and back."""

import numpy as np
from scipy.special import gammainc, gammaln, logsumexp

from ..arrays import Array
from .chain import EXCESS, FLUX, MEAN_AMPLITUDE, MEAN_NUMBER, MISFIT, NUMBER, SCALE
from .compiled import AMPLITUDE
from .effort import effort_for
from .ensemble import Chain, held, on_cores, schedule_of, steady
from .sampler import Run

#: The noise scale's log-uniform prior spans this factor.
SCALE_RANGE = 1e4


def evidence(run: Run, seed: int) -> tuple[float, float]:
    """Its logarithm, and the error of that.

    Annealing holds the hyperparameters still, since they would lag. They are put back after.
    """
    sweeps = effort_for(run.target.table).evidence
    log_mean, error = _there_and_back(run, sweeps, np.random.default_rng([seed, 1]))
    target, gains = run.target, _hyperparameter_gains(run)
    fixed = target.log_normalisation - target.data.number * np.log(run.hyper[SCALE]) + log_mean
    return float(fixed - _log_mean_exp(gains)), error


def _there_and_back(run: Run, sweeps: int, rng: np.random.Generator) -> tuple[float, float]:
    """ln of the prior's mean of exp(-misfit), and its error.

    Cooling lags and so falls short, and warming overshoots by as much; the gap shows both.
    """
    target, rules, hyper = run.target, held(run.rules)._replace(gliding=0.05), run.hyper
    weight = 1 / hyper[SCALE] ** 2
    typical = (hyper[MEAN_NUMBER] + 1) * hyper[MEAN_AMPLITUDE] / target.amplitude_error
    baseline = np.sum(target.data.terms**2)
    hottest = min(0.03 / (weight * (typical**2 + target.size**2 + baseline)), 0.01)
    # Nothing changes fast while the likelihood is weak, so the steps start long.
    coolness = np.r_[0, hottest ** ((1 - np.linspace(0, 1, sweeps)) ** 1.3)]
    exactness = (
        np.linspace(0, 1, sweeps // (10 if target.table.is_dense else 3))[1:]
        if target.data.counts.size
        else np.empty(0)
    )
    path = np.concatenate([schedule_of(coolness, 0.0), schedule_of(1.0, exactness)])
    steps = np.diff(path, axis=0)

    def work(job: tuple[Chain, bool]) -> float:
        chain, is_cooling = job
        chain.run(
            target, rules, schedule_of(np.zeros(5), 0.0) if is_cooling else steady(sweeps // 20)
        )
        trace = chain.run(target, rules, path[:-1] if is_cooling else path[:0:-1].copy()).trace
        energies = trace[:: 1 if is_cooling else -1, [MISFIT, EXCESS]]
        return -weight * float(np.sum(steps[steps > 0] * energies[steps > 0]))

    jobs = [(_from_prior(run, stream), True) for stream in rng.spawn(len(run.chains))]
    jobs += [(chain.branch(hyper, rng.spawn(1)[0]), False) for chain in run.chains]
    cooled, warmed = np.split(np.array(on_cores(work, jobs)), 2)
    # Each side's exponential mean is hardly moved by a run that was trapped, or met an impossible
    # count. For the same reason, the scatter is that of the steadier side.
    low, high = _log_mean_exp(cooled), -_log_mean_exp(-warmed)
    if not np.isfinite(low):
        return high, float(np.ptp(warmed) + 1)
    scatter = 1.5 * min(side.var(ddof=1) for side in (cooled.clip(low - 1e6), warmed))
    lag = np.median(warmed) - np.median(cooled.clip(low - abs(high - low)))
    variance = max(scatter, lag) / len(jobs) + (max(high - low, 0) / 4) ** 2
    return (low + high) / 2, float(np.sqrt(variance))


def _from_prior(run: Run, rng: np.random.Generator) -> Chain:
    table, hyper = run.target.table, run.hyper
    atoms = rng.random((rng.poisson(hyper[MEAN_NUMBER]), 4)) * [*table.entries.shape, 1]
    draw = rng.laplace if run.rules.signed else rng.exponential
    atoms[:, AMPLITUDE] = draw(scale=hyper[MEAN_AMPLITUDE], size=len(atoms))
    return Chain(atoms, rng.normal(size=run.nuisance.shape[1:]), hyper, rng)


def _hyperparameter_gains(run: Run) -> Array:
    """For each draw, ln of the typical hyperparameters' conditional density over their prior's.

    That ratio's mean is the evidence at those values over the whole evidence.
    """
    trace, rules, hyper = run.trace.reshape(-1, run.trace.shape[-1]), run.rules, run.hyper
    number, gains = trace[:, NUMBER], np.zeros(len(trace))
    if rules.expected:
        mean, rate = hyper[MEAN_NUMBER], 1 + 1 / rules.expected
        gains += _log_gamma_density(number + 1, rate * mean) - np.log(mean / rules.expected)
        gains += mean / rules.expected
    low, high = rules.amplitudes
    if low < high:
        some = number > 0
        count, flux = number[some], trace[some, FLUX]
        within = (gammainc(count, flux / low) - gammainc(count, flux / high)).clip(1e-300)
        density = _log_gamma_density(count, flux / hyper[MEAN_AMPLITUDE]) - np.log(within)
        gains[some] += density + np.log(np.log(high / low))
    if rules.least_scale and hyper[SCALE] > rules.least_scale:
        density = _log_gamma_density(
            run.target.data.number / 2, trace[:, MISFIT] / hyper[SCALE] ** 2
        )
        gains += density + np.log(2 * np.log(SCALE_RANGE))
    return gains


def _log_gamma_density(shape: Array | float, x: Array | float) -> Array:
    """Of ln x."""
    return shape * np.log(x) - x - gammaln(shape)


def _log_mean_exp(values: Array) -> float:
    return float(logsumexp(values) - np.log(len(values)))
