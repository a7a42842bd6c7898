"""The lines' shape, and their width as the strongest of them show it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter
from scipy.optimize import least_squares

from ...arrays import Array

# A peak is measured if it stands this many deviations out, and only so many are.
_CLEAR, _MOST = 5.0, 20
# In chi²: what a second line, or a trend in the width, must gain.
_GAIN = 12


@dataclass(frozen=True)
class Shape:
    #: Of unit area, against the distance in widths.
    profile: Callable[[Array], Array]
    fwhm: float
    #: The distance at which it has fallen to a given fraction.
    reach: Callable[[float], float]

    def at(self, offsets: Array, widths: Array | float) -> Array:
        return self.profile(offsets / widths) / widths


SHAPES = {
    "gaussian": Shape(
        lambda u: np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi),
        np.sqrt(8 * np.log(2)),
        lambda fraction: np.sqrt(-2 * np.log(fraction)),
    ),
    # Its farthest wings are as smooth as any background.
    "lorentzian": Shape(lambda u: 1 / (np.pi * (1 + u**2)), 2.0, lambda f: min(f**-0.5, 150)),
}


@dataclass(frozen=True)
class Peak:
    """One or a few lines, fitted by themselves."""

    positions: Array
    fluxes: Array
    width: float
    #: Relative.
    error: float


@dataclass(frozen=True)
class Widths:
    """Their square is linear in x, as a detector's is in energy."""

    ends: tuple[float, float]
    values: tuple[float, float]

    def at(self, x: Array) -> Array:
        return np.sqrt(np.interp(x, self.ends, np.square(self.values)))


def significance(y: Array, errors: Array, width: float) -> Array:
    """Of a bump so many points wide, above its surroundings, at each point."""
    u = np.arange(-int(4 * width + 1), int(4 * width + 1) + 1) / width
    hat = (1 - u**2) * np.exp(-(u**2) / 2)
    hat -= hat.mean()
    return correlate1d(y, hat, mode="nearest") / np.sqrt(
        correlate1d(errors**2, hat**2, mode="nearest")
    )


def measure_peaks(x: Array, y: Array, errors: Array, shape: Shape) -> list[Peak]:
    """The strongest first; or, if none is clear, the likeliest one."""
    scales = 0.9 * 1.4 ** np.arange(max(np.log(min(len(x) / 6, 600)) / np.log(1.4), 1))
    scores = np.array([significance(y, errors, scale) for scale in scales])
    tops = np.argwhere(
        (scores == maximum_filter(scores, 3)) & (scores > min(_CLEAR, 0.999 * scores.max()))
    )
    # Dividing by a power of the scale prefers a line to the broad hump that it sits on.
    ranks = scores[tuple(tops.T)] / scales[tops[:, 0]] ** 0.7
    peaks, is_taken = list[Peak](), np.zeros(len(x), bool)
    for level, top in tops[np.argsort(-ranks)] if len(tops) else [(0, len(x) // 2)]:
        reach = int(2.5 * scales[level] + 3)
        window, core = (slice(max(top - n, 0), top + n + 1) for n in (reach, reach // 2))
        if len(peaks) < _MOST and not is_taken[core].any():
            is_taken[core] = True
            # The hat answers most to a line of about half its scale.
            width = scales[level] / 2 * np.ptp(x[window]) / (len(x[window]) - 1)
            peaks.append(_fitted(x[window], y[window], errors[window], x[top], width, shape))
    return peaks


def width_trend(peaks: list[Peak], ends: tuple[float, float]) -> Widths:
    """A robust fit: a blend or a shoulder makes a peak seem wide, and must not count for much."""
    places = (np.array([np.mean(peak.positions) for peak in peaks]) - ends[0]) / np.ptp(ends)
    logs = np.log([peak.width for peak in peaks])
    errors = np.hypot([peak.error for peak in peaks], 0.01)
    start = logs[np.argmin(np.log1p(((logs[:, None] - logs) / errors) ** 2 / 4).sum(axis=1))]

    def misfit(guess: Array) -> Array:
        squares = np.exp(2 * guess[0]) * (1 - places) + np.exp(2 * guess[-1]) * places
        return (np.log(squares.clip(1e-300)) / 2 - logs) / errors

    even, sloped = (
        least_squares(
            misfit, [start] * n, loss="cauchy", f_scale=2, bounds=(start - 1.2, start + 1.2)
        )
        for n in (1, 2)
    )
    is_sloped = 2 * (even.cost - sloped.cost) > _GAIN
    return Widths(ends, tuple(np.exp((sloped if is_sloped else even).x[[0, -1]]).tolist()))


def _fitted(x: Array, y: Array, errors: Array, centre: float, width: float, shape: Shape) -> Peak:
    """On a sloping background, with as many lines as are needed."""
    u = (x - centre) / width
    finest = np.log(0.4 * np.ptp(u) / len(u))

    def solved(guess: Array) -> tuple[Array, Array]:
        lines = shape.at(u[:, None] - guess[1:], np.exp(guess[0]))
        columns = np.column_stack([lines, np.ones(len(u)), u]) / errors[:, None]
        values = np.linalg.lstsq(columns, y / errors)[0]
        return values[:-2], y / errors - columns @ values

    def fit(start: Array) -> tuple[Peak, float, Array]:
        low, high = np.r_[finest, [u[0]] * len(start[1:])], np.r_[1.2, [u[-1]] * len(start[1:])]
        found = least_squares(
            lambda g: solved(g)[1],
            start.clip(low, high),
            bounds=(low, high),
            ftol=1e-4,
            max_nfev=25,
        )
        spread = max(2 * found.cost / max(len(u) - 2 * len(start) - 1, 1), 1)
        error = np.sqrt(spread * np.linalg.pinv(found.jac.T @ found.jac)[0, 0]) or 1
        peak = Peak(
            centre + width * found.x[1:],
            width * solved(found.x)[0],
            width * np.exp(found.x[0]),
            error,
        )
        return peak, 2 * found.cost, found.x

    peak, chi2, guess = fit(np.zeros(2))
    while len(guess) < 5 and len(u) > 3 * len(guess) + 4 and chi2 > len(u) + _GAIN / 2:
        strongest, step = 1 + int(peak.fluxes.argmax()), 0.6 * np.exp(guess[0])
        split = np.r_[guess, guess[strongest] + step]
        split[[0, strongest]] -= 0.25, step
        beside = np.r_[guess, u[solved(guess)[1].argmax()]]
        trial, lower, moved = min(fit(split), fit(beside), key=lambda found: found[1])
        # A real line is never quite the shape, so a second must take most of the misfit away.
        if not (trial.fluxes.min() > 0 and chi2 - lower > max(_GAIN, (chi2 - len(u)) / 2)):
            break
        peak, chi2, guess = trial, lower, moved
    return peak
