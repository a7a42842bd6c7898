"""retrodict deconvolve"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .batch import Job, Scheduler, Workers, run_batch
from .common import (
    Alpha,
    Destination,
    Device,
    FitScale,
    Json,
    Outliers,
    Output,
    Overwrite,
    Report,
    Samples,
    Seed,
    file_reader,
    map_option,
    number_or,
    plain_errors,
)
from .curves import Block, Decimal
from .psf import numbers, parse_psfs

if TYPE_CHECKING:
    from ..io.metadata import Metadata


_PSFS = "A file, a Gaussian's FWHM in pixels, or moffat, widefield, confocal or stars."
_METHODS = "auto, wiener, mem, fastmem, multiscale, wavelet, edge or pixon."


def _sizes(text: str) -> Any:
    return typer.Option(metavar="N|Z,Y,X", help=text)


def deconvolve(
    data: Annotated[
        list[str],
        typer.Argument(help="FITS, TIFF, Zarr, PNG, .npy or a table. Several are exposures."),
    ],
    psf: Annotated[
        list[str],
        typer.Option(metavar="FILE|FWHM|KIND", help=_PSFS),
    ],
    output: Output = None,
    report: Report = None,
    method: Annotated[str, typer.Option(help=_METHODS)] = "auto",
    sigma: Annotated[
        list[str] | None, map_option("The errors; by default the file's, or measured.")
    ] = None,
    noise: Annotated[str, typer.Option(help="auto, gaussian, poisson or camera.")] = "auto",
    mask: Annotated[list[str] | None, map_option("Not zero on data to leave out.")] = None,
    background: Annotated[list[str] | None, map_option("Added to the blurred signal.")] = None,
    exposure: Annotated[list[str] | None, map_option("Multiplies the blurred signal.")] = None,
    gain: Annotated[list[str] | None, map_option("A camera's units a photon.")] = None,
    offset: Annotated[list[str] | None, map_option("A camera's level in the dark.")] = None,
    read_noise: Annotated[list[str] | None, map_option("A camera's noise in the dark.")] = None,
    saturation: Annotated[
        list[str] | None, map_option("Leave out data from this level up.")
    ] = None,
    alpha: Alpha = "auto",
    boundary: Annotated[str, typer.Option(help="The frame's edges: open or periodic.")] = "open",
    channel_axis: Annotated[
        list[int] | None, typer.Option(help="An axis that is not space, counted from 0.")
    ] = None,
    fwhm: Annotated[str | None, _sizes("For --psf moffat or gaussian, in pixels.")] = None,
    beta: Annotated[
        float | None, typer.Option(help="A Moffat PSF's index; by default 2.5.")
    ] = None,
    na: Annotated[float | None, typer.Option(help="The objective's numerical aperture.")] = None,
    wavelength: Annotated[
        list[float] | None, typer.Option(help="The emission's, in nm; repeat for each channel.")
    ] = None,
    index: Annotated[float | None, typer.Option(help="The immersion's refractive index.")] = None,
    sample_index: Annotated[
        float | None, typer.Option(help="The sample's refractive index, if it differs.")
    ] = None,
    depth: Annotated[
        float | None, typer.Option(help="The sample's depth under the coverslip, in micrometres.")
    ] = None,
    excitation: Annotated[
        list[float] | None, typer.Option(help="Confocal: the laser's wavelength, likewise.")
    ] = None,
    pinhole: Annotated[
        float | None, typer.Option(help="Confocal: its size in Airy units; by default 1.")
    ] = None,
    voxel: Annotated[
        str | None, _sizes("The voxel's size in micrometres; by default the file's.")
    ] = None,
    psf_voxel: Annotated[str | None, _sizes("The PSF's voxel size, likewise.")] = None,
    bead: Annotated[
        bool | None,
        typer.Option("--bead/--no-bead", help="Clean and centre the PSF; by default if noisy."),
    ] = None,
    refine: Annotated[
        bool, typer.Option("--refine", help="Refine the PSF's width by evidence.")
    ] = False,
    oversample: Annotated[str, _sizes("Solve on pixels this many times finer.")] = "1",
    width: Annotated[
        float | None, typer.Option(help="In pixels: MEM's kernel (sigma), or pixon's first radius.")
    ] = None,
    kernel: Annotated[
        str | None, typer.Option(help="Pixon's: paraboloid, gaussian or tophat.")
    ] = None,
    positive: Annotated[
        bool | None,
        typer.Option("--positive/--signed", help="Keep above a floor; by default the data say."),
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NUMBER|FILE", help="The signal that MEM falls back on.")
    ] = None,
    outliers: Outliers = True,
    fit_scale: FitScale = True,
    correlated: Annotated[bool, typer.Option(help="Whiten noise that is correlated.")] = True,
    samples: Samples = None,
    max_iterations: Annotated[
        int | None, typer.Option(min=1, help="Give up after so many.")
    ] = None,
    device: Device = "cpu",
    each_alone: Annotated[
        bool, typer.Option("--each", help="Fit each file alone. -o may then hold {name}.")
    ] = False,
    memory: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="A limit such as 4GB, past which it uses tiles."),
    ] = None,
    tile: Annotated[str | None, _sizes("A tile's longest side; by default, what fits.")] = None,
    psf_grid: Annotated[
        str | None, typer.Option(metavar="ROWS,COLUMNS", help="The PSFs lie on this grid.")
    ] = None,
    decimal: Decimal = None,
    block: Block = None,
    scheduler: Scheduler = None,
    workers: Workers = None,
    seed: Seed = 0,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Deconvolve an image, a volume or a spectrum.

    --psf and each NUMBER|FILE may be given once, or once for each exposure or channel.

    \b
    retrodict deconvolve galaxy.fits --psf psf.fits -o sharp.fits --report fit.png
    retrodict deconvolve cell.tif --psf widefield --na 1.4 --wavelength 520
    retrodict deconvolve spectrum.csv --psf 3.5 -o sharp.fits
    """
    from ..api import PsfGrid
    from ..io.gridded import open_gridded
    from ..io.images import loaded, split_extension, stem_of

    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps |= {"gain": gain, "offset": offset, "read_noise": read_noise, "saturation": saturation}
    maps["model"] = None if model is None else [model]
    options: dict[str, Any] = {"method": method, "alpha": number_or(alpha, str), "noise": noise}
    options |= {"boundary": boundary, "channel_axis": channel_axis or None, "bead": bead}
    options |= {"refine": refine, "width": width, "kernel": kernel, "positive": positive}
    options |= {"outliers": outliers, "fit_scale": fit_scale, "correlated": correlated}
    options |= {"device": device, "seed": seed, "memory": memory}
    options |= {"max_iterations": max_iterations} if max_iterations else {}
    optics = {"na": na, "wavelength": wavelength, "index": index, "sample_index": sample_index}
    optics |= {"depth": depth, "excitation": excitation, "pinhole": pinhole, "beta": beta}
    sizes = {"voxel": voxel, "psf_voxel": psf_voxel, "oversample": oversample, "tile": tile}

    open_file = partial(open_gridded, decimal=decimal, block=block)
    # A batch's files share these.
    opened = cache(open_file)

    @cache
    def parsed(*texts: str) -> list[Any]:
        models = {"fwhm": fwhm and numbers(fwhm, "fwhm"), **optics}
        return parse_psfs(texts, models, lambda name: loaded(open_file(name)))

    def job(names: list[str], own: int | None) -> Job:
        """`own` is the file's number in a batch whose options may be given once a file."""

        def picked(given: list[str]) -> list[str]:
            return [given[own]] if own is not None and len(given) == len(data) else given

        texts = {name: picked(given) for name, given in maps.items() if given}
        psf_texts = psf if psf_grid else picked(psf)
        psfs = parsed(*psf_texts)
        if psf_grid:
            cells: Any = numbers(psf_grid, "psf_grid")
            psfs = [PsfGrid(_one_or_all([getattr(one, "fwhm", one) for one in psfs]), cells)]
        given = options | {name: text and numbers(text, name) for name, text in sizes.items()}
        for name, each in texts.items():
            given[name] = [number_or(text, file_reader(opened, name, "a number")) for text in each]
        used = [*names, *psf_texts, *(text for each in texts.values() for text in each)]
        files = [split_extension(name)[0] for name in used]
        places = [str(Path(name).absolute()) for name in names] if each_alone else names
        how: dict[str, Any] = {"is_saved": bool(output), "is_shared": bool(scheduler)}
        work = partial(_fit, open_file, places, psfs, given, **how)
        return Job(files[0].name, work, files, stem_of(files[0]))

    to = Destination(output, report, as_json, overwrite, samples, title_key="file")
    with plain_errors():
        if psf_grid and {"moffat", "widefield", "confocal", "stars"} & {*psf}:
            raise ValueError("--psf-grid takes files, or Gaussians' FWHMs.")
        if workers and not each_alone:
            raise ValueError("--workers is for a batch: give --each.")
        jobs = [job([name], n) for n, name in enumerate(data)] if each_alone else [job(data, None)]
    run_batch(jobs, to, scheduler, workers, memory)


def _fit(
    open_file: Callable[[str], Any],
    names: list[str],
    psfs: list[Any],
    options: dict[str, Any],
    progress: Callable[[str], None],
    share: int | None,
    *,
    is_saved: bool,
    is_shared: bool,
) -> Any:
    """Each map is a list. Beside other fits, data that need tiles are put off until last."""
    from .. import api
    from ..scale.budget import TooLargeError
    from ..tasks.job import MAPS

    images, options = [open_file(name) for name in names], dict(options)
    has_channels = len(names) == 1 and (options["channel_axis"] or images[0].metadata.channel_axes)
    maps = {name: given for name, given in options.items() if name in (*MAPS, "model")}
    for name, given in {"psf": psfs, **maps}.items():
        if len(given) not in (1, len(names)) and not has_channels:
            option = name.replace("_", "-")
            raise ValueError(f"--{option} is given {len(given)} times for {len(names)} exposures.")
    for name, given in maps.items():
        options[name] = _one_or_all([getattr(one, "values", one) for one in given])
    if share and (options["tile"] or isinstance(psfs[0], api.PsfGrid)):
        raise TooLargeError
    if share:
        options |= {"memory": share, "tile": False}
    elif is_shared:
        options["tile"] = options["tile"] or True
    post = api.deconvolve(_one_or_all(images), _one_or_all(psfs), **options, progress=progress)
    is_tiled, metadata = not isinstance(post, api.Posterior), post.metadata
    if is_tiled and not is_saved:
        raise ValueError("These data are fitted in tiles, which need somewhere to go: give -o.")
    if "exposure" in maps and metadata.header:
        metadata = _per_exposure(metadata, maps["exposure"][0])
    if not is_tiled:
        return replace(post, metadata=metadata)
    post.metadata = metadata
    return post


def _one_or_all(values: list[Any]) -> Any:
    return values if len(values) > 1 else next(iter(values), None)


def _per_exposure(metadata: Metadata, exposure: Any) -> Metadata:
    from ..io.fits import per_unit_of
    from ..io.metadata import Metadata

    return per_unit_of(metadata, getattr(exposure, "metadata", Metadata()))
