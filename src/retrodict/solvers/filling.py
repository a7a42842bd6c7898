"""The Wiener filter with open edges and a few holes, in a handful of transforms.

On the whole periodic grid M has the inverse Q, a filter. The true answer is the periodic one for
data whose gaps hold the values that minimise y.Q y. Those are found by exact descent on one set of
gaps after another: the margin across each axis, and then the holes. Along a margin the modes are
independent, and across it each has a small Toeplitz matrix.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Array, Cholesky, dot, irfft, mapped, multiply_by, namespace, rfft, unitary_fft
from ..operators import Convolution
from .holes import HoleFiller
from .iterative import IterativeSystem
from .system import Traces

#: More missing data than this make their matrix too dear.
MOST_HOLES = 2000
_MOST_SWEEPS = 40
# Beside the largest. It keeps the gaps' matrices positive in spite of rounding.
_LEAST_MODE = 1e-13


class Filling:
    """M = I + gain A A^T, on the data that are `valid`."""

    def __init__(self, blur: Convolution, gain: float, valid: Array) -> None:
        self._blur = blur
        self._inverse = _inverse(blur.total_power.astype(float, copy=False), gain)
        kernel = irfft(self._inverse + (_LEAST_MODE + 0j), blur.grid)
        self._gaps: list[_Margin | _Holes] = [
            _Margin(kernel, axis, part)
            for axis, part in enumerate(blur.window)
            if blur.field[axis] < blur.grid[axis]
        ]
        if not valid.all():
            self._gaps.append(_Holes(kernel, valid, blur.window))

    def solve(self, b: Array, tolerance: float) -> tuple[Array, float, int]:
        """M^-1 b on the whole grid; about how far y.Q y / 2 is from its least; and the passes."""
        y, falls, count = self._blur.extend(b), list[float](), len(self._gaps)
        x, modes = np.empty_like(y), None
        while True:
            multiply_by(modes := rfft(y, y.ndim, modes), self._inverse)
            irfft(modes, y.shape, x)
            falls.append(self._gaps[len(falls) % count].descend(y, x))
            left = _left(falls, count)
            if left <= tolerance or len(falls) >= _MOST_SWEEPS * count:
                return x, left, len(falls)

    def hidden(self, x: Array) -> Array:
        """A^T x. What is left of x in the gaps is slight, but A would magnify its loss."""
        return self._blur.without_margin().adjoint(x)


@mapped
def _inverse(xp: Any, power: Array, gain: float) -> Array:
    return 1 / (1 + gain * power)


def _left(falls: list[float], count: int) -> float:
    """What there was to gain before the last fall, were the falls to go on shrinking as they do."""
    if len(falls) <= count:
        return np.inf
    # The set that moved just before it has no more to give at that point.
    recent = [*falls[-count:-2], falls[-1]]
    rate = min(falls[-1] / (falls[-1 - count] or 1), 0.99)
    return 2 * sum(recent) / (1 - rate)


class FilledSystem(IterativeSystem):
    """For one weight and one variance, where the residual itself need not be small."""

    def __init__(
        self,
        forward: Convolution,
        root_weight: Array,
        variance: Array,
        holes: HoleFiller | None,
        limit: int,
    ) -> None:
        super().__init__(forward, root_weight, variance, holes, limit)
        self._blur, self._scale = forward, float(root_weight.max()) * float(variance.flat[0])

    @cached_property
    def _filling(self) -> Filling:
        valid = np.broadcast_to(self.root_weight > 0, self._blur.field)
        return Filling(self._blur, self._scale * float(self.root_weight.max()), valid)

    def recovered(self, b: Array, tolerance: float) -> Array:
        return self._scale * self._filling.hidden(self._filling.solve(b, tolerance)[0])

    def good(self, seed: int) -> Traces:
        terms = []
        for probe in self.probes(seed):
            x = self._filling.solve(probe, 1e-6 * probe.size)[0][self._blur.inside]
            terms.append((dot(probe, part := probe - x * abs(probe)), dot(part, part)))
        return Traces.from_probes(terms)


class _Margin:
    def __init__(self, kernel: Array, axis: int, window: slice) -> None:
        self._axis, length = axis, kernel.shape[axis]
        self._lines = namespace(kernel).arange(window.stop, window.start + length) % length
        lags = np.moveaxis(kernel, axis, 0)[: len(self._lines)]
        self._toeplitz = _ToeplitzInverse(_along_margin(lags))

    def descend(self, y: Array, x: Array) -> float:
        """Move y to where x would vanish here, and give the fall."""
        slope = np.moveaxis(x, self._axis, 0)[self._lines]
        modes = self._toeplitz(_along_margin(slope))
        step = irfft(modes, slope.shape[1:]) if slope.ndim > 1 else modes.real
        np.moveaxis(y, self._axis, 0)[self._lines] -= step
        return dot(step, slope) / 2


def _along_margin(lines: Array) -> Array:
    return rfft(lines, lines.ndim - 1) if lines.ndim > 1 else lines + 0j


class _ToeplitzInverse:
    """Of Hermitian matrices, given by their first columns along the first axis.

    Levinson's recursion finds the inverse's first column, from which Gohberg and Semencul's formula
    gives the whole as convolutions.
    """

    def __init__(self, column: Array) -> None:
        first, error = np.zeros_like(column), column[0].real.copy()
        first[0] = 1
        for k in range(1, len(column)):
            reflection = -np.sum(column[k:0:-1] * first[:k], axis=0) / error
            first[1 : k + 1] += reflection * first[:k][::-1].conj()
            error = error * (1 - abs(reflection) ** 2)
        first /= np.sqrt(error)
        last = np.roll(first[::-1].conj(), 1, axis=0)
        last[0] = 0
        self._factors = [_padded_modes(one) for one in (first, last)]

    def __call__(self, b: Array) -> Array:
        modes, total = _padded_modes(b), []
        for factor in self._factors:
            total.append(factor * _padded_modes(_first_half(factor.conj() * modes)))
        return _first_half(total[0] - total[1]) * (2 * len(b))


def _padded_modes(x: Array) -> Array:
    """Along the first axis, which becomes the last."""
    padded = namespace(x).zeros((*x.shape[1:], 2 * len(x)), complex)
    padded[..., : len(x)] = np.moveaxis(x, 0, -1)
    return unitary_fft(padded, 1)


def _first_half(modes: Array) -> Array:
    return np.moveaxis(unitary_fft(modes, 1, forward=False), -1, 0)[: modes.shape[-1] // 2]


class _Holes:
    def __init__(self, kernel: Array, valid: Array, window: tuple[slice, ...]) -> None:
        sides = zip(np.nonzero(~valid), window, strict=True)
        self._places: Any = tuple(index + part.start for index, part in sides)
        lags = zip(self._places, kernel.shape, strict=True)
        self._factor = Cholesky(kernel[tuple((at[:, None] - at) % n for at, n in lags)])

    def descend(self, y: Array, x: Array) -> float:
        step = self._factor.solve(slope := x[self._places])
        y[self._places] -= step
        return dot(step, slope) / 2
