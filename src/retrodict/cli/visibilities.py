"""retrodict visibilities"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from . import common, curves, imaging
from .common import text_option
from .psf import numbers


def visibilities(
    file: Annotated[Path, typer.Argument(help="RHESSI visibility FITS, UVFITS, or a table.")],
    output: common.Output = None,
    report: common.Report = None,
    shape: imaging.Shape = None,
    pixel: imaging.Pixel = None,
    centre: imaging.Centre = ("0", "0"),
    method: imaging.Method = "auto",
    flux: Annotated[str | None, text_option("VALUE[,ERROR]", "The total, if it is known.")] = None,
    region: imaging.Regions = None,
    detectors: imaging.Detectors = None,
    energy: Annotated[
        str | None, text_option("KEV", "RHESSI: the bands at 20, or in 12-25.")
    ] = None,
    time: Annotated[
        str | None, text_option("UTC", "A moment, or START/END, such as 11:06:02.")
    ] = None,
    frequency: Annotated[str | None, text_option("GHZ", "UVFITS: the channels in 8.1-8.2.")] = None,
    source: Annotated[str | None, text_option("NAME", "UVFITS: one of several sources.")] = None,
    exclude: Annotated[
        str | None, text_option("LIST", "UVFITS: stations, or baselines A-B.")
    ] = None,
    columns: Annotated[str | None, text_option("ROLE=COLUMN,...", "Table: as u=1,re=Real.")] = None,
    unit: Annotated[
        str | None, text_option("UNIT", "Table: of u and v, as 1/arcsec or lambda.")
    ] = None,
    phase_unit: Annotated[str | None, text_option("UNIT", "Table: deg or rad.")] = None,
    frame: Annotated[str | None, text_option("NAME", "Table: sun, icrs, fk5 or fk4.")] = None,
    phase_centre: Annotated[
        tuple[float, float] | None,
        text_option("X Y", "Table: in its unit; on the sky, in degrees."),
    ] = None,
    date: Annotated[str | None, text_option("UTC", "Table: such as 2020-06-07T21:39.")] = None,
    observer: Annotated[str | None, text_option("PLACE", "Table: earth, or LON,LAT,AU.")] = None,
    flux_unit: Annotated[str | None, text_option("UNIT", "In place of the file's.")] = None,
    sigma: Annotated[float | None, typer.Option(help="One error in place of the file's.")] = None,
    alpha: common.Alpha = "auto",
    width: imaging.Width = None,
    outliers: common.Outliers = True,
    fit_scale: common.FitScale = True,
    decimal: curves.Decimal = None,
    block: curves.Block = None,
    samples: common.Samples = None,
    device: common.Device = "cpu",
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Image the Sun or a radio source from visibilities.

    Each interval and band gets an image of its own.

    \b
    retrodict visibilities flare.fits --detectors 3-9 -o image.fits
    retrodict visibilities m87.uvfits --pixel 2uas --shape 64 64 -o image.fits
    """
    import numpy as np

    from .. import api

    with common.plain_errors():
        if sigma is not None and not sigma > 0:
            raise ValueError(f"Sigma must be positive, not {sigma}.")
        place: Any = observer and (
            numbers(observer, "observer") if "," in observer else observer.lower()
        )
        found = api.read_visibilities(
            file,
            detectors=detectors,
            energy=energy,
            time=time,
            frequency=frequency,
            source=source,
            exclude=exclude,
            columns=column_roles(columns) if columns else None,
            unit=unit,
            phase_unit=phase_unit,
            flux_unit=flux_unit,
            frame=frame and frame.lower(),
            phase_centre=phase_centre,
            date=date,
            observer=place,
            decimal=decimal,
            block=block,
        )
        options = imaging.grid_options(found[0].pointing.unit, pixel, centre, width, alpha)
        options["flux"] = flux and numbers(flux, "flux")
        circles = imaging.circles(region, found[0].pointing.unit)

    def work(progress: Callable[[str], None]) -> Iterator[common.Result | ValueError]:
        for observed in found:
            if sigma is not None:  # flagged rows stay so
                own = 0 if observed.sigma is None else np.asarray(observed.sigma)
                observed = replace(observed, sigma=np.where(np.isnan(own), np.nan, sigma))
            try:
                image = api.image_visibilities(
                    observed,
                    shape=shape,
                    method=method,
                    fit_scale=fit_scale,
                    outliers=outliers,
                    device=device,
                    seed=seed,
                    progress=progress,
                    **options,
                )
            except ValueError as error:
                yield error
            else:
                yield imaging.measured(image, circles)

    titles = [observed.label or file.name for observed in found]
    to = common.Destination(output, report, as_json, overwrite, samples, title_key="label")
    common.run_each(work, [file], to, titles)


def column_roles(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(role and key for role, _, key in pairs):
        raise ValueError(f"--columns takes pairs such as u=1,v=2,re=Real, not {text!r}.")
    return {role.strip().lower(): key.strip() for role, _, key in pairs}
