"""Walking along alpha, to the minimum of a risk or to the root of a rule."""

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log
from typing import NamedTuple

import numpy as np

from ..solvers import Problem, Solution, default_tolerance, solve
from .fit import Fit
from .outcome import AlphaPath


class Score(NamedTuple):
    value: float
    #: G, which every criterion finds on its way.
    good: float
    #: A fall in `value` smaller than this does not earn a smaller alpha.
    indifference: float = 0.0


Criterion = Callable[[Fit], Score]

_STRIDE = log(3)
_MOST_STRIDES = 45


def parabola(before: float, middle: float, after: float) -> tuple[float, float]:
    """The place and height of the minimum, from values at -1, 0 and 1; or 0 if it is outside."""
    slope, bend = (after - before) / 2, before + after - 2 * middle
    if not abs(slope) < bend:
        return 0.0, middle
    # Rounded, so that the solver's tolerance cannot show in the choice.
    return -round(4 * slope / bend) / 4, middle - slope**2 / (2 * bend)


@dataclass(frozen=True)
class Stop:
    solution: Solution
    criterion: float
    good: float
    indifference: float

    @property
    def place(self) -> float:
        return log(self.solution.alpha)


class Walk:
    """Fits at several alphas, each started from the nearest. The problem may depend on alpha.

    `slack` multiplies the solver's tolerance. A fit that does not converge ends
    the walk in that direction. If `relative`, the errors' scale is unknown, and the tolerance
    follows the residuals.
    """

    def __init__(
        self,
        problem: Problem | Callable[[float], Problem],
        criterion: Criterion,
        seed: int,
        *,
        start: Solution | None = None,
        slack: float = 1,
        relative: bool = False,
    ) -> None:
        self._problem_at = (lambda _: problem) if isinstance(problem, Problem) else problem
        self._problem, self._criterion, self._seed = self._problem_at(1.0), criterion, seed
        self._start, self._slack, self._relative = start, slack, relative
        self._stops: dict[float, Stop] = {}

    def at(self, place: float) -> Stop:
        """The fit at ln alpha = `place`."""
        key = round(place, 9)
        if key not in self._stops:
            nearest = min(self._stops, key=lambda known: abs(known - place), default=None)
            start = self._start if nearest is None else self._stops[nearest].solution
            tolerance = None
            if self._slack != 1 or self._relative:
                unit = start.chi2 / self._problem.likelihood.count if start else 1
                tolerance = default_tolerance(self._problem) * self._slack
                tolerance *= unit if self._relative else 1
            solution = solve(self._problem_at(exp(place)), exp(place), start, tolerance)
            score = Score(np.inf, 0.0)
            if solution.converged:
                score = self._criterion(Fit(solution, self._seed))
            self._stops[key] = Stop(solution, *score)
        return self._stops[key]

    def descend_to_minimum(self, top: float) -> Stop:
        """The least criterion below `top`, for when nothing says where to look."""
        best = self.at(top)
        for stride in range(1, _MOST_STRIDES):
            stop = self.at(top - stride * _STRIDE)
            if not stop.solution.converged or self._is_saturated(stop, best):
                break
            if stop.criterion < best.criterion - stop.indifference * (stop.good > 1):
                best = stop
            if self._is_waiting(stop):
                continue
            # A risk can rise a little before a faint source brings it down.
            if stop.place < best.place - 1.5 * _STRIDE and stop.good > 1.5 * best.good + 3:
                break
            if (
                stop.place < best.place - (2.5 if best.good > 10 else 5.5) * _STRIDE
                and stop.good > 1
            ):
                break
        return self.polish(best, top)

    def step_to_minimum(
        self, guess: float, bottom: float, top: float, to_beat: float = np.inf
    ) -> Stop:
        """The nearest minimum on the ladder through `guess`, between `bottom` and `top`.

        The walk ends early once the criterion falls too slowly to get under `to_beat`.
        """
        best = self.at(min(max(guess, bottom), top))
        while not best.solution.converged and best.place + _STRIDE <= top:
            best = self.at(best.place + _STRIDE)
        origin = best
        for stride in (-_STRIDE, _STRIDE):
            while (
                bottom - 1e-6 <= best.place + stride <= top + 1e-6
                and len(self._stops) < _MOST_STRIDES
            ):
                # Each stride down about doubles the work.
                if stride < 0 and best.solution.iterations > 0.6 * self._problem.max_iterations:
                    break
                stop = self.at(best.place + stride)
                price = best.indifference if stride < 0 else -stop.indifference
                if not (stop.solution.converged and stop.criterion + price < best.criterion):
                    break
                fall, best = best.criterion - stop.criterion, stop
                if best.criterion - 1.5 * max(fall, 0) > to_beat:
                    break
            if best is not origin:
                break
        return best

    def vertex(self, best: Stop) -> tuple[float, float]:
        """ln alpha and the criterion at the bottom of the parabola through `best`'s neighbours."""
        sides = [self._stops.get(round(best.place + s, 9)) for s in (-_STRIDE, _STRIDE)]
        values = [side.criterion for side in sides if side and side.solution.converged]
        if len(values) < 2 or not best.solution.converged:
            return best.place, best.criterion
        shift, least = parabola(values[0], best.criterion, values[1])
        return best.place + _STRIDE * shift, least

    def polish(self, best: Stop, top: float) -> Stop:
        if self._problem.solver == "iterative" or not best.solution.converged:
            return self.at(self.vertex(best)[0])
        from scipy.optimize import minimize_scalar

        found = minimize_scalar(
            lambda shift: self.at(best.place + shift).criterion,
            bounds=(-_STRIDE, min(_STRIDE, top - best.place)),
            options={"xatol": 1e-3},
        )
        return self.at(best.place + found.x)

    def root(self, guess: float, top: float) -> Stop | None:
        """Where a criterion that is positive at large alpha first crosses zero, if it does."""
        from scipy.optimize import brentq

        last = self.at(min(guess, top))
        if not last.solution.converged:
            return None
        stride = -_STRIDE if last.criterion > 0 else _STRIDE
        fall = 0.0
        for _ in range(_MOST_STRIDES):
            if last.place + stride > top + 1e-6:
                return None
            stop = self.at(last.place + stride)
            if not stop.solution.converged:
                return None
            if (stop.criterion > 0) != (last.criterion > 0):
                precision = 3e-3 if self._problem.solver == "iterative" else 1e-7
                ends = sorted((0, stride))
                shift = brentq(
                    lambda s, a=last.place: self.at(a + s).criterion, *ends, xtol=precision
                )
                return self.at(last.place + shift)
            previous, fall = fall, last.criterion - stop.criterion
            is_levelling = stop.good > 1 and 0 < fall < min(previous, stop.criterion / 20)
            if (
                stride < 0
                and (is_levelling or self._is_saturated(stop, last))
                and not self._is_waiting(stop)
            ):
                return None
            last = stop
        return None

    def path(self) -> AlphaPath:
        stops = [self._stops[key] for key in sorted(self._stops, reverse=True)]
        rows = [
            (s.solution.alpha, s.solution.chi2, s.solution.entropy, s.good, s.criterion)
            for s in stops
            if s.solution.converged
        ]
        return AlphaPath(*np.reshape(rows, (-1, 5)).T)

    def _is_saturated(self, stop: Stop, before: Stop) -> bool:
        """Whether the prior has let go, so that a smaller alpha would change nothing."""
        count = self._problem.likelihood.count
        settled = abs(stop.solution.chi2 - before.solution.chi2) < 1e-7 * before.solution.chi2
        settled = settled and not self._is_waiting(stop)
        return stop.good > count * (1 - 1e-4) or (settled and stop.good > 0.5)

    def _is_waiting(self, stop: Stop) -> bool:
        """Whether a few very precise data are met, and a misfit in the rest has hardly been felt.

        Such a plateau can last many strides. Only an exact solver finds them cheap enough to cross.
        """
        solution, count = stop.solution, self._problem.likelihood.count
        is_misfit = not self._relative and solution.chi2 > count + 3 * (2 * count) ** 0.5
        is_between = abs(stop.good - round(stop.good)) < 0.1
        has_more = stop.good < min(count, solution.hidden.size) - 0.5
        return self._problem.solver != "iterative" and is_misfit and is_between and has_more
