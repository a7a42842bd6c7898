"""retrodict demo"""

from pathlib import Path
from typing import Annotated

import typer

from .common import Json, Output, Overwrite, Report, Seed, plain_errors, say
from .deconvolve import deconvolve


def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write.")] = Path("retrodict-demo"),
    output: Output = None,
    report: Report = None,
    seed: Seed = 0,
    as_json: Json = False,
    overwrite: Overwrite = False,
) -> None:
    """Simulate stars on a nebula, and deconvolve them.

    The data, the PSF, the result and its report are written to a folder.

    \b
    retrodict demo my-first-try
    """
    from ..api.storage import files_for
    from ..io.fits import write_fits
    from ..io.output import atomically, check_outputs
    from ..tasks.simulate import stars_on_nebula

    output, report = output or folder / "result.fits", report or folder / "report.png"
    images = {folder / f"{name}.fits": image for name, image in stars_on_nebula(seed).items()}
    with plain_errors():
        folder.mkdir(parents=True, exist_ok=True)
        check_outputs([*images, *files_for(output), report], overwrite=overwrite)
        for path, image in images.items():
            with atomically(path) as draft:
                write_fits(draft, image)
    data, psf = str(folder / "data.fits"), str(folder / "psf.fits")
    say(f"retrodict deconvolve {data} --psf {psf} -o {output} --report {report}", err=True)
    deconvolve([data], [psf], output, report, seed=seed, as_json=as_json, overwrite=overwrite)
