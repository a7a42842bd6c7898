"""Conjugate gradients and Lanczos quadrature."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array, dot

Linear = Callable[[Array], Array]


def conjugate_gradients(
    multiply: Linear,
    precondition: Linear,
    b: Array,
    tolerance: float,
    limit: int,
    *,
    smooth: bool,
    precision: float = 0.0,
) -> tuple[Array, int]:
    """x with |b - M x|² / 2 <= tolerance, or the last of `limit` iterates, and their number.

    Both functions return new arrays, which are overwritten here. With `smooth`, each iterate is
    blended with the last result so as to minimise the residual. That arrives sooner, but loses the
    second-order accuracy that b.x otherwise has. It also stops once the last third of the
    iterations have added less than `precision` of b.x.
    """
    x, residual = np.zeros_like(b), b.copy()
    direction, previous = np.zeros_like(b), np.inf
    # How far the iterate and its residual are from the blend's.
    x_lead, residual_lead = (np.zeros_like(b) if smooth else np.zeros((), b.dtype) for _ in "xr")
    iterations, remaining = 0, dot(b, b)
    totals = [0.0]  # b.x
    while remaining / 2 > tolerance and iterations < limit:
        if iterations > 8 and totals[2 * iterations // 3] > (1 - precision) * totals[-1]:
            break
        scratch = precondition(residual)
        current = dot(residual, scratch)
        direction *= current / previous
        direction += scratch
        image = multiply(direction)
        curvature = dot(direction, image)
        if not (current > 0 and curvature > 0):  # rounding has taken over
            break
        totals.append(totals[-1] + current**2 / curvature)
        x += np.multiply(direction, current / curvature, out=scratch)
        residual -= np.multiply(image, current / curvature, out=image)
        iterations, previous, remaining = iterations + 1, current, dot(residual, residual)
        if smooth:
            x_lead += scratch
            residual_lead -= image
            overlap = dot(residual, residual_lead)
            kept = overlap / (dot(residual_lead, residual_lead) or 1)
            x_lead *= kept
            residual_lead *= kept
            remaining -= kept * overlap
    x -= x_lead
    return x, iterations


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
