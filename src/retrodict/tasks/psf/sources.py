"""From whatever was given as the PSF to an array on the signal's pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from ...arrays import Array, Shape, as_real
from ...io.metadata import Image
from ..oversampling import Oversampling
from .bead import cleaned, looks_measured
from .prepare import check_psf, normalised, trimmed, without_pedestal
from .profiles import GaussianPSF, Profile, PsfModel, per_axis
from .resample import resampled
from .stars import build_from_stars
from .width import RANGE, measure_stretch

# Voxel sizes this near each other are one size, rounded in two ways.
_SAME_SIZE = 0.01
_MOST_RESAMPLING = 16


@dataclass(frozen=True, eq=False)
class Sampled:
    """A PSF that was given as an array."""

    values: Array
    #: Micrometres along each axis, where its file says.
    voxel: tuple[float | None, ...] = ()


Source = Sampled | PsfModel | Literal["stars"]


@dataclass(frozen=True)
class PsfOptions:
    """What holds for the PSFs of all channels."""

    oversampling: Oversampling
    #: The data's, in micrometres along each axis, or None where unknown.
    voxel: tuple[float | None, ...]
    psf_voxel: Any
    bead: bool | None
    refine: bool
    is_open: bool
    for_counts: bool


@dataclass(frozen=True, eq=False)
class Psf:
    """Ready for a convolution: on the fine pixels, as the data's own pixels see it."""

    values: Array
    notes: tuple[str, ...] = ()
    choices: dict[str, float] = field(default_factory=dict)


def as_source(psf: Any, ndim: int) -> Source:
    """`ndim` is the number of the data's axes."""
    if isinstance(psf, Image):
        return Sampled(as_real(psf.values, "PSF"), psf.metadata.micrometres)
    if isinstance(psf, str) and psf != "stars":
        raise ValueError(f"The PSF must be an array, a FWHM, a model or 'stars'; not {psf!r}.")
    if isinstance(psf, PsfModel | str):
        return psf  # type: ignore[return-value]
    values = as_real(psf, "PSF")
    is_widths = isinstance(psf, tuple) and values.ndim == 1 and 2 <= len(psf) <= min(ndim, 3)
    return GaussianPSF(values.tolist()) if is_widths or not values.ndim else Sampled(values)


def make_psf(source: Source, frames: Sequence[Array], options: PsfOptions) -> Psf:
    """The PSF that these frames share. Their missing data are NaN."""
    fine = options.oversampling
    shape = fine.finer(frames[0].shape)
    made = _first_draft(source, frames[0], options)
    notes, choices = list(made.notes), dict(made.choices)

    def at(stretch: float) -> Array:
        psf = made.values
        if stretch != 1 and isinstance(source, Profile):
            psf = _first_draft(source.stretched(stretch), frames[0], options).values
        elif stretch != 1:
            psf = _trimmed(resampled(psf, np.full(psf.ndim, 1 / stretch)), shape, options).values
        return fine.seen_by_pixels(psf, has_pixel=isinstance(source, Profile | str))

    stretch = 1.0
    if options.refine:
        stretch, note = _refined(frames, lambda factor: fine.coarse(at(factor)))
        notes.append(note)
        choices["psf stretch"] = stretch
    if isinstance(source, Profile):
        widths = stretch * np.ravel(source.fwhm)
        names = (
            ["psf fwhm"] if len(widths) == 1 else [f"psf fwhm {a}" for a in "zyx"[-len(widths) :]]
        )
        choices |= dict(zip(names, widths.tolist(), strict=True))
    return Psf(at(stretch), tuple(notes), choices)


def _first_draft(source: Source, frame: Array, options: PsfOptions) -> Psf:
    factors, shape = options.oversampling.factors, options.oversampling.finer(frame.shape)
    if isinstance(source, Profile):
        widths = per_axis(source.fwhm, len(shape), "PSF's FWHM")
        return Psf(replace(source, fwhm=(widths * factors).tolist()).draw(shape))
    voxel = [size and size / f for size, f in zip(options.voxel, factors, strict=True)]
    if isinstance(source, PsfModel):
        known = [size for size in voxel if size]
        return Psf(source.draw(shape, known if len(known) == len(voxel) else None))
    if isinstance(source, Sampled):
        return _from_array(source, shape, voxel, options)
    psf, count, fwhm = build_from_stars(frame, factors)
    made = _trimmed(psf, shape, options)
    return replace(made, choices={"psf stars": count, "psf fwhm": fwhm})


def _from_array(
    source: Sampled, shape: Shape, voxel: Sequence[float | None], options: PsfOptions
) -> Psf:
    psf = source.values
    check_psf(psf)
    if looks_measured(psf) if options.bead is None else options.bead:
        psf, notes = cleaned(psf, always_centre=bool(options.bead))
    else:
        psf, notes = without_pedestal(psf)
    psf, remarks = normalised(psf)
    notes += remarks

    own: Sequence[float | None] = (None,) * psf.ndim + source.voxel
    if options.psf_voxel is not None:
        own = voxel_sizes(options.psf_voxel, psf.ndim, "psf_voxel")
        if not all(voxel):
            raise ValueError("The psf_voxel option needs the data's voxel size too: give voxel.")
    pairs = zip(voxel, own[-psf.ndim :], strict=True)
    ratios = np.array([wanted / given if wanted and given else 1.0 for wanted, given in pairs])
    ratios[abs(ratios - 1) < _SAME_SIZE] = 1
    if (ratios != 1).any():
        listed = ", ".join(f"{ratio:.3g}" for ratio in ratios)
        if abs(np.log(ratios)).max() > np.log(_MOST_RESAMPLING):
            raise ValueError(
                f"The data's voxels are ({listed}) times the PSF's, which cannot be right: "
                "give voxel and psf_voxel, in micrometres."
            )
        psf = resampled(psf, ratios)
        notes.append(f"The PSF was resampled onto voxels ({listed}) times the size of its own.")
    made = _trimmed(psf, shape, options)
    return replace(made, notes=(*notes, *made.notes))


def voxel_sizes(given: Any, ndim: int, name: str) -> tuple[float, ...]:
    sizes = per_axis(given, ndim, name)
    if not (np.isfinite(sizes).all() and sizes.min() > 0):
        raise ValueError(f"The {name} must be positive, not {given}.")
    return tuple(sizes.tolist())


def _trimmed(psf: Array, shape: Shape, options: PsfOptions) -> Psf:
    ready, notes = trimmed(psf, shape, is_open=options.is_open, for_counts=options.for_counts)
    return Psf(ready, tuple(notes))


def _refined(frames: Sequence[Array], psf_at: Callable[[float], Array]) -> tuple[float, str]:
    found = measure_stretch(frames, psf_at)
    if found is None:
        return 1.0, (
            "The PSF's width was left as given: the data cannot tell it from the scene's own "
            f"smoothness, or it is wrong by over {RANGE:g} times."
        )
    allowed = f"the data allow {found.least:.3g} to {found.most:.3g} times the width given"
    if found.least <= 1 <= found.most:
        return 1.0, f"The PSF's width was left as given: {allowed}."
    return found.factor, (
        f"The PSF was stretched {found.factor:.3g} times: {allowed}, "
        "if the scene has points or sharp edges."
    )
