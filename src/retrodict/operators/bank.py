"""Several fields, each through a filter of its own, summed into one signal."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import (
    Array,
    add_scaled,
    as_floats,
    beside,
    irfft,
    mode_mean,
    multiply_by,
    namespace,
    rfft,
    scaled,
    thinned,
)
from .base import Operator
from .convolution import Convolution, LocalBlur

# One field's excess lifts only some of the modes, so a scaling follows this power of it.
_FOLLOWED = 0.6


class Bank(Operator):
    """y = blur(sum over k of filters[k] * (gains[k] x[k])).

    The filters are real half-spectra on the blur's grid, and each gain is a number or a map. If
    `is_shared`, all take the same x: then gains that sum to one give each element a kernel of its
    own, in the form that keeps flux.
    """

    def __init__(
        self,
        blur: Convolution,
        filters: Array,
        gains: Sequence[Array],
        *,
        keeps_sign: bool = False,
        is_shared: bool = False,
    ) -> None:
        self.blur, self.filters, self.gains, self.is_shared = blur, filters, gains, is_shared
        self.device = blur.device
        self.input_shape = (len(filters),) * (not is_shared) + blur.input_shape
        self.output_shape, self.keeps_sign = blur.output_shape, keeps_sign and blur.keeps_sign

    def apply(self, x: Array) -> Array:
        x, total = as_floats(x), None
        for field, (transfer, gain) in zip(self._fields(x), self._terms(x), strict=True):
            modes = rfft(field if gain is None else scaled(field, gain), self.blur.ndim)
            if total is None:
                multiply_by(total := modes, transfer)
            else:
                add_scaled(total, modes, transfer)
        assert total is not None
        return self.blur.from_modes(total)

    def adjoint(self, y: Array) -> Array:
        y = as_floats(y)
        modes, x = self.blur.to_modes(y), namespace(y).empty(self.input_shape, y.dtype)
        if self.is_shared:
            x.fill(0)
        for field, (transfer, gain) in zip(self._fields(x), self._terms(y), strict=True):
            part = irfft(scaled(modes, transfer), self.blur.grid, None if self.is_shared else field)
            if self.is_shared:
                add_scaled(field, part, gain)
            elif gain is not None:
                multiply_by(part, gain)
        return x

    def spread(self, variance: Array) -> Array:
        """A little high where a shared element is split between filters."""
        return self._spread(self._variances(variance), np.ones(len(self.filters)))

    def before(self, outer: Operator) -> Operator:
        blur = outer @ self.blur
        if not isinstance(blur, Convolution):
            return super().before(outer)
        fused = copy(self)
        vars(fused).pop("_squares", None)
        fused.blur, fused.output_shape = blur, blur.output_shape
        fused.keeps_sign = self.keeps_sign and blur.keeps_sign
        return fused

    def local_blur(self, variance: Array, weight: float) -> LocalBlur:
        variances, grid, power = self._variances(variance), self.blur.grid, self.blur.total_power
        # A mean of roots, so that a few stars do not pass for the typical field.
        typical = np.array([float(np.sqrt(thinned(v, 20_000)).mean()) ** 2 for v in variances])
        squares = self.filters**2
        spectrum = np.tensordot(beside(typical, squares), squares, 1)
        # How much each field's variance adds to the modes that are not already held by the rest.
        left = power / (1 + weight * spectrum * power)
        shares = np.array([mode_mean(square * left, grid) for square in squares])
        energies = np.array([mode_mean(square * power, grid) for square in squares])
        peak = spectrum.max()
        blur = self.blur.with_transfer(self.blur.transfer * np.sqrt(spectrum / peak))
        level = self._spread(variances, shares / energies / (typical @ shares))
        level = peak * level**_FOLLOWED
        return LocalBlur(blur, level * (self.blur.energy.sum() / self.blur.energy))

    def stacked(self, dtype: Any) -> tuple[Array, Array | None]:
        """The filters and any gains that are needed, shaped to broadcast against the fields."""
        filters, gains = zip(*self._by_precision[np.dtype(dtype).itemsize], strict=True)
        frames = (1,) * (len(self.blur.input_shape) - self.blur.ndim)
        stack = np.stack(filters).reshape(len(filters), *frames, *filters[0].shape)
        if not self.is_shared and all(gain is None for gain in gains):
            return stack, None
        ones = namespace(stack).ones(self.blur.input_shape, dtype)
        return stack, np.stack([ones if gain is None else gain for gain in gains])

    def _fields(self, x: Array) -> Sequence[Array] | Array:
        return [x] * len(self.filters) if self.is_shared else x

    def _variances(self, variance: Array) -> list[Array]:
        pairs = zip(self._fields(variance), self.gains, strict=True)
        return [v * (gain if self.is_shared else gain**2) for v, gain in pairs]

    def _spread(self, variances: list[Array], factors: Array) -> Array:
        terms = zip(variances, factors, self._squares, strict=True)
        modes: Any = sum(rfft(v, self.blur.ndim) * (factor * square) for v, factor, square in terms)
        return irfft(modes, self.blur.grid)[self.blur.inside].clip(0)

    @cached_property
    def _squares(self) -> list[Array]:
        """The transform of each field's squared kernel."""
        grid, transfer = self.blur.grid, self.blur.transfer + 0j
        return [rfft(irfft(transfer * f, grid) ** 2, len(grid)) for f in self.filters]

    def _terms(self, like: Array) -> Iterator[tuple[Array, Array | None]]:
        return iter(self._by_precision[like.dtype.itemsize])

    @cached_property
    def _by_precision(self) -> dict[int, list[tuple[Array, Array | None]]]:
        """Each filter and gain; a gain that is one number goes into its filter."""
        pairs = zip(self.filters, self.gains, strict=True)
        double: list[tuple[Array, Array | None]] = [
            (f, gain) if gain.ndim else (f * gain, None) for f, gain in pairs
        ]
        single = [(f.astype("f4"), None if g is None else g.astype("f4")) for f, g in double]
        return {4: single, 8: double}
