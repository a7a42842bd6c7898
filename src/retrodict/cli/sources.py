"""retrodict sources"""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from . import common, curves
from .common import map_option
from .psf import numbers, parse_psfs


def sources(
    data: Annotated[str, typer.Argument(help="FITS, TIFF, Zarr, PNG, .npy or a table.")],
    psf: Annotated[
        str,
        typer.Option(metavar="FILE|FWHM|KIND", help="A file, a Gaussian's FWHM, moffat or stars."),
    ],
    output: common.TableOutput = None,
    report: common.Report = None,
    sigma: Annotated[
        str | None, map_option("The errors; by default the file's, or measured.")
    ] = None,
    noise: Annotated[str, typer.Option(help="auto, gaussian, poisson or camera.")] = "auto",
    mask: Annotated[str | None, map_option("Not zero on data to leave out.")] = None,
    background: Annotated[
        str | None, map_option("A known one; by default a sky is fitted.")
    ] = None,
    exposure: Annotated[str | None, map_option("Multiplies the sources' light.")] = None,
    gain: Annotated[str | None, map_option("A camera's units a photon.")] = None,
    offset: Annotated[str | None, map_option("A camera's level in the dark.")] = None,
    read_noise: Annotated[str | None, map_option("A camera's noise in the dark.")] = None,
    saturation: Annotated[str | None, map_option("Leave out data from this level up.")] = None,
    fwhm: Annotated[
        str | None, typer.Option(metavar="N|Y,X", help="For --psf moffat, in pixels.")
    ] = None,
    beta: Annotated[float | None, typer.Option(help="Its index; by default 2.5.")] = None,
    signed: Annotated[bool, typer.Option("--signed", help="Allow negative sources.")] = False,
    mean_atoms: common.MeanAtoms = None,
    mean_amplitude: common.MeanAmplitude = None,
    outliers: common.Outliers = True,
    fit_scale: common.FitScale = True,
    chains: common.Chains = None,
    draws: common.Draws = None,
    decimal: curves.Decimal = None,
    block: curves.Block = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Catalogue the point sources in a crowded image.

    \b
    retrodict sources cluster.fits --psf psf.fits -o stars.csv --report fit.png
    """
    from .. import api
    from ..io.gridded import open_gridded
    from ..io.images import loaded, split_extension

    def read(name: str) -> Any:
        return loaded(open_gridded(name, decimal=decimal, block=block))

    maps = {"sigma": sigma, "mask": mask, "background": background, "exposure": exposure}
    maps |= {"gain": gain, "offset": offset, "read_noise": read_noise, "saturation": saturation}
    given = {name: text for name, text in maps.items() if text is not None}

    def work(progress: Callable[[str], None]) -> common.Result:
        settings: dict[str, Any] = {
            n: common.number_or(t, common.file_reader(read, n, "a number"))
            for n, t in given.items()
        }
        settings["noise"] = noise
        return api.find_sources(
            read(data),
            parse_psfs([psf], {"fwhm": fwhm and numbers(fwhm, "fwhm"), "beta": beta}, read)[0],
            signed=signed,
            mean_atoms=mean_atoms,
            mean_amplitude=mean_amplitude,
            outliers=outliers,
            fit_scale=fit_scale,
            chains=chains,
            draws=draws,
            seed=seed,
            progress=progress,
            **settings,
        )

    inputs = [split_extension(name)[0] for name in (data, psf, *given.values())]
    to = common.Destination(output, report, as_json, overwrite, has_table=True)
    common.run(work, inputs, to, inputs[0].name)
