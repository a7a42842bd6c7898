"""Fitting decays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import as_real, one_blas_thread
from ..tasks.curves import each_curve
from ..tasks.decay.scattering import Scattering

# Most go to the continuum, which every summary compares with the atoms.
_BYTES_A_POINT = 7000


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
        Of the times, for labels.
    chains, draws
        How many chains, and how long each; by default one a core but at least four, run until they
        agree.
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
    if not np.isfinite(shift or 0):
        raise ValueError(f"The shift must be a number, not {shift}.")
    if baseline not in (None, "auto", True, False):
        raise ValueError(f"The baseline is True or False, not {baseline!r}: subtract a known one.")
    curves, is_many = each_curve(t, y, sigma, mask, noise, "times", _BYTES_A_POINT)
    settings = Settings(
        rates=None if rates is None else _checked(rates),
        baseline=bool(baseline) if baseline in (True, False) else None,
        pulse=None if irf is None else pulse_from(irf, as_real(t, "times")),
        shift=shift,
        period=period,
        squared=squared or scattering is not None,
        signed=signed,
        outliers=outliers,
        fit_scale=fit_scale,
        mean_atoms=mean_atoms,
        mean_amplitude=mean_amplitude,
        unit=unit,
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
        described = describe(points, own)
        progress(SAMPLING)
        if method == "mem":
            results.append(distribution(described, seed))
        else:
            results.append(sampled(described, seed, chains, draws, partial(rival, described, seed)))
    return results if is_many else results[0]


def _checked(rates: Any) -> tuple[float, float]:
    values = as_real(rates, "rates")
    if values.shape != (2,) or not 0 < values[0] < values[1] < np.inf:
        raise ValueError(f"The rates must be (slowest, fastest), both positive; not {rates}.")
    return float(values[0]), float(values[1])
