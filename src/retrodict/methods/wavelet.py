"""Wavelet maximum entropy: signed entropy on an undecimated synthesis, an octave to a band.

The bands are differences of Gaussians, whose powers add up to one. Their strengths are first fitted
to the data's spectrum; then fits alternate with learning, in which each band's model follows its
own local size and its alpha moves to where the evidence peaks.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, beside, cosine_frequencies, to_host
from ..inference import Outcome
from ..likelihoods import Likelihood
from ..priors import SignedEntropy
from .fields import Fields, Fitted, outcome_of
from .glance import Glance
from .options import Options
from .smoothing import gaussian_transfer
from .spectrum import learn_spectrum, radial_frequency
from .study import Candidate, Study
from .tuning import Tuning

# The deviation, in pixels, of the Gaussian that parts the first two bands.
_FINEST = 0.5
_MOST_FIELDS = 4
_ROUNDS = 2
# The model, in a band's typical coefficients; and how closely it follows their local size.
_MODEL = 1.5
_ADAPTATION = 0.7
_LEAST = 0.3
_WINDOW = 1.5


@dataclass(frozen=True)
class _Bands:
    #: Each band's Gaussian, from the finest; the last band holds all that is broader.
    widths: Array
    #: The power that each band contributes at its frequencies.
    strengths: Array
    #: The first band of each hidden field. Those far from the limit of resolution share one.
    starts: Array
    #: Each field's coefficients' typical size, in units of their prior deviation.
    sizes: Array

    @property
    def scales(self) -> Array:
        """The widest Gaussian of each field."""
        return self.widths[np.r_[self.starts[1:], len(self.widths)] - 1]


class _Wavelets:
    def __init__(self, glance: Glance, bands: _Bands, level: float) -> None:
        shapes = _band_powers(glance.blur.frequencies(), bands.widths)
        owners = np.searchsorted(bands.starts, np.arange(len(shapes)), "right") - 1
        shares = (owners == np.arange(len(bands.starts))[:, None]) * bands.strengths
        powers = np.tensordot(beside(shares, shapes), shapes, 1)
        self.fields = Fields(glance, np.sqrt(powers), SignedEntropy, level)
        self._model = _MODEL * self.fields.column(bands.sizes)
        self.first_quanta = 1 / (2 * self._model)
        self._windows = _WINDOW * np.hypot(1, bands.scales / glance.psf_width).clip(None, 4)

    def round(self, likelihood: Likelihood, quanta: Array, last: Fitted | None) -> Fitted:
        model = np.broadcast_to(self._model, self.fields.shape)
        if last is not None:
            each = zip(last.hidden / self._model * _MODEL, self._windows, strict=True)
            energy = np.stack([self.fields.smooth(h**2, window) for h, window in each])
            model = model * ((energy + _LEAST) / (1 + _LEAST)) ** _ADAPTATION
        return self.fields.fit(likelihood, quanta, model, last)

    def replay(self, likelihood: Likelihood, schedule: list[Array]) -> Fitted:
        fitted = None
        for quanta in schedule:
            fitted = self.round(likelihood, self.fields.column(quanta), fitted)
        assert fitted is not None
        return fitted


@dataclass(frozen=True)
class Wavelet(Tuning):
    bands: _Bands
    level: float
    #: The fields' quanta in each round.
    schedule: list[Array]

    def fit(self, glance: Glance, options: Options) -> Outcome:
        options.progress("Solving for wavelets")
        fitted = self.start or _Wavelets(glance, self.bands, self.level).replay(
            glance.likelihood, self.schedule
        )
        return outcome_of(fitted, "wavelet", options, {"scales": tuple(self.bands.scales.tolist())})

    @property
    def fields(self) -> int:
        return len(self.bands.starts)


def wavelet(study: Study) -> Candidate:
    options, glance, level = study.options, study.patches.glance, study.whole.level
    options.progress("Trying wavelets")
    bands = _learn_bands(glance)
    wavelets = _Wavelets(glance, bands, level)
    schedule = [wavelets.first_quanta]
    fitted = wavelets.round(glance.likelihood, schedule[0], None)
    for _ in range(_ROUNDS - 1):
        schedule.append(wavelets.fields.balanced(fitted, fitted.variance))
        fitted = wavelets.round(glance.likelihood, schedule[-1], fitted)
    twin = wavelets.replay(study.risk.twin, schedule)

    assessment = study.risk.of_twins(fitted.signal, twin.signal)
    tuning = Wavelet(bands, level, list(map(to_host, schedule)), start=fitted)
    return Candidate(assessment, "smooth", "Wavelets suit a smooth signal too.", tuning)


def _band_powers(frequencies: list[Array], widths: Array) -> Array:
    passes = [gaussian_transfer(frequencies, np.full(len(frequencies), w)) ** 2 for w in widths]
    steps = np.stack([np.ones_like(passes[0]), *passes, np.zeros_like(passes[0])])
    return (steps[:-1] - steps[1:]).clip(0)


def _learn_bands(glance: Glance) -> _Bands:
    """By Whittle's form of the evidence, in which the data's modes are independent."""
    frequencies = cosine_frequencies(glance.blur.field)
    widths = _FINEST * 2.0 ** np.arange(max(np.log2(max(glance.blur.field) / 8 / _FINEST), 1))
    shapes = _band_powers(frequencies, widths).reshape(len(widths) + 1, -1)
    observed, noise = glance.spectrum
    passed = shapes * to_host(glance.power).ravel() / noise
    # The smooth spectrum is the start, and all there is for bands that the data cannot see.
    smooth = np.log(learn_spectrum(glance)(radial_frequency(frequencies))).ravel()
    strengths = np.exp(shapes**4 @ smooth / (shapes**4).sum(axis=1))
    frames = glance.image.size / observed.size
    for _ in range(20):
        total = 1 + strengths @ passed
        good = frames * strengths * (passed @ (1 / total))
        used = frames * strengths * (passed @ (observed.ravel() / noise / total**2))
        strengths = strengths * (used + 1) / (good + 1)

    # A band's prior matters by how much of it is neither wholly measured nor wholly unseen.
    matters = strengths * (passed @ total**-2)
    own = np.convolve(matters, np.ones(min(_MOST_FIELDS, len(matters))), "valid").argmax()
    starts = np.r_[0, own + 1 : min(own + _MOST_FIELDS, len(matters))]
    sizes = np.sqrt(np.add.reduceat(good + 1e-3, starts) / glance.image.size)
    return _Bands(widths, strengths, starts, sizes)
