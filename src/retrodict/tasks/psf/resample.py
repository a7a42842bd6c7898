"""A sampled PSF on voxels of another size."""

import numpy as np

from ...arrays import Array


def resampled(psf: Array, ratios: Array) -> Array:
    """On voxels `ratios` times as large, about the middle of its odd sides, with the same sum.

    A pixel collects the light across it, while the planes of a stack are taken at single depths.
    """
    from scipy.interpolate import CubicSpline

    total, is_positive = psf.sum(), psf.min() >= 0
    for axis, (n, ratio) in enumerate(zip(psf.shape, ratios, strict=True)):
        if ratio == 1 or n == 1:
            continue
        half = max(int(np.ceil(n / 2 / ratio - 0.5)), 0)
        centres = ratio * np.arange(-half, half + 1)
        if axis < psf.ndim - 2:
            weights = CubicSpline(np.arange(n) - n // 2, np.eye(n), extrapolate=False)(centres)
            weights = np.nan_to_num(weights)
        else:
            edges = np.r_[centres - ratio / 2, centres[-1] + ratio / 2].clip(-n / 2, n / 2)
            collected = CubicSpline(np.arange(n + 1) - n / 2, np.tri(n + 1, n, -1))
            weights = np.diff(collected(edges), axis=0)
        psf = np.moveaxis(np.tensordot(weights, psf, (1, axis)), 0, axis)
    psf = psf.clip(0) if is_positive else psf
    return psf * total / psf.sum()
