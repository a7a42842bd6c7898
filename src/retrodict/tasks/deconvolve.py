"""Deconvolving images, volumes and spectra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from ..arrays import Array, Shape, map_on_cores
from ..inference import Outcome
from ..io.finer import on_finer_grid
from ..io.metadata import Metadata
from ..methods import METHODS, Options
from ..methods.glance import psf_widths
from ..methods.patches import patch_side
from ..operators import Convolution
from .inputs import sort_inputs
from .job import Job, Learned, Lessons, Settings, voxel_of
from .layout import Layout
from .oversampling import Oversampling
from .psf.sources import Psf, PsfOptions, make_psf

# Pixels along an axis that show the width of any PSF that patches can hold.
_ENOUGH = {1: 65_536, 2: 1024, 3: 128}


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
    #: For each channel and exposure.
    psfs: Sequence[Sequence[Psf]]


def deconvolve(
    data: Any, psf: Any, settings: Settings, options: Options, lessons: Lessons | None = None
) -> Deconvolution:
    """With `lessons` nothing is chosen, and a `psf` of None is theirs."""
    job = Job(data, psf, settings, options, lessons)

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

    whole = job.oversampling.across(layout)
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
        job.psfs[:: job.parts],
    )


def learn(sample: Any, psf: Any, settings: Settings, options: Options) -> Lessons:
    """Choose everything on data that stand for more. Only their patches are fitted."""
    job, channels = Job(sample, psf, settings, options, None), []
    for index, one in enumerate(job.screened):
        rehearsal, widening = job.fit(METHODS[settings.method].rehearse, index)
        own = job.psfs[index], job.saturation[index], one.models
        channels.append(Learned(*own, widening, rehearsal.lesson))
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


def _psf_choices(psfs: Sequence[Psf]) -> dict[str, float]:
    distinct = list(dict.fromkeys(psfs))
    return {
        f"{name} {number}" if len(distinct) > 1 else name: value
        for number, psf in enumerate(distinct, start=1)
        for name, value in psf.choices.items()
    }
