"""Images from visibilities, and from the counts behind modulation collimators."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, device_of, to_device
from ..arrays.units import in_unit
from ..inference.infer import scale_note
from ..io.observations import Collimators, Visibilities
from ..methods import Options
from ..methods.options import Progress, quietly
from ..operators import Lattices, Parts
from ..tasks.imaging.calibration import Policy
from ..tasks.imaging.counts import Bins, bins_of
from ..tasks.imaging.image import MISFIT, REASONS, Imaged, Request, image
from ..tasks.imaging.rows import Sampled
from ..tasks.imaging.visibilities import Fringes, fringes_of
from ..tasks.layout import Layout
from .assemble import assemble
from .intake.fourier import plain_counts, plain_visibilities
from .settings import recorded
from .source_image import SourceImage
from .sources import LiveSource

# Each positive sample is a fit of its own. So many give a loaded result's errors to a tenth.
_SAVED_SAMPLES = 50


@recorded
def image_visibilities(
    u: ArrayLike | Visibilities,
    v: ArrayLike | None = None,
    visibilities: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    *,
    shape: int | Sequence[int] | None = None,
    pixel: float | None = None,
    centre: Sequence[float] = (0.0, 0.0),
    groups: ArrayLike | None = None,
    method: str = "auto",
    flux: float | tuple[float, float] | None = None,
    alpha: float | str = "auto",
    width: float | None = None,
    fit_scale: bool = True,
    outliers: bool = True,
    device: str | None = None,
    seed: int = 0,
    progress: Progress = quietly,
) -> SourceImage:
    """The image I[y, x], given visibilities = sum of I exp(+2 pi i (u x + v y)) + noise.

    Parameters
    ----------
    u, v
        In cycles for each unit of `pixel`. A Visibilities, as `read_visibilities` gives, may stand
        for the first four arguments and `groups`.
    visibilities
        A row is left out if it is zero or not finite, or if its error is not positive.
    sigma
        The error of the real part, and of the imaginary part. By default it is measured.
    shape, pixel
        The grid's rows and columns, and a pixel's side. Either is chosen if it is not given.
    centre
        (x, y) of the grid's middle, from the phase centre.
    groups
        Each row's detector or baseline. The errors' scale is fitted for each.
    method
        Any of `deconvolve`'s.
    flux
        The total, if it is known: a number, or a number and its error.
    alpha, width
        MEM's weight or rule, and its kernel's standard deviation as an angle.
    fit_scale, outliers
        Whether to rescale errors that the data refute, and to leave out rows that miss the fit by
        far more than the rest.
    device
        "cpu" or "cuda". By default, where the visibilities are. CuPy's give CuPy images.
    """
    if isinstance(u, Visibilities):
        if any(given is not None for given in (v, visibilities, sigma, groups)):
            raise ValueError("A Visibilities already holds v, the values, their errors and groups.")
        observed = u
    elif v is None or visibilities is None:
        raise ValueError("Give u, v and the visibilities, or one Visibilities.")
    else:
        observed = Visibilities(u, v, visibilities, sigma, groups)
    observed = plain_visibilities(observed, pixel)
    pixel, centre, width = _lengths(observed, pixel=pixel, centre=centre, width=width)
    flux = in_unit(flux, observed.pointing.flux_unit or None, "flux")
    rows, names, factor = fringes_of(observed)
    origin = device_of(observed.values)
    options = Options(alpha, width, device=device or origin, seed=seed, progress=progress)
    policy = Policy(fit_scale, outliers, is_guess=observed.sigma is None)
    imaged = image(rows, len(names), Request(shape, pixel, centre, method, options, policy, flux))
    found = _result(imaged, rows, names, np.column_stack([rows.u, rows.v]), observed, factor)
    images: dict[str, Any] = {
        name: to_device(values, origin)
        for name in ("estimate", "hidden", "widths", "back_projection")
        if (values := getattr(found, name)) is not None
    }
    return replace(found, **images)


@recorded
def image_counts(
    counts: ArrayLike,
    collimators: Collimators,
    *,
    shape: int | Sequence[int] | None = None,
    pixel: float | None = None,
    centre: Sequence[float] = (0.0, 0.0),
    method: str = "auto",
    alpha: float | str = "auto",
    width: float | None = None,
    fit_scale: bool = True,
    outliers: bool = True,
    seed: int = 0,
    progress: Progress = quietly,
) -> SourceImage:
    """The image I[y, x] that gave these Poisson counts, which need not be whole numbers.

    `collimators` says how each bin saw the sky. The other options are `image_visibilities`'s.
    """
    counts, collimators = plain_counts(counts, collimators, pixel)
    rows, names, places = bins_of(counts, collimators)
    pixel, centre, width = _lengths(collimators, pixel=pixel, centre=centre, width=width)
    options = Options(alpha, width, seed=seed, progress=progress)
    request = Request(shape, pixel, centre, method, options, Policy(fit_scale, outliers))
    return _result(image(rows, len(names), request), rows, names, places, collimators)


def _lengths(source: Visibilities | Collimators, **given: Any) -> list[Any]:
    return [in_unit(one, source.pointing.unit or None, name) for name, one in given.items()]


def _result(
    imaged: Imaged,
    rows: Sampled,
    names: Array,
    places: Array,
    source: Visibilities | Collimators,
    factor: float = 1.0,
) -> SourceImage:
    outcome, grid, left_out = imaged.outcome, imaged.grid, REASONS[imaged.reasons]
    problem, is_used = outcome.fit.problem, imaged.reasons == 0
    none = np.zeros(problem.data_shape, bool)
    post = assemble([outcome], Layout(grid.shape), problem.likelihood.data, none, none)
    assert isinstance(post._source, LiveSource)
    post._source.draws = min(post._source.draws, _SAVED_SAMPLES)
    members: dict[str, Any] = {field.name: getattr(post, field.name) for field in fields(post)}
    if isinstance(problem.basis, Lattices):
        hidden = problem.basis.scattered(post.hidden)
        members["hidden"] = hidden if len(hidden) > 1 else hidden[0]
    choices = {"noise": "poisson" if rows.is_counts else "gaussian", **post.choices}
    for name in choices.keys() & {"width", "scales"}:
        angles = np.multiply(choices[name], grid.pixel).tolist()
        choices[name] = tuple(angles) if isinstance(angles, list) else angles

    present = np.unique(rows.group[is_used])
    scales = factor * imaged.scales[present]
    common = float(np.sqrt(np.mean(imaged.scales[rows.group[is_used]] ** 2))) * factor
    notes = [*source.notes, *post.notes]
    if np.ptp(scales):
        notes.append("The groups' errors are not equally good, so each has a scale of its own.")
    elif factor == 1 and common != 1:
        notes.append(scale_note(common))
    if factor == 1 and common > MISFIT:
        notes.append(
            "So large a misfit usually means light outside the field, pixels that are too coarse, "
            "a wrong total flux, or a source that is not positive."
        )
    is_outlier = left_out == "outlier"
    members |= _compared(rows, imaged, post.estimate) | {
        "outliers": is_outlier,
        "missing": int(np.sum(~is_used & ~is_outlier)),
        "noise_scale": common,
        "choices": choices,
        "notes": tuple(notes),
        "widths": None if post.widths is None else post.widths * grid.pixel,
        "metadata": source.pointing.metadata(grid.shape, grid.pixel, grid.centre),
    }
    return SourceImage(
        **members,
        pixel=grid.pixel,
        centre=grid.centre,
        back_projection=imaged.back_projection,
        places=places,
        groups=names[rows.group],
        left_out=left_out,
        scales=dict(zip(names[present].tolist(), scales.tolist(), strict=True)),
    )


def _compared(rows: Sampled, imaged: Imaged, estimate: Array) -> dict[str, Any]:
    """The data, the fit and the residuals, for every row."""
    usable, is_used = rows.select(rows.is_usable), imaged.reasons == 0
    prediction = usable.response(imaged.grid).apply(estimate)
    scale = imaged.scales[usable.group]
    if isinstance(usable, Bins):
        data, fit = usable.counts, usable.mean(prediction)
        errors = np.sqrt(fit) * scale
    else:
        assert isinstance(usable, Fringes)
        data, fit, errors = usable.values, Parts.join(prediction), usable.sigma * scale

    def for_all(values: Array, is_known: Array) -> Array:
        whole = np.full(len(is_used), np.nan, values.dtype)
        whole[rows.is_usable] = values
        return np.where(is_known, whole, np.nan)

    return {
        "data": for_all(data, rows.is_usable),
        "fit": for_all(fit, rows.is_held(imaged.grid.pixel)),
        "errors": for_all(errors, rows.is_usable),
        "residuals": for_all((data - fit) / errors, is_used),
        "chi2": float(np.sum((usable.squares(prediction) / scale**2)[is_used[rows.is_usable]])),
        "count": int(is_used.sum()) * prediction.ndim,
    }
