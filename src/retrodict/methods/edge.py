"""Signed entropy on the signal's derivatives, for photographs and filaments.

Each direction has a model of its own, which follows the local strength of that derivative. So an
edge is cheap to cross, and dear to roughen along its length.
"""

from dataclasses import dataclass, replace
from math import exp, log

import numpy as np

from ..arrays import Array, dot, map_on_cores
from ..inference import AlphaPath, DerivativeFit, Outcome
from ..inference.outcome import Choices
from ..inference.search import parabola
from ..operators.differences import pairs
from ..priors import SignedEntropy
from ..solvers import Problem, Solution, Splitting
from .flux import FluxBalance
from .glance import Glance
from .risk import Assessment
from .study import Candidate, Study


@dataclass(frozen=True)
class _Style:
    """model = (local mean square of the derivative + floor) ** power / 2, in the typical slope."""

    name: str
    #: Passes of a three-pixel box that make the mean; with none, the directions are pooled instead.
    passes: int
    floor: float
    power: float
    #: Deviations of the risk by which it must beat the natural style.
    burden: float = 0.0


_CRISP = _Style("crisp", 0, 0.15, 0.8, burden=2.0)
_NATURAL = _Style("natural", 1, 0.15, 0.85)
_QUIET = _Style("natural on a quiet ground", 1, 0.015, 0.85, burden=0.5)
_SOFT = _Style("soft", 3, 0.5, 0.65)
_STRIDE = log(2)
_MOST_STRIDES = 10
# Steps of the solver between updates of the model, and updates in a first and in a later fit.
_STEPS = 5
_COLD, _WARM = 8, 4
_MOST_UPDATES = 30
# The fit stops when its steps are under this many nats a datum.
_STILL = 1e-4
# The objective lies about this many last steps above its minimum.
_STEPS_LEFT = 20


@dataclass(frozen=True)
class _Trial:
    style: _Style
    place: float  # ln alpha
    states: tuple[Splitting, Splitting]  # for the data and for their twin
    assessment: Assessment


def edge(study: Study) -> Candidate:
    glance, options = study.patches.glance, study.options
    unit = _typical_slope(glance)
    floor = study.bound.offsets[0] if study.bound.positive else None
    trials: list[_Trial] = []

    def attempt(style: _Style, place: float, near: _Trial | None) -> _Trial:
        options.progress("Trying edges")
        if near is None:
            first = _start(glance, unit, exp(place), floor)
            states = first, first.branched(study.risk.twin)
        else:
            data, twin = (state.branched(typical=exp(place)) for state in near.states)
            states = data, twin

        def learn(index: int) -> None:
            _learn(states[index], glance, style, _WARM if near else _COLD, is_cold=near is None)

        list(map_on_cores(learn, 2, states[0].x.size))
        assessment = study.risk.of_twins(*(state.signal for state in states))
        trials.append(_Trial(style, place, states, assessment))
        return trials[-1]

    def descend(best: _Trial) -> _Trial:
        origin = best
        for stride in (-_STRIDE, _STRIDE) if isinstance(options.alpha, str) else ():
            for _ in range(_MOST_STRIDES):
                trial = attempt(best.style, best.place + stride, best)
                if not trial.assessment.beats(best.assessment, 0.5):
                    break
                best = trial
            if best is not origin:
                break
        return best

    # Fitted to photographs; it only says where the search begins.
    guess = 0.04 * (unit * glance.typical_weight**0.5) ** 0.4
    best = descend(attempt(_NATURAL, log(guess if isinstance(options.alpha, str) else options.alpha), None))  # fmt: skip
    for style in (_SOFT, _QUIET, _CRISP):
        trial = attempt(style, best.place, best)
        if trial.assessment.beats(best.assessment, style.burden):
            best = descend(trial)
            if style is _SOFT:
                break
    tried = sorted((t for t in trials if t.style is best.style), key=lambda t: -t.place)
    around = [t.assessment.risk for t in tried if abs(t.place - best.place) < 1.5 * _STRIDE]
    alpha = exp(best.place - _STRIDE * (parabola(*around)[0] if len(around) == 3 else 0))
    path = _path(tried)
    kept, style, assessment = best.states[0], best.style, best.assessment

    def finish() -> Outcome:
        options.progress("Solving for edges")
        whole = study.whole
        if study.is_sampled:
            state = _start(whole, unit, alpha, floor)
            _learn(state, whole, style, _COLD, is_cold=True)
        else:
            state = kept.branched(typical=alpha)
        fit = _settle(state, whole, style, options.max_iterations, options.seed)
        choices: Choices = {"prior": "signed entropy of derivatives", "edges": style.name}
        choices = {**choices, "slope": unit} | ({} if floor is None else {"offset": floor})
        rule = "restoration risk" if isinstance(options.alpha, str) else "fixed"
        return Outcome(fit, "edge", rule, path, choices=choices)

    return Candidate(assessment, style.name, f"The signal's edges are {style.name}.", finish)


def _typical_slope(glance: Glance) -> float:
    smooth, error = glance.smoothed(glance.psf_widths)
    axes = [axis for axis in range(-glance.ndim, 0) if smooth.shape[axis] > 1]
    squares = [np.mean(np.diff(smooth, axis=axis) ** 2) for axis in axes]
    return max(float(np.mean(squares or 0)) ** 0.5, 0.05 * float(np.median(error)))


def _start(glance: Glance, unit: float, alpha: float, floor: float | None) -> Splitting:
    start = glance.blur.extend(glance.smoothed(0.5 * glance.psf_widths)[0])
    terms = glance.response, glance.likelihood, glance.data_weight, glance.normal_power
    return Splitting(*terms, start, unit, alpha, floor)


def _learn(state: Splitting, glance: Glance, style: _Style, updates: int, *, is_cold: bool) -> None:
    balance = FluxBalance(glance, state.floor)
    for update in range(updates):
        # A high floor at first keeps the blurred start's edges from freezing in.
        floor = max(style.floor, 3 * 0.35**update * is_cold)
        slopes = state.differences.apply(state.x)
        _stiffen(state, slopes, _model(slopes, state, replace(style, floor=floor)))
        state.run(_STEPS)
        if balance.is_needed:
            state.fall = balance.raised(state.fall, state.response.apply(state.signal))


def _settle(
    state: Splitting, glance: Glance, style: _Style, limit: int, seed: int
) -> DerivativeFit:
    """Go on learning until the model is nearly still, then solve with it fixed."""
    likelihood, differences = glance.likelihood, state.differences
    still = _STILL * likelihood.count
    for _ in range(_MOST_UPDATES):
        if state.movement < 3 * still or state.steps >= limit:
            break
        _learn(state, glance, style, 1, is_cold=False)
    slopes = differences.apply(state.x)
    model = _model(slopes, state, style)
    while state.steps < limit:
        _stiffen(state, slopes, model)
        state.run(_STEPS)
        slopes = differences.apply(state.x)
        if state.movement < still:
            break

    alpha, signal = state.typical, state.signal
    ratio = slopes / (2 * model)
    slope, metric = _asinh(ratio), np.sqrt(1 + ratio**2)
    entropy = dot(2 * model, ratio**2 / (1 + metric) - ratio * slope)
    problem = Problem(glance.response, likelihood, SignedEntropy(1.0), "iterative")
    prediction = problem.predict(signal)
    solution = Solution(
        problem,
        alpha,
        np.zeros(()),
        np.zeros(()),
        signal,
        prediction,
        chi2=2 * likelihood.misfit(prediction),
        entropy=entropy,
        gap=_STEPS_LEFT * state.movement,
        converged=bool(state.movement < still),
        steps=state.steps,
        iterations=state.steps,
    )
    return DerivativeFit(solution, seed, state, alpha / (2 * model * metric), alpha * slope)


def _model(slopes: Array, state: Splitting, style: _Style) -> Array:
    energy = slopes * slopes
    if not style.passes:
        energy = energy.mean(axis=0, keepdims=True)
    grid = state.differences.grid
    for step in [*np.eye(len(grid), dtype=int)] * style.passes:
        total = energy.copy()
        for here, ahead in pairs(grid, step):
            total[here] += energy[ahead]
            total[ahead] += energy[here]
        energy = total
    energy /= 3 ** (len(grid) * style.passes)
    energy += style.floor
    np.log(energy, out=energy)
    energy *= style.power
    energy -= log(2)
    return np.broadcast_to(np.exp(energy, out=energy), slopes.shape)


def _stiffen(state: Splitting, slopes: Array, model: Array) -> None:
    """The parabola that touches -alpha S at the present slopes, and lies above it elsewhere."""
    size = abs(slopes)
    size += 0.02 * model  # asinh(x) / x has no value at zero
    stiffness = _asinh(size / (2 * model))
    stiffness *= state.typical
    stiffness /= size
    state.set_stiffness(stiffness)


def _asinh(x: Array) -> Array:
    """NumPy's own is five times slower."""
    y = x * x
    y += 1
    np.sqrt(y, out=y)
    y += abs(x)
    return np.copysign(np.log(y, out=y), x, out=y)


def _path(trials: list[_Trial]) -> AlphaPath:
    states = [trial.states[0] for trial in trials]
    chi2 = [2 * s.likelihood.misfit(s.response.apply(s.signal)) for s in states]
    unknown = np.full(len(trials), np.nan)
    risks = np.array([trial.assessment.risk for trial in trials])
    return AlphaPath(np.exp([t.place for t in trials]), np.array(chi2), unknown, unknown, risks)
