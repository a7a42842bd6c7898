"""Deconvolving images, volumes and spectra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, get_args

import numpy as np

from ..arrays import Array, map_on_cores
from ..inference import Outcome
from ..methods import METHODS, Options, check_options
from ..operators import Convolution
from ..operators.convolution import Boundary, thrifty_margin
from .exposure import Exposure, Noise, Screened, choose_noise, screen, widened
from .layout import Layout, as_exposures, find_layout, per_exposure
from .psf import padded_alike, prepare_psf


@dataclass(frozen=True)
class Deconvolution:
    """One outcome for each channel. Complex data have two, the real part's first."""

    layout: Layout
    data: Array
    outcomes: Sequence[Outcome]
    missing: Array
    outliers: Array
    is_complex: bool
    notes: tuple[str, ...]


def deconvolve(
    data: Any,
    psf: Any,
    *,
    method: str,
    noise: Noise,
    boundary: Boundary,
    channel_axis: int | Sequence[int] | None,
    outliers: bool,
    fit_scale: bool,
    options: Options,
    maps: dict[str, Any],
) -> Deconvolution:
    """`maps` holds sigma, mask, background, exposure and model, each None if not given."""
    _check(method, noise, options, maps)
    images, psfs, is_listed = as_exposures(data, psf)
    layout = find_layout(images[0].shape, psfs[0].shape, channel_axis)
    is_complex = np.iscomplexobj(images[0])
    if is_complex:
        if noise == "poisson" or options.positive:
            raise ValueError("Complex data can be neither counts nor positive.")
        noise, options = "gaussian", replace(options, positive=False)

    def by_exposure_and_channel(name: str, default: float | None) -> list[list[Any]]:
        given = default if maps[name] is None else maps[name]
        values = per_exposure(given, len(images), layout.shape, name) if is_listed else [given]
        count = prod(layout.channels)
        return [[None] * count if v is None else layout.split_map(v, name) for v in values]

    defaults = {"sigma": None, "mask": 0, "background": 0, "exposure": 1}
    extras = [by_exposure_and_channel(name, default) for name, default in defaults.items()]
    raw_psfs = [layout.split_psf(one) for one in psfs]
    channels = []
    for channel, planes in enumerate(zip(*map(layout.split, images), strict=True)):
        for part in (np.real, np.imag)[: 1 + is_complex]:
            channels.append([
                Exposure(
                    np.where(np.isfinite(plane), part(plane), np.nan),
                    raw_psfs[i][channel],
                    *(extra[i][channel] for extra in extras),
                )
                for i, plane in enumerate(planes)
            ])  # fmt: skip
    options.progress("Measuring the noise")
    noise = choose_noise([one for exposures in channels for one in exposures], noise)

    blurs, notes = _blurs(channels, boundary, noise)
    models = None if maps["model"] is None else layout.split_map(maps["model"], "model")

    def fit(index: int) -> tuple[Outcome, Screened]:
        blur = blurs[_psf_key(channels[index])]
        exposures = [replace(e, psf=p) for e, p in zip(channels[index], blur.psfs, strict=True)]
        screened = screen(exposures, noise, find_bad=outliers, fit_scale=fit_scale)
        model = None if models is None else models[index // (1 + is_complex)]
        told = replace(options, model=model)
        outcome = METHODS[method](blur, screened.likelihood, told)
        may_rescale = isinstance(options.alpha, str) and (fit_scale or maps["sigma"] is None)
        if may_rescale and (wider := widened(screened, outcome.fit.solution)):
            screened, outcome = wider, METHODS[method](blur, wider.likelihood, told)
        return replace(
            outcome,
            noise_scale=screened.noise_scale,
            choices={"noise": noise, "boundary": boundary, **outcome.choices},
            notes=screened.notes + outcome.notes,
        ), screened

    outcomes, screened = zip(*map_on_cores(fit, len(channels), prod(layout.field)), strict=True)
    whole = images[0] if len(images) == 1 else np.stack(images)

    def gathered(masks: list[Array]) -> Array:
        """A complex datum is marked if either of its parts is."""
        return layout.join(
            [a | b for a, b in zip(masks[::2], masks[1::2], strict=True)] if is_complex else masks
        )

    missing, bad = (
        gathered([getattr(s, name) for s in screened]) for name in ("missing", "outliers")
    )
    return Deconvolution(layout, whole, outcomes, missing, bad, is_complex, tuple(notes))


def _check(method: str, noise: Noise, options: Options, maps: dict[str, Any]) -> None:
    check_options(method, replace(options, model=maps["model"]))
    if noise not in get_args(Noise):
        raise ValueError(f"The noise must be one of {', '.join(get_args(Noise))}; not {noise!r}.")
    if isinstance(maps["sigma"], int | float) and not maps["sigma"] > 0:
        raise ValueError(f"Sigma must be positive, not {maps['sigma']}.")


def _psf_key(exposures: Sequence[Exposure]) -> tuple[int, ...]:
    return tuple(id(one.psf) for one in exposures)


def _blurs(
    channels: Sequence[Sequence[Exposure]], boundary: Boundary, noise: Noise
) -> tuple[dict[tuple[int, ...], Convolution], list[str]]:
    """One response for each distinct set of PSFs, all on one grid, and the notes on those PSFs."""
    field = channels[0][0].data.shape
    distinct = {id(one.psf): one.psf for exposures in channels for one in exposures}
    prepared = [
        prepare_psf(psf, field, is_open=boundary == "open", for_counts=noise == "poisson")
        for psf in distinct.values()
    ]
    psfs = dict(zip(distinct, padded_alike([psf for psf, _ in prepared]), strict=True))
    margin, blurs = thrifty_margin(next(iter(psfs.values())).shape), {}
    for key in set(map(_psf_key, channels)):
        first, *others = (Convolution(psfs[one], field, boundary, margin) for one in key)
        blurs[key] = first.with_exposures(others) if others else first
    return blurs, [note for _, notes in prepared for note in notes]
