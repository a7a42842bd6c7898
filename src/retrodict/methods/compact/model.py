"""The entropy's model, from the last image: smoothed, and lowered where the sky is empty.

A positive fit can follow the noise only upwards, and so adds flux wherever it may. Lowering the
model by e^(-c quantum / error) acts there as a threshold of c errors.
"""

import numpy as np

from ...arrays import Array
from ..smoothing import smoothed
from .view import View

# The two smoothings, in widths of a blob; the wider one's share; and a flat floor's.
_RADII, _FAR_SHARE, _FLOOR = (1.3, 3.9), 0.2, 1e-3
# The threshold is this many errors under the highest that noise alone would reach in the field.
_LENIENCE = 1.3
# Light is faint under this significance, if it is also this many times under the peak's.
_CLEAR = 5.0
_BROADER = 2.5
# Under a stiff prior, a pedestal that the data cannot see would otherwise never drain.
_SHALLOWEST, _DEEPEST = 2.0, 100.0


def model_from(
    image: Array, unfitted: Array | None, view: View, width: float, quantum: float
) -> Array:
    """A field that is to take up haze gets `unfitted`, the back-projection of the residuals."""
    radii = np.hypot(width, 1) * np.array(_RADII)
    near, far = (smoothed(image, radius).clip(0) for radius in radii)
    model = (1 - _FAR_SHARE) * near + _FAR_SHARE * far + _FLOOR * image.mean()
    # The wider look is for faint light, and must not count the wings that it gives the bright.
    looks = zip(radii, (near, np.minimum(far, 3 * near)), strict=True)
    significance = np.maximum(
        *(2 * np.pi * r**2 * light / view.flux_error(r) for r, light in looks)
    )
    faintness = 1 / (1 + (significance / min(_CLEAR, significance.max() / _CLEAR)) ** 2)

    size = quantum / view.flux_error(width)
    blobs = image.size / (4 * np.pi * (width**2 + 0.5))
    threshold = max(np.sqrt(2 * np.log(1 + blobs)) - _LENIENCE, 1.0)
    charge = float(np.clip(threshold * size, _SHALLOWEST, _DEEPEST))
    model *= np.exp(-charge * faintness)
    if unfitted is not None:
        # Noise raises the mean of a faint blob by e^(size² / 2).
        haze = _haze(image * faintness, unfitted, view, radii[1])
        model += haze * faintness * np.exp(-min(size**2 / 2, charge))
    return np.asarray(model)


def _haze(faint: Array, unfitted: Array, view: View, radius: float) -> Array:
    """Light that is faint everywhere, yet clear as a whole, at the least smoothing that shows it.

    What the threshold has kept out of the image is in the residuals.
    """
    haze, doubt = np.zeros(faint.shape), np.ones(faint.shape)
    while (radius := radius * _BROADER) <= 2.5 * view.widest:
        area, missed = 2 * np.pi * radius**2, view.match(radius / np.sqrt(2), unfitted)
        flux = (area * smoothed(faint, radius / np.sqrt(2)) + missed.flux).clip(0)
        clear = doubt - doubt / (1 + (flux / missed.error / (_CLEAR - 1)) ** 6)
        haze += clear * flux / area
        doubt -= clear
    return haze
