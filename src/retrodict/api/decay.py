"""Fitting decays."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import as_real, one_blas_thread
from ..arrays.labelled import bare
from ..arrays.units import as_unit, in_unit, unit_of, unit_product
from ..tasks.decay.scattering import Scattering
from .intake.curves import Curves
from .result import in_unit_of
from .settings import recorded

# Most go to the continuum, which every summary compares with the atoms.
_BYTES_A_POINT = 7000


@recorded
@one_blas_thread()
def fit_decay(
    t: ArrayLike,
    y: ArrayLike,
    *,
    sigma: ArrayLike | None = None,
    noise: str = "auto",
    mask: ArrayLike | None = None,
    method: str = "atoms",
    rates: tuple[float, float] | None = None,
    baseline: bool | None = None,
    irf: ArrayLike | None = None,
    shift: float | None = None,
    period: float | None = None,
    squared: bool = False,
    scattering: Scattering | Sequence[Scattering] | None = None,
    signed: bool | None = None,
    mean_atoms: float | None = None,
    mean_amplitude: float | None = None,
    outliers: bool = True,
    fit_scale: bool = True,
    unit: str = "",
    chains: int | None = None,
    draws: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> Any:
    """The exponentials in y = sum of amplitude exp(-rate t), as `Atoms`; or a list for many curves.

    Parameters
    ----------
    t
        The times, even or not. The flash is at zero; earlier points show the baseline.
    y
        One curve, or [curve, time] for many.
    sigma
        The error: one, one for each point, or a covariance. By default it is measured, along with
        its unevenness and its correlation between neighbours.
    noise
        "gaussian" or "poisson"; by default Poisson for what look like counts.
    mask
        True on points to leave out.
    method
        "atoms", or "mem" for a continuous `Distribution`.
    rates
        The (slowest, fastest) allowed; by default all that the times can measure.
    baseline
        Whether a constant is fitted; by default if the data call for one.
    irf
        The instrument response: values on the first of the times, or (times, values).
    shift
        How late the instrument response is, in time units; by default fitted.
    period
        The time between flashes, if earlier ones have not died away.
    squared
        Whether y is the square of the sum, as an intensity correlation g2 - 1 is.
    scattering
        A `Scattering`, or one a curve. It implies `squared`, and adds each component's radius.
    signed
        True lets amplitudes have either sign, and False makes them positive. By default they are
        positive unless the data refute that.
    mean_atoms, mean_amplitude
        The prior's means; by default inferred.
    outliers
        Whether to leave out gross outliers and bad first points.
    fit_scale
        Whether to rescale errors that the data refute.
    unit
        Of the times, for labels. Times that carry a unit are converted to it.
    chains, draws
        How many chains, and how long each; by default four, run until they agree.
    seed
        The same seed and number of chains give the same result.
    progress
        Called with a few words as each stage starts.
    """
    # Numba and SciPy take long to load, and the other commands need not wait for them.
    from ..tasks.decay.describe import Settings, describer
    from ..tasks.decay.pulse import pulse_from
    from .continuum import distribution, rival
    from .sampling import SAMPLING, sampled

    if method not in ("atoms", "mem"):
        raise ValueError(f"The method must be atoms or mem, not {method!r}.")
    if irf is None and shift is not None:
        raise ValueError("A shift needs an instrument response: give irf.")
    if irf is not None and (squared or scattering):
        raise ValueError("A squared decay takes no instrument response.")
    given = Curves.of(t, y, "times", unit)
    shift, period = given.along(shift, "shift"), given.along(period, "period")
    if isinstance(irf, list | tuple) and len(irf) == 2:
        irf = given.along(irf[0], "instrument response's times"), bare(irf[1])
    if not np.isfinite(shift or 0):
        raise ValueError(f"The shift must be a number, not {shift}.")
    if baseline not in (None, "auto", True, False):
        raise ValueError(f"The baseline is True or False, not {baseline!r}: subtract a known one.")
    curves, is_many = given.points(sigma, mask, noise, _BYTES_A_POINT)
    squared = squared or scattering is not None
    strength = unit_product((given.y_unit, 0.5 if squared else 1))
    settings = Settings(
        rates=None if rates is None else _checked(given.along(rates, "rates", -1)),
        baseline=bool(baseline) if baseline in (True, False) else None,
        pulse=None if irf is None else pulse_from(bare(irf), curves[0].given_x),
        shift=shift,
        period=period,
        squared=squared,
        signed=signed,
        outliers=outliers,
        fit_scale=fit_scale,
        mean_atoms=mean_atoms,
        mean_amplitude=in_unit(mean_amplitude, strength, "mean amplitude"),
        unit=given.x_unit,
        seed=seed,
    )
    describe, results = describer(settings), list[Any]()
    conditions = (
        list(scattering) if isinstance(scattering, Sequence) else [scattering] * len(curves)
    )
    if len(conditions) != len(curves):
        raise ValueError(f"There are {len(curves)} curves but {len(conditions)} scatterings.")
    for points, own in zip(curves, conditions, strict=True):
        progress("Measuring the noise")
        if own and unit_of(t) is not None:
            own = replace(own, time_unit=1 << as_unit(given.x_unit))
        described = describe(points, own)
        progress(SAMPLING)
        if method == "mem":
            results.append(distribution(described, seed))
        else:
            results.append(sampled(described, seed, chains, draws, partial(rival, described, seed)))
    results = [in_unit_of(one, strength) for one in results]
    return results if is_many else results[0]


def _checked(rates: Any) -> tuple[float, float]:
    values = as_real(rates, "rates")
    if values.shape != (2,) or not 0 < values[0] < values[1] < np.inf:
        raise ValueError(f"The rates must be (slowest, fastest), both positive; not {rates}.")
    return float(values[0]), float(values[1])
