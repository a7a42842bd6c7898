"""From the channels' maps to the components, their spectra and the residuals."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ...arrays import Array, one_blas_thread
from ...inference.infer import scale_note
from ...methods.sky.bands import Span, bins
from ...methods.sky.powers import excess
from ...priors import GaussianPrior, SignedEntropy
from .component import Component
from .depth import common_scale, measured_noise
from .fields import EvenField, LocalField
from .fit import Binned, GlobalFit
from .gaps import filler
from .mixture import Mixture, mixture_for, with_fitted_indices
from .records import Channels, Separation, Settings
from .remarks import choices_made, notes_on
from .spectra import spectra_of

METHODS = "auto", "fastmem", "wiener"
# A channel is not fitted if its residuals have this many times the noise's power, beyond chance.
_MISFIT = 1.3
# Residuals with few degrees of freedom are drawn towards a good fit, as if by this many more.
_INERTIA = 10
# Beams that differ by less than this see the edge of a mask alike.
_ALIKE = 1e-3


@one_blas_thread()
def separate(channels: Channels, settings: Settings) -> Separation:
    harmonics, mask, progress = channels.harmonics, channels.mask, settings.progress
    mixture = mixture_for(
        channels.bands,
        settings.components,
        derivatives=settings.derivatives,
        polarised=bool(harmonics.spin),
    )
    _check(channels, settings, mixture)
    progress("Transforming the maps")
    mask = mask if mask is not None and mask.any() else None
    fill = (lambda image: image) if mask is None else filler(harmonics, mask)
    parts = _analysed(channels, fill)
    scalar, seen = harmonics.scalar(), 1.0 if mask is None else float(1 - mask.mean())
    spans, noise = bins(scalar), channels.noise
    is_unknown = np.asarray(np.isnan(noise).any(axis=1))
    if is_unknown.any():
        raw = np.mean(
            [[_covariance(modes[:, s.modes], seen) for s in spans] for modes in parts], axis=0
        )
        noise = np.where(
            is_unknown[:, None], measured_noise(raw, spans, channels.beams, seen), noise
        )

    progress("Learning the spectra")

    def whitened(noise: Array) -> tuple[list[Binned], Array, Array]:
        every = [_binned(s, modes, channels.beams, noise, seen) for modes in parts for s in spans]
        return every, np.array([b.covariance for b in every]), np.array([b.count for b in every])

    every, covariances, counts = whitened(noise)
    has_spare, scale = len(mixture.foregrounds) + mixture.cmb[0] < len(noise), 1.0
    if (
        not is_unknown.any()
        and (scale := common_scale(covariances, counts, has_spare=has_spare)) != 1
    ):
        every, covariances, counts = whitened(noise := scale * noise)
    binned = [every[start : start + len(spans)] for start in range(0, len(every), len(spans))]
    if settings.fit_indices:
        values, axes = excess(covariances, counts)
        signals = axes * np.sqrt(values * counts[:, None])[:, None]
        mixture = with_fitted_indices(mixture, np.array([one.gain for one in every]), signals)

    progress("Separating")
    prior = SignedEntropy(1.0) if settings.method == "fastmem" else GaussianPrior()
    fits, fields = [], []
    unevenness = _unevenness(channels)
    for part, (modes, own) in enumerate(zip(parts, binned, strict=True)):
        given = {key: np.atleast_2d(power)[part] for key, power in settings.spectra.items()}
        fits.append(fit := GlobalFit(modes, own, mixture, given, prior))
        fields.append(
            {name: EvenField(scalar, fit, fit.names.index(name)) for name in mixture.components}
        )
        if (
            settings.method == "auto"
            and "cmb" in mixture.components
            and mixture.foregrounds
            and len(modes) > 1
        ):
            progress("Weighing each part of the sky")
            order = np.argsort([band.centre for band in channels.bands])
            level = None
            if mask is not None or unevenness is not None:
                known = np.where(
                    False if mask is None else mask, 0, 1.0 if unevenness is None else unevenness
                )
                level = scalar.analyse(known.astype(np.float32), 0)
            ends = order[-1], order[0]
            fields[-1]["cmb"] = LocalField(scalar, fit, modes, channels.beams, noise, ends, level)

    common = harmonics, settings.beam, mask, unevenness, settings.seed
    components = {
        name: Component(emission.unit, [part[name] for part in fields], *common)
        for name, emission in mixture.components.items()
    }
    squares, expected = _INERTIA + np.sum([fit.misfit for fit in fits], axis=0)
    is_poor = squares / expected > _MISFIT + 5 * np.sqrt(2 / expected)
    return Separation(
        components,
        cache(partial(spectra_of, channels, mixture, fits, fill, seen, settings.seed)),
        partial(_residual, channels, fits),
        squares / expected,
        noise,
        all(fit.converged for fit in fits),
        choices_made(mixture, settings, is_unknown) | {"noise scale": scale**0.5},
        (scale_note(scale**0.5),) * (scale != 1)
        + notes_on(channels, mixture, fits, is_poor * squares / expected),
    )


def _check(channels: Channels, settings: Settings, mixture: Mixture) -> None:
    for key in settings.spectra:
        for name in {key} if isinstance(key, str) else set(key):
            if name not in mixture.components:
                raise ValueError(
                    f"A spectrum is given for {name!r}, which is not among the components."
                )
    learned = [name for name in mixture.foregrounds if name not in settings.spectra]
    if len(learned) + mixture.cmb[0] > len(channels.bands):
        raise ValueError(
            f"{len(channels.bands)} channels cannot part {', '.join(mixture.components)}: "
            "ask for fewer components, or give their power spectra."
        )
    if channels.mask is not None and channels.mask.all():
        raise ValueError("Every pixel is masked, or is missing from some channel.")


def _analysed(channels: Channels, fill: Callable[[Array], Array]) -> Array:
    """[T, or E and B; channel; mode]"""
    harmonics = channels.harmonics
    kind = np.result_type(np.float32, *(image.dtype for image in channels.maps))
    parts = np.empty(
        (1 + bool(harmonics.spin), len(channels.maps), harmonics.input_shape[-1]), kind
    )
    for index, image in enumerate(map(fill, channels.maps)):
        # HEALPix's sums would spread a large mean over the other modes.
        mean = 0 if harmonics.spin else image.mean()
        parts[:, index] = harmonics.analyse(image - mean)
        parts[:, index, 0] += mean * (harmonics.pixel_area * image.size) ** 0.5
    return parts


def _covariance(modes: Array, seen: float) -> Array:
    modes = np.asarray(modes, float)
    return np.asarray(modes @ modes.T / (seen * modes.shape[1]))


def _binned(span: Span, modes: Array, beams: Array, noise: Array, seen: float) -> Binned:
    factors, gain = span.whitening(beams, noise)
    white = modes[:, span.modes] * span.each_mode(factors)
    is_mixed = seen < 1 and np.ptp(span.mean(beams)) > _ALIKE
    return Binned(span, factors, gain, _covariance(white, seen), seen * span.count, bool(is_mixed))


def _unevenness(channels: Channels) -> Array | None:
    """One pattern serves all the channels, as they are scanned together."""
    patterns = [one for one in channels.unevenness or () if one is not None]
    if not patterns:
        return None
    shape = channels.harmonics.scalar().output_shape
    pattern = np.reshape(sum(patterns) / len(patterns), (-1, *shape)).mean(axis=0)
    return np.asarray(np.nan_to_num(pattern, nan=1.0, posinf=1.0))


def _residual(channels: Channels, fits: list[GlobalFit], index: int) -> Array:
    harmonics = channels.harmonics
    modes = np.array([fit.matrix[index] @ fit.modes for fit in fits])
    modes *= harmonics.each_mode(channels.beams[index])
    residual = channels.maps[index] - harmonics.apply(modes.reshape(harmonics.input_shape))
    return np.asarray(
        residual if channels.mask is None else np.where(channels.mask, np.nan, residual)
    )
