"""Several measurements of one signal."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array
from .adapters import as_operator
from .base import Operator
from .convolution import Convolution


def stack(operators: Sequence[Any]) -> Operator:
    """Apply each operator to the same input.

    Outputs of one shape gain a first axis; otherwise they are flattened and joined.
    """
    parts = [as_operator(operator) for operator in operators]
    shapes = {part.input_shape for part in parts}
    if len(shapes) != 1:
        raise ValueError(f"Stacked operators must share one input shape, not {sorted(shapes)}.")
    blurs = [part for part in parts if isinstance(part, Convolution) and not part.has_exposures]
    if len(blurs) == len(parts) and all(blur.window == blurs[0].window for blur in blurs):
        return blurs[0].with_exposures(blurs[1:])
    return Stack(parts)


class Stack(Operator):
    def __init__(self, parts: Sequence[Operator]) -> None:
        self.parts, first = parts, parts[0]
        self._ends = np.cumsum([prod(part.output_shape) for part in parts])
        alike = all(part.output_shape == first.output_shape for part in parts)
        self.input_shape, self.frame = first.input_shape, first.frame
        self.output_shape = (len(parts), *first.output_shape) if alike else (int(self._ends[-1]),)
        self.is_complex = any(part.is_complex for part in parts)
        self.keeps_sign = all(part.keeps_sign for part in parts)
        self.is_stored = all(part.is_stored for part in parts)

    def apply(self, x: Array) -> Array:
        outputs = [part.apply(x).ravel() for part in self.parts]
        return np.concatenate(outputs).reshape(self.output_shape)

    def adjoint(self, y: Array) -> Array:
        pieces = zip(self.parts, np.split(y.ravel(), self._ends[:-1]), strict=True)
        return np.asarray(sum(part.adjoint(y.reshape(part.output_shape)) for part, y in pieces))
