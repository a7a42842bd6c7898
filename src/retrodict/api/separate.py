"""Separating the components of the microwave sky."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays.labelled import bare
from ..arrays.units import in_unit
from ..methods.options import Progress, quietly
from ..tasks.sky import points, separation
from ..tasks.sky.components import for_field, given_spectra, named_emissions
from ..tasks.sky.instrument import Instrument, for_each, gaussian_beam
from ..tasks.sky.maps import in_order, left_out, pixels_of, sky_maps
from ..tasks.sky.observation import Field, beam_of, channel_of, resolution
from ..tasks.sky.records import Channels, Settings
from ..tasks.sky.separation import METHODS
from ..tasks.sky.sizes import require_separation
from .intake.sky import plain_bandpasses, plain_maps, plain_variances
from .result import warn_unconverged
from .settings import recorded
from .sky import Sky
from .sky_assembly import Part, assemble_sky

_TREATMENTS = {True: "subtract", "subtract": "subtract", "mask": "mask", False: None, None: None}


@recorded
def separate(
    maps: Any,
    *,
    frequencies: Any = None,
    bandpasses: Any = None,
    fwhm: Any = None,
    beams: Any = None,
    depth: Any = None,
    polarised_depth: Any = None,
    noise: Any = None,
    variance: Any = None,
    instrument: str | Instrument | None = None,
    unit: str | Sequence[str | None] | None = None,
    nest: bool | None = None,
    pixel: float | None = None,
    periodic: bool = False,
    pixel_window: bool = True,
    mask: Any = None,
    keep: Any = None,
    lmax: int | None = None,
    fwhm_out: float | None = None,
    method: str = "auto",
    components: Any = None,
    indices: Mapping[str, Any] | None = None,
    fit_indices: bool = True,
    derivatives: bool = True,
    spectra: Mapping[Any, Any] | None = None,
    point_sources: str | bool | None = "subtract",
    seed: int = 0,
    progress: Progress = quietly,
) -> Sky:
    """Part maps at several frequencies into the CMB and its foregrounds. docs/sky.md has details.

    `maps` has an entry a channel: HEALPix's [pixel] or [I Q U, pixel], a patch [y, x] or
    [I Q U, y, x] with `pixel` in arcminutes, a FITS file's name, or what `read_sky` gave.

    These have an entry a channel too, which may be None, and replace what files and the
    `instrument` say: `frequencies` in GHz, and `bandpasses` as (GHz, transmission); `fwhm` in
    arcminutes, or `beams` by multipole; the noise as a `depth` in microkelvin arcminutes, as
    `noise` spectra, or as `variance` maps; and the `unit`, which for arrays is "uK" by default.

    `mask` is True on what is left out; `keep` is 1 on what is used. `pixel_window` says that each
    pixel is the sky's mean over its area, rather than its value at the centre. `point_sources` is
    "subtract", "mask" or None. `method` is "auto", "fastmem" or "wiener".

    The result reads `maps` when it is asked for residuals, so leave them unchanged.
    """
    if method not in METHODS:
        raise ValueError(f"The method {method!r} is unknown: use {', '.join(METHODS)}.")
    if not isinstance(point_sources, str | bool | None) or point_sources not in _TREATMENTS:
        raise ValueError(f"`point_sources` is 'subtract', 'mask' or None, not {point_sources!r}.")
    treatment, given = _TREATMENTS[point_sources], sky_maps(plain_maps(maps, unit))
    frequencies, bandpasses = in_unit(frequencies, "GHz", "frequency"), plain_bandpasses(bandpasses)
    fwhm, fwhm_out = in_unit((fwhm, fwhm_out), "arcmin", "FWHM")
    depth, polarised_depth = in_unit((depth, polarised_depth), "uK arcmin", "depth")
    noise, variance = in_unit(noise, "uK2 sr", "noise", "uK2"), plain_variances(variance, given)
    pixel, mask, keep = in_unit(pixel, "arcmin", "pixel"), bare(mask), bare(keep)
    if instrument is not None:
        preset = Instrument.named(instrument)
        if len(preset.frequencies) != len(given):
            raise ValueError(
                f"There are {len(given)} maps, but the instrument has {len(preset.frequencies)}."
            )
        frequencies = preset.frequencies if frequencies is None else frequencies
        fwhm = preset.fwhm if fwhm is None else fwhm
        depth = preset.depth if all(one is None for one in (depth, noise, variance)) else depth

    def by_channel(**options: Any) -> list[tuple[Any, ...]]:
        each = (for_each(value, len(given), name) for name, value in options.items())
        return list(zip(range(1, len(given) + 1), *each, strict=True))

    shapes = [beam_of(given[n - 1], n, *own) for n, *own in by_channel(fwhm=fwhm, beams=beams)]
    pixels = pixels_of(given, pixel, nest, periodic, max(beam.fwhm for beam in shapes))
    lmax, fwhm_out, notes = resolution(shapes, pixels, lmax, fwhm_out)
    require_separation(given, pixels, lmax, method)
    described = by_channel(
        frequencies=frequencies,
        bandpasses=bandpasses,
        unit=unit,
        depth=depth,
        polarised_depth=polarised_depth,
        noise=noise,
        variance=variance,
    )
    channels = [
        channel_of(in_order(given[n - 1], pixels), n, shapes[n - 1], pixels, *own)
        for n, *own in described
    ]
    nominal = np.array([channel.frequency for channel in channels])
    emissions = named_emissions(components, [channel.band for channel in channels], list(nominal))
    excluded = left_out(mask, keep, pixels)

    def prepared(field: Field) -> tuple[Channels, Settings]:
        inner = field.channels(lmax, pixel_window=pixel_window)
        own = for_field(emissions, indices, inner.bands, field.spin)
        beam = field.beam(gaussian_beam(fwhm_out, lmax, field.spin), pixel_window=pixel_window)
        powers = given_spectra(spectra, own, lmax, field.spin)
        return inner, Settings(beam, method, own, derivatives, fit_indices, powers, seed, progress)

    temperature, polarisation = (Field(spin, channels, pixels, excluded) for spin in (0, 2))
    plans = [(temperature, *prepared(temperature))]
    if len(polarisation.members) == 1:
        notes.append("Only one channel has Q and U, so polarisation was not separated.")
    elif polarisation.members and (plan := prepared(polarisation))[1].components:
        plans.append((polarisation, *plan))

    sources, holes = points.Sources.none(len(channels)), None
    if treatment:
        progress("Looking for point sources")
        sources = points.find_points(plans[0][1], pixels)
    if len(sources.positions) and treatment == "mask":
        holes = points.discs(plans[0][1], sources, pixels)
    parts = []
    for field, inner, settings in plans:
        if holes is not None:
            inner = replace(inner, mask=holes if inner.mask is None else inner.mask | holes)
        if len(sources.positions) and not field.spin:  # even if masked: their wings reach far
            inner = points.subtracted(inner, sources, pixels)
        notes += field.notes
        mask = field.mask if holes is None else field.mask | pixels.outward(holes)
        parts.append(Part(separation.separate(inner, settings), field.members, mask, settings))

    choices = {
        "lmax": lmax,
        "fwhm_out": fwhm_out,
        "pixel_window": bool(pixel_window),
        "point_sources": treatment,
        "seed": seed,
    }
    located = next((one for one in given if one.metadata.header), given[0])
    table = sources.columns(pixels, nominal)
    sky = assemble_sky(parts, channels, pixels, table, choices, notes, located.metadata)
    if not sky.converged:
        warn_unconverged("The separation did not converge.")
    return sky
