"""Whether chains agree, and how many independent samples they are worth."""

import numpy as np

from ..arrays import Array, fast_length, irfft, rfft


def agreement(trace: Array) -> tuple[float, float]:
    """R-hat and the effective sample size of a [chain, draw] trace, from the chains' halves.

    Both count the differences between chains, so chains that are each stuck score badly.
    """
    length = trace.shape[1] // 2
    halves = np.concatenate([trace[:, :length], trace[:, -length:]]).astype(float)
    means = halves.mean(axis=1)
    padded = np.zeros((len(halves), fast_length(2 * length)))
    padded[:, :length] = halves - means[:, None]
    power = (abs(rfft(padded, 1)) ** 2).mean(axis=0).astype(complex)
    covariance = irfft(power, padded.shape[1:])[:length] / length
    total = covariance[0] + means.var(ddof=1)
    if not total:
        return 1.0, float(halves.size)
    correlation = 1 - (covariance[0] - covariance) / total
    # Geyer's rule: the sums of successive pairs are positive and falling, until noise takes over.
    pairs = np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(2 * pairs.clip(0).sum() - 1, 1)
    return float(np.sqrt(total / max(covariance[0], 1e-6 * total))), float(halves.size / time)
