"""Several chains on one posterior, run side by side."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array, cores
from .chain import advance
from .compiled import Rules
from .target import Target


@dataclass(frozen=True)
class Stretch:
    """What one chain did in one go."""

    #: [sweep, column], with the columns that `chain` names.
    trace: Array
    samples: list[Array]
    nuisance: Array
    mean_residual: Array


@dataclass
class Chain:
    atoms: Array
    nuisance: Array
    hyper: Array
    rng: np.random.Generator

    def run(self, target: Target, rules: Rules, schedule: Array, samples: int = 0) -> Stretch:
        """`samples` is about how many to keep."""
        every = max(len(schedule) // samples, 1) if samples else len(schedule) + 1
        self.atoms, *record = advance(
            *(target.table, target.data, rules, self.atoms, self.nuisance, self.hyper),
            *(schedule, every, self.rng),
        )
        return Stretch(*record)  # type: ignore[arg-type]

    def branch(self, hyper: Array, rng: np.random.Generator) -> Chain:
        return replace(self, nuisance=self.nuisance.copy(), hyper=hyper.copy(), rng=rng)


def held(rules: Rules) -> Rules:
    """With no hyperparameter sampled."""
    return rules._replace(expected=0.0, amplitudes=(0.0, 0.0), least_scale=0.0)


def schedule_of(coolness: Array | float, exactness: Array | float) -> Array:
    return np.column_stack(np.broadcast_arrays(coolness, exactness)).astype(float)


def steady(sweeps: int, exactness: float = 1.0) -> Array:
    return schedule_of(np.ones(sweeps), exactness)


def on_cores[T, U](function: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """The compiled code releases Python's lock, so threads are enough."""
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(function, items))
