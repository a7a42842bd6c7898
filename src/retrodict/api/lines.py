"""Fitting spectra."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from ..arrays import one_blas_thread
from ..tasks.curves import each_curve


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
        Of x, for labels.

    The others are as in `fit_decay`.
    """
    from ..tasks.lines.describe import Settings, describe
    from .sampling import SAMPLING, sampled

    curves, is_many = each_curve(x, y, sigma, mask, noise, "x values", bytes_a_point=400)
    settings = Settings(
        *(width, fwhm, shape, background, signed, outliers, fit_scale),
        *(mean_atoms, mean_amplitude, name, unit),
    )
    results = []
    for points in curves:
        progress("Measuring the noise")
        described = describe(points, settings)
        progress(SAMPLING)
        results.append(sampled(described, seed, chains, draws))
    return results if is_many else results[0]
