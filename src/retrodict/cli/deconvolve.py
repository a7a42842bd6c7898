"""retrodict deconvolve"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import Destination, Json, Output, Overwrite, Report, Seed, run

if TYPE_CHECKING:
    from ..api import Posterior
    from ..io.metadata import Metadata


def _each(text: str) -> Any:
    return typer.Option(metavar="NUMBER|FILE", help=f"{text} Once, or once an exposure.")


def deconvolve(
    data: Annotated[
        list[str],
        typer.Argument(help="FITS, TIFF, PNG or .npy. Several are exposures of one scene."),
    ],
    psf: Annotated[list[str], typer.Option(metavar="FILE", help="Once, or once an exposure.")],
    output: Output = None,
    report: Report = None,
    method: Annotated[str, typer.Option(help="mem or wiener; auto is mem.")] = "auto",
    sigma: Annotated[list[str] | None, _each("The errors; by default measured.")] = None,
    noise: Annotated[str, typer.Option(help="auto, gaussian or poisson.")] = "auto",
    mask: Annotated[list[str] | None, _each("Not zero on data to leave out.")] = None,
    background: Annotated[list[str] | None, _each("Added to the blurred signal.")] = None,
    exposure: Annotated[list[str] | None, _each("Multiplies the blurred signal.")] = None,
    alpha: Annotated[str, typer.Option(help="auto, classic, historic, risk or a number.")] = "auto",
    boundary: Annotated[str, typer.Option(help="open or periodic.")] = "open",
    channel_axis: Annotated[
        list[int] | None, typer.Option(help="An axis that is not space, counted from 0.")
    ] = None,
    width: Annotated[float | None, typer.Option(help="MEM's kernel, in pixels (sigma).")] = None,
    positive: Annotated[
        bool | None, typer.Option("--positive/--signed", help="MEM's prior; the data choose.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NUMBER|FILE", help="MEM's model.")] = None,
    outliers: Annotated[bool, typer.Option(help="Leave out gross outliers.")] = True,
    fit_scale: Annotated[bool, typer.Option(help="Rescale errors that the data refute.")] = True,
    samples: Annotated[int | None, typer.Option(min=0, help="How many to save.")] = None,
    max_iterations: Annotated[int | None, typer.Option(min=1, help="When to give up.")] = None,
    device: Annotated[str, typer.Option(help="cpu.")] = "cpu",
    seed: Seed = 0,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Deconvolve an image, a volume or a spectrum, with error bars."""
    from .. import api
    from ..io.images import read_image, split_extension

    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps["model"] = None if model is None else [model]

    def work(progress: Callable[[str], None]) -> "Posterior":
        images = [read_image(name) for name in data]
        metadata = images[0].metadata
        settings: dict[str, Any] = {"noise": noise, "boundary": boundary}
        settings |= {"max_iterations": max_iterations} if max_iterations else {}
        for name, given in {"psf": psf, **maps}.items():
            if given and len(given) not in (1, len(data)):
                raise ValueError(f"--{name} is given {len(given)} times for {len(data)} exposures.")
            values = [_number_or(text, lambda n: read_image(n).values) for text in given or ()]
            settings[name] = values if len(values) > 1 else next(iter(values), None)
        if exposure and metadata.header:
            metadata = _per_exposure(metadata, exposure[0])
        post = api.deconvolve(
            images[0].values if len(images) == 1 else [image.values for image in images],
            method=method,
            alpha=_number_or(alpha, str),
            channel_axis=channel_axis or metadata.channel_axes or None,
            width=width,
            positive=positive,
            outliers=outliers,
            fit_scale=fit_scale,
            device=device,
            seed=seed,
            progress=progress,
            **settings,
        )
        return replace(post, metadata=metadata)

    names = [*data, *psf, *(name for given in maps.values() for name in given or ())]
    inputs = [split_extension(name)[0] for name in names]
    run(work, inputs, Destination(output, report, as_json, overwrite, samples), inputs[0].name)


def _number_or(text: str, otherwise: Callable[[str], Any]) -> Any:
    try:
        return float(text)
    except ValueError:
        return otherwise(text)


def _per_exposure(metadata: "Metadata", exposure: str) -> "Metadata":
    from ..io.fits import per_unit_of
    from ..io.images import read_image
    from ..io.metadata import Metadata

    described = _number_or(exposure, lambda name: read_image(name).metadata)
    return per_unit_of(metadata, described if isinstance(described, Metadata) else Metadata())
