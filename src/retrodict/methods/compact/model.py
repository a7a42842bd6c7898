"""The entropy's model, from the last image: smoothed, and lowered where the sky is empty.

A positive fit can follow the noise only upwards, and so adds flux wherever it may. Lowering the
model by e^(-c quantum / error) acts there as a threshold of c errors.
"""

import numpy as np

from ...arrays import Array
from .view import View, smoothed

# The two smoothings, in widths of a blob; their shares; and that of a flat floor.
_RADII, _SHARES, _FLOOR = (1.3, 3.9), (0.8, 0.2), 1e-3
_THRESHOLD = 2.0
# Light is faint under this significance, if it is also this many times under the peak's.
_CLEAR = 5.0
_BROADER = 2.5
_DEEPEST = 100.0


def model_from(
    image: Array, unfitted: Array | None, view: View, width: float, quantum: float
) -> Array:
    """`unfitted` is the weighted back-projection of the residuals, for a field that is to take up haze."""
    model, significance = np.full(image.shape, _FLOOR * image.mean()), np.zeros(image.shape)
    for radius, share in zip(np.hypot(width, 1) * np.array(_RADII), _SHARES, strict=True):
        smooth = smoothed(image, radius).clip(0)
        model += share * smooth
        flux = 2 * np.pi * radius**2 * smooth
        np.maximum(significance, flux / view.flux_error(radius), out=significance)
    faintness = 1 / (1 + (significance / min(_CLEAR, significance.max() / _CLEAR)) ** 2)

    size = quantum / view.flux_error(width)
    charge = min(_THRESHOLD * size, _DEEPEST)
    model *= np.exp(-charge * faintness)
    if unfitted is not None:
        # Noise raises the mean of a faint blob by e^(size² / 2).
        haze = _haze(image * faintness, unfitted, view, radius)
        model += haze * faintness * np.exp(-min(size**2 / 2, charge))
    return model


def _haze(faint: Array, unfitted: Array, view: View, radius: float) -> Array:
    """Light that is faint everywhere, yet clear as a whole, at the least smoothing that shows it.

    What the threshold has kept out of the image is in the residuals.
    """
    haze, doubt = np.zeros(faint.shape), np.ones(faint.shape)
    while (radius := radius * _BROADER) <= min(faint.shape) / 5:
        area, missed = 2 * np.pi * radius**2, view.match(radius / np.sqrt(2), unfitted)
        flux = (area * smoothed(faint, radius / np.sqrt(2)) + missed.flux).clip(0)
        clear = doubt - doubt / (1 + (flux / missed.error / (_CLEAR - 1)) ** 6)
        haze += clear * flux / area
        doubt -= clear
    return haze
