"""From a pilot fit to an outcome, by each method."""

from dataclasses import replace

import numpy as np

from ...inference import Fit, Outcome, infer
from ...inference.outcome import Choices
from ...priors import GaussianPrior
from ...solvers import Traces, at_model, solve
from .. import METHODS
from ..options import Options
from . import gaussians
from .blobs import Field, Trial, fitted
from .scales import on_many_scales
from .view import View
from .width import NARROWEST, with_best_width

#: The methods whose images may take either sign.
SIGNED = "wiener", "fastmem", "wavelet"
# The gap at which the last fit stops: in nats, and in nats a datum.
_FINE, _FINE_A_DATUM = 1e-3, 2e-5
# The narrowest pixon's radius, against the best single width (its deviation is a third less).
_RADIUS = 1.6
# The errors allow for one source of this significance, anywhere.
_HIDDEN = 3.0
# With more good measurements than this, a dozen Gaussians cannot compete.
_INTRICATE = 180
# In errors of a blob: the first quantum under a model of Gaussians. The model was fitted too, so
# the errors take the quantum to be at least the second; or the third, under the image's own model.
_STIFF, _DOUBTED_GAUSSIANS, _DOUBTED = 0.1, 0.3, 1.0
# A model made from the image has used the data once already. This is what its evidence is charged,
# in nats a good measurement; the odds are then softened, and the freer member always keeps a share.
_LEARNED, _TEMPER, _MOST_WEIGHT = 0.7, 5.0, 0.85


def image_by(method: str, view: View, pilot: Trial | None, options: Options) -> Outcome:
    """`pilot` is a fit of one field to this view; there is none if the view shows no source."""
    options = replace(options, rough=pilot.signal if pilot else None)
    if method in SIGNED:
        return METHODS[method](view.response, view.likelihood, options)
    if pilot is None:
        return _nothing(view, method, options)
    if method == "edge":
        return METHODS[method](view.response, view.likelihood, replace(options, positive=True))
    if method == "pixon":
        (field,) = pilot.fields
        least = _RADIUS * field.width if options.width is None else options.width
        settings = replace(options, positive=True, model=field.model, width=least)
        return METHODS[method](view.response, view.likelihood, settings)
    if method == "mem" or (method == "auto" and options.mem_settings):
        return _finished(with_best_width(pilot, options), "mem", options)
    if method == "multiscale" or pilot.fit.good.value > _INTRICATE:
        return _finished(on_many_scales(pilot, options), "multiscale", options)
    return _blend(with_best_width(pilot, options), options)


def _nothing(view: View, method: str, options: Options) -> Outcome:
    """An empty sky, whose errors are those of a faint source in any pixel."""
    empty = at_model(view.problem(GaussianPrior(view.flux_error(0) ** 2)), 1.0)
    fit = Fit(empty, options.seed)
    fit.good = Traces(0.0)
    fit.log_evidence = Traces(view.likelihood.log_normalisation() - empty.chi2 / 2)
    return Outcome(fit, method, "detection limit", detected=False, choices={"prior": "Gaussian"})


def _finished(trial: Trial, method: str, options: Options, doubt: float = _DOUBTED) -> Outcome:
    options.progress("Solving")
    rough, view = trial.fit.solution, trial.view
    if options.alpha == "auto":
        tolerance = _FINE + _FINE_A_DATUM * min(rough.prediction.size, rough.hidden.size)
        outcome = Outcome(
            Fit(solve(rough.problem, rough.alpha, rough, tolerance), options.seed),
            method,
            "evidence",
        )
    else:
        outcome = infer(rough.problem, options.alpha, options.seed, guess=rough.alpha)
    widths = tuple(float(field.width) for field in trial.fields)
    choices: Choices = {"prior": "entropy", "width": widths if widths[1:] else widths[0]}
    floor = outcome.fit.solution.hidden.copy()
    parts = trial.basis.split(floor)
    for part, width, gain in zip(parts, widths, trial.basis.gains, strict=True):
        part *= doubt * view.flux_error(width) / gain * (options.alpha == "auto")
    parts[0] += (_HIDDEN * view.flux_error(widths[0])) ** 2 / parts[0].size
    return replace(outcome, method=method, choices=choices, least_variance=floor)


def _blend(free: Trial, options: Options) -> Outcome:
    """Entropy about the image's own smoothing, and about a sum of Gaussians if that can compete."""
    view, good, plain = free.view, free.fit.good.value, _finished(free, "mem", options)
    options.progress("Trying Gaussians")
    mixture = gaussians.mixture(view, free.signal, free.fields[0].width, options.seed)
    if mixture is None:
        return plain
    lead = mixture.log_evidence + view.likelihood.log_normalisation() - free.log_evidence
    weight = round(_MOST_WEIGHT * (1 + np.tanh((lead + _LEARNED * good) / _TEMPER / 2)) / 2, 2)
    if weight < 0.05:
        return plain

    model, error = mixture.image + 1e-5 * mixture.image.mean(), view.flux_error(NARROWEST)
    width = min(NARROWEST, free.fields[0].width)
    # Blobs of the narrowest width have the variance of a pixel, over which they spread each sample.
    trial = fitted(view, [Field(width, _STIFF * error, model, model)], options.seed)
    for _ in range(2):
        trial = fitted(view, trial.balanced, options.seed)
    shaped = _finished(trial, "mem", options, _DOUBTED_GAUSSIANS)
    # The model's own settings were fitted too.
    shaped.fit.good = Traces(shaped.fit.good.value + gaussians.SETTINGS * mixture.number)
    shaped.fit.log_evidence = Traces(free.log_evidence + lead)
    named = [
        (weight, "mem about Gaussians", shaped),
        (round(1 - weight, 2), "mem", plain),
    ]
    weights, names, members = zip(*sorted(named, key=lambda one: -one[0]), strict=True)
    choices: Choices = {
        "members": names,
        "weights": tuple(map(float, weights)),
        **plain.choices,
        "Gaussians": round(mixture.number, 1),
    }
    return replace(members[0], choices=choices, members=tuple(zip(weights, members, strict=True)))
