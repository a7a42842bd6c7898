"""retrodict lensing"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from . import common, curves, imaging
from .common import text_option
from .psf import numbers
from .visibilities import column_roles

Pair = tuple[float, float] | None


def _number(text: str) -> Any:
    return text_option("NUMBER", text)


def lensing(
    file: Annotated[Path, typer.Argument(help="A catalogue, FITS or text; or a FITS shear grid.")],
    output: common.Output = None,
    report: common.Report = None,
    where: Annotated[
        list[str] | None,
        text_option("CONDITION", "Keep rows such as '24 < mag < 28.5'; repeatable."),
    ] = None,
    columns: Annotated[
        str | None, text_option("ROLE=COLUMN,...", "Where names do not say: e1=g_1,weight=none.")
    ] = None,
    unit: Annotated[
        str | None, text_option("UNIT", "Of the positions, in place of the file's.")
    ] = None,
    shape: imaging.Shape = None,
    pixel: Annotated[float | None, _number("In the unit of x, or on the sky arcminutes.")] = None,
    centre: Annotated[Pair, text_option("X Y", "The map's middle; on the sky, RA and Dec.")] = None,
    method: Annotated[str, typer.Option(help="auto, mem, multiscale or haloes.")] = "auto",
    width: Annotated[float | None, _number("For mem: the blobs' deviation.")] = None,
    sigma: Annotated[float | None, _number("The error of e1 and e2 at weight 1.")] = None,
    redshift: Annotated[float | None, _number("Of all the galaxies, in place of a column.")] = None,
    lens_redshift: Annotated[float | None, _number("Gives masses in solar masses.")] = None,
    aperture: Annotated[
        list[str] | None, text_option("X,Y,R[,INNER,OUTER]", "A circle to weigh; repeatable.")
    ] = None,
    sheet: Annotated[float, _number("The mean convergence on the field's rim.")] = 0.0,
    flip_e2: Annotated[
        bool | None, typer.Option("--flip-e2/--keep-e2", help="On the sky, the evidence chooses.")
    ] = None,
    distortion: Annotated[
        bool, typer.Option("--distortion", help="The shapes are (a^2 - b^2) / (a^2 + b^2).")
    ] = False,
    cell: Annotated[float | None, _number("Grid without a WCS: a cell, in arcminutes.")] = None,
    grid_centre: Annotated[Pair, text_option("RA DEC", "Grid without a WCS: its middle.")] = None,
    east: Annotated[bool, typer.Option("--east", help="That grid's columns run east.")] = False,
    fit_scale: common.FitScale = True,
    decimal: curves.Decimal = None,
    block: curves.Block = None,
    samples: common.Samples = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Map a cluster's mass from the shapes of galaxies.

    \b
    retrodict lensing shapes.csv --where "24 < mag < 28.5" -o mass.fits
    """
    from .. import api

    def work(progress: Callable[[str], None]) -> common.Result:
        circles = [_circle(text) for text in aperture or ()]
        shapes = api.read_shear(
            file,
            columns=column_roles(columns) if columns else None,
            where=where or (),
            unit=unit,
            cell=cell,
            grid_centre=grid_centre,
            east=east,
            decimal=decimal,
            block=block,
        )
        found = api.mass_map(
            shapes,
            sigma=sigma,
            redshift=redshift,
            lens_redshift=lens_redshift,
            shape=shape,
            pixel=pixel,
            centre=centre,
            method=method,
            width=width,
            sheet=sheet,
            flip_e2="auto" if flip_e2 is None else flip_e2,
            distortion=distortion,
            fit_scale=fit_scale,
            seed=seed,
            progress=progress,
        )
        # A circle that misses the map is only known after the work, and must not cost it.
        for circle in circles.copy():
            try:
                found.aperture(circle[:2], circle[2], circle[3:] or None)
            except ValueError as error:
                circles.remove(circle)
                found = replace(found, notes=(*found.notes, str(error)))
        return found.with_apertures(*circles)

    to = common.Destination(output, report, as_json, overwrite, samples)
    common.run(work, [file], to, file.name)


def _circle(text: str) -> list[float]:
    values = numbers(text, "aperture")
    if not isinstance(values, list) or len(values) not in (3, 5):
        raise ValueError(f"--aperture takes X,Y,R or X,Y,R,INNER,OUTER, not {text!r}.")
    return values
