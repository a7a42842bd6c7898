"""Multiscale maximum entropy: positive hidden fields, from points to several times the PSF's width.

Fits alternate with learning. Each field's alpha moves to where the evidence peaks, and its model to
its own local mean. The finest field is diffuse like the rest, unless the data need separate points.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, mode_mean, namespace, to_host
from ..inference import Outcome
from ..inference.detection import MARGIN
from ..inference.outcome import Choices
from ..likelihoods import Likelihood
from ..priors import Entropy
from .fields import Fields, Fitted, outcome_of
from .flux import FluxBalance
from .glance import Glance
from .model import BroadModel
from .options import Options
from .points import PointField, may_be_points
from .risk import Assessment
from .smoothing import gaussian_transfer
from .study import Candidate, Study
from .tuning import Tuning

# In units of the PSF's width.
_DIFFUSE_WIDTHS = (0.2, 0.7, 2.2), (0.5, 1.2, 3.0)
_WIDTHS_WITH_POINTS = (0.0, 0.5, 1.2, 3.0)
_DIFFUSE_ROUNDS, _POINT_ROUNDS, _FLUX_ROUNDS = 5, 8, 6
# Points are judged after so many rounds, of which the twin repeats the last few.
_TRIAL_ROUNDS, _TWIN_ROUNDS = 4, 2
# Points that cover more than this share of the frame are no longer separate.
_CROWDED = 1 / 3
# At first, a wide field's variance is this share of the square of the light.
_TEXTURE = 0.06
# When the rounds are repeated on large data, each may be this much rougher than the next.
_HASTE, _MOST_HASTE = 3.0, 100.0
# The data must need points: so many nats worse for this much width.
_NEEDED, _WIDENED = 5.0, 0.35


@dataclass(frozen=True)
class _Round:
    fitted: Fitted
    #: The charge on flux, as `FluxBalance` gives it.
    fall: float
    index: int


class _Scales:
    """The rounds of one kind of prior, on one set of data."""

    def __init__(self, glance: Glance, offset: float, widths: tuple[float, ...]) -> None:
        self.glance, self.widths, self.has_points = glance, widths, widths[0] == 0
        frequencies = glance.blur.frequencies()
        filters = [gaussian_transfer(frequencies, w * glance.psf_widths) for w in self.widths]
        self.fields = Fields(glance, np.stack(filters), Entropy, offset)
        self.points = PointField(self.fields)
        self.balance = FluxBalance(glance, offset)

    def learned(self, last: _Round | None) -> _Round:
        """The next round, at the alphas that the last one's evidence asks for."""
        if last is None:
            quanta = self.fields.errors.copy()
            if self.has_points:
                # Or the narrow field would take the stars, and the points the nebula's peaks.
                quanta[1] *= 0.1
                areas = [1 / mode_mean(f**2, self.glance.blur.grid) for f in self.fields.filters]
                textured = _TEXTURE * self._light * self.fields.column(areas)
                quanta[2:] = np.maximum(quanta[2:], textured[2:])
        else:
            quanta = self.fields.balanced(last.fitted, self._variances(last.fitted))
        return self.round(self.glance.likelihood, quanta, last)

    def round(
        self, likelihood: Likelihood, quanta: Array, last: _Round | None, slack: float = 1.0
    ) -> _Round:
        fields, fall = self.fields, 0.0
        fitted, index = (last.fitted, last.index + 1) if last else (None, 0)
        if last is None:
            model = self._first_model()
        else:
            model = self._local_light(last.fitted.hidden)
            if self.balance.is_needed:
                fall = self.balance.raised(last.fall, last.fitted.solution.prediction)
                model *= np.exp(-np.minimum(fall * self.glance.typical_weight * quanta, 30))
        if self.has_points:
            quanta = np.broadcast_to(quanta, fields.shape).copy()
            variances = self._variances(fitted) if fitted else model * quanta
            quanta[0], model[0] = self.points.prior(variances, fitted, index)
        return _Round(fields.fit(likelihood, quanta, model, fitted, slack), fall, index)

    def cost_of_widening(self, last: _Round) -> float:
        """The nats that the fit loses if its points are given a little width, and fitted again.

        A cluster of points can mimic a resolved source, but it does so just as well when blurred.
        """
        fitted, fields = last.fitted, self.fields
        widened = _Scales(self.glance, fields.offset, (_WIDENED, *self.widths[1:])).fields
        model = fitted.solution.problem.prior.model * fitted.quanta
        solutions = [
            one.fit(self.glance.likelihood, fitted.quanta, model, fitted).solution
            for one in (fields, widened)
        ]
        narrow, wide = (solution.chi2 / 2 - solution.entropy for solution in solutions)
        return wide - narrow

    @cached_property
    def _light(self) -> float:
        """The typical light over the floor, which stars do not raise."""
        glance = self.glance
        floor = max(glance.floor.level, self.fields.offset)
        return max(glance.middle - floor, 0.1 * glance.floor.error)

    def _first_model(self) -> Array:
        """The widest field has the light under the data's floor, and all share the rest."""
        glance, offset = self.glance, self.fields.offset
        floor = max(glance.floor.level, offset)
        if self.has_points:
            model = namespace(glance.image).full(
                self.fields.shape, self._light / (len(self.widths) - 1)
            )
        else:
            broad = BroadModel(glance, floor, glance.psf_widths, positive=True)
            errors = self.fields.errors.ravel().tolist()
            model = np.stack([broad.at(1 / error) for error in errors]) / len(self.widths)
        model[-1] += floor - offset
        return model

    def _local_light(self, hidden: Array) -> Array:
        # A mean of roots lets a star raise the sky round it far less than a plain mean would.
        return self._locally(np.sqrt(hidden)) ** 2 + 1e-9 * self.glance.floor.error

    def _locally(self, values: Array) -> Array:
        local = np.zeros_like(values, float)
        for k in range(self.has_points, len(local)):
            local[k] = self.fields.smooth(values[k], float(np.hypot(1, self.widths[k])))
        return local

    def _variances(self, fitted: Fitted) -> Array:
        """Those of the diffuse fields, against which anything new has to be seen."""
        return self._locally(fitted.variance)


@dataclass(frozen=True)
class _Trial:
    scales: _Scales
    rounds: list[_Round]
    assessment: Assessment


@dataclass(frozen=True)
class Multiscale(Tuning):
    offset: float
    widths: tuple[float, ...]
    #: The fields' quanta in each round.
    schedule: list[Array]

    def fit(self, glance: Glance, options: Options) -> Outcome:
        options.progress("Solving at several scales")
        scales, last = self.start or (_Scales(glance, self.offset, self.widths), None)
        for index, quanta in enumerate(() if self.start else self.schedule, start=1):
            slack = min(_HASTE ** (len(self.schedule) - index), _MOST_HASTE)
            last = scales.round(glance.likelihood, scales.fields.column(quanta), last, slack)
        assert last is not None
        for _ in range(_FLUX_ROUNDS):
            if scales.balance.is_met(last.fitted.solution.prediction):
                break
            last = scales.round(glance.likelihood, last.fitted.typical_quanta, last)
        choices: Choices = {
            "scales": tuple(w * glance.psf_width for w in scales.widths),
            "points": scales.has_points,
        }
        least = namespace(glance.image).zeros(scales.fields.shape)
        if scales.has_points:
            least[0] = scales.points.least_variance(last.fitted)
        outcome = outcome_of(last.fitted, "multiscale", options, choices)
        return replace(outcome, least_variance=least)

    @property
    def fields(self) -> int:
        return len(self.widths)


def multiscale(study: Study) -> Candidate:
    # Between fields that the risk can hardly tell apart, the wider invent less.
    fine, wide = (_diffuse(study, widths) for widths in _DIFFUSE_WIDTHS)
    best = fine if fine.assessment.beats(wide.assessment, 0.5) else wide
    diffuse = Candidate(best.assessment, "diffuse", "", _tuning(best))
    return points_instead_of(diffuse, study) or diffuse


def points_instead_of(rival: Candidate, study: Study) -> Candidate | None:
    """Separate points on smooth fields, if the data prefer them to a diffuse `rival`."""
    if not may_be_points(study.patches.glance) or not (
        trial := _with_points(study, rival.assessment)
    ):
        return None
    # Risk cannot see whether a source is a point, so the evidence must say so too.
    new, old = trial.assessment, rival.assessment
    odds = new.log_evidence - old.log_evidence
    if odds < MARGIN or old.beats(new):
        return None
    finding = f"The evidence favours separate points on a smooth ground, by {odds:.0f} nats."
    return Candidate(trial.assessment, "points", finding, _tuning(trial))


def _diffuse(study: Study, widths: tuple[float, ...]) -> _Trial:
    """Laplace's evidence fails for a sparse field, and would go on to turn it into speckle. So the
    rounds end when the risk rises."""
    study.options.progress("Trying several scales")
    scales = _Scales(study.patches.glance, study.bound.base, widths)
    rounds: list[_Round] = []
    best, twin = None, None
    while len(rounds) < _DIFFUSE_ROUNDS:
        rounds = [*rounds, scales.learned(rounds[-1] if rounds else None)]
        twin = scales.round(study.risk.twin, rounds[-1].fitted.typical_quanta, twin)
        assessment = study.risk.of_twins(rounds[-1].fitted.signal, twin.fitted.signal)
        if best is None or assessment.risk < best.assessment.risk:
            best = _Trial(scales, rounds, assessment)
        elif len(rounds) > 2:
            break
    assert best is not None
    return best


def _with_points(study: Study, rival: Assessment) -> _Trial | None:
    study.options.progress("Trying points")
    scales = _Scales(study.patches.glance, study.bound.base, _WIDTHS_WITH_POINTS)
    rounds = [scales.learned(None)]
    while len(rounds) < _TRIAL_ROUNDS:
        rounds.append(scales.learned(rounds[-1]))
        fitted = rounds[-1].fitted
        chi2 = study.risk.chi2(fitted.solution.prediction) - 2 * fitted.solution.gap
        # Even with no freedom at all, points could make up only twice the rival's G.
        is_hopeless = chi2 > rival.chi2 + 2.5 * rival.good + 20
        if is_hopeless or scales.points.crowding(fitted) > _CROWDED:
            return None
    if scales.cost_of_widening(rounds[-1]) < _NEEDED:
        return None
    twin = rounds[-_TWIN_ROUNDS - 1]
    for one in rounds[-_TWIN_ROUNDS:]:
        twin = scales.round(study.risk.twin, one.fitted.typical_quanta, twin)
    return _Trial(scales, rounds, study.risk.of_twins(rounds[-1].fitted.signal, twin.fitted.signal))


def _tuning(trial: _Trial) -> Multiscale:
    scales, rounds = trial.scales, list(trial.rounds)
    while scales.has_points and len(rounds) < _POINT_ROUNDS:
        rounds.append(scales.learned(rounds[-1]))
    schedule = [to_host(one.fitted.typical_quanta) for one in rounds]
    return Multiscale(scales.fields.offset, scales.widths, schedule, start=(scales, rounds[-1]))
