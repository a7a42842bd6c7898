"""Deconvolving images, volumes and spectra."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from math import prod
from typing import Any, TypeVar, get_args

import numpy as np

from ..arrays import Array, Shape, map_on_cores, require_gpu
from ..inference import Outcome
from ..io.finer import on_finer_grid
from ..io.metadata import Metadata
from ..likelihoods import Likelihood
from ..memory import require
from ..methods import METHODS, Options, check_options
from ..methods.glance import psf_widths
from ..methods.patches import patch_side
from ..methods.tuning import Lesson
from ..operators import Convolution
from ..operators.convolution import Boundary, blur_by
from .exposure import Exposure
from .inputs import Inputs, sort_inputs
from .layout import Layout
from .misfit import Widening, fit_allowing_misfit
from .oversampling import Oversampling
from .psf.prepare import padded_alike
from .psf.sources import Psf, PsfOptions, Source, make_psf, voxel_sizes
from .screening import Noise, NoiseModel, Screened, Screening, choose_noise, screen

_Outcome = TypeVar("_Outcome", bound=Outcome)

# Pixels along an axis that show the width of any PSF that patches can hold.
_ENOUGH = {1: 65_536, 2: 1024, 3: 128}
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
class Deconvolution:
    """One outcome for each channel. Complex data have two, the real part's first."""

    #: The signal's, which is the data's unless it is oversampled.
    layout: Layout
    metadata: Metadata
    #: Along each of the data's axes, the channels' included.
    oversampling: Oversampling
    data: Array
    outcomes: Sequence[Outcome]
    missing: Array
    outliers: Array
    is_complex: bool
    #: Where the data lay.
    device: str


@dataclass(frozen=True)
class _Learned:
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
    channels: Sequence[_Learned]

    @property
    def psfs(self) -> list[list[Array]]:
        """Ready for use, for each channel and exposure."""
        return [[psf.values for psf in channel.psfs] for channel in self.channels]

    @property
    def fields(self) -> int:
        """The most hidden fields that any channel's fit holds."""
        return max(channel.lesson.tuning.fields for channel in self.channels)


def deconvolve(
    data: Any, psf: Any, settings: Settings, options: Options, lessons: Lessons | None = None
) -> Deconvolution:
    """With `lessons` nothing is chosen, and a `psf` of None is theirs."""
    job = _Job(data, psf, settings, options, lessons)

    def fit(index: int) -> Outcome:
        one, psfs = job.screened[index], job.psfs[index]
        if lessons:
            learned = lessons.channels[index]
            one = learned.widening.applied(one)
            outcome = learned.lesson.fit(job.blurs[index], one.likelihood, job.options(index))
        else:
            outcome, widening = job.fit(METHODS[settings.method], index)
            one = widening.applied(one)
        fine = job.oversampling
        return replace(
            outcome,
            noise_scale=one.noise_scale,
            choices={
                **one.choices,
                "boundary": settings.boundary,
                **({"oversample": " x ".join(map(str, fine.factors))} if fine.count > 1 else {}),
                **_psf_choices(psfs),
                **outcome.choices,
            },
            notes=(*(note for psf in psfs for note in psf.notes), *one.notes, *outcome.notes),
        )

    outcomes = list(
        map_on_cores(fit, len(job.screened), prod(job.layout.field) * (job.device == "cpu"))
    )
    layout, images = job.inputs.layout, job.inputs.images

    def gathered(masks: list[Array]) -> Array:
        """A complex datum is marked if either of its parts is."""
        if job.parts == 2:
            masks = [a | b for a, b in zip(masks[::2], masks[1::2], strict=True)]
        return layout.join(masks)

    whole = Oversampling(layout.along_all_axes(job.oversampling.factors, 1))
    return Deconvolution(
        job.layout,
        on_finer_grid(job.metadata, whole.factors),
        whole,
        images[0] if len(images) == 1 else np.stack(images),
        outcomes,
        gathered([one.missing for one in job.screened]),
        gathered([one.outliers for one in job.screened]),
        job.parts == 2,
        job.inputs.device,
    )


def learn(sample: Any, psf: Any, settings: Settings, options: Options) -> Lessons:
    """Choose everything on data that stand for more. Only their patches are fitted."""
    job, channels = _Job(sample, psf, settings, options, None), []
    for index, one in enumerate(job.screened):
        rehearsal, widening = job.fit(METHODS[settings.method].rehearse, index)
        own = job.psfs[index], job.saturation[index], one.models
        channels.append(_Learned(*own, widening, rehearsal.lesson))
    return Lessons(psf, job.noise, channels)


def sample_side(psf: Any, shape: Shape, settings: Settings) -> Shape:
    """Along each of the data's axes, the side of the patches that priors are tuned on."""
    short = tuple(min(n, _ENOUGH[min(len(shape), 3)]) for n in shape)
    inputs = sort_inputs(np.broadcast_to(0.0, short), psf, settings.channel_axis)
    layout, source = inputs.layout, inputs.sources[0][0]
    fine = Oversampling.of(settings.oversample, len(layout.field))
    field, widths = fine.finer(layout.field), np.zeros(len(layout.field))
    if not isinstance(source, str):  # stars are narrow
        voxel = voxel_of(inputs, settings.voxel)[1]
        how = PsfOptions(fine, voxel, settings.psf_voxel, settings.bead, False, True, False)
        made = make_psf(source, [np.broadcast_to(0.0, layout.field)], how)
        widths = psf_widths(Convolution(made.values, field, "periodic"))
    side = layout.along_all_axes((-(-patch_side(widths) // fine.factors)).tolist(), max(shape))
    return tuple(map(int, np.minimum(side, shape)))


class _Job:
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
        self.layout = replace(
            layout, shape=Oversampling(layout.along_all_axes(fine.factors, 1)).finer(layout.shape)
        )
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

    def fit(
        self, method: Callable[[Convolution, Likelihood, Options], _Outcome], index: int
    ) -> tuple[_Outcome, Widening]:
        settings, options = self._settings, self.options(index)
        blur, one = self.blurs[index], self.screened[index]
        is_given = any(settings.maps[name] is not None for name in ("sigma", "gain"))
        if isinstance(options.alpha, str) and (settings.fit_scale or not is_given):
            return fit_allowing_misfit(settings.method, method, blur, one, options)
        return method(blur, one.likelihood, options), Widening()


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


def _exposures(
    inputs: Inputs, maps: dict[str, Any], learned: Sequence[_Learned]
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


def _psf_choices(psfs: Sequence[Psf]) -> dict[str, float]:
    distinct = list(dict.fromkeys(psfs))
    return {
        f"{name} {number}" if len(distinct) > 1 else name: value
        for number, psf in enumerate(distinct, start=1)
        for name, value in psf.choices.items()
    }


def _blurs(
    screened: Sequence[Screened], field: Shape, boundary: Boundary, device: str
) -> list[Convolution]:
    """Each channel's response, all on one grid. Channels with the same PSFs share theirs."""
    distinct = {id(psf): psf for one in screened for psf in one.psfs}
    psfs = dict(zip(distinct, padded_alike(list(distinct.values())), strict=True))
    keys = [tuple(map(id, one.psfs)) for one in screened]
    blurs = {key: blur_by([psfs[one] for one in key], field, boundary, device) for key in set(keys)}
    return [blurs[key] for key in keys]
