"""A deconvolution's data and options, made ready for a method."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import prod
from typing import Any, get_args

import numpy as np

from ..arrays import Array, Shape, require_gpu
from ..inference import Outcome
from ..io.metadata import Metadata
from ..likelihoods import Likelihood
from ..memory import require
from ..methods import METHODS, Options, check_options
from ..methods.tuning import Lesson
from ..operators import Convolution
from ..operators.convolution import Boundary, blur_by
from .exposure import Exposure
from .inputs import Inputs, sort_inputs
from .misfit import Widening, fit_allowing_misfit
from .oversampling import Oversampling
from .psf.prepare import padded_alike
from .psf.sources import Psf, PsfOptions, Source, make_psf, voxel_sizes
from .screening import Noise, NoiseModel, Screened, Screening, choose_noise, screen

# At least so many for each pixel.
_GPU_BYTES = dict.fromkeys(METHODS, 250) | dict.fromkeys(("mem", "wiener", "fastmem"), 120)
#: The options that may be maps, in the order of an Exposure's fields, with their defaults.
MAPS = {
    "sigma": None, "mask": None, "background": 0, "exposure": 1,
    "gain": None, "offset": None, "read_noise": None, "saturation": None,
}  # fmt: skip


@dataclass(frozen=True)
class Settings:
    """The options that are not a method's own. `retrodict.deconvolve` describes them."""

    method: str
    noise: Noise
    boundary: Boundary
    channel_axis: int | Sequence[int] | None
    outliers: bool
    fit_scale: bool
    correlated: bool
    voxel: Any
    psf_voxel: Any
    bead: bool | None
    refine: bool
    oversample: int | Sequence[int]
    #: Those of `MAPS`, and the model; each None if not given.
    maps: dict[str, Any]


@dataclass(frozen=True)
class Learned:
    """Of one channel. The first three have an entry an exposure."""

    psfs: Sequence[Psf]
    #: None where the user gave it.
    saturation: Sequence[Array | None]
    noise: Sequence[NoiseModel]
    widening: Widening
    lesson: Lesson


@dataclass(frozen=True)
class Lessons:
    """Every choice that a deconvolution makes, so that parts of large data can be fitted alike."""

    #: As the user gave it.
    psf: Any
    noise: Noise
    channels: Sequence[Learned]

    @property
    def psfs(self) -> list[list[Array]]:
        """Ready for use, for each channel and exposure."""
        return [[psf.values for psf in channel.psfs] for channel in self.channels]

    @property
    def fields(self) -> int:
        """The most hidden fields that any channel's fit holds."""
        return max(channel.lesson.tuning.fields for channel in self.channels)


class Job:
    """The data as each channel's response and likelihood. A complex channel counts as two."""

    def __init__(
        self, data: Any, psf: Any, settings: Settings, options: Options, lessons: Lessons | None
    ) -> None:
        check_settings(settings, options)
        given = lessons.psf if lessons and psf is None else psf
        self.inputs = inputs = sort_inputs(data, given, settings.channel_axis)
        for image in inputs.images:
            image.flags.writeable = False  # so that a likelihood need not copy it again
        layout, noise = inputs.layout, settings.noise
        self.device = options.device or inputs.device
        self.parts = 1 + np.iscomplexobj(inputs.images[0])
        if self.parts == 2:
            if noise in ("poisson", "camera") or options.positive:
                raise ValueError("Complex data can be neither counts nor positive.")
            noise, options = "gaussian", replace(options, positive=False)
        self._settings, self._options = settings, options
        self.oversampling = fine = Oversampling.of(settings.oversample, len(layout.field))
        #: The signal's.
        self.layout = fine.signal_of(layout)
        if self.device == "cuda":
            needed = _GPU_BYTES[settings.method] * prod(self.layout.shape) * self.parts
            require(needed, f"fitting {self.layout.shape} on the GPU", "give tile", require_gpu())
        model = settings.maps["model"]
        self._models = None if model is None else self.layout.split_map(model, "model")
        self.metadata, voxel = voxel_of(inputs, settings.voxel)

        options.progress("Measuring the noise")
        learned = lessons.channels if lessons else ()
        channels = _exposures(inputs, settings.maps, learned)
        is_found = settings.maps["saturation"] is None
        self.saturation = [[e.saturation if is_found else None for e in own] for own in channels]
        everything = [one for exposures in channels for one in exposures]
        self.noise: Noise = lessons.noise if lessons else choose_noise(everything, noise)
        is_open, for_counts = settings.boundary == "open", self.noise == "poisson"
        self.psfs: Sequence[Sequence[Psf]] = [channel.psfs for channel in learned]
        if psf is not None or not lessons:
            refine = settings.refine and not lessons
            self.psfs = _psfs(
                [[each[i // self.parts] for each in inputs.sources] for i in range(len(channels))],
                channels,
                PsfOptions(
                    fine, voxel, settings.psf_voxel, settings.bead, refine, is_open, for_counts
                ),
            )
        checks = settings.outliers, settings.fit_scale, settings.correlated
        how = Screening(self.noise, *checks, not is_open, fine)
        self.screened = [
            screen(exposures, [psf.values for psf in own], how, known.noise if known else ())
            for exposures, own, known in zip_longest(channels, self.psfs, learned)
        ]
        del channels, everything  # they may hold a copy of the data
        self.blurs = _blurs(self.screened, self.layout.field, settings.boundary, self.device)

    def options(self, index: int) -> Options:
        model = None if self._models is None else self._models[index // self.parts]
        return replace(self._options, model=model)

    def fit[Found: Outcome](
        self, method: Callable[[Convolution, Likelihood, Options], Found], index: int
    ) -> tuple[Found, Widening]:
        settings, options = self._settings, self.options(index)
        blur, one = self.blurs[index], self.screened[index]
        is_given = any(settings.maps[name] is not None for name in ("sigma", "gain"))
        if isinstance(options.alpha, str) and (settings.fit_scale or not is_given):
            return fit_allowing_misfit(settings.method, method, blur, one, options)
        return method(blur, one.likelihood, options), Widening()


def _exposures(
    inputs: Inputs, maps: dict[str, Any], learned: Sequence[Learned]
) -> list[list[Exposure]]:
    """For each channel, or each part of a complex one, its exposures."""
    extras: list[list[list[Any]]] = [
        inputs.split_map(default if maps[name] is None else maps[name], name)
        for name, default in MAPS.items()
    ]
    channels: list[list[Exposure]] = []
    for channel, planes in enumerate(zip(*map(inputs.layout.split, inputs.images), strict=True)):
        for parts in zip(*map(_parts, planes), strict=True):
            own = [Exposure(p, *(each[i][channel] for each in extras)) for i, p in enumerate(parts)]
            if learned and maps["saturation"] is None:
                levels = zip(own, learned[len(channels)].saturation, strict=True)
                own = [replace(one, saturation=level) for one, level in levels]
            channels.append([one.with_gaps() for one in own])
    return channels


def _parts(plane: Array) -> list[Array]:
    if not np.iscomplexobj(plane):
        return [np.ascontiguousarray(plane)]
    return [np.where(np.isfinite(plane), part, np.nan) for part in (plane.real, plane.imag)]


def _psfs(
    sources: Sequence[Sequence[Source]], channels: Sequence[Sequence[Exposure]], how: PsfOptions
) -> list[list[Psf]]:
    """For each channel and exposure. A shared one is made once; stars are each frame's own."""
    users = defaultdict(list)
    for channel, own in enumerate(sources):
        for index, source in enumerate(own):
            key = (channel, index) if isinstance(source, str) else id(source)
            users[key].append((channel, index))
    made: dict[tuple[int, int], Psf] = {}
    for places in users.values():
        source = sources[places[0][0]][places[0][1]]
        psf = make_psf(source, [channels[c][i].data for c, i in places], how)
        made |= dict.fromkeys(places, psf)
    return [[made[c, i] for i in range(len(own))] for c, own in enumerate(sources)]


def _blurs(
    screened: Sequence[Screened], field: Shape, boundary: Boundary, device: str
) -> list[Convolution]:
    """Each channel's response, all on one grid. Channels with the same PSFs share theirs."""
    distinct = {id(psf): psf for one in screened for psf in one.psfs}
    psfs = dict(zip(distinct, padded_alike(list(distinct.values())), strict=True))
    keys = [tuple(map(id, one.psfs)) for one in screened]
    blurs = {key: blur_by([psfs[one] for one in key], field, boundary, device) for key in set(keys)}
    return [blurs[key] for key in keys]


def check_settings(settings: Settings, options: Options) -> None:
    maps, noise = settings.maps, settings.noise
    check_options(settings.method, replace(options, model=maps["model"]))
    if noise not in get_args(Noise):
        raise ValueError(f"The noise must be one of {', '.join(get_args(Noise))}; not {noise!r}.")
    for name in ("sigma", "gain"):
        if isinstance(maps[name], int | float) and not maps[name] > 0:
            raise ValueError(f"{name.title()} must be positive, not {maps[name]}.")
    if isinstance(maps["read_noise"], int | float) and not maps["read_noise"] >= 0:
        raise ValueError(f"The read noise must be zero or more, not {maps['read_noise']}.")


def voxel_of(inputs: Inputs, given: Any) -> tuple[Metadata, tuple[float | None, ...]]:
    """The metadata with any given voxel size, and that size along each axis of space."""
    layout, metadata = inputs.layout, inputs.metadata
    if given is None:
        sizes = metadata.micrometres or (None,) * len(layout.shape)
        return metadata, tuple(s for a, s in enumerate(sizes) if a not in layout.channel_axes)
    voxel = voxel_sizes(given, len(layout.field), "voxel")
    if not metadata.header:  # a FITS header has coordinates of its own
        metadata = replace(metadata, spacing=layout.along_all_axes(voxel, None), spacing_unit="um")
    return metadata, voxel
