"""One field of blobs, whose width the evidence chooses."""

from dataclasses import replace

import numpy as np

from ..options import Options
from .blobs import Field, Trial, fitted
from .view import View

NARROWEST = 0.4
# Narrower blobs are single pixels, which only a plain gain in evidence can call for.
_POINT, _PLAIN_GAIN = 0.33, 15.0
_RATIO = 1.4
# The evidence falls steeply once blobs are too wide for some part of the image, and its peak is
# already wider than is best. A mean under softened weights leans to the safe side.
_TEMPER = 4.0


def first_trial(view: View, options: Options) -> Trial:
    """From the strongest matched filter."""
    match = view.best_match
    flux = max(float(match.flux.max()), match.error)
    shape = (match.flux / flux).clip(0) ** 4 + 1e-300
    model = flux * (0.97 * shape / shape.sum() + 0.03 / shape.size)
    width = max(match.width / 3, NARROWEST) if options.width is None else options.width
    field = Field(width, min(flux / 100, 3 * match.error), model, model)
    return fitted(view, [field], options.seed).lesson().applied(view)


def with_best_width(origin: Trial, options: Options) -> Trial:
    view, (field,), lessons = origin.view, origin.fields, {0: origin.lesson()}
    if options.width is not None:
        return lessons[0].applied(view)
    options.progress("Choosing the width")
    evidence = {0: origin.log_evidence}
    for stride, patience in (-1, _TEMPER), (1, 0):
        step = 0
        while evidence[step] >= max(evidence.values()) - patience:
            width = field.width * _RATIO ** (step + stride)
            if width > view.widest if stride > 0 else width < _POINT / _RATIO:
                break
            trial = fitted(view, [replace(lessons[step].fields[0], width=width)], options.seed)
            if width < _POINT and trial.log_evidence < evidence[step] + _PLAIN_GAIN:
                break
            step += stride
            lessons[step], evidence[step] = trial.lesson(), trial.log_evidence
            del trial
    logs = np.array(list(evidence.values()))
    mean = float(np.average(list(evidence), weights=np.exp((logs - logs.max()) / _TEMPER)))
    nearest = lessons[round(mean)]
    chosen = replace(nearest.fields[0], width=field.width * _RATIO**mean)
    return replace(nearest, fields=[chosen]).applied(view)
