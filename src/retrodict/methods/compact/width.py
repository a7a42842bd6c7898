"""One field of blobs, whose width the evidence chooses."""

from dataclasses import replace

import numpy as np

from ..options import Options
from .blobs import Field, Trial, fitted
from .view import View

NARROWEST = 0.4
_RATIO = 1.4
# The evidence falls steeply once blobs are too wide for some part of the image, and its peak is
# already wider than is best. A mean under softened weights leans to the safe side.
_TEMPER = 4.0


def first_trial(view: View, options: Options) -> Trial:
    """From the strongest matched filter."""
    match = view.best_match
    flux = max(float(match.flux.max()), match.error)
    shape = (match.flux / flux).clip(0) ** 4 + 1e-300
    model = flux * (0.9 * shape / shape.sum() + 0.1 / shape.size)
    width = max(match.width / 3, NARROWEST) if options.width is None else options.width
    field = Field(width, min(flux / 100, 3 * match.error), model, model)
    return fitted(view, [field], options.seed).adapted(view)


def with_best_width(origin: Trial, options: Options) -> Trial:
    if options.width is not None:
        return origin.adapted(origin.view)
    options.progress("Choosing the width")
    view, (field,), trials = origin.view, origin.fields, {0: origin}
    for stride, patience in (-1, _TEMPER), (1, 0):
        step = 0
        while trials[step].log_evidence >= max(t.log_evidence for t in trials.values()) - patience:
            width = field.width * _RATIO ** (step + stride)
            if not NARROWEST / 1.2 <= width <= min(view.shape) / 8:
                break
            near = replace(trials[step].balanced[0], width=width)
            step += stride
            trials[step] = fitted(view, [near], options.seed)
    evidence = np.array([trial.log_evidence for trial in trials.values()])
    mean = float(np.average(list(trials), weights=np.exp((evidence - evidence.max()) / _TEMPER)))
    nearest = trials[round(mean)]
    chosen = replace(nearest.balanced[0], width=field.width * _RATIO**mean)
    return fitted(view, [chosen.modelled_on(nearest.signal, view)], options.seed)
