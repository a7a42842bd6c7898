"""The candidates for a mass map, and their blend."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...inference.detection import MARGIN, source_log_odds
from ..options import Progress
from .fields import Fields, fit_fields
from .haloes import Haloes, fit_haloes
from .spectrum import Spectrum
from .view import View

METHODS = ("auto", "mem", "multiscale", "haloes")
# Each evidence is Laplace's, from random probes, and good to a few nats: so the odds are softened.
_TEMPER, _SLIGHT = 4.0, 0.03


@dataclass(frozen=True)
class Candidate:
    fields: Fields
    log_evidence: float
    #: The background of the fields.
    haloes: Haloes | None = None

    @property
    def good(self) -> float:
        return self.fields.fit.good.value + (self.haloes.good if self.haloes else 0)


def candidates(
    view: View, method: str, width: float | None, progress: Progress
) -> dict[str, Candidate]:
    """`width` is that of the single scale, in pixels."""
    best, found = Spectrum(view, view.noise.data).best_width(), {}
    for name, widths in ("mem", [width or best]), ("multiscale", view.widths):
        if method in ("auto", name):
            progress("Fitting blobs")
            fields = fit_fields(view, widths)
            found[name] = Candidate(fields, fields.fit.log_evidence.value)
    if method in ("auto", "haloes"):
        progress("Fitting haloes")
        if haloes := fit_haloes(view, best):
            found["haloes"] = _about(haloes, view)
    return found or candidates(view, "multiscale", width, progress)


def _about(haloes: Haloes, view: View) -> Candidate:
    fields, noise = fit_fields(view, view.widths, haloes.image), view.noise
    without = noise.log_normalisation() - noise.misfit(view.response.value(haloes.image))
    return Candidate(fields, haloes.log_evidence + fields.fit.log_evidence.value - without, haloes)


def is_detected(view: View, best: Candidate) -> bool:
    """The fits understate the evidence for a faint web or a lone peak, so each is tested too."""
    _, gaussian = Spectrum(view, view.noise.data).fit(view.widths)
    if max(best.log_evidence - view.log_evidence_of_nothing, gaussian) > MARGIN:
        return True
    score = view.score(view.noise.data)
    peaks = np.array([view.significance(score, width)[view.frame] for width in view.widths])
    return source_log_odds(peaks.clip(0)) > MARGIN


def weights_of(found: dict[str, Candidate]) -> dict[str, float]:
    """Of those that count, the greatest first."""
    evidence = np.array([candidate.log_evidence for candidate in found.values()])
    odds: Array = np.exp((evidence - evidence.max()) / _TEMPER)
    odds[odds < _SLIGHT] = 0
    pairs = zip(found, (odds / odds.sum()).tolist(), strict=True)
    return {name: weight for name, weight in sorted(pairs, key=lambda pair: -pair[1]) if weight}
