"""A real basis of Fourier modes, in which a periodic convolution separates mode by mode."""

from collections.abc import Sequence
from copy import copy
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, unitary_fft
from .base import Operator
from .convolution import Convolution


class FourierBasis(Operator):
    """An orthonormal map from real mode amplitudes to a real array of the same shape.

    Of each pair of modes k and -k, one element holds the cosine's amplitude and the other the
    sine's. Only the last `ndim` axes are transformed; by default, all of them.
    """

    def __init__(self, shape: Sequence[int], ndim: int | None = None) -> None:
        self.input_shape = self.output_shape = tuple(shape)
        self.ndim = ndim or len(shape)
        self.grid = self.input_shape[-self.ndim :]
        index = np.arange(prod(self.grid)).reshape(self.grid)
        opposite = index[np.ix_(*(-np.arange(n) % n for n in self.grid))]
        self._paired = index != opposite
        self._phase = np.where(self._paired, np.sqrt(2) * np.where(index < opposite, 1, 1j), 1)

    def apply(self, x: Array) -> Array:
        if np.iscomplexobj(x):
            return self.apply(x.real) + 1j * self.apply(x.imag)
        return unitary_fft(x * self._phase, self.ndim, forward=False).real

    def adjoint(self, y: Array) -> Array:
        if np.iscomplexobj(y):
            return self.adjoint(y.real) + 1j * self.adjoint(y.imag)
        return np.real(unitary_fft(np.asarray(y, float), self.ndim) * self._phase.conj())

    def spread(self, variance: Array) -> Array:
        # Re(a e^ikx)² = (|a|² + Re(a² e^2ikx)) / 2
        axes = tuple(range(-self.ndim, 0))
        level = np.mean(variance * abs(self._phase) ** 2, axis=axes, keepdims=True)
        ripple = unitary_fft(variance * self._phase**2, self.ndim, forward=False).real
        doubled: Any = (..., *np.ix_(*(2 * np.arange(n) % n for n in self.grid)))
        return np.asarray(level + ripple[doubled] / np.sqrt(prod(self.grid))).clip(0) / 2

    def normal_diagonal(self, weight: Array) -> Array | None:
        if np.ptp(weight):
            return None
        power = abs(self._phase) ** 2 / (1 + self._paired)
        return np.broadcast_to(weight.flat[0] * power, self.input_shape)

    def before(self, outer: Operator) -> Operator:
        if not (is_circulant(outer) and isinstance(outer, Convolution) and outer.grid == self.grid):
            return super().before(outer)
        filtered = copy(self)
        filtered._phase = self._phase * outer.full_transfer()
        return filtered


def is_circulant(operator: Operator) -> bool:
    return (
        isinstance(operator, Convolution)
        and operator.boundary == "periodic"
        and not operator.has_exposures
    )
