"""Fitting spectra."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ..arrays import one_blas_thread
from ..arrays.units import in_unit, unit_product
from .intake.curves import Curves
from .result import in_unit_of
from .settings import recorded


@recorded
@one_blas_thread()
def fit_lines(
    x: ArrayLike,
    y: ArrayLike,
    *,
    width: float | None = None,
    fwhm: float | None = None,
    shape: str = "gaussian",
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    mask: ArrayLike | None = None,
    background: Any = None,
    signed: bool | None = None,
    mean_atoms: float | None = None,
    mean_amplitude: float | None = None,
    outliers: bool = True,
    fit_scale: bool = True,
    name: str = "x",
    unit: str = "",
    chains: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> Any:
    """The lines in a spectrum, as `Atoms`; or a list for [curve, point]. A flux is a line's area.

    Parameters
    ----------
    width, fwhm
        Either gives the lines' width, in the units of x. `width` is a Gaussian's standard deviation
        or half a Lorentzian's FWHM. By default it is fitted, and may change along the spectrum.
    shape
        "gaussian" or "lorentzian".
    background
        A known one, as a number or a curve; by default a smooth one is fitted.
    signed
        True allows emission and absorption together, and False emission alone. By default the
        lines all go the way that the strongest does.
    name, unit
        Of x, for labels. An x that carries a unit is converted to this one.

    The others are as in `fit_decay`.
    """
    from ..tasks.lines.describe import Settings, describe
    from .sampling import SAMPLING, sampled

    given = Curves.of(x, y, "x values", unit)
    curves, is_many = given.points(sigma, mask, noise, bytes_a_point=400)
    area = given.y_unit and unit_product((given.y_unit, 1), (given.x_unit, 1))
    width, fwhm = given.along(width, "width"), given.along(fwhm, "FWHM")
    background = given.beside(background, "background")
    settings = Settings(
        *(width, fwhm, shape, background, signed, outliers, fit_scale),
        *(mean_atoms, in_unit(mean_amplitude, area, "mean amplitude"), name, given.x_unit),
    )
    results = []
    for points in curves:
        progress("Measuring the noise")
        described = describe(points, settings)
        progress(SAMPLING)
        results.append(in_unit_of(sampled(described, seed, chains, draws), area))
    return results if is_many else results[0]
