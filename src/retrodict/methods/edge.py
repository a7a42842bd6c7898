"""The edge method, for photographs and filaments: choosing alpha and the style of its prior."""

from dataclasses import dataclass
from math import exp, log

import numpy as np

from ..arrays import host_size, map_on_cores
from ..inference import AlphaPath, Outcome
from ..inference.outcome import Choices
from ..inference.search import parabola
from .glance import Glance
from .options import Options
from .risk import Assessment
from .slopes import SlopeFit, Style
from .study import Candidate, Study
from .tuning import Tuning

_NATURAL = Style("natural", 1, 0.15, 0.85)
_SOFT = Style("soft", 3, 0.5, 0.65)
_QUIET = Style("natural, on a quiet ground", 1, 0.015, 0.85)
_CRISP = Style("crisp", 0, 0.015, 0.8)
_STRIDE = log(2)
_MOST_STRIDES = 10


@dataclass(frozen=True)
class _Trial:
    style: Style
    place: float  # ln alpha
    assessment: Assessment
    entropy: float


class _Search:
    """Only the best trial's fits are kept, and the next trial starts from them."""

    def __init__(self, study: Study, alpha: float, unit: float, floor: float | None) -> None:
        self._study, self.trials = study, list[_Trial]()
        first = SlopeFit.start(study.patches.glance, _NATURAL, alpha, unit, floor)
        self.fits = first, first.branched(_NATURAL, alpha, study.risk.twin)
        self.best = self._assess(self.fits)

    def adopts(
        self, style: Style, place: float, deviations: float = 0.5, evidence: float = np.inf
    ) -> bool:
        """If its risk is lower by so many `deviations`, or its log evidence is over `evidence`."""
        data, twin = (fit.branched(style, exp(place)) for fit in self.fits)
        trial = self._assess((data, twin))
        new = trial.assessment
        if new.beats(self.best.assessment, deviations) or new.log_evidence > evidence:
            self.best, self.fits = trial, (data, twin)
        return trial is self.best

    def descend(self) -> None:
        origin = self.best
        for stride in (-_STRIDE, _STRIDE):
            for _ in range(_MOST_STRIDES):
                if not self.adopts(self.best.style, self.best.place + stride):
                    break
            if self.best is not origin:
                break

    def _assess(self, fits: tuple[SlopeFit, SlopeFit]) -> _Trial:
        self._study.options.progress("Trying edges")
        data = fits[0]
        signals = map_on_cores(lambda i: fits[i].learn().state.signal, 2, host_size(data.state.x))
        assessment = self._study.risk.of_twins(*signals)
        self.trials.append(_Trial(data.style, log(data.state.typical), assessment, data.entropy()))
        return self.trials[-1]


@dataclass(frozen=True)
class Edges(Tuning):
    style: Style
    alpha: float
    #: The typical slope.
    unit: float
    floor: float | None
    path: AlphaPath
    is_free: bool

    def fit(self, glance: Glance, options: Options) -> Outcome:
        options.progress("Solving for edges")
        if self.start is None:
            whole = SlopeFit.start(glance, self.style, self.alpha, self.unit, self.floor).learn()
        else:
            whole = self.start.branched(self.style, self.alpha)
        if self.style == _CRISP:  # such edges are slow to form
            whole.learn().learn()
        choices: Choices = {
            "prior": "signed entropy of derivatives",
            "edges": self.style.name,
            "slope": self.unit,
            **({} if self.floor is None else {"offset": self.floor}),
        }
        fit = whole.settled(options.max_iterations, options.seed)
        rule = "restoration risk" if self.is_free else "fixed"
        return Outcome(fit, "edge", rule, self.path, choices=choices)


def edge(study: Study) -> Candidate:
    glance, options = study.patches.glance, study.options
    unit = _typical_slope(glance)
    floor = study.bound.offsets[0] if study.bound.positive else None
    is_free = isinstance(options.alpha, str)
    # Fitted to photographs; it only says where the search begins.
    guess = 0.04 * (unit * glance.typical_weight**0.5) ** 0.4
    search = _Search(study, guess if is_free else float(options.alpha), unit, floor)
    if is_free:
        search.descend()
    natural = search.best.place
    if not search.adopts(_SOFT, natural):
        search.adopts(_QUIET, natural)
        # Risk cannot see how sharp an edge is, so the evidence has a say. Its yardstick is the
        # style that differs from the crisp one in nothing else.
        quiet = search.trials[-1].assessment
        margin = max(0.025 * quiet.good, 1.5 * abs(quiet.good) ** 0.5)
        # Without the box, the prior is looser and wants a larger alpha.
        search.adopts(_CRISP, natural + _STRIDE * is_free, 1, quiet.log_evidence + margin)
    if is_free and search.best.style is not _NATURAL:
        search.descend()

    best, kept = search.best, search.fits[0]
    tried = sorted((t for t in search.trials if t.style is best.style), key=lambda t: -t.place)
    around = [t.assessment.risk for t in tried if abs(t.place - best.place) < 1.5 * _STRIDE]
    alpha = exp(best.place - _STRIDE * (parabola(*around)[0] if len(around) == 3 else 0))
    tuning = Edges(best.style, alpha, unit, floor, _path(tried), is_free, start=kept)
    return Candidate(best.assessment, best.style.name, f"Its edges are {best.style.name}.", tuning)


def _typical_slope(glance: Glance) -> float:
    smooth, error = glance.smoothed(glance.psf_widths)
    axes = [axis for axis in range(-glance.ndim, 0) if smooth.shape[axis] > 1]
    squares = [float(np.mean(np.diff(smooth, axis=axis) ** 2)) for axis in axes]
    return max(float(np.mean(squares or 0)) ** 0.5, 0.05 * float(np.median(error)))


def _path(trials: list[_Trial]) -> AlphaPath:
    rows = [
        (exp(t.place), t.assessment.chi2, t.entropy, t.assessment.good, t.assessment.risk)
        for t in trials
    ]
    return AlphaPath(*np.array(rows).T)
