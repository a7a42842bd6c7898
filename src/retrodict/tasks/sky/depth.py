"""The channels' noise, where it is not given or the data refute it."""

import numpy as np

from ...arrays import Array
from ...inference.infer import SCALE_TOLERANCE
from ...methods.sky.bands import Span
from ...methods.sky.powers import excess

_ROUNDS, _LEAST = 30, 0.003


def measured_noise(covariances: Array, bins: list[Span], beams: Array, sky_share: float) -> Array:
    """[channel, multipole], from the modes' covariances [bin, channel, channel].

    What the other channels cannot predict of one is its noise, and some of theirs. The noise is
    taken to be white, or white and then smoothed to the channel's beam, and under the least of
    these residuals.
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
    noise = np.maximum(*floors).clip(1e-300)
    roots = np.sqrt([span.mean(noise) for span in bins])
    white = covariances / (roots[..., None] * roots[:, None])
    # Too little noise passes for a foreground and does harm, while too much costs little.
    return np.asarray(noise * np.sqrt(_own_shares(white, counts[:, 0]))[:, None])


def _own_shares(covariances: Array, counts: Array) -> Array:
    """Of each channel's bound, by factor analysis: all but the sky's directions must be noise."""
    shares = np.ones(covariances.shape[-1])
    for _ in range(_ROUNDS):
        white = covariances / np.sqrt(np.outer(shares, shares))
        values, axes = excess(white, counts)
        left = axes / (1 + values[:, None]) @ axes.mT
        found, expected = (
            counts @ np.vecdot(left @ white, left),
            counts @ np.diagonal(left, 0, 1, 2),
        )
        shares = (shares * ((found + 1) / (expected + 1)) ** 2).clip(_LEAST, 1.2)
    return shares


def common_scale(covariances: Array, counts: Array, *, has_spare: bool) -> float:
    """The factor on the given noise's power, from the white modes' covariances; 1 if it can stand.

    Signal only adds to an eigenvalue. So the noise is too large if half of them are under it; and
    too small if even the least is over it in every bin, though the model `has_spare` channels.
    """
    values, scatter = np.linalg.eigvalsh(covariances), np.sqrt(covariances.shape[-1] / counts)
    middle = values[:, values.shape[1] // 2]
    if (middle * (1 + 3 * scatter)).min() < SCALE_TOLERANCE**-2:
        return float(middle[(middle * (1 + 3 * scatter)).argmin()].clip(_LEAST))
    least = values[:, 0] * (1 + scatter) ** 2
    is_refuted = (
        values[:, 0] * (1 + 3 * scatter)
    ).min() > SCALE_TOLERANCE**2 and scatter.min() < 0.1
    return float(least.min()) if has_spare and is_refuted else 1.0
