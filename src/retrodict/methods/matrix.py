"""When a response is better served by the continuum than by a convolution that resembles it."""

from functools import partial
from math import sqrt

import numpy as np

from ..inference import Outcome
from ..inference.detection import MARGIN
from ..likelihoods import GaussianNoise, Likelihood
from ..operators import Blurring, Operator
from ..solvers.problem import is_small
from .continuum import continuum
from .glance import flat_weight
from .options import Options
from .reduction import Reduction, reduce

_MOST_CELLS = 2000
# Modes count as passed if they keep this share of the strongest one's amplitude.
_PASSED = 1e-3
# Over this many, the continuum is slow. Over the second, auto's other priors can see steps.
_MOST_MODES = {"mem": 100, "auto": 32}


def by_continuum(
    response: Operator, likelihood: Likelihood, method: str, options: Options
) -> Outcome | None:
    """For real, independent data. None if the method's usual recipe suits the response better."""
    cells, *other_axes = response.input_shape
    if method not in _MOST_MODES or options.mem_settings or other_axes or cells > _MOST_CELLS:
        return None
    if isinstance(response, Blurring) or response.frame or not is_small(response):
        return None
    reduction = reduce(response, cells, likelihood.observed(), np.sqrt(flat_weight(likelihood)))
    singular = np.linalg.svd(reduction.signal_rows, compute_uv=False)
    modes = np.count_nonzero(singular > _PASSED * singular[0])
    if modes > _MOST_MODES[method] or (method == "auto" and modes > cells / 3):
        return None

    fit = partial(continuum, response.matrix(), likelihood, seed=options.seed)
    outcome = fit(signed=options.positive is False)
    is_open = options.positive is None and isinstance(likelihood, GaussianNoise)
    if is_open and _strains_positivity(reduction, likelihood):
        signed = fit(signed=True)
        if signed.fit.log_evidence.value > outcome.fit.log_evidence.value + MARGIN:
            return signed
    return outcome


def _strains_positivity(reduction: Reduction, likelihood: Likelihood) -> bool:
    """Whether chi² falls by more than noise would let it, once the signal may take either sign."""
    _, bound, fewer = reduction.plain_fit(signed=False)
    _, loose, more = reduction.plain_fit(signed=True)
    gained, freedom = max(more - fewer, 1), likelihood.count - more
    variance = loose / freedom if freedom > 0 else 0.0 if likelihood.fit_scale else 1.0
    return bound - loose > variance * (gained + 2 * sqrt(2 * gained))
