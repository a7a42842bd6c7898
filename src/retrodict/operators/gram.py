"""I + W A diag(variance) A^T W for a blur, which is the work of each iteration, in one sweep."""

from typing import Any

import numpy as np

from ..arrays import Array, Part, fourier_sweep, fused, multiply_by, scaled
from .bank import Bank
from .convolution import Convolution, reverse_filter


class Gram:
    """W is `weight`, if there is one. The variance is multiplied by any `factor`."""

    def __init__(
        self,
        forward: Convolution | Bank,
        weight: Array | None,
        variance: Array,
        factor: float | None,
    ) -> None:
        self.blur = blur = forward.blur
        self.weight, self.variance, self.factor = weight, variance, factor
        self.transfer, self.fields_shape = blur.transfer_for(variance), blur.input_shape
        self.filters: Array | None = None
        #: Each field's share of the one hidden field, if they have only one.
        self.shares: Array | None = None
        if isinstance(forward, Bank):
            self.fields_shape = (len(forward.filters), *blur.input_shape)
            self.filters, gains = forward.stacked(variance.dtype)
            if forward.is_shared:
                self.shares = gains
            elif gains is not None:
                self.variance = variance * gains**2

    def __call__(self, x: Array) -> tuple[Array, float]:
        """The product, and its inner product with x."""
        return fourier_sweep(x, self.fields_shape, self.blur.window, _Steps(self, x))


class _Steps:
    def __init__(self, gram: Gram, x: Array) -> None:
        self._gram, self._x = gram, x
        self.has_frames = len(gram.blur.input_shape) > gram.blur.ndim

    def enter(self, part: Part, out: Array) -> None:
        scaled(part(self._x), part(self._gram.weight), out=out)

    def split(self, part: Part, modes: Array) -> Array:
        gram = self._gram
        reverse_filter(modes, part(gram.transfer))
        modes = modes.sum(axis=0) if gram.blur.has_exposures else modes
        return modes if gram.filters is None else modes * part(gram.filters)

    def in_fields(self, part: Part, fields: Array) -> None:
        gram = self._gram
        if gram.shares is None:
            _weigh(fields, part(gram.variance), gram.factor)
        else:
            multiply_by(fields, shares := part(gram.shares))
            _weigh(hidden := fields.sum(axis=0), part(gram.variance), gram.factor)
            np.multiply(hidden, shares, out=fields)

    def merge(self, part: Part, modes: Array) -> Array:
        gram = self._gram
        if gram.filters is not None:
            multiply_by(modes, part(gram.filters))
            modes = modes.sum(axis=0)
        if gram.blur.has_exposures:
            return modes * part(gram.transfer)
        multiply_by(modes, part(gram.transfer))
        return modes

    def leave(self, part: Part, result: Array, out: Array) -> float:
        return _add_input(out, result, part(self._gram.weight), part(self._x))[0]


@fused
def _weigh(xp: Any, fields: Array, variance: Array, factor: float | None) -> None:
    fields *= variance
    if factor is not None:
        fields *= factor


@fused
def _add_input(xp: Any, out: Array, image: Array, weight: Array | None, x: Array) -> Any:
    xp.add(image if weight is None else image * weight, x, out)
    return ((out, x),)
