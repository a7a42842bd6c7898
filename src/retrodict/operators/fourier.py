"""A real basis of Fourier modes, in which a periodic convolution separates mode by mode."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np

from ..arrays import (
    Array,
    as_floats,
    beside,
    irfft,
    is_uniform,
    namespace,
    rfft,
    to_device,
    unitary_fft,
)
from .base import Operator
from .convolution import Convolution, LocalBlur


class FourierBasis(Operator):
    """An orthonormal map from real mode amplitudes to a real array of the same shape.

    Of each pair of modes k and -k, one element holds the cosine's amplitude and the other the
    sine's. Only the last `ndim` axes are transformed; by default, all of them.
    """

    def __init__(
        self, shape: Sequence[int], ndim: int | None = None, *, device: str = "cpu"
    ) -> None:
        self.input_shape = self.output_shape = tuple(shape)
        self.ndim, self.device = ndim or len(shape), device
        self.grid = self.input_shape[-self.ndim :]
        *plane, length = self.grid
        # The half-spectrum holds cosines, but for its end planes, which hold both k and -k.
        self._ends = [0] if length % 2 else [0, length // 2]
        index = np.arange(prod(plane)).reshape(plane)
        opposite = index[np.ix_(*(-np.arange(n) % n for n in plane))] if plane else index
        phase = np.select([index < opposite, index > opposite], [2**0.5, 2**0.5 * 1j], 1)
        self._end_phase = to_device(phase, device)
        middle = (length + 1) // 2
        self._cosines = (..., slice(1, middle))
        mirrors = [[(slice(1), slice(1)), (slice(1, None), slice(None, 0, -1))]] * len(plane)
        mirrors.append([(slice(1, middle), slice(None, length - middle, -1))])
        #: Blocks of the half-spectrum, each with the place of its sines.
        self._sines: list[Any] = [
            [(..., *side) for side in zip(*block, strict=True)] for block in product(*mirrors)
        ]

    def apply(self, x: Array) -> Array:
        if np.iscomplexobj(x):
            return self.apply(x.real) + 1j * self.apply(x.imag)
        return irfft(self.to_half_spectrum(x), self.grid)

    def adjoint(self, y: Array) -> Array:
        if np.iscomplexobj(y):
            return self.adjoint(y.real) + 1j * self.adjoint(y.imag)
        return self.from_half_spectrum(rfft(as_floats(y), self.ndim))

    def to_half_spectrum(self, x: Array) -> Array:
        x, size = as_floats(x), prod(self.grid)
        shape = (*x.shape[:-1], x.shape[-1] // 2 + 1)
        modes = namespace(x).empty(shape, np.result_type(x.dtype, np.complex64))
        np.multiply(x[self._cosines], (size / 2) ** 0.5, out=modes.real[self._cosines])
        for own, mirror in self._sines:
            np.multiply(x[mirror], -((size / 2) ** 0.5), out=modes.imag[own])
        for end in self._ends:
            modes[..., end] = x[..., end] * self._end_phase * size**0.5
        return modes

    def from_half_spectrum(self, modes: Array) -> Array:
        x, size = namespace(modes).empty(self.input_shape, modes.real.dtype), prod(self.grid)
        np.multiply(modes.real[self._cosines], (2 / size) ** 0.5, out=x[self._cosines])
        for own, mirror in self._sines:
            np.multiply(modes.imag[own], -((2 / size) ** 0.5), out=x[mirror])
        for end in self._ends:
            x[..., end] = np.real(modes[..., end] * self._end_phase.conj()) / size**0.5
        return x

    def unfolded(self, half: Array) -> Array:
        """An even function of frequency, from the half-spectrum to the amplitudes' layout."""
        whole = namespace(half).empty(self.grid, half.dtype)
        whole[..., : half.shape[-1]] = half
        for own, mirror in self._sines:
            whole[mirror] = half[own]
        return whole

    def spread(self, variance: Array, transfer: Array | float = 1.0) -> Array:
        """`transfer` is the whole spectrum of a filter that follows."""
        xp = namespace(variance)
        phase = xp.full(self.grid, 2**0.5 * 1j)
        phase[self._cosines] = 2**0.5
        phase[..., self._ends] = self._end_phase[..., None]
        phase = phase * transfer
        # Re(a e^ikx)² = (|a|² + Re(a² e^2ikx)) / 2
        axes = tuple(range(-self.ndim, 0))
        level = np.mean(variance * abs(phase) ** 2, axis=axes, keepdims=True)
        ripple = unitary_fft(variance * phase**2, self.ndim, forward=False).real
        doubled: Any = (..., *xp.ix_(*(2 * xp.arange(n) % n for n in self.grid)))
        return (level + ripple[doubled] / np.sqrt(prod(self.grid))).clip(0) / 2

    def normal_diagonal(self, weight: Array) -> Array | None:
        return np.broadcast_to(weight.flat[0], self.input_shape) if is_uniform(weight) else None

    def before(self, outer: Operator) -> Operator:
        if isinstance(outer, Convolution) and outer.grid == self.grid:
            return BlurredModes(outer, self)
        return super().before(outer)


class BlurredModes(Operator):
    """A convolution after a Fourier basis, which saves a pair of transforms."""

    def __init__(self, blur: Convolution, basis: FourierBasis) -> None:
        self.blur, self.basis, self.device = blur, basis, blur.device
        self.input_shape, self.output_shape = basis.input_shape, blur.output_shape
        self._normal: tuple[float, Array] | None = None

    def apply(self, x: Array) -> Array:
        if np.iscomplexobj(x):
            return self.apply(x.real) + 1j * self.apply(x.imag)
        return self.blur.from_modes(self.basis.to_half_spectrum(x))

    def adjoint(self, y: Array) -> Array:
        if np.iscomplexobj(y):
            return self.adjoint(y.real) + 1j * self.adjoint(y.imag)
        return self.basis.from_half_spectrum(self.blur.to_modes(as_floats(y)))

    def spread(self, variance: Array) -> Array:
        if self.blur.has_exposures:
            return super().spread(variance)
        return self.basis.spread(variance, self.blur.full_transfer())[self.blur.inside]

    def normal_diagonal(self, weight: Array) -> Array | None:
        if not is_circulant(self.blur) or not is_uniform(weight):
            return None
        if self._normal is None or self._normal[0] != weight.flat[0]:
            self._normal = (
                weight.flat[0],
                self.basis.unfolded(weight.flat[0] * self.blur.total_power),
            )
        return np.broadcast_to(self._normal[1], self.input_shape)

    def before(self, outer: Operator) -> Operator:
        fused = outer @ self.blur
        return fused @ self.basis if isinstance(fused, Convolution) else super().before(outer)

    def local_blur(self, variance: Array, weight: float) -> LocalBlur:
        grid = self.blur.grid
        half = variance.reshape(-1, *grid).mean(axis=0)[..., : grid[-1] // 2 + 1]
        peak = float(half.max())
        blur = self.blur.with_transfer(self.blur.transfer * np.sqrt(half / peak))
        return LocalBlur(blur, beside(peak, half))


def is_circulant(operator: Operator) -> bool:
    return (
        isinstance(operator, Convolution)
        and operator.boundary == "periodic"
        and not operator.has_exposures
    )
