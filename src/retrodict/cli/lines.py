"""retrodict lines"""

from collections.abc import Callable, Iterator
from typing import Annotated

import typer

from . import common, curves


def lines(
    tables: curves.Tables,
    output: common.TableOutput = None,
    report: common.Report = None,
    width: Annotated[
        float | None, typer.Option(help="A Gaussian's deviation, in x; by default fitted.")
    ] = None,
    fwhm: Annotated[float | None, typer.Option(help="In place of --width.")] = None,
    shape: Annotated[str, typer.Option(help="gaussian or lorentzian.")] = "gaussian",
    x: curves.XColumn = None,
    y: curves.YColumns = None,
    sigma: curves.Sigma = None,
    sigma_column: curves.SigmaColumn = None,
    noise: curves.Noise = "auto",
    limits: curves.Range = None,
    background: Annotated[
        float | None, typer.Option(help="A known level; by default a smooth one is fitted.")
    ] = None,
    signed: common.Signed = None,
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
    """Find how many lines a spectrum has, and where.

    \b
    retrodict lines spectrum.csv --range 600 700 -o lines.csv --report fit.png
    """
    from .. import api

    with common.plain_errors():
        read = curves.read_curves(
            tables, x, y, sigma, sigma_column, noise, decimal=decimal, block=block
        )

    def work(progress: Callable[[str], None]) -> Iterator[common.Result]:
        for _, curve, errors in read:
            results = api.fit_lines(
                curve.x,
                curve.y,
                width=width,
                fwhm=fwhm,
                shape=shape,
                sigma=errors,
                noise=curves.noise_of(curve, noise, errors),
                mask=curves.outside(curve, limits),
                background=background,
                signed=signed,
                mean_atoms=mean_atoms,
                mean_amplitude=mean_amplitude,
                outliers=outliers,
                fit_scale=fit_scale,
                name=curve.x_name,
                unit=curve.x_unit,
                chains=chains,
                draws=draws,
                seed=seed,
                progress=progress,
            )
            yield from results if isinstance(results, list) else [results]

    titles = [title for path, curve, _ in read for title in curves.titles_of(path, curve)]
    to = common.Destination(output, report, as_json, overwrite, has_table=True)
    common.run_each(work, tables, to, titles)
