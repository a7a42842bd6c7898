"""Deconvolving images, volumes and spectra."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, get_args

import numpy as np

from ..arrays import Array, Shape, map_on_cores
from ..inference import Outcome
from ..io.finer import on_finer_grid
from ..io.metadata import Metadata
from ..methods import METHODS, Options, check_options
from ..operators import Convolution
from ..operators.convolution import Boundary, thrifty_margin
from .exposure import Exposure
from .inputs import Inputs, sort_inputs
from .layout import Layout
from .misfit import fit_allowing_misfit
from .oversampling import Oversampling
from .psf.prepare import padded_alike
from .psf.sources import Psf, PsfOptions, Source, make_psf, voxel_sizes
from .screening import Noise, Screened, Screening, choose_noise, screen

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


def deconvolve(data: Any, psf: Any, settings: Settings, options: Options) -> Deconvolution:
    _check(settings, options)
    inputs = sort_inputs(data, psf, settings.channel_axis)
    layout, noise = inputs.layout, settings.noise
    parts = 1 + np.iscomplexobj(inputs.images[0])
    if parts == 2:
        if noise in ("poisson", "camera") or options.positive:
            raise ValueError("Complex data can be neither counts nor positive.")
        noise, options = "gaussian", replace(options, positive=False)
    fine = Oversampling.of(settings.oversample, len(layout.field))
    whole = Oversampling(layout.along_all_axes(fine.factors, 1))
    fine_layout = replace(layout, shape=whole.finer(layout.shape))
    model = settings.maps["model"]
    models = None if model is None else fine_layout.split_map(model, "model")
    metadata, voxel = _voxel(inputs, settings.voxel)

    options.progress("Measuring the noise")
    channels = _exposures(inputs, settings.maps)
    noise = choose_noise([one for exposures in channels for one in exposures], noise)
    is_open = settings.boundary == "open"
    psfs = _psfs(
        [[each[index // parts] for each in inputs.sources] for index in range(len(channels))],
        channels,
        PsfOptions(
            fine,
            voxel,
            settings.psf_voxel,
            settings.bead,
            settings.refine,
            is_open,
            noise == "poisson",
        ),
    )
    how = Screening(
        noise, settings.outliers, settings.fit_scale, settings.correlated, not is_open, fine
    )
    screened = [
        screen(exposures, [psf.values for psf in own], how)
        for exposures, own in zip(channels, psfs, strict=True)
    ]
    del channels  # they may hold a copy of the data
    blurs = _blurs(screened, fine_layout.field, settings.boundary)
    is_insisted = not settings.fit_scale and any(
        settings.maps[n] is not None for n in ("sigma", "gain")
    )

    def fit(index: int) -> Outcome:
        blur, one = blurs[index], screened[index]
        told = replace(options, model=None if models is None else models[index // parts])
        if isinstance(options.alpha, str) and not is_insisted:
            outcome, one = fit_allowing_misfit(settings.method, blur, one, told)
        else:
            outcome = METHODS[settings.method](blur, one.likelihood, told)
        return replace(
            outcome,
            noise_scale=one.noise_scale,
            choices={
                **one.choices,
                "boundary": settings.boundary,
                **({"oversample": " x ".join(map(str, fine.factors))} if fine.count > 1 else {}),
                **_psf_choices(psfs[index]),
                **outcome.choices,
            },
            notes=(*(n for psf in psfs[index] for n in psf.notes), *one.notes, *outcome.notes),
        )

    outcomes = list(map_on_cores(fit, len(screened), prod(fine_layout.field)))

    def gathered(masks: list[Array]) -> Array:
        """A complex datum is marked if either of its parts is."""
        return layout.join(
            [a | b for a, b in zip(masks[::2], masks[1::2], strict=True)] if parts == 2 else masks
        )

    return Deconvolution(
        fine_layout,
        on_finer_grid(metadata, whole.factors),
        whole,
        inputs.images[0] if len(inputs.images) == 1 else np.stack(inputs.images),
        outcomes,
        gathered([one.missing for one in screened]),
        gathered([one.outliers for one in screened]),
        parts == 2,
    )


def _check(settings: Settings, options: Options) -> None:
    maps, noise = settings.maps, settings.noise
    check_options(settings.method, replace(options, model=maps["model"]))
    if noise not in get_args(Noise):
        raise ValueError(f"The noise must be one of {', '.join(get_args(Noise))}; not {noise!r}.")
    for name in ("sigma", "gain"):
        if isinstance(maps[name], int | float) and not maps[name] > 0:
            raise ValueError(f"{name.title()} must be positive, not {maps[name]}.")
    if isinstance(maps["read_noise"], int | float) and not maps["read_noise"] >= 0:
        raise ValueError(f"The read noise must be zero or more, not {maps['read_noise']}.")


def _voxel(inputs: Inputs, given: Any) -> tuple[Metadata, tuple[float | None, ...]]:
    """The metadata with any given voxel size, and that size along each axis of space."""
    layout, metadata = inputs.layout, inputs.metadata
    if given is None:
        sizes = metadata.micrometres or (None,) * len(layout.shape)
        return metadata, tuple(s for a, s in enumerate(sizes) if a not in layout.channel_axes)
    voxel = voxel_sizes(given, len(layout.field), "voxel")
    if not metadata.header:  # a FITS header has coordinates of its own
        metadata = replace(metadata, spacing=layout.along_all_axes(voxel, None), spacing_unit="um")
    return metadata, voxel


def _exposures(inputs: Inputs, maps: dict[str, Any]) -> list[list[Exposure]]:
    """For each channel, or each part of a complex one, its exposures."""
    extras: list[list[list[Any]]] = [
        inputs.split_map(default if maps[name] is None else maps[name], name)
        for name, default in MAPS.items()
    ]
    channels = []
    for channel, planes in enumerate(zip(*map(inputs.layout.split, inputs.images), strict=True)):
        for parts in zip(*map(_parts, planes), strict=True):
            channels.append([
                Exposure(part, *(extra[i][channel] for extra in extras)).with_gaps()
                for i, part in enumerate(parts)
            ])  # fmt: skip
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


def _blurs(screened: Sequence[Screened], field: Shape, boundary: Boundary) -> list[Convolution]:
    """Each channel's response, all on one grid. Channels with the same PSFs share theirs."""
    distinct = {id(psf): psf for one in screened for psf in one.psfs}
    psfs = dict(zip(distinct, padded_alike(list(distinct.values())), strict=True))
    margin, blurs = thrifty_margin(next(iter(psfs.values())).shape), {}
    keys = [tuple(map(id, one.psfs)) for one in screened]
    for key in set(keys):
        first, *others = (Convolution(psfs[one], field, boundary, margin) for one in key)
        blurs[key] = first.with_exposures(others) if others else first
    return [blurs[key] for key in keys]
