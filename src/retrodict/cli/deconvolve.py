"""retrodict deconvolve"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import (
    Destination,
    FitScale,
    Json,
    Outliers,
    Output,
    Overwrite,
    Report,
    Seed,
    number_or,
    run,
)
from .psf import numbers, parse_psfs

if TYPE_CHECKING:
    from ..api import Posterior
    from ..io.metadata import Metadata


_REPEAT = "Once, or once an exposure or channel."
_PSFS = "A file, a Gaussian's FWHM in pixels, or moffat, widefield, confocal or stars."
_METHODS = "auto, wiener, mem, fastmem, multiscale, wavelet, edge or pixon."


def _each(text: str) -> Any:
    return typer.Option(metavar="NUMBER|FILE", help=f"{text} {_REPEAT}")


def _sizes(text: str) -> Any:
    return typer.Option(metavar="N|Z,Y,X", help=text)


def deconvolve(
    data: Annotated[
        list[str],
        typer.Argument(help="FITS, TIFF, PNG or .npy. Several are exposures of one scene."),
    ],
    psf: Annotated[
        list[str],
        typer.Option(
            metavar="FILE|FWHM|KIND",
            help=f"{_PSFS} {_REPEAT}",
        ),
    ],
    output: Output = None,
    report: Report = None,
    method: Annotated[str, typer.Option(help=_METHODS)] = "auto",
    sigma: Annotated[list[str] | None, _each("The errors; by default measured.")] = None,
    noise: Annotated[str, typer.Option(help="auto, gaussian, poisson or camera.")] = "auto",
    mask: Annotated[list[str] | None, _each("Not zero on data to leave out.")] = None,
    background: Annotated[list[str] | None, _each("Added to the blurred signal.")] = None,
    exposure: Annotated[list[str] | None, _each("Multiplies the blurred signal.")] = None,
    gain: Annotated[list[str] | None, _each("A camera's units a photon.")] = None,
    offset: Annotated[list[str] | None, _each("A camera's level in the dark.")] = None,
    read_noise: Annotated[list[str] | None, _each("A camera's noise in the dark.")] = None,
    saturation: Annotated[list[str] | None, _each("Leave out data from this level up.")] = None,
    alpha: Annotated[str, typer.Option(help="auto, classic, historic, risk or a number.")] = "auto",
    boundary: Annotated[str, typer.Option(help="open or periodic.")] = "open",
    channel_axis: Annotated[
        list[int] | None, typer.Option(help="An axis that is not space, counted from 0.")
    ] = None,
    fwhm: Annotated[str | None, _sizes("For --psf moffat or gaussian, in pixels.")] = None,
    beta: Annotated[
        float | None, typer.Option(help="A Moffat PSF's index; by default 2.5.")
    ] = None,
    na: Annotated[float | None, typer.Option(help="The objective's numerical aperture.")] = None,
    wavelength: Annotated[
        list[float] | None, typer.Option(help="The emission's, in nm. Once a channel.")
    ] = None,
    index: Annotated[float | None, typer.Option(help="The immersion's refractive index.")] = None,
    sample_index: Annotated[float | None, typer.Option(help="The sample's, if it differs.")] = None,
    depth: Annotated[
        float | None, typer.Option(help="Under the coverslip, in micrometres.")
    ] = None,
    excitation: Annotated[
        list[float] | None, typer.Option(help="Confocal: the laser's, in nm. Once a channel.")
    ] = None,
    pinhole: Annotated[
        float | None, typer.Option(help="Confocal: in Airy units; by default 1.")
    ] = None,
    voxel: Annotated[
        str | None, _sizes("The data's, in micrometres; by default the file's.")
    ] = None,
    psf_voxel: Annotated[str | None, _sizes("The PSF's, likewise.")] = None,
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
        bool | None, typer.Option("--positive/--signed", help="MEM's prior; the data choose.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NUMBER|FILE", help="MEM's model.")] = None,
    outliers: Outliers = True,
    fit_scale: FitScale = True,
    correlated: Annotated[bool, typer.Option(help="Whiten noise that is correlated.")] = True,
    samples: Annotated[int | None, typer.Option(min=0, help="How many to save.")] = None,
    max_iterations: Annotated[int | None, typer.Option(min=1, help="When to give up.")] = None,
    device: Annotated[str, typer.Option(help="cpu, or cuda for an NVIDIA GPU.")] = "cpu",
    seed: Seed = 0,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Deconvolve an image, a volume or a spectrum, with error bars."""
    from .. import api
    from ..io.images import read_image, split_extension

    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps |= {"gain": gain, "offset": offset, "read_noise": read_noise, "saturation": saturation}
    maps["model"] = None if model is None else [model]

    def work(progress: Callable[[str], None]) -> "Posterior":
        images = [read_image(name) for name in data]
        has_channels = len(data) == 1 and (channel_axis or images[0].metadata.channel_axes)
        for name, given in {"psf": psf, **maps}.items():
            if given and len(given) not in (1, len(data)) and not has_channels:
                option = name.replace("_", "-")
                raise ValueError(
                    f"--{option} is given {len(given)} times for {len(data)} exposures."
                )
        settings: dict[str, Any] = {"noise": noise, "boundary": boundary}
        settings |= {"max_iterations": max_iterations} if max_iterations else {}
        for name, given in maps.items():
            settings[name] = _one_or_all(
                [number_or(text, lambda n: read_image(n).values) for text in given or ()]
            )
        for name, text in {
            "voxel": voxel,
            "psf_voxel": psf_voxel,
            "oversample": oversample,
        }.items():
            settings[name] = text and numbers(text, name)
        optics = {"na": na, "wavelength": wavelength, "index": index, "sample_index": sample_index}
        optics |= {"depth": depth, "excitation": excitation, "pinhole": pinhole}
        psfs = parse_psfs(psf, {"fwhm": fwhm and numbers(fwhm, "fwhm"), "beta": beta, **optics})
        post = api.deconvolve(
            _one_or_all(images),
            _one_or_all(psfs),
            method=method,
            alpha=number_or(alpha, str),
            channel_axis=channel_axis or None,
            bead=bead,
            refine=refine,
            width=width,
            kernel=kernel,
            positive=positive,
            outliers=outliers,
            fit_scale=fit_scale,
            correlated=correlated,
            device=device,
            seed=seed,
            progress=progress,
            **settings,
        )
        if exposure and post.metadata.header:
            return replace(post, metadata=_per_exposure(post.metadata, exposure[0]))
        return post

    names = [*data, *psf, *(name for given in maps.values() for name in given or ())]
    inputs = [split_extension(name)[0] for name in names]
    run(work, inputs, Destination(output, report, as_json, overwrite, samples), inputs[0].name)


def _one_or_all(values: list[Any]) -> Any:
    return values if len(values) > 1 else next(iter(values), None)


def _per_exposure(metadata: "Metadata", exposure: str) -> "Metadata":
    from ..io.fits import per_unit_of
    from ..io.images import read_image
    from ..io.metadata import Metadata

    described = number_or(exposure, lambda name: read_image(name).metadata)
    return per_unit_of(metadata, described if isinstance(described, Metadata) else Metadata())
