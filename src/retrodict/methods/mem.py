"""Maximum entropy, with the correlation kernel, the floor and alpha chosen by the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import exp, log

import numpy as np

from ..arrays import Array
from ..inference import AlphaPath, Fit, Outcome, infer
from ..inference.infer import RULES, stiffest
from ..inference.outcome import Choices
from ..inference.search import Walk
from ..priors import Entropy, SignedEntropy
from ..solvers import Problem, Solution, default_tolerance, solve
from .flat import Flat
from .flux import with_flux_kept
from .glance import Glance
from .model import BroadModel
from .options import Options
from .smoothing import gaussian_transfer
from .study import Candidate, Study
from .tuning import Tuning

# Kernel widths to try, in units of the PSF's.
_WIDTHS = (0.0, 0.4, 0.75, 1.3, 2.2, 4.0, 7.0)
# Iterations that one fit may take during the search. Slower ones are far too loosely regularised.
_SEARCH_EFFORT = 400
# In a large volume the last few tenths of a decibel would take several times as long as the rest.
_VOLUME_EFFORT = 120
# Nats a datum from the optimum at which such a fit stops.
_ROUGH = 4e-4
# A rival that starts this many indifferences behind, or about the whole error, is not pursued.
_HOPELESS = 20
# The share of emptied pixels above which a kernel may be too wide for the edges.
_STRAINED = 0.005


@dataclass(frozen=True)
class _Recipe:
    positive: bool
    offset: float
    width: float  # in units of the PSF's


@dataclass(frozen=True)
class _Trial:
    recipe: _Recipe
    alpha: float
    risk: float
    indifference: float
    path: AlphaPath
    solution: Solution

    @property
    def emptied(self) -> float:
        """The share of the hidden field that lies far under its model."""
        return float(np.mean(self.solution.slope[self.solution.problem.frame] < -3))


@dataclass(frozen=True)
class Mem(Tuning):
    recipe: _Recipe
    alpha: float
    path: AlphaPath
    patches: int
    #: The model, if that is one level and the user gave none.
    level: float | None = None
    notes: tuple[str, ...] = ()

    def fit(self, glance: Glance, options: Options) -> Outcome:
        options.progress("Solving")
        recipe, effort = self.recipe, options.max_iterations
        alpha = self.alpha if isinstance(options.alpha, str) else options.alpha
        model = options.model if self.level is None else np.asarray(self.level)
        problem = _problems(glance, recipe, glance.psf_widths, model, effort)[0](alpha)
        solution = solve(problem, alpha, self.start)
        if recipe.positive and model is None and solution.converged:
            solution = with_flux_kept(solution, glance)
        problem = solution.problem
        if options.alpha in RULES:
            outcome = infer(problem, options.alpha, options.seed, guess=alpha)
        elif options.alpha == "auto":
            outcome = Outcome(Fit(solution, options.seed), "mem", "restoration risk", self.path)
        else:
            outcome = Outcome(Fit(solution, options.seed), "mem", "fixed")
        choices: Choices = {
            "prior": problem.prior.name,
            "width": recipe.width * glance.psf_width,
            "offset": recipe.offset,
            "patches": self.patches,
        }
        # Where entropy has emptied the field, Laplace's approximation claims to know it exactly.
        least, notes = 1 / glance.typical_weight, outcome.notes + self.notes
        return replace(outcome, choices=choices, notes=notes, least_variance=least)


def mem(study: Study, *notes: str) -> Tuning:
    options, level = study.options, None
    if options.model is None and not study.shows_structure:
        flat = Flat.of(study, "mem")
        if isinstance(options.alpha, str):
            return flat
        if flat.positive:  # the flat level is the data's broad shape
            options, level = replace(options, model=np.asarray(flat.level)), flat.level
    return replace(_tuning(study, _search(study, options)), level=level, notes=notes)


def mem_candidate(study: Study) -> Candidate:
    best = _search(study, study.options)
    solution, problem = best.solution, best.solution.problem
    tolerance = _ROUGH * problem.likelihood.count / 4
    twins = [
        solve(problem.with_likelihood(data), solution.alpha, solution, tolerance).hidden
        for data in (problem.likelihood, study.risk.twin)
    ]
    assessment = study.risk.of_twins(*map(problem.signal, twins))
    return Candidate(assessment, "diffuse", "The light comes in sources.", _tuning(study, best))


def _tuning(study: Study, best: _Trial) -> Mem:
    return Mem(best.recipe, best.alpha, best.path, len(study.patches.places), start=best.solution)


def _search(study: Study, options: Options) -> _Trial:
    """Settle the floor at the narrowest kernel, then widen the kernel while the risk falls."""
    patches, risk, psf_widths = study.patches, study.risk, study.whole.psf_widths
    widths = _WIDTHS if options.width is None else (options.width / study.whole.psf_width,)
    offsets = study.bound.offsets if options.model is None else (0.0,)
    model = None if options.model is None else patches.pick(options.model)
    effort = _VOLUME_EFFORT if patches.places and study.whole.ndim == 3 else _SEARCH_EFFORT

    def attempt(recipe: _Recipe, near: _Trial | None) -> _Trial:
        options.progress("Choosing the kernel and alpha")
        problems, bottom, top = _problems(patches.glance, recipe, psf_widths, model, effort)
        problem = problems(exp(top))
        slack = _ROUGH * problem.likelihood.count / default_tolerance(problem)
        # A warm start lets the solver's tolerance show in the choice, so only large data get one.
        is_warm = patches.places and near and near.recipe.offset == recipe.offset
        start = near.solution if near and is_warm else None
        walk = Walk(problems, risk, options.seed, start=start, slack=slack)
        if not isinstance(options.alpha, str):
            stop = walk.at(log(options.alpha))
        elif near is None:
            stop = walk.step_to_minimum(top - 3, bottom, top)
        else:
            # A wider kernel takes over some of alpha's work.
            guess = log(near.alpha) - 0.7 * (recipe.width > near.recipe.width)
            stop = walk.at(min(max(guess, bottom), top))
            if (
                stop.solution.converged
                and stop.criterion < near.risk + _HOPELESS * near.indifference
            ):
                stop = walk.step_to_minimum(guess, bottom, top, near.risk + near.indifference)
        place, least = walk.vertex(stop)
        least = least if stop.solution.converged else np.inf
        return _Trial(recipe, exp(place), least, stop.indifference, walk.path(), stop.solution)

    best = None
    for offset in offsets:
        trial = attempt(_Recipe(study.bound.positive, offset, widths[0]), best)
        best = trial if best is None or trial.risk < best.risk else best
    assert best is not None
    lowest = best.risk
    for width in widths[1:]:
        trial = attempt(replace(best.recipe, width=width), best)
        # Between kernels that the risk can hardly tell apart, the wider invents less; unless it can
        # only make the edges by emptying the field beside them, which also takes far longer.
        # On a raised floor, an empty field is the floor itself.
        is_strained = not trial.recipe.offset and trial.emptied > max(2 * best.emptied, _STRAINED)
        if not trial.risk < lowest + trial.indifference * (-2 if is_strained else 0.5):
            break
        best, lowest = trial, min(lowest, trial.risk)
    return best


def _problems(
    glance: Glance, recipe: _Recipe, psf_widths: Array, model: Array | None, effort: int
) -> tuple[Callable[[float], Problem], float, float]:
    """The problem at each alpha, and ln of the least and the largest alpha worth trying."""
    blur, basis = glance.blur, None
    if recipe.width:
        frequencies = blur.frequencies()
        kernel = gaussian_transfer(frequencies, recipe.width * psf_widths)
        basis = blur.input_filter(kernel, keeps_sign=True)
    prior = (Entropy if recipe.positive else SignedEntropy)(
        1 if model is None else model, basis, recipe.offset
    )
    problem = Problem(glance.response, glance.likelihood, prior, glance.solver, effort)
    if model is not None:
        return lambda _: problem, -np.inf, stiffest(problem)
    resolution = psf_widths * np.hypot(1, recipe.width)
    broad = BroadModel(glance, recipe.offset, resolution, positive=recipe.positive)
    return (
        lambda alpha: problem.with_model(broad.at(alpha)),
        log(broad.loosest),
        log(broad.stiffest),
    )
