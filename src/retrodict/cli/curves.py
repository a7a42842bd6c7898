"""What the commands on curves share: reading their tables."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import number_or

if TYPE_CHECKING:
    from ..io.curves import Curve

Tables = Annotated[list[Path], typer.Argument(help="Text, .xlsx, FITS or .npy, as exported.")]
XColumn = Annotated[
    str | None, typer.Option("--x", metavar="COLUMN", help="Its name, or its number from 1.")
]
YColumns = Annotated[
    list[str] | None,
    typer.Option(
        "--y", metavar="COLUMN", help="Likewise; repeat it for several curves, or give all."
    ),
]
Sigma = Annotated[
    str | None,
    typer.Option(metavar="NUMBER|NAME", help="The error, or its column; by default measured."),
]
SigmaColumn = Annotated[int | None, typer.Option(min=1, help="The errors' column, from 1.")]
Decimal = Annotated[
    str | None, typer.Option(metavar=".|,", help="The decimal mark, where it is ambiguous.")
]
Block = Annotated[
    str | None, typer.Option(metavar="N|WORDS", help="Which of several tables or sheets in a file.")
]
Range = Annotated[
    tuple[float, float] | None, typer.Option("--range", help="Fit only this range of x.")
]
Noise = Annotated[str, typer.Option(help="auto, gaussian or poisson.")]


def read_curves(
    tables: Sequence[Path],
    x: str | None,
    y: list[str] | None,
    sigma: str | None,
    sigma_column: int | None,
    noise: str,
    **options: Any,
) -> list[tuple[Path, Curve, Any]]:
    """Each table with its curves, and their errors."""
    from ..io.curves import read_curve

    if sigma is not None and sigma_column is not None:
        raise ValueError("Give either --sigma or --sigma-column, not both.")
    given = None if sigma is None else number_or(sigma, str)
    column = given if isinstance(given, str) else sigma_column
    columns = y[0] if y and len(y) == 1 else y or None
    curves = [(path, read_curve(path, x, columns, column, **options)) for path in tables]
    if isinstance(given, float) or (noise == "poisson" and column is None):
        return [(path, curve, given) for path, curve in curves]
    return [(path, curve, curve.sigma) for path, curve in curves]


def titles_of(path: Path, curve: Curve) -> list[str]:
    return [f"{path.name}: {name}" for name in curve.y_names] if curve.y.ndim > 1 else [path.name]


def each_with_errors(curve: Curve, errors: Any) -> list[tuple[Any, Any]]:
    if curve.y.ndim == 1:
        return [(curve.y, errors)]
    has_own = getattr(errors, "shape", ()) == curve.y.shape
    return [(y, errors[index] if has_own else errors) for index, y in enumerate(curve.y)]


def outside(curve: Curve, limits: tuple[float, float] | None) -> Any:
    return None if limits is None else (curve.x < min(limits)) | (curve.x > max(limits))


def noise_of(curve: Curve, noise: str, sigma: Any) -> str:
    """An instrument that counts says so."""
    return "poisson" if noise == "auto" and sigma is None and curve.facts.get("counts") else noise
