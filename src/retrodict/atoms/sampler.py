"""Running chains until they agree."""

from dataclasses import dataclass

import numpy as np

from .. import memory
from ..arrays import Array, dot
from ..likelihoods import PoissonNoise
from .chain import EXCESS, MISFIT, NUMBER, SCALE
from .compiled import Rules
from .diagnostics import agreement
from .effort import Effort, effort_for
from .ensemble import Chain, Stretch
from .model import Model
from .start import Start, settled
from .target import Target, prepare

#: Chains have converged when R-hat is under this, with so many effective samples.
AGREED, ENOUGH = 1.05, 100
# Where sweeps are cheap they go on to this many, which settle a probability to within 0.01.
_WANTED = 4000
# Not one a core, or a seed would give each machine an answer of its own.
_CHAINS = 4
# In bytes, for each chain; and for each atom that is kept, while the catalogue is made.
_A_DATUM, _A_DRAW, _AN_ATOM = 60, 250, 400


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
    #: [chain, draw]: the places in `samples` of each chain's own.
    by_chain: Array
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
    chains = chains or _CHAINS
    needed = chains * (_A_DATUM * len(target.data.values) + _A_DRAW * (draws or effort.ample))
    memory.require(needed, f"running {chains} chains", "ask for fewer chains or draws")
    streams = np.random.default_rng(seed).spawn(chains)
    start = settled(model, target, streams, effort)
    target, rules, members = start.target, start.rules, start.chains
    atoms = len(members[0].atoms)
    memory.require(
        _AN_ATOM * atoms * effort.kept, f"sampling {atoms} atoms", "fit a part at a time"
    )

    start.run(effort.anneal // 2)
    kept = -(-effort.kept // len(members))
    rounds = _until_agreed(start, effort, kept) if draws is None else [start.run(draws, kept)]
    trace = _joined(rounds)
    rhat, effective, least = _judged(trace)
    converged = rhat < AGREED and least >= ENOUGH
    samples, nuisance, by_chain = _evenly(rounds, effort.kept)
    every = [one for each in rounds for one in each]
    residual = np.average([s.mean_residual for s in every], 0, [len(s.trace) for s in every])
    prediction, likelihood = target.prediction(residual), start.model.likelihood
    chi2 = (dot(residual, residual) + target.data.remainder) / np.median(trace[..., SCALE]) ** 2
    if isinstance(likelihood, PoissonNoise):
        chi2 = 2 * likelihood.misfit(prediction.reshape(likelihood.data.shape))
    return Run(
        *(start.model, target, rules, members, trace, samples, nuisance, by_chain),
        *(prediction, float(chi2), start.unit, rhat, effective, converged, start.notes),
    )


def _until_agreed(start: Start, effort: Effort, kept: int) -> list[list[Stretch]]:
    rounds = [start.run(effort.first // 3, kept)]
    done, sweeps = effort.first // 3, effort.first - effort.first // 3
    while True:
        rounds.append(start.run(sweeps, kept))
        done += sweeps
        rhat, effective, least = _judged(_joined(rounds))
        # Early draws that have not forgotten the start are worth less than none.
        while (
            rhat >= AGREED
            and len(rounds) > 1
            and (later := _judged(_joined(rounds[1:])))[2] > least
        ):
            rounds, (rhat, effective, least) = rounds[1:], later
        converged = rhat < AGREED and least >= ENOUGH
        if done >= effort.most or (converged and (effective >= _WANTED or done >= effort.ample)):
            return rounds
        sweeps = done // 2
        if converged:
            sweeps = max(int(min(1.1 * _WANTED / effective * done, effort.ample)) - done, 100)


def _joined(rounds: list[list[Stretch]]) -> Array:
    return np.concatenate([[one.trace for one in each] for each in rounds], axis=1)


def _judged(trace: Array) -> tuple[float, float, float]:
    """The worst R-hat, the effective samples of the number of atoms, and the fewest of anything."""
    # The logarithm tames the misfit's tail under weak data.
    misfit = np.log1p(abs(trace[..., MISFIT] + trace[..., EXCESS]).clip(max=1e300))
    rhats, sizes = zip(agreement(trace[..., NUMBER]), agreement(misfit), strict=True)
    return max(rhats), sizes[0], min(sizes)


def _evenly(rounds: list[list[Stretch]], count: int) -> tuple[list[Array], Array, Array]:
    """Samples from each stretch, in proportion to its length."""
    every = [one for each in rounds for one in each]
    total, samples, nuisance = sum(len(one.trace) for one in every), [], []
    for one in every:
        share = min(-(-count * len(one.trace) // total), len(one.samples))
        picks = np.linspace(len(one.samples) - 1, 0, share, endpoint=False).astype(int)[::-1]
        samples += [one.samples[pick] for pick in picks]
        nuisance.append(one.nuisance[picks])
    chains = np.repeat(np.arange(len(every)) % len(rounds[0]), [*map(len, nuisance)])
    by_chain = np.argsort(chains, kind="stable").reshape(len(rounds[0]), -1)
    return samples, np.concatenate(nuisance), by_chain
