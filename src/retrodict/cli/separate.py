"""retrodict separate"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from . import common, curves
from .common import text_option
from .psf import numbers

_USUAL_COMPONENTS = 5
_INSTRUMENT = "planck, as first planned; or a table of each channel's frequency, fwhm and depth."


def separate(
    maps: Annotated[
        list[str], typer.Argument(help="A FITS file a channel, or one .npy file of them all.")
    ],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The result, as .fits.")
    ] = None,
    report: common.Report = None,
    frequencies: Annotated[
        str | None, text_option("GHZ,...", "The channels'; by default from the headers.")
    ] = None,
    fwhm: Annotated[
        str | None, text_option("ARCMIN,...", "The beams: one for all, or one a channel.")
    ] = None,
    depth: Annotated[
        str | None, text_option("UK_ARCMIN,...", "The noise; else it is measured.")
    ] = None,
    polarised_depth: Annotated[
        str | None, text_option("UK_ARCMIN,...", "The noise in Q and U.")
    ] = None,
    instrument: Annotated[str | None, text_option("NAME|FILE", _INSTRUMENT)] = None,
    bandpasses: Annotated[
        str | None, text_option("FILE,...", "Columns of GHz and transmission.")
    ] = None,
    beams: Annotated[str | None, text_option("FILE,...", "Columns of l and the transfer.")] = None,
    noise: Annotated[
        str | None, text_option("FILE,...", "Columns of l and the power in uK^2.")
    ] = None,
    variance: Annotated[
        str | None, text_option("FILE,...", "Maps of the noise's variance.")
    ] = None,
    unit: Annotated[
        str | None, text_option("UNIT,...", "Such as mK, K_CMB, uK_RJ or MJy/sr.")
    ] = None,
    column: Annotated[
        str | None, text_option("NAME", "Of the maps' tables; a name or a number.")
    ] = None,
    nest: Annotated[
        bool | None, typer.Option("--nest/--ring", help="For maps that do not say.")
    ] = None,
    pixel: Annotated[float | None, text_option("ARCMIN", "The side of a patch's pixels.")] = None,
    periodic: Annotated[bool, typer.Option("--periodic", help="The patch wraps round.")] = False,
    pixel_window: Annotated[bool, typer.Option(help="Pixels are means over their area.")] = True,
    mask: Annotated[
        str | None, text_option("FILE[:COLUMN]", "Not zero on what is left out.")
    ] = None,
    keep: Annotated[
        str | None, text_option("FILE[:COLUMN]", "1 on what is used, as is usual.")
    ] = None,
    lmax: Annotated[int | None, typer.Option(help="The greatest multipole.")] = None,
    fwhm_out: Annotated[float | None, text_option("ARCMIN", "The results' beam.")] = None,
    method: Annotated[str, text_option("NAME", "auto, fastmem or wiener.")] = "auto",
    components: Annotated[
        str | None, text_option("LIST", "Such as cmb,sz,dust; NAME=FILE gives a value a channel.")
    ] = None,
    indices: Annotated[
        str | None, text_option("LIST", "To start from, as dust=1.5,dust.temperature=18.")
    ] = None,
    fit_indices: Annotated[
        bool, typer.Option(help="Fit the spectral indices, or hold them.")
    ] = True,
    derivatives: Annotated[bool, typer.Option(help="Let the indices vary over the sky.")] = True,
    spectra: Annotated[str | None, text_option("NAME=FILE,...", "Columns of l and C_l.")] = None,
    point_sources: Annotated[str, text_option("WHAT", "subtract, mask or none.")] = "subtract",
    decimal: curves.Decimal = None,
    block: curves.Block = None,
    samples: common.Samples = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Separate microwave maps into the CMB and foregrounds.

    \b
    retrodict separate k.fits q.fits w.fits --frequencies 23,41,94 --fwhm 60
    retrodict separate maps.npy --instrument channels.csv -o sky.fits
    """
    from .. import api
    from ..api.sky_storage import check_name
    from ..tasks.sky.sizes import require_saving
    from .sky_files import SkyFiles

    files = SkyFiles(decimal, block)
    with common.plain_errors():
        if point_sources not in ("subtract", "mask", "none"):
            raise ValueError(f"--point-sources is subtract, mask or none, not {point_sources!r}.")
        if output:
            check_name(output)
        listed = {"frequencies": frequencies, "fwhm": fwhm, "depth": depth}
        listed["polarised_depth"] = polarised_depth
        options: dict[str, Any] = {"instrument": instrument}
        if instrument and (Path(instrument).suffix or Path(instrument).is_file()):
            options = files.instrument(instrument)
            if noise or variance:
                options.pop("depth", None)
        options |= {k: numbers(text, k) for k, text in listed.items() if text}
        options |= {
            "bandpasses": _each(bandpasses, files.bandpass),
            "beams": _each(beams, files.by_multipole),
            "noise": _each(noise, files.by_multipole),
            "variance": _each(variance, files.map),
            "unit": _each(unit, str) if unit and "," in unit else unit,
            "mask": mask and files.map(mask),
            "keep": keep and files.map(keep),
            "indices": _indices(indices) if indices else None,
            "spectra": {
                name: files.by_multipole(file) for name, file in _pairs(spectra, "spectra")
            },
        }
        if components:
            named = [part.strip().partition("=") for part in components.split(",")]
            options["components"] = {
                n: files.values(file) if file else None for n, _, file in named
            }
        channels = files.channels(maps, column)
        if output and (values := [getattr(one, "values", one).size for one in channels]):
            require_saving(values, min(len(values), _USUAL_COMPONENTS), samples)

    def work(progress: Callable[[str], None]) -> Any:
        return api.separate(
            channels,
            nest=nest,
            pixel=pixel,
            periodic=periodic,
            pixel_window=pixel_window,
            lmax=lmax,
            fwhm_out=fwhm_out,
            method=method,
            fit_indices=fit_indices,
            derivatives=derivatives,
            point_sources=None if point_sources == "none" else point_sources,
            seed=seed,
            progress=progress,
            **options,
        )

    to = common.Destination(output, report, as_json, overwrite, samples)
    common.run(work, files.read, to, Path(maps[0]).name + " and others" * (len(maps) > 1))


def _each(text: str | None, read: Callable[[str], Any]) -> list[Any] | None:
    """An empty entry leaves its channel to the other options."""
    return [read(one.strip()) if one.strip() else None for one in text.split(",")] if text else None


def _pairs(text: str | None, option: str) -> list[tuple[str, str]]:
    pairs = [part.partition("=") for part in text.split(",")] if text else []
    if not all(name and value for name, _, value in pairs):
        raise ValueError(f"--{option} takes NAME=VALUE with commas between, not {text!r}.")
    return [(name.strip(), value.strip()) for name, _, value in pairs]


def _indices(text: str) -> dict[str, dict[str, Any]]:
    indices: dict[str, dict[str, Any]] = {}
    for key, value in _pairs(text, "indices"):
        name, _, index = key.partition(".")
        indices.setdefault(name, {})[index or "index"] = numbers(value, "indices")
    return indices
