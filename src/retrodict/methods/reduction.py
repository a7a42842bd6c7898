"""The few white numbers that hold all that the data say about a signal behind a dense matrix."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, quotient
from ..operators import Operator
from ..solvers.dense import Compression

# A direction is dropped if the whole flux in one cell would move it by less than this many errors.
_UNSEEN = 0.05
# Unless the data themselves are this far along it, as a signal in hardly seen cells would put them.
_LOUD = 4


@dataclass(frozen=True)
class Reduction:
    """White data = signal_rows s + nuisance_rows c + noise, where c has a unit Gaussian prior."""

    data: Array
    signal_rows: Array
    nuisance_rows: Array
    #: The chi² of the data that no signal or nuisance can reach.
    beyond: float
    #: Datum x reduced datum, orthonormal.
    directions: Array
    root_weight: Array

    def scaled(self, factor: float) -> Reduction:
        """For errors that are `factor` times as large."""
        return replace(
            self,
            data=self.data / factor,
            signal_rows=self.signal_rows / factor,
            nuisance_rows=self.nuisance_rows / factor,
            beyond=self.beyond / factor**2,
            root_weight=self.root_weight / factor,
        )

    def reweighted(self, data: Array, root_weight: Array) -> Reduction:
        """For other data and errors under the same mask, without going back to the matrix."""
        from scipy.linalg import qr

        ratio = quotient(root_weight, self.root_weight)
        directions, turn = qr(ratio.reshape(-1, 1) * self.directions, mode="economic")
        rows = turn @ self.signal_rows, turn @ self.nuisance_rows
        return _onto(directions, *rows, data, root_weight)

    def plain_fit(self, *, signed: bool) -> tuple[Array, float, int]:
        """A fit with next to no prior: s and c together, its chi², and its free parameters."""
        from scipy.optimize import nnls

        cells, free = self.signal_rows.shape[1], self.nuisance_rows
        both_ways = np.hstack([self.signal_rows, free] if signed else [free])
        columns = np.hstack([self.signal_rows, free, -both_ways])
        lengths = np.linalg.norm(columns, axis=0)
        # Cells that the data hardly see must not fit the noise with a huge flux.
        lengths[lengths <= 1e-6 * lengths[:cells].max()] = np.inf
        found, miss = nnls(columns / lengths, self.data, maxiter=30 * columns.shape[1])
        found /= lengths
        fit = found[: cells + free.shape[1]]
        fit[len(fit) - both_ways.shape[1] :] -= found[len(fit) :]
        return fit, miss**2 + self.beyond, int(np.count_nonzero(found))

    @cached_property
    def marginal(self) -> Marginal:
        axes, sizes, _ = np.linalg.svd(self.nuisance_rows, full_matrices=False)
        shrink = np.eye(len(axes)) - axes * (1 - 1 / np.hypot(1, sizes)) @ axes.T
        rows, data = shrink @ self.signal_rows, shrink @ self.data
        left, singular, right = np.linalg.svd(rows, full_matrices=False)
        # The flux that would be as loud as the data, in a cell that they see as well as most.
        unit = max(np.linalg.norm(data), 1) / np.sqrt(np.sum(singular**2) / rows.shape[1])
        is_seen = (unit * singular > _UNSEEN) | (abs(data @ left) > _LOUD)
        seen = 1 + np.flatnonzero(is_seen).max(initial=0)
        inside = data @ left[:, :seen]
        beyond = self.beyond + float(np.sum((data - left[:, :seen] @ inside) ** 2))
        constant = -(beyond + float(np.log1p(sizes**2).sum())) / 2
        forward = unit * singular[:seen, None] * right[:seen]
        good = float(np.sum(sizes**2 / (1 + sizes**2)))
        return Marginal(inside, forward, float(unit), beyond, constant, good)

    def nuisance_for(self, signal: Array) -> Array:
        """The most probable c."""
        axes, sizes, turn = np.linalg.svd(self.nuisance_rows, full_matrices=False)
        return (self.data - self.signal_rows @ signal) @ axes * (sizes / (1 + sizes**2)) @ turn


@dataclass(frozen=True)
class Marginal:
    """With the nuisance integrated out: data = forward (s / unit) + white noise."""

    data: Array
    forward: Array
    unit: float
    #: The chi² of the other data.
    beyond: float
    #: What the nuisance and the other data add to ln evidence.
    log_constant: float
    #: The good measurements that the nuisance takes.
    good: float


def reduce(forward: Operator, cells: int, data: Array, root_weight: Array) -> Reduction:
    """`forward` has the signal's columns, and then those of the nuisance."""
    directions, rows = Compression(forward).at(root_weight)
    if not rows[:, :cells].any():
        raise ValueError("The response passes nothing of the signal to the valid data.")
    return _onto(directions, rows[:, :cells], rows[:, cells:], data, root_weight)


def _onto(
    directions: Array, signal_rows: Array, nuisance_rows: Array, data: Array, root_weight: Array
) -> Reduction:
    white = np.ravel(data * root_weight)
    inside = white @ directions
    beyond = float(np.sum((white - directions @ inside) ** 2))
    return Reduction(inside, signal_rows, nuisance_rows, beyond, directions, root_weight)
