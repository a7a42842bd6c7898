"""retrodict counts"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from . import common, imaging


def counts(
    file: Annotated[Path, typer.Argument(help="A RHESSI calibrated event list.")],
    output: common.Output = None,
    report: common.Report = None,
    shape: imaging.Shape = None,
    pixel: imaging.Pixel = None,
    centre: imaging.Centre = ("0", "0"),
    method: imaging.Method = "auto",
    region: imaging.Regions = None,
    detectors: imaging.Detectors = None,
    alpha: common.Alpha = "auto",
    width: imaging.Width = None,
    outliers: common.Outliers = True,
    fit_scale: common.FitScale = True,
    samples: common.Samples = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Image the Sun from counts behind rotating collimators.

    \b
    retrodict counts events.fits --detectors 3-8 -o image.fits --report fit.png
    """
    from .. import api

    with common.plain_errors():
        observed, collimators = api.read_counts(file, detectors=detectors)
        options = imaging.grid_options(collimators.pointing.unit, pixel, centre, width, alpha)
        circles = imaging.circles(region, collimators.pointing.unit)

    def work(progress: Callable[[str], None]) -> common.Result:
        image = api.image_counts(
            observed,
            collimators,
            shape=shape,
            method=method,
            fit_scale=fit_scale,
            outliers=outliers,
            seed=seed,
            progress=progress,
            **options,
        )
        return imaging.measured(image, circles)

    to = common.Destination(output, report, as_json, overwrite, samples)
    common.run(work, [file], to, collimators.label)
