"""Whether the data hold anything beyond the model."""

import numpy as np

from ..arrays import Array, scipy_for

#: Log evidence by which a candidate must beat the model. Noise reaches it at most once in 20.
MARGIN = 3.0


def source_log_odds(significance: Array) -> float:
    """Log evidence for one source, anywhere, against none, from a map of matched-filter S/N.

    Its amplitude has a Gaussian prior of 3, 10 or 30 times its error, so each term is exact.
    """
    from scipy.special import logsumexp

    squares, total = significance.ravel() ** 2, scipy_for(significance, "special").logsumexp
    terms = [
        float(total(squares * (ratio / (2 + 2 * ratio)))) - np.log1p(ratio) / 2
        for ratio in (9.0, 100.0, 900.0)
    ]
    return float(logsumexp(terms) - np.log(len(terms) * squares.size))
