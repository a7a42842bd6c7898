"""Where a posterior's costly quantities come from: the live fits, or a saved file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ..arrays import Array, beside
from ..inference import Outcome, uncertainty_of
from ..operators import Parts
from ..solvers import Traces
from ..tasks.layout import Layout


class Source(Protocol):
    @property
    def draws(self) -> int: ...
    @property
    def good(self) -> Traces: ...
    @property
    def log_evidence(self) -> Traces: ...
    @property
    def std(self) -> Array: ...
    def samples(self, count: int) -> Array: ...
    def error_of_sum(self, weights: Array) -> float: ...


class LiveSource:
    """Independent fits: one a channel or, if `is_paired`, one for each part of a complex one."""

    def __init__(
        self, outcomes: Sequence[Outcome], layout: Layout, *, is_paired: bool = False
    ) -> None:
        self._fits = [outcome.fit for outcome in outcomes]
        self._layout, self._is_paired = layout, is_paired
        self._uncertainties = [uncertainty_of(outcome) for outcome in outcomes]
        self.draws = self._uncertainties[0].draws

    @cached_property
    def good(self) -> Traces:
        return _total([fit.good for fit in self._fits])

    @cached_property
    def log_evidence(self) -> Traces:
        return _total([fit.log_evidence for fit in self._fits])

    @cached_property
    def std(self) -> Array:
        variance = self.shown([uncertainty.variance for uncertainty in self._uncertainties])
        return np.sqrt(variance.real + variance.imag)

    def samples(self, count: int) -> Array:
        streams = [uncertainty.samples(count) for uncertainty in self._uncertainties]
        drawn = [self.shown(signals) for signals in zip(*streams, strict=True)]
        return np.stack(drawn) if drawn else np.zeros(0)

    def error_of_sum(self, weights: Array) -> float:
        parts = np.repeat(self._layout.split(weights), 1 + self._is_paired, axis=0)
        variance = 0.0
        for fit, uncertainty, part in zip(self._fits, self._uncertainties, parts, strict=True):
            problem = fit.problem
            for index in [(0,), (1,)] if problem.is_complex else [()]:
                on_grid = np.zeros(problem.basis.output_shape)
                on_grid[(*index, *problem.frame)] = part
                if part.any():
                    variance += uncertainty.variance_of_sum(beside(on_grid, problem.offset))
        return float(np.sqrt(variance))

    def shown(self, signals: Sequence[Array]) -> Array:
        """Each fit's signal, as one array of the user's shape."""
        problem = self._fits[0].problem
        whole = [Parts.join(signal) if problem.is_complex else signal for signal in signals]
        return self.joined([signal[problem.frame] for signal in whole])

    def joined(self, parts: Sequence[Array]) -> Array:
        if self._is_paired:
            parts = [real + 1j * imag for real, imag in zip(parts[::2], parts[1::2], strict=True)]
        return self._layout.join(parts)


@dataclass(frozen=True)
class SavedSource:
    good: Traces
    log_evidence: Traces
    std: Array
    kept: Array

    @property
    def draws(self) -> int:
        return len(self.kept)

    def samples(self, count: int) -> Array:
        if count > self.draws:
            raise ValueError(f"This result was saved with {self.draws} samples, not {count}.")
        return self.kept[:count].astype(np.result_type(self.kept, float))

    def error_of_sum(self, weights: Array) -> float:
        if self.draws < 2:
            raise ValueError("This result was saved without the samples that an error needs.")
        used = weights != 0
        return float(np.std(self.kept[:, used] @ weights[used], ddof=1))


def _total(terms: Sequence[Traces]) -> Traces:
    # The fits share their probes, so their errors add.
    return Traces(sum(term.value for term in terms), sum(term.error for term in terms))
