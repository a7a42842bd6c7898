"""Cutting what can be drawn out of arrays with any number of axes."""

import numpy as np

from ..arrays import Array


def panels(
    data: Array, estimate: Array, error: Array, residuals: Array, channel_axes: tuple[int, ...]
) -> dict[str, Array]:
    """RGB stays in colour. Otherwise: the first channel and exposure, and the brightest plane."""
    where = []
    if np.iscomplexobj(data) or np.iscomplexobj(estimate):
        where.append("real part")
    data, estimate, residuals = data.real, estimate.real, residuals.real
    if data.ndim > estimate.ndim and data.shape[1:] == estimate.shape:
        data, residuals = data[0], residuals[0]
        where.append("first exposure")

    is_rgb = channel_axes == (2,) and estimate.shape[2:] == (3,)
    cut: list[int | slice] = [slice(None)] * estimate.ndim
    if not is_rgb:
        for axis in channel_axes:
            cut[axis] = 0
        if any(estimate.shape[axis] > 1 for axis in channel_axes):
            where.append("first channel")
        space = [axis for axis in range(estimate.ndim) if axis not in channel_axes]
        for axis in space[:-2]:
            planes = estimate[tuple(cut)]
            cut[axis] = int(planes.reshape(len(planes), -1).std(axis=1).argmax())
            where.append(f"plane {cut[axis]}")

    if data.shape == estimate.shape:
        data, residuals = data[tuple(cut)], residuals[tuple(cut)]
    elif data.ndim > 2:
        data, residuals = data.ravel(), residuals.ravel()
    return {
        f"Data ({', '.join(where)})" if where else "Data": data,
        "Estimate": estimate[tuple(cut)],
        "Error (one sigma)": error[tuple(cut)],
        "Residuals (in sigma)": residuals,
    }
