"""retrodict solve"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from . import common, curves

if TYPE_CHECKING:
    from ..arrays import Array
    from ..likelihoods import Likelihood
    from ..priors import Prior

_METHODS = "auto (the default), mem, wiener, fastmem, multiscale, wavelet, edge, pixon or atoms."


def _per_datum(text: str) -> Any:
    return typer.Option(metavar="NUMBER|NAME|FILE", help=text)


def solve(
    matrix: Annotated[
        str, typer.Argument(help="A row for each datum: .npy, FITS, a table, or sparse .npz.")
    ],
    data: Annotated[str, typer.Argument(help="A table, or an array file.")],
    output: common.Output = None,
    report: common.Report = None,
    y: Annotated[
        str | None, typer.Option("--y", metavar="COLUMN", help="The data's: by name, or from 1.")
    ] = None,
    sigma: Annotated[str | None, _per_datum("The errors; by default fitted.")] = None,
    sigma_column: curves.SigmaColumn = None,
    covariance: Annotated[
        str | None, typer.Option(metavar="FILE", help="The noise's, in place of --sigma.")
    ] = None,
    noise: Annotated[str, typer.Option(help="gaussian or poisson.")] = "gaussian",
    background: Annotated[str | None, _per_datum("Known, and added to the prediction.")] = None,
    mask: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="Not zero on data to leave out.")
    ] = None,
    shape: Annotated[
        tuple[int, int] | None,
        typer.Option(min=1, metavar="ROWS COLUMNS", help="The signal's, if it is an image."),
    ] = None,
    method: Annotated[str | None, typer.Option(help=_METHODS)] = None,
    signed: common.Signed = None,
    prior: Annotated[
        str | None, typer.Option(help="gaussian, entropy or signed, in place of a method.")
    ] = None,
    model: Annotated[str | None, common.map_option("An entropy's model.")] = None,
    variance: Annotated[
        str | None, common.map_option("A Gaussian prior's, or its covariance.")
    ] = None,
    alpha: common.Alpha = "auto",
    outliers: common.Outliers = True,
    fit_scale: common.FitScale = True,
    samples: common.Samples = None,
    decimal: curves.Decimal = None,
    block: curves.Block = None,
    seed: common.Seed = 0,
    as_json: common.Json = False,
    overwrite: common.Overwrite = False,
) -> None:
    """Solve data = matrix x signal + noise, for any matrix.

    \b
    retrodict solve matrix.npy data.csv --sigma 0.01 -o signal.fits
    """
    from .. import api
    from ..io.images import split_extension
    from ..io.matrices import read_matrix
    from ..io.measurements import Measurements

    def work(progress: Callable[[str], None]) -> common.Result:
        if [sigma, sigma_column, covariance].count(None) < 2:
            raise ValueError("Give only one of --sigma, --sigma-column and --covariance.")
        response = read_matrix(matrix, decimal=decimal)
        read = Measurements(data, response.shape, y, decimal=decimal, block=block)
        errors = read.per_datum(sigma) if sigma_column is None else read.column(sigma_column)
        if errors is None and covariance is None and noise == "gaussian":
            errors = read.sigma
        likelihood = _likelihood(
            noise,
            read.values,
            errors,
            None if covariance is None else read_matrix(covariance, decimal=decimal),
            background=read.per_datum(background),
            mask=read.per_datum(mask),
            fit_scale=fit_scale,
        )
        if method == "atoms":
            if shape or prior or model or variance or alpha != "auto":
                raise ValueError("Atoms lie along the columns, and take no shape, prior or alpha.")
            progress("Sampling")
            bounds = 0, response.shape[1] - 1
            return api.find_atoms(
                response,
                likelihood,
                bounds,
                names=["column"],
                signed=bool(signed),
                outliers=outliers,
                seed=seed,
            )
        settings: dict[str, Any] = {} if signed is None else {"positive": not signed}
        progress("Fitting")
        return api.infer(
            response,
            likelihood,
            _prior(prior, model, variance, shape or response.shape[1:], decimal),
            common.number_or(alpha, str),
            method=method,
            shape=shape,
            outliers=outliers,
            seed=seed,
            **settings,
        )

    names = [matrix, data, sigma, covariance, background, mask, model, variance]
    inputs = [split_extension(name)[0] for name in names if name]
    to = common.Destination(
        output, report, as_json, overwrite, samples, has_table=method == "atoms"
    )
    common.run(work, inputs, to, Path(data).name)


def _likelihood(
    noise: str,
    values: Array,
    sigma: Array | None,
    covariance: Any,
    *,
    background: Array | None,
    mask: Array | None,
    fit_scale: bool,
) -> Likelihood:
    from ..likelihoods import GaussianNoise, PoissonNoise

    has_errors, level = (
        sigma is not None or covariance is not None,
        0 if background is None else background,
    )
    if noise == "poisson":
        if has_errors:
            raise ValueError("Poisson noise sets its own errors, so give no sigma or covariance.")
        return PoissonNoise(values, level, mask=mask)
    if noise != "gaussian":
        raise ValueError(f"The noise must be gaussian or poisson, not {noise!r}.")
    if not (fit_scale or has_errors):
        raise ValueError("--no-fit-scale needs errors to keep: give --sigma or --covariance.")
    dense = covariance.toarray() if hasattr(covariance, "toarray") else covariance
    fitted = None if fit_scale else False
    return GaussianNoise(values - level, sigma, covariance=dense, mask=mask, fit_scale=fitted)


def _prior(
    name: str | None,
    model: str | None,
    variance: str | None,
    shape: tuple[int, ...],
    decimal: str | None,
) -> Prior | None:
    from math import prod

    from ..io.matrices import read_array
    from ..priors import Entropy, GaussianPrior, SignedEntropy

    kinds: dict[str, Callable[[Any], Prior]]
    kinds = {"gaussian": GaussianPrior, "entropy": Entropy, "signed": SignedEntropy}
    if name is None and model is None and variance is None:
        return None
    name = name or ("entropy" if variance is None else "gaussian")
    if name not in kinds:
        raise ValueError(f"The prior must be one of {', '.join(kinds)}; not {name!r}.")
    own, other = (variance, model) if name == "gaussian" else (model, variance)
    if own is None or other is not None:
        option = "--variance" if name == "gaussian" else "--model"
        raise ValueError(f"The {name} prior takes {option} alone; a --method learns its own.")
    level = common.number_or(own, lambda file: read_array(file, decimal=decimal))
    is_map = not isinstance(level, float) and level.size == prod(shape)
    return kinds[name](level.reshape(shape) if is_map else level)
