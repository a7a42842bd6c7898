"""A test for operators that users write."""

from typing import Any

import numpy as np

from ..arrays import Array, Shape, dot
from .adapters import as_operator


def check_adjoint(operator: Any, *, tolerance: float = 1e-5, seed: int = 0) -> None:
    """Raise ValueError unless the operator is linear, spares its input and has the right adjoint.

    `tolerance` is relative, and loose enough for an operator that works in single precision.
    """
    checked, rng = as_operator(operator), np.random.default_rng(seed)

    def draw(shape: Shape, is_complex: bool = False) -> Array:
        real = rng.standard_normal(shape)
        return real + 1j * rng.standard_normal(shape) if is_complex else real

    def call(name: str, argument: Array, shape: Shape) -> Array:
        passed = argument.copy()
        result = np.array(getattr(checked, name)(passed))
        if not np.array_equal(passed, argument):
            raise ValueError(f"The operator's {name} changes its input.")
        if result.shape != tuple(shape):
            raise ValueError(f"The operator's {name} returns shape {result.shape}, not {shape}.")
        return result

    for _ in range(3):
        x, other = draw(checked.input_shape), draw(checked.input_shape)
        image, other_image, mixed = (
            call("apply", v, checked.output_shape) for v in (x, other, 2 * x - 3 * other)
        )
        size = np.linalg.norm(image) + np.linalg.norm(other_image)
        if not np.linalg.norm(mixed - 2 * image + 3 * other_image) <= tolerance * size:
            raise ValueError("The operator is not linear.")
        y = draw(checked.output_shape, np.iscomplexobj(image))
        forward = dot(y, image.astype(y.dtype))
        backward = dot(call("adjoint", y, checked.input_shape).real.astype(float), x)
        # With y of unit variance, each side is of the order of the image's norm.
        if not abs(forward - backward) <= tolerance * size:
            raise ValueError(
                f"The adjoint is wrong: <y, A x> = {forward:.8g} but <A^T y, x> = {backward:.8g}."
            )
