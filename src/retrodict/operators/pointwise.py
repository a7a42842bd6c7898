"""Operators that scale, select or rearrange elements without mixing them."""

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Shape, as_real
from .base import Operator
from .normal import Normal


class Diagonal(Operator):
    """y = factors * x."""

    def __init__(self, factors: ArrayLike) -> None:
        self.factors = as_real(factors, "factors")
        self.input_shape = self.output_shape = self.factors.shape
        self.keeps_sign = bool((self.factors >= 0).all())

    def apply(self, x: Array) -> Array:
        return self.factors * x

    def adjoint(self, y: Array) -> Array:
        return self.apply(y)

    def spread(self, variance: Array) -> Array:
        return self.factors**2 * variance

    def normal_diagonal(self, weight: Array) -> Array:
        return self.spread(weight)


class Mask(Operator):
    """y = x[keep]: the elements where `keep` is true, as a vector."""

    keeps_sign = True

    def __init__(self, keep: ArrayLike) -> None:
        self.keep = np.array(keep, dtype=bool)
        self.input_shape, self.output_shape = self.keep.shape, (int(self.keep.sum()),)

    def apply(self, x: Array) -> Array:
        return x[self.keep]

    def adjoint(self, y: Array) -> Array:
        x = np.zeros_like(y, shape=self.input_shape)
        x[self.keep] = y
        return x

    def spread(self, variance: Array) -> Array:
        return self.apply(variance)

    def normal_diagonal(self, weight: Array) -> Array:
        return self.adjoint(np.broadcast_to(weight, self.output_shape))


class Crop(Operator):
    """y = x[window]."""

    keeps_sign = True

    def __init__(self, shape: Shape, window: tuple[slice, ...]) -> None:
        self.input_shape, self.frame = shape, window
        self.output_shape = tuple(part.stop - part.start for part in window)

    def apply(self, x: Array) -> Array:
        return x[self.frame]

    def adjoint(self, y: Array) -> Array:
        x = np.zeros_like(y, shape=self.input_shape)
        x[self.frame] = y
        return x

    def spread(self, variance: Array) -> Array:
        return self.apply(variance)

    def before(self, outer: Operator) -> Operator:
        whole = super().before(outer)
        if outer.frame:
            sides = zip(self.frame, outer.frame, strict=True)
            spans = (range(part.start, part.stop)[inner] for part, inner in sides)
            whole.frame = tuple(slice(span.start, span.stop) for span in spans)
        return whole


class Reshape(Operator):
    keeps_sign = True

    def __init__(self, input_shape: Shape, output_shape: Shape) -> None:
        self.input_shape, self.output_shape = tuple(input_shape), tuple(output_shape)

    def apply(self, x: Array) -> Array:
        return x.reshape(self.output_shape)

    def adjoint(self, y: Array) -> Array:
        return y.reshape(self.input_shape)

    def spread(self, variance: Array) -> Array:
        return self.apply(variance)

    def normal_diagonal(self, weight: Array) -> Array:
        return self.adjoint(np.broadcast_to(weight, self.output_shape))

    def after(self, inner: Operator) -> Operator:
        return inner if self.input_shape == self.output_shape else super().after(inner)

    def before(self, outer: Operator) -> Operator:
        return outer if self.input_shape == self.output_shape else super().before(outer)


class Identity(Reshape):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape, shape)


class Parts(Operator):
    """A complex operator as a real one: a complex side gains a first axis of (real, imaginary)."""

    def __init__(self, inner: Operator, *, complex_input: bool, complex_output: bool) -> None:
        self.inner, self.complex_input, self.complex_output = inner, complex_input, complex_output
        self.input_shape = (2,) * complex_input + inner.input_shape
        self.output_shape = (2,) * complex_output + inner.output_shape
        self.is_stored = inner.is_stored

    def apply(self, x: Array) -> Array:
        y = self.inner.apply(self.join(x) if self.complex_input else x)
        return self.split(y) if self.complex_output else y.real

    def adjoint(self, y: Array) -> Array:
        x = self.inner.adjoint(self.join(y) if self.complex_output else y)
        return self.split(x) if self.complex_input else x.real

    def spread(self, variance: Array) -> Array:
        if self.complex_input and self.complex_output and not self.inner.is_complex:
            return np.array([self.inner.spread(part) for part in variance])
        return super().spread(variance)

    def normal(self, weight: Array) -> Normal | None:
        if self.complex_input or not self.complex_output:
            return None
        real, imaginary = np.broadcast_to(weight, self.output_shape)
        return self.inner.normal(real) if np.array_equal(real, imaginary) else None

    @staticmethod
    def split(z: Array) -> Array:
        return np.array([z.real, z.imag])

    @staticmethod
    def join(parts: Array) -> Array:
        return np.asarray(parts[0] + 1j * parts[1])
