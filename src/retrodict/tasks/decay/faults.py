"""What real decays do that a sum of exponentials in even noise does not."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.optimize import minimize_scalar

from ...arrays import Array
from ..noise.level import noise_floor
from ..noise.outliers import find_outliers
from .pilot import Pilot

# In chi²: the price of leaving out the first point, of each after it, and of another kind of sign.
_FIRST_COST, _NEXT_COST, _SIGN_COST = 12, 3, 25
_MAD = 0.6745
_OUTLIER = 5
# About what a pilot fits.
_UNKNOWNS = 5
# Uneven noise must predict the residuals better than even noise by this many nats.
_UNEVEN = 10


def first_errors(y: Array, sigma: Array | None, is_counts: bool) -> tuple[Array, Array]:
    """Rough errors from the data alone, and which points are not gross spikes."""
    if is_counts:
        errors = np.sqrt(median_filter(y, 5, mode="nearest") + 1)
    elif sigma is None:
        order = min(3, len(y) - 2)
        roughness = (
            np.median(abs(np.diff(y, order)))
            / _MAD
            / np.linalg.norm(np.diff(np.eye(4)[: order + 1], order, axis=0))
        )
        errors = np.full(len(y), max(roughness, noise_floor(y) / 100))
    else:
        errors = np.sqrt(sigma.diagonal()) if sigma.ndim == 2 else sigma
    return errors, ~find_outliers(y, errors, np.array([0.25, 0.5, 0.25]))


def screened(pilot: Pilot, allowed: Array, seeks_outliers: bool) -> Pilot:
    """With errors that suit the residuals, and of the `allowed` points all but the outliers."""
    points = pilot.points
    for _ in range(3 if points.is_counts or points.sigma is None else 1):
        fit = pilot.sketch().fit
        residuals, sigma = points.y - fit, pilot.sigma
        if points.is_counts:
            sigma = np.sqrt(fit.clip(0.3))
            residuals = 2 * sigma * (np.sqrt(points.y + 3 / 8) - np.sqrt(fit.clip(0) + 3 / 8))
        elif points.sigma is None:
            local = _local_errors(residuals[pilot.used])
            sigma = np.interp(np.arange(len(fit)), np.flatnonzero(pilot.used), local)
            sigma = sigma.clip(noise_floor(points.y) / 100)
        sizes = abs(residuals / sigma)[allowed]
        # A stretch that fits badly is a fault of the model or the errors, not a run of outliers.
        usual = np.maximum(median_filter(sizes, 21, mode="mirror") / _MAD, 1)
        used = allowed.copy()
        used[allowed] = (sizes < _OUTLIER * (1 + 10 / len(sizes)) * usual) | (not seeks_outliers)
        is_settled = (used == pilot.used).all() and np.allclose(sigma, pilot.sigma, 0.1, 0)
        pilot = replace(pilot, sigma=sigma, used=used)
        if is_settled:
            break
    return pilot


def scatter(pilot: Pilot) -> Array:
    """Errors by which to judge the first points. A stretch that fits badly does not widen them,
    unless all do."""
    sketch, sigma, used = pilot.sketch(), pilot.sigma, np.flatnonzero(pilot.used)
    if pilot.points.sigma is None and not pilot.points.is_counts and np.ptp(sigma):
        residuals = (pilot.points.y - sketch.fit)[used]
        rough = _local_errors(residuals - uniform_filter1d(residuals, 15))
        return np.minimum(sigma, 1.1 * np.interp(np.arange(len(sigma)), used, rough))
    return sigma * max(np.sqrt(sketch.chi2 / len(used)), 1)


def neighbour_correlation(residuals: Array) -> float:
    """Of standardised residuals, if it is beyond doubt and large enough to matter; else zero."""
    count = len(residuals)
    correlation = float(residuals[1:] @ residuals[:-1] / (residuals @ residuals or 1))
    if correlation < max(0.1, 3.5 / np.sqrt(count)):
        return 0.0
    # The fit has taken the slowest part of the noise with it.
    return min(correlation + _UNKNOWNS * (1 + correlation) / count, 0.95)


def peak_of(pilot: Pilot) -> int:
    """The point from which the curve only falls; no later than half way."""
    x, values = pilot.points.x, median_filter(pilot.points.y * pilot.sign, 3, mode="nearest")
    first = int(np.searchsorted(x, 0))
    values = values[first : first + (len(x) - first) // 2]
    return first + int(np.argmax(values + 2 * pilot.sigma[first] * np.linspace(1, 0, len(values))))


def best_start(pilot: Pilot) -> tuple[int, float]:
    """The first point that is fit to use, and the chi² that goes with it, its price included."""
    first, peak = int(np.searchsorted(pilot.points.x, 0)), peak_of(pilot)
    spare = len(pilot.points.x) - first - 8
    skips = {
        0,
        1,
        2,
        *np.linspace(0, 2 * (peak - first), 9).astype(int),
        *(peak - first + np.r_[1, 2, 4, 8]),
    }
    best, cost = first, np.inf
    for skip in sorted(skip for skip in skips if skip <= max(spare // 2, 0)):
        price = _FIRST_COST * (skip > 0) + _NEXT_COST * skip
        chi2 = pilot.starting(first + skip).sketch().chi2
        if chi2 + price < cost:
            best, cost = first + int(skip), chi2 + price
    return best, cost


def likelier_sign(pilot: Pilot) -> int:
    """-1 for a curve that rises to its end, as a bleach or a recovery does."""
    costs = []
    for sign in (1, -1):
        trial = replace(pilot, sign=sign)
        peak = peak_of(trial)
        costs.append(trial.starting(peak).sketch().chi2 + _NEXT_COST * peak)
    return -1 if 1.5 * costs[1] + _SIGN_COST < costs[0] else 1


def needs_both_signs(pilot: Pilot, cost: float) -> bool:
    """`cost` is that of the best fit of one sign."""
    first = int(np.searchsorted(pilot.points.x, 0))
    signed = replace(pilot, sign=0).starting(first)
    sketch = signed.sketch()
    share = neighbour_correlation(((pilot.points.y - sketch.fit) / pilot.sigma)[signed.used])
    count, ratio = signed.used.sum(), cost / max(sketch.chi2, 1e-300)
    gain = (count - 2 * _UNKNOWNS) * np.log(max(ratio, 1))
    # More freedom always gains something, and the more if the noise is smooth or the fit is poor.
    is_better = gain > 2 * _SIGN_COST * (1 + share) / (1 - share)
    return bool(is_better and (sketch.chi2 < 1.3 * count or ratio > 1.5))


def fitted_shift(pilot: Pilot) -> float:
    """From where the decay has risen half way, refined by chi²."""
    pulse, x = pilot.kernel.pulse, pilot.points.x
    assert pulse is not None
    values = uniform_filter1d(median_filter(pilot.points.y * (pilot.sign or 1), 3), 3)
    peak = int(values.argmax())
    below = np.flatnonzero(values[:peak] < (values[peak] + np.quantile(values, 0.05)) / 2)
    guess = x[below[-1]] - pulse.middle if len(below) else 0.0

    def chi2(shift: float) -> float:
        return replace(pilot, origin=shift).sketch().chi2

    step = pulse.fwhm / 2
    near = min([0.0, *(guess + step * np.arange(-2, 4))], key=chi2)
    found = minimize_scalar(chi2, bounds=(near - step, near + step), options={"xatol": step / 100})
    return float(found.x)


def _local_errors(residuals: Array) -> Array:
    """The rms in the window that best predicts each residual from the others; or over them all."""
    count = len(residuals)
    robust = median_filter(abs(residuals), 21, mode="mirror") / _MAD
    clipped = residuals.clip(-_OUTLIER * robust, _OUTLIER * robust)
    # Correlated residuals swell and fade by chance, so only what is new in each can tell.
    share = neighbour_correlation(clipped / (robust + 1e-300))
    squares = (clipped - share * np.r_[clipped[1], clipped[:-1]]) ** 2 / (1 - share**2) + 1e-300
    best = np.full(count, squares.sum() / max(count - _UNKNOWNS, count / 2))
    least = np.sum(np.log(best) + squares / best) / 2 - _UNEVEN
    for window in (2**power + 1 for power in range(4, 11) if 2**power < count / 2):
        means = np.convolve(
            np.pad(squares, window // 2, "symmetric"), np.ones(window) / window, "valid"
        )
        others = ((means * window - squares) / (window - 1)).clip(1e-3 * means)
        if (cost := np.sum(np.log(others) + squares / others) / 2) < least:
            best, least = means, cost
    return np.sqrt(best)
