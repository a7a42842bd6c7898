"""retrodict decay"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import batch, common, curves

if TYPE_CHECKING:
    from ..io.curves import Curve

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "\N{MICRO SIGN}s": 1e-6, "ns": 1e-9}


def _scattering(text: str) -> Any:
    return typer.Option(help=f"Light scattering: {text}; by default the file's.")


def decay(
    tables: curves.Tables,
    output: common.TableOutput = None,
    report: common.Report = None,
    method: Annotated[str, typer.Option(help="atoms, or mem for a distribution.")] = "atoms",
    x: curves.XColumn = None,
    y: curves.YColumns = None,
    sigma: curves.Sigma = None,
    sigma_column: curves.SigmaColumn = None,
    noise: curves.Noise = "auto",
    limits: curves.Range = None,
    rates: Annotated[
        tuple[float, float] | None, typer.Option(help="The slowest and fastest to allow.")
    ] = None,
    baseline: Annotated[
        bool | None,
        typer.Option(
            "--baseline/--no-baseline", help="Fit a constant too; by default the data say."
        ),
    ] = None,
    irf: Annotated[Path | None, typer.Option(help="The instrument response's table.")] = None,
    shift: Annotated[
        float | None, typer.Option(help="The response's delay; by default fitted.")
    ] = None,
    period: Annotated[float | None, typer.Option(help="The time between flashes.")] = None,
    squared: Annotated[
        bool, typer.Option("--squared", help="y is g2 - 1, as it is in a correlator's file.")
    ] = False,
    angle: Annotated[float | None, _scattering("degrees")] = None,
    wavelength: Annotated[float | None, _scattering("nm")] = None,
    temperature: Annotated[float | None, _scattering("K")] = None,
    viscosity: Annotated[float | None, _scattering("cP")] = None,
    index: Annotated[float | None, _scattering("refractive index")] = None,
    unit: Annotated[
        str | None, typer.Option(help="The times' unit, such as ns; by default the file's.")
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
    scheduler: batch.Scheduler = None,
    workers: batch.Workers = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Find how many exponentials a decay has, and their rates.

    \b
    retrodict decay run.csv -o rates.csv --report fit.png
    retrodict decay photons.txt --irf irf.txt
    retrodict decay plate.xlsx --x time --y all -o "{name}.csv"
    """
    from .. import api

    with common.plain_errors():
        read = curves.read_curves(
            tables, x, y, sigma, sigma_column, noise, decimal=decimal, block=block
        )
        response = api.read_curve(irf, decimal=decimal) if irf else None
    told = {"angle": angle, "wavelength": wavelength, "temperature": temperature}
    told |= {"viscosity": viscosity, "index": index}

    options: dict[str, Any] = {
        "method": method,
        "rates": rates,
        "baseline": baseline,
        "shift": shift,
    }
    options |= {"period": period, "signed": signed, "outliers": outliers, "fit_scale": fit_scale}
    options |= {"mean_atoms": mean_atoms, "mean_amplitude": mean_amplitude}
    options |= {"chains": chains, "draws": draws, "seed": seed}

    def jobs_of(path: Path, curve: Curve, errors: Any) -> Iterator[batch.Job]:
        own_unit = unit or curve.x_unit
        shared = {
            "noise": curves.noise_of(curve, noise, errors),
            "mask": curves.outside(curve, limits),
            "irf": _on_times(response, curve) if response else None,
            "squared": squared or bool(curve.facts.get("correlation")),
            "unit": own_unit,
        }
        conditions, titles = _conditions(curve, told, own_unit), curves.titles_of(path, curve)
        for n, (values, own) in enumerate(curves.each_with_errors(curve, errors)):
            given = options | shared | {"sigma": own, "scattering": conditions and conditions[n]}
            name = f"{path.stem}-{n + 1}" if titles[1:] else path.stem
            inputs = [path, *filter(None, [irf])]
            yield batch.Job(titles[n], partial(_fit, curve.x, values, given), inputs, name)

    with common.plain_errors():
        jobs = [job for table in read for job in jobs_of(*table)]
    to = common.Destination(output, report, as_json, overwrite, has_table=True)
    batch.run_batch(jobs, to, scheduler, workers)


def _fit(
    t: Any, y: Any, options: dict[str, Any], progress: Callable[[str], None], share: int | None
) -> Any:
    from .. import api

    return api.fit_decay(t, y, **options, progress=progress)


def _on_times(response: Curve, curve: Curve) -> Any:
    """A bare list of channels lies on the decay's times."""
    if response.x_name == "channel" and curve.x_name != "channel":
        return response.y
    if response.x_unit and curve.x_unit and response.x_unit != curve.x_unit:
        raise ValueError(
            f"The instrument response is in {response.x_unit}, but the decay is in {curve.x_unit}."
        )
    return response.x, response.y


def _conditions(curve: Curve, told: dict[str, float | None], unit: str) -> Any:
    """A Scattering for each curve, from the options and the file; None without an angle."""
    import numpy as np

    from ..api import Scattering

    given = {name: value for name, value in told.items() if value is not None}
    known: dict[str, Any] = {
        name: curve.facts[name] for name in told if name in curve.facts
    } | given
    if "angle" not in known:
        if given:
            raise ValueError(f"--{min(given)} is for light scattering, which needs --angle.")
        return None
    if unit not in _SECONDS:
        raise ValueError("A radius needs the unit of the lags: give --unit s, ms, us or ns.")
    angles = np.broadcast_to(known.pop("angle"), len(curve.y_names))
    return [Scattering(float(angle), **known, time_unit=_SECONDS[unit]) for angle in angles]
