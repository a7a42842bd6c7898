"""Annealing chains onto the posterior, and running them until they agree."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from ..arrays import Array, cores, dot
from ..inference.infer import overdispersion, refutes, scale_note
from ..likelihoods import PoissonNoise
from .chain import EXCESS, KEPT, MISFIT, NUMBER, SCALE
from .compiled import AMPLITUDE, Rules
from .diagnostics import agreement
from .effort import Effort, effort_for
from .ensemble import Chain, Stretch, held, on_cores, schedule_of, steady
from .model import Model
from .target import Target, prepare

#: Chains have converged when R-hat is under this, with so many effective samples.
AGREED, ENOUGH = 1.05, 100
# Where sweeps are cheap they go on to this many, which settle a probability to within 0.01.
_WANTED = 4000
_APART = 1.2
_TOO_FINE = "The errors were raised to a millionth of the signal, below which rounding shows."
# Errors that are this many times too large are taken as meant.
_MEANT = 30
# The moves a visit, and the share that glide. In images atoms overlap less, and glides cost more.
_CURVE_MOVES, _IMAGE_MOVES = (24, 0.2), (16, 0.06)


@dataclass(frozen=True)
class Run:
    """The chains' record. Atoms are in the compiled code's form."""

    model: Model
    target: Target
    rules: Rules
    chains: list[Chain]
    #: [chain, sweep, column]
    trace: Array
    samples: list[Array]
    #: [sample, term], in the prior's deviations from its mean.
    nuisance: Array
    #: The mean response, and its misfit.
    prediction: Array
    chi2: float
    #: The factor on the errors that the model had, beyond the scale in the trace.
    unit: float
    rhat: float
    effective: float
    converged: bool
    notes: tuple[str, ...]

    @property
    def hyper(self) -> Array:
        """Typical values of the hyperparameters."""
        return np.median(self.trace[..., : SCALE + 1], axis=(0, 1))


def sample(
    model: Model,
    seed: int = 0,
    chains: int | None = None,
    draws: int | None = None,
    *,
    is_pilot: bool = False,
) -> Run:
    """`draws` fixes each chain's length. A pilot is short, and need not converge."""
    if chains is not None and chains < 2:
        raise ValueError(f"At least 2 chains are needed to judge convergence, not {chains}.")
    if draws is not None and draws < 10:
        raise ValueError(f"Each chain needs at least 10 draws, not {draws}.")
    target = prepare(model)
    effort = effort_for(target.table)
    if is_pilot:
        chains, draws = 2, effort.first // 4
    streams = np.random.default_rng(seed).spawn(chains or min(max(cores(), 4), 16))
    start = _settled(model, target, streams, effort)
    target, rules, members = start.target, start.rules, start.chains

    rounds: list[list[Stretch]] = []
    sweeps = draws or effort.first
    while True:
        kept = -(-effort.kept // len(members))
        run = partial(Chain.run, target=target, rules=rules, schedule=steady(sweeps), samples=kept)
        rounds.append(on_cores(run, members))
        trace = np.concatenate([[one.trace for one in each] for each in rounds], axis=1)
        rhat, effective, least = _judged(trace)
        converged, length = rhat < AGREED and least >= ENOUGH, trace.shape[1]
        is_ample = effective >= _WANTED or length >= effort.ample
        if draws or (converged and is_ample) or length >= effort.most:
            break
        if converged:
            sweeps = max(int(min(1.1 * _WANTED / effective * length, effort.ample)) - length, 100)
        elif rhat < _APART:
            sweeps = length // 2
        else:  # the early draws are the likeliest to be at fault
            sweeps, rounds = 2 * length, []

    samples, nuisance = _evenly(rounds, effort.kept)
    every = [one for each in rounds for one in each]
    residual = np.average([s.mean_residual for s in every], 0, [len(s.trace) for s in every])
    prediction, likelihood = target.prediction(residual), start.model.likelihood
    chi2 = (dot(residual, residual) + target.data.remainder) / np.median(trace[..., SCALE]) ** 2
    if isinstance(likelihood, PoissonNoise):
        chi2 = 2 * likelihood.misfit(prediction.reshape(likelihood.data.shape))
    return Run(
        *(start.model, target, rules, members, trace, samples, nuisance),
        *(prediction, float(chi2), start.unit, rhat, effective, converged, start.notes),
    )


@dataclass(frozen=True)
class _Start:
    model: Model
    target: Target
    rules: Rules
    chains: list[Chain]
    unit: float = 1.0
    notes: tuple[str, ...] = ()


def _settled(
    model: Model, target: Target, streams: list[np.random.Generator], effort: Effort
) -> _Start:
    """Chains on the posterior, with the noise's scale settled."""
    if isinstance(model.likelihood, PoissonNoise):
        return _for_counts(_annealed(model, target, streams, effort, False), effort)
    likelihood = model.likelihood
    is_free = bool(likelihood.fit_scale) and target.least_scale > 0
    given = _rescaled(
        model, target, _first_scale(target) if is_free else 1, streams, effort, is_free
    )
    factor = _better_scale(given, effort)
    chi2 = likelihood.count * factor**2
    is_refuted = likelihood.fit_scale is None and refutes(chi2, likelihood.count, likelihood.count)
    if not (is_free or is_refuted):
        return given
    start = given
    for _ in range(6):
        if start.rules.least_scale and 0.7 < factor < 1.4:
            break
        if not is_free and start.unit * factor < 1 / _MEANT:
            return given
        start = _rescaled(model, target, start.unit * factor, streams, effort, True)
        factor = _better_scale(start, effort)
    return start if is_free else replace(start, notes=(scale_note(start.unit * factor),))


def _rescaled(
    model: Model,
    target: Target,
    unit: float,
    streams: list[np.random.Generator],
    effort: Effort,
    is_free: bool,
) -> _Start:
    """Annealed afresh, with errors `unit` times as large, or as large as rounding demands."""
    notes = (_TOO_FINE,) if unit < target.least_scale and not is_free else ()
    unit = max(unit, target.least_scale)
    if unit != 1:
        model = replace(model, likelihood=model.likelihood.scaled(unit))
        target = prepare(model)
    return replace(_annealed(model, target, streams, effort, is_free), unit=unit, notes=notes)


def _better_scale(start: _Start, effort: Effort) -> float:
    """The factor on the errors that the best chain's misfit asks for."""
    misfit = np.median(_warm(start, effort.anneal // 4)[..., MISFIT], axis=1).min()
    return max(float(np.sqrt(2 * misfit / start.target.data.number)), start.target.least_scale)


def _first_scale(target: Target) -> float:
    """From the data that no atom can fit, if there are any; else it is low, and will rise."""
    spare = target.data.number - len(target.data.values)
    if not target.table.is_dense:  # the task has measured it
        return 1.0
    return float(np.sqrt(target.data.remainder / spare)) if spare > 2 else target.size / 1000


def _for_counts(start: _Start, effort: Effort) -> _Start:
    """Centre the Gaussian stand-in on the fit, then take up the exact likelihood."""
    model, sweeps = start.model, effort.anneal // 8
    for exactness in (0.0, 0.0, 1.0):
        run = partial(
            Chain.run, target=start.target, rules=start.rules, schedule=steady(sweeps, exactness)
        )
        residual = np.mean([one.mean_residual for one in on_cores(run, start.chains)], axis=0)
        guess = start.target.prediction(residual)
        start = replace(start, target=prepare(model, guess))

    assert isinstance(model.likelihood, PoissonNoise)
    scale = overdispersion(model.likelihood, guess.reshape(model.footprints.shape))
    if scale != 1:
        model = replace(model, likelihood=model.likelihood.scaled(scale))
        start = _Start(
            model, prepare(model, guess), start.rules, start.chains, scale, (scale_note(scale),)
        )

    # Fewer moves between checks, until most visits pass them.
    while _warm(start, sweeps)[..., KEPT].mean() < 0.5 and start.rules.moves > 3:
        start = replace(start, rules=start.rules._replace(moves=start.rules.moves // 2))
    return start


def _annealed(
    model: Model, target: Target, streams: list[np.random.Generator], effort: Effort, is_free: bool
) -> _Start:
    """Half the chains cool under a prior that stints atoms, and half under one that lavishes them.

    Annealing alone would forget where each began, and lead all into the same trap.
    """
    table = target.table
    lengths = np.array(table.entries.shape) / table.resolution
    expected = max(3.0, prod(lengths[table.first_axis :] / 4))
    rules = Rules(
        bool(model.signed),
        0.0 if model.mean_atoms else float(expected),
        (0.0, 0.0)
        if model.mean_amplitude
        else (float(target.amplitudes[0]), float(target.amplitudes[1])),
        target.least_scale if is_free else 0.0,
        *(_CURVE_MOVES if table.is_dense or table.first_axis == 2 else _IMAGE_MOVES),
    )
    number = model.mean_atoms or expected
    amplitude = model.mean_amplitude or target.amplitude_error * max(target.size / 2, 5)
    hottest = min((target.amplitude_error / amplitude) ** 2, number / max(target.size, 1) ** 2, 0.1)
    schedule = schedule_of(np.geomspace(hottest, 1, effort.anneal), 0.0)

    def anneal(rng: np.random.Generator, number: float, amplitude: float) -> Chain:
        hyper = np.array([number, amplitude, 1.0])
        chain = Chain(np.empty((0, 4)), np.zeros(len(model.nuisance.means)), hyper, rng)
        chain.run(target, held(rules), schedule)
        return chain

    few = on_cores(lambda rng: anneal(rng, number / 10, amplitude), streams[::2])
    found = np.concatenate([chain.atoms[:, AMPLITUDE] for chain in few])
    number = model.mean_atoms or len(found) / len(few) + 1
    if len(found) and not model.mean_amplitude:
        amplitude = float(np.clip(abs(found).mean(), *target.amplitudes))
    many = on_cores(lambda rng: anneal(rng, 4 * number, amplitude), streams[1::2])
    for chain in few + many:
        chain.hyper[:] = number, amplitude, 1.0
    return _Start(model, target, rules, few + many)


def _warm(start: _Start, sweeps: int) -> Array:
    run = partial(Chain.run, target=start.target, rules=start.rules, schedule=steady(sweeps))
    return np.array([one.trace for one in on_cores(run, start.chains)])


def _judged(trace: Array) -> tuple[float, float, float]:
    """The worst R-hat, the effective samples of the number of atoms, and the fewest of anything."""
    # Ranks would do as well; the logarithm is enough to tame the misfit's tail under weak data.
    misfit = np.log1p(abs(trace[..., MISFIT] + trace[..., EXCESS]).clip(max=1e300))
    rhats, sizes = zip(agreement(trace[..., NUMBER]), agreement(misfit), strict=True)
    return max(rhats), sizes[0], min(sizes)


def _evenly(rounds: list[list[Stretch]], count: int) -> tuple[list[Array], Array]:
    """Samples from each stretch, in proportion to its length."""
    every = [one for each in rounds for one in each]
    total, samples, nuisance = sum(len(one.trace) for one in every), [], []
    for one in every:
        share = min(-(-count * len(one.trace) // total), len(one.samples))
        picks = np.linspace(len(one.samples) - 1, 0, share, endpoint=False).astype(int)[::-1]
        samples += [one.samples[pick] for pick in picks]
        nuisance.append(one.nuisance[picks])
    return samples, np.concatenate(nuisance)
