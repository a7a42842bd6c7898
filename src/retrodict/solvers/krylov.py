"""Conjugate gradients and Lanczos quadrature."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array, add_scaled, dot, fused

Linear = Callable[[Array], Array]
#: x -> M x, and x.M x, which costs least while the product is being made.
Form = Callable[[Array], tuple[Array, float]]


def as_form(linear: Linear) -> Form:
    def form(x: Array) -> tuple[Array, float]:
        image = linear(x)
        return image, dot(x, image)

    return form


def conjugate_gradients(
    multiply: Form,
    precondition: Form,
    b: Array,
    tolerance: float,
    limit: int,
    *,
    smooth: bool,
    precision: float = 0.0,
) -> tuple[Array, int]:
    """x with |b - M x|² / 2 <= tolerance, or the last of `limit` iterates, and their number.

    Both functions return new arrays, and `b` is overwritten. With `smooth`, each iterate is blended
    with the last result so as to minimise the residual. That arrives sooner, but loses the
    second-order accuracy that b.x otherwise has. It also stops once the last third of the
    iterations have added less than `precision` of b.x.
    """
    x, direction, residual = np.zeros_like(b), np.zeros_like(b), b
    # How far the iterate and its residual are from the blend's, once multiplied by `kept`.
    leads = [np.zeros_like(b) for _ in range(2 * smooth)]
    iterations, remaining, previous, kept = 0, dot(b, b), np.inf, 0.0
    totals = [0.0]  # b.x
    while remaining / 2 > tolerance and iterations < limit:
        if iterations > 8 and totals[2 * iterations // 3] > (1 - precision) * totals[-1]:
            break
        image, current = precondition(residual)
        _turn(direction, image, current / previous)
        del image
        image, curvature = multiply(direction)
        if not (current > 0 and curvature > 0):  # rounding has taken over
            break
        totals.append(totals[-1] + current**2 / curvature)
        iterations, previous, terms = iterations + 1, current, (x, residual, direction, image)
        if smooth:
            remaining, overlap, lead = _smooth_step(*terms, current / curvature, *leads, kept)
            kept = overlap / (lead or 1)
            remaining -= kept * overlap
        else:
            (remaining,) = _step(*terms, current / curvature)
        del image, terms
    if smooth:
        add_scaled(x, leads[0], -kept)
    return x, iterations


@fused
def _turn(xp: Any, direction: Array, gradient: Array, kept: float) -> None:
    direction *= kept
    direction += gradient


@fused
def _step(xp: Any, x: Array, residual: Array, direction: Array, image: Array, length: float) -> Any:
    x += direction * length
    residual -= image * length
    return ((residual, residual),)


@fused
def _smooth_step(xp: Any, *terms: Any) -> Any:
    x, residual, direction, image, length, x_lead, residual_lead, kept = terms
    for value, lead, change in (
        (x, x_lead, direction * length),
        (residual, residual_lead, image * -length),
    ):
        value += change
        lead *= kept
        lead += change
    return (residual, residual), (residual, residual_lead), (residual_lead, residual_lead)


def log_quadrature(multiply: Linear, probe: Array, limit: int = 2000) -> tuple[float, float]:
    """z^T ln(M) z and z^T ln(M)² z, for a positive M, by Gauss quadrature on Lanczos' nodes."""
    from scipy.linalg import eigh_tridiagonal

    weight = dot(probe, probe)
    if not weight:
        return 0.0, 0.0
    vector, behind = probe / weight**0.5, np.zeros_like(probe)
    diagonal: list[float] = []
    beside: list[float] = []
    estimate, checkpoint = np.inf, 8
    while True:
        ahead = multiply(vector)
        diagonal.append(dot(vector, ahead))
        behind *= beside[-1] if beside else 0.0
        ahead -= behind
        ahead -= np.multiply(vector, diagonal[-1], out=behind)
        length = dot(ahead, ahead) ** 0.5
        exhausted = length < 1e-6 * diagonal[-1] or len(diagonal) >= limit
        if exhausted or len(diagonal) >= checkpoint:
            nodes, vectors = eigh_tridiagonal(diagonal, beside)
            logs, weights = np.log(nodes.clip(1e-12)), weight * vectors[0] ** 2
            last, estimate, square = estimate, float(weights @ logs), float(weights @ logs**2)
            # Stop once the quadrature moves by much less than the probe's own scatter.
            if exhausted or abs(last - estimate) <= 0.1 * square**0.5:
                return estimate, square
            checkpoint = int(1.4 * checkpoint)
        beside.append(length)
        ahead /= length
        vector, behind = ahead, vector
