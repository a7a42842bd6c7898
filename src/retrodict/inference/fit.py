"""A solution, with the Gaussian approximation to the posterior round it."""

from functools import cached_property

from ..solvers import Solution, System, Traces


class Fit:
    """Each quantity costs linear solves, so it is found when first asked for."""

    def __init__(self, solution: Solution, seed: int) -> None:
        self.solution, self.problem, self.seed = solution, solution.problem, seed

    @cached_property
    def system(self) -> System:
        solution, problem = self.solution, self.problem
        variance = problem.prior.metric(solution.hidden.astype(float, copy=False)) / solution.alpha
        return problem.system(problem.likelihood.root_weight(solution.prediction), variance)

    @cached_property
    def good(self) -> Traces:
        """G, the number of good measurements."""
        return self.system.good(self.seed)

    @cached_property
    def log_volume(self) -> Traces:
        """Twice the log of the factor by which the data shrink the prior's volume."""
        return self.system.log_determinant(self.seed)

    @cached_property
    def log_evidence(self) -> Traces:
        solution, volume = self.solution, self.log_volume
        peak = solution.alpha * solution.entropy - solution.chi2 / 2
        value = self.problem.likelihood.log_normalisation() + peak - volume.value / 2
        return Traces(value, volume.error / 2)

    @property
    def freedom(self) -> float:
        """n - G: the chi² that correct errors would leave."""
        count = self.problem.likelihood.count
        return max(count - self.good.value, 1e-9 * count)
