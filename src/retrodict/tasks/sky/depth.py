"""The channels' noise, where it is not given."""

import numpy as np

from ...arrays import Array
from ...methods.sky.bands import Span


def measured_noise(covariances: Array, bins: list[Span], beams: Array, sky_share: float) -> Array:
    """[channel, multipole], from the modes' covariances [bin, channel, channel].

    What the other channels cannot predict of one is its noise and a little more. The noise is taken
    to be white, or white and then smoothed to the channel's beam, at the level that the least of
    these residuals allows.
    """
    counts = sky_share * np.array([[span.count] for span in bins])
    sizes = np.sqrt(np.diagonal(covariances, 0, 1, 2)).clip(1e-150)
    correlation = covariances / (sizes[..., None] * sizes[:, None]) + 1e-13 * np.eye(len(beams))
    unexplained = sizes**2 / np.diagonal(np.linalg.inv(correlation), 0, 1, 2)
    unexplained *= counts / (counts - len(beams) + 1).clip(1)
    bound = unexplained * (1 + 2 * np.sqrt(2 / counts))
    floors = []
    for shape in np.ones_like(beams), (beams**2).clip(1e-40):
        means = np.array([span.mean(shape) for span in bins])
        lowest = (bound / means).argmin(axis=0), np.arange(len(beams))
        floors.append((unexplained / means)[lowest][:, None] * shape)
    return np.asarray(np.maximum(*floors).clip(1e-300))
