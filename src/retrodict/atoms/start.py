"""Bringing chains onto the posterior: annealing, and settling the noise's scale."""

from dataclasses import dataclass, replace
from functools import partial
from math import prod

import numpy as np

from ..arrays import Array
from ..inference.infer import overdispersion, refutes, scale_note
from ..likelihoods import PoissonNoise
from .chain import KEPT, MISFIT
from .compiled import AMPLITUDE, Rules
from .effort import Effort
from .ensemble import Chain, Stretch, held, on_cores, schedule_of, steady
from .model import Model
from .target import Target, prepare

_TOO_FINE = "The errors were raised to a millionth of the signal, below which rounding shows."
# Errors that are this many times too large are taken as meant.
_MEANT = 30
_ATTEMPTS = 3
# The moves a visit, and the share that glide. In images atoms overlap less, and glides cost more.
_CURVE_MOVES, _IMAGE_MOVES = (24, 0.2), (16, 0.06)


@dataclass(frozen=True)
class Start:
    model: Model
    target: Target
    rules: Rules
    chains: list[Chain]
    unit: float = 1.0
    notes: tuple[str, ...] = ()

    def run(self, sweeps: int, samples: int = 0, exactness: float = 1.0) -> list[Stretch]:
        """`samples` is about how many each chain keeps."""
        schedule = steady(sweeps, exactness)
        return on_cores(lambda c: c.run(self.target, self.rules, schedule, samples), self.chains)


def settled(
    model: Model, target: Target, streams: list[np.random.Generator], effort: Effort
) -> Start:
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
) -> Start:
    """Annealed afresh, with errors `unit` times as large, or as large as rounding demands."""
    notes = (_TOO_FINE,) if unit < target.least_scale and not is_free else ()
    unit = max(unit, target.least_scale)
    if unit != 1:
        model = replace(model, likelihood=model.likelihood.scaled(unit))
        target = prepare(model)
    return replace(_annealed(model, target, streams, effort, is_free), unit=unit, notes=notes)


def _better_scale(start: Start, effort: Effort) -> float:
    """The factor on the errors that the best chain's misfit asks for."""
    misfit = np.median(_traces(start, effort.anneal // 4)[..., MISFIT], axis=1).min()
    return max(float(np.sqrt(2 * misfit / start.target.data.number)), start.target.least_scale)


def _first_scale(target: Target) -> float:
    """From the data that no atom can fit, if there are any; else it is low, and will rise."""
    spare = target.data.number - len(target.data.values)
    if not target.table.is_dense:  # the task has measured it
        return 1.0
    return float(np.sqrt(target.data.remainder / spare)) if spare > 2 else target.size / 1000


def _for_counts(start: Start, effort: Effort) -> Start:
    """Centre the Gaussian stand-in on the fit, then take up the exact likelihood."""
    model, sweeps = start.model, effort.anneal // 8
    for exactness in (0.0, 0.0, 1.0):
        residual = np.mean([one.mean_residual for one in start.run(sweeps, 0, exactness)], axis=0)
        guess = start.target.prediction(residual)
        start = replace(start, target=prepare(model, guess))

    assert isinstance(model.likelihood, PoissonNoise)
    scale = overdispersion(model.likelihood, guess.reshape(model.footprints.shape))
    if scale != 1:
        model = replace(model, likelihood=model.likelihood.scaled(scale))
        start = Start(
            model, prepare(model, guess), start.rules, start.chains, scale, (scale_note(scale),)
        )

    # Fewer moves between checks, until most visits pass them.
    while _traces(start, sweeps)[..., KEPT].mean() < 0.5 and start.rules.moves > 3:
        start = replace(start, rules=start.rules._replace(moves=start.rules.moves // 2))
    return start


def _annealed(
    model: Model, target: Target, streams: list[np.random.Generator], effort: Effort, is_free: bool
) -> Start:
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

    def anneal(
        rng: np.random.Generator, onto: Target, number: float, amplitude: float, worst: float
    ) -> tuple[Chain, float]:
        """Also its misfit. A chain that falls behind freezes for good, and is begun again."""
        for attempt in range(_ATTEMPTS):
            hyper = np.array([number / 2**attempt, amplitude, 1.0])
            chain = Chain(np.empty((0, 4)), np.zeros(len(onto.data.starts) - 1), hyper, rng)
            misfit = chain.run(onto, held(rules), schedule).trace[-1, MISFIT]
            if misfit < worst:
                break
        return chain, misfit

    stingy = partial(anneal, onto=target, number=number / 10, amplitude=amplitude)
    first = sorted(on_cores(partial(stingy, worst=np.inf), streams[::2]), key=lambda one: one[1])
    usual = target.data.number / 2
    worst = first[0][1] + (10 + 4 * np.sqrt(usual)) * max(first[0][1] / usual, 1)
    few = [c if misfit < worst else stingy(c.rng, worst=worst)[0] for c, misfit in first]
    found = np.concatenate([chain.atoms[:, AMPLITUDE] for chain in few])
    number = model.mean_atoms or len(found) / len(few) + 1
    if len(found) and not model.mean_amplitude:
        amplitude = float(np.clip(abs(found).mean(), *target.amplitudes))
    # A free background would sink, and be carpeted with atoms that take an age to clear.
    onto = target.holding(few[0].nuisance)
    many = on_cores(
        lambda rng: anneal(rng, onto, 2 * number + 8, amplitude, worst)[0], streams[1::2]
    )
    for chain in many:
        chain.nuisance = few[0].nuisance.copy()
    for chain in few + many:
        chain.hyper[:] = number, amplitude, 1.0
    return Start(model, target, rules, few + many)


def _traces(start: Start, sweeps: int) -> Array:
    return np.array([one.trace for one in start.run(sweeps)])
