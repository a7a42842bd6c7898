"""From exposures to a likelihood: the kind of noise, its size and colour, and what to leave out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from ..arrays import Array, Shape, thinned
from ..inference.infer import SCALE_TOLERANCE, scale_note
from ..likelihoods import GaussianNoise, PoissonNoise
from .exposure import Exposure
from .noise.camera import Camera, measure_camera
from .noise.colour import Colour, find_stopband
from .noise.level import looks_like_counts, measure_noise, noise_floor
from .noise.outliers import find_outliers
from .noise.whiten import whitened, whitening_taps
from .oversampling import Oversampling, filtered

Noise = Literal["auto", "gaussian", "poisson", "camera"]

_UPPER_LIMITS = (
    "The camera's offset and read noise are upper limits: they are the level and the noise of the "
    "darkest part of the data."
)
_GAIN_UNITS = "The gain is in data units a photon, the inverse of a FITS header's GAIN."


@dataclass(frozen=True)
class Screening:
    """What holds for all channels."""

    noise: Noise
    outliers: bool
    fit_scale: bool
    correlated: bool
    is_periodic: bool
    oversampling: Oversampling


@dataclass(frozen=True)
class NoiseModel:
    """What was measured of one exposure's noise. It holds no maps, and so suits any part of it."""

    #: On the errors that were given, or on the camera's; the error itself if there are neither.
    factor: float = 1.0
    #: The least error of a camera whose gain was measured; otherwise zero.
    floor: float = 0.0
    colour: Colour | None = None
    camera: Camera | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Screened:
    """Several exposures give the likelihood and the masks a first axis."""

    #: On the signal's pixels. With `psfs`, it describes data whose noise is white.
    likelihood: GaussianNoise | PoissonNoise
    psfs: list[Array]
    #: On the data's pixels.
    missing: Array
    outliers: Array
    #: The factor on the given errors, or the error itself if none was given.
    noise_scale: float
    choices: dict[str, Any]
    notes: tuple[str, ...]
    #: One an exposure, unless they are counts.
    models: tuple[NoiseModel, ...]


@dataclass(frozen=True)
class _Errors:
    #: Of each datum by itself.
    sigma: Array
    scale: float
    camera: Camera | None
    model: NoiseModel

    @property
    def outlier_scale(self) -> Array:
        """The tail of a few photons is longer than a Gaussian's."""
        return self.sigma + self.camera.gain if self.camera else self.sigma


@dataclass(frozen=True)
class _Ready:
    #: The likelihood's arguments.
    maps: tuple[Array, ...]
    psf: Array
    outliers: Array
    #: None for counts.
    errors: _Errors | None


def choose_noise(exposures: Sequence[Exposure], noise: Noise) -> Noise:
    """Counts are told here, for all channels at once. "auto" leaves each to show a gain or none."""
    has_sigma = any(one.sigma is not None for one in exposures)
    has_camera = any(part is not None for one in exposures for part in one.camera)
    if noise in ("poisson", "camera") and has_sigma:
        raise ValueError(f"{noise.title()} noise takes no sigma: the data set their own errors.")
    if has_camera and (has_sigma or noise in ("gaussian", "poisson")):
        other = "sigma" if has_sigma else f"{noise} noise"
        raise ValueError(f"The gain, offset and read noise describe camera noise, not {other}.")
    if noise != "auto" or has_camera:
        return "camera" if has_camera else noise
    if has_sigma:
        return "gaussian"
    return "poisson" if all(looks_like_counts(one.data) for one in exposures) else "auto"


def screen(
    exposures: Sequence[Exposure],
    psfs: Sequence[Array],
    how: Screening,
    models: Sequence[NoiseModel] = (),
) -> Screened:
    """The noise is measured, unless its `models` are given."""
    fine, shape = how.oversampling, exposures[0].data.shape
    each = [_screen_one(how, *own) for own in zip_longest(exposures, psfs, models)]
    errors = [one.errors for one in each if one.errors]

    def together(maps: Sequence[Array], shape: Shape) -> Array:
        return maps[0] if len(maps) == 1 else np.stack([np.broadcast_to(m, shape) for m in maps])

    values, *rest = (
        together([fine.spread(one, np.nan) for one in maps], fine.finer(shape))
        for maps in zip(*(one.maps for one in each), strict=True)
    )
    return Screened(
        GaussianNoise(values, rest[0], fit_scale=False) if errors else PoissonNoise(values, *rest),
        [one.psf for one in each],
        together([np.isnan(one.data) for one in exposures], shape),
        together([one.outliers for one in each], shape),
        float(np.exp(np.mean([np.log(found.scale) for found in errors] or 0))),
        _choices(exposures, errors),
        sum([*(one.notes for one in exposures), *(found.model.notes for found in errors)], ()),
        tuple(found.model for found in errors),
    )


def screen_for_atoms(
    one: Exposure, psf: Array, noise: Noise, outliers: bool, fit_scale: bool
) -> Screened:
    """The sampler judges the errors' scale for itself, from what its atoms leave."""
    how = Screening(noise, outliers, False, False, False, Oversampling((1,) * psf.ndim))
    screened = screen([one], [psf], how)
    if isinstance(found := screened.likelihood, GaussianNoise):
        is_given = one.sigma is not None or one.gain is not None
        found.fit_scale = (None if fit_scale else False) if is_given else True
    return screened


def _screen_one(how: Screening, one: Exposure, psf: Array, model: NoiseModel | None) -> _Ready:
    fine, data, errors = how.oversampling, one.data, None
    coarse = fine.coarse(psf)
    if how.noise != "poisson":
        data = data - one.background if one.background.any() else data
        errors = _errors(data, one, coarse, how, model)
    outliers = np.zeros(data.shape, bool)
    if how.outliers:
        outliers = find_outliers(data, errors.outlier_scale if errors else None, coarse)
    data = np.where(outliers, np.nan, data) if outliers.any() else data
    # The signal is the flux in a fine pixel, so a datum holds several times as much.
    exposure = one.exposure * fine.count
    if errors is None:
        return _Ready((data, one.background, exposure), psf, outliers, None)

    sigma = errors.sigma
    if (exposure != 1).any():
        with np.errstate(invalid="ignore", divide="ignore"):  # only on missing data
            data, sigma = data / exposure, sigma / exposure
    if colour := errors.model.colour:
        taps, sigma = whitening_taps(colour), sigma * colour.level / colour.rms
        data, sigma = whitened(data, sigma, taps, is_periodic=how.is_periodic)
        psf = filtered(psf, fine.dilated(taps))
    return _Ready((data, sigma), psf, outliers, errors)


def _errors(
    data: Array, one: Exposure, psf: Array, how: Screening, model: NoiseModel | None
) -> _Errors:
    """`data` are without their background, whose photons a camera does see."""
    camera = _given_camera(one) or (model.camera if model else _camera(one, psf, how.noise))
    given = camera.sigma(one.data) if camera else np.ones(()) if one.sigma is None else one.sigma
    model = model or _measured(data, given, camera, one, psf, how)
    scale = model.factor
    sigma = given if scale == 1 and not model.floor else np.maximum(given * scale, model.floor)
    if camera and model.floor:  # the line was fitted to the finest scales, and is scaled with them
        camera = replace(camera, gain=camera.gain * scale**2, read_noise=camera.read_noise * scale)
        scale = 1.0
    return _Errors(np.asarray(sigma), scale, camera, model)


def _measured(
    data: Array, given: Array, camera: Camera | None, one: Exposure, psf: Array, how: Screening
) -> NoiseModel:
    is_given = one.sigma is not None or one.gain is not None
    notes = [_UPPER_LIMITS] * bool(camera and one.offset is None and one.read_noise is None)
    measured = None if _given_camera(one) else camera
    if is_given and not how.fit_scale:
        return NoiseModel(camera=measured, notes=tuple(notes))

    level, floor = measure_noise(data, given, psf), noise_floor(data)
    stopband = find_stopband(data, given, psf) if how.correlated else None
    colour = stopband.colour() if stopband else None
    used = given[~np.isnan(data)] if given.ndim else given[None]
    least = floor / float(np.median(thinned(used, 100_000)))
    if level is None and given.ndim == 0 and not is_given:
        raise ValueError("Too few data lie side by side to measure their noise: give sigma.")
    # A smooth scene with no noise at all leaves traces that are smooth too.
    if colour and colour.rms > least:
        scale = colour.rms
        if is_given and 1 / SCALE_TOLERANCE < scale < SCALE_TOLERANCE:
            scale = 1.0
        notes.append(_colour_note(colour))
    elif level is None or (is_given and level.best < least / 10):
        # Data with no noise at all are a simulation, and the errors say how closely to fit them.
        colour, scale = None, 1.0
    elif is_given or camera:
        colour, scale = None, max(level.best, least) if is_given and level.refutes_errors() else 1.0
    else:
        colour, scale = None, max(level.best, least)

    if is_given and scale != 1:
        notes.append(scale_note(scale))
        notes += [_GAIN_UNITS] * bool(camera)
    return NoiseModel(scale, floor if camera and not is_given else 0, colour, measured, (*notes,))


def _given_camera(one: Exposure) -> Camera | None:
    gain, offset, read_noise = one.camera
    if gain is None or offset is None or read_noise is None:
        return None
    return Camera(gain, offset, read_noise)


def _camera(one: Exposure, psf: Array, noise: Noise) -> Camera | None:
    if noise == "gaussian":
        return None
    if any(part is not None and part.ndim for part in one.camera):
        raise ValueError("With a map of the gain, offset or read noise, give all three.")
    camera = measure_camera(one.data, psf, *(p if p is None else float(p) for p in one.camera))
    if camera is None and noise == "camera":
        raise ValueError(
            "The data do not show the camera's noise well enough to measure it: "
            "give gain, offset and read_noise."
        )
    return camera


def _choices(exposures: Sequence[Exposure], errors: Sequence[_Errors]) -> dict[str, Any]:
    kinds = ["camera" if found.camera else "gaussian" for found in errors] or ["poisson"]
    choices: dict[str, Any] = {"noise": min(kinds)}
    for number, found in enumerate(errors, start=1):
        own: dict[str, Any] = {}
        if found.camera:
            parts = found.camera.gain, found.camera.offset, found.camera.read_noise
            own |= dict(
                zip(("gain", "camera offset", "read noise"), map(np.nanmedian, parts), strict=True)
            )
        if found.model.colour:
            own["noise correlation"] = found.model.colour.correlations.max()
        suffix = f" {number}" if len(errors) > 1 else ""
        choices |= {name + suffix: float(value) for name, value in own.items()}
    if saturated := sum(one.saturated for one in exposures):
        choices["saturated"] = saturated
    return choices


def _colour_note(colour: Colour) -> str:
    listed = ", ".join(f"{abs(value):.2f}" for value in colour.correlations)
    return (
        f"The noise of neighbouring pixels is correlated ({listed}), and was whitened: on large "
        f"scales it is {colour.level / colour.rms:.2g} times as strong as its scatter suggests."
    )
