"""Decays and spectra of lines."""

from functools import partial
from operator import attrgetter

import numpy as np
from scipy import ndimage, optimize, signal

import retrodict as rd

from .case import Case, Peer

_FIT = attrgetter("fit")


def decay(is_large, rng):
    t = np.linspace(0, 4, 200_000 if is_large else 300)
    clean = _exponentials(t, rng)
    y = rng.normal(clean, 0.005)
    peer = Peer("SciPy NNLS on 100 rates", partial(_nnls, t, y, np.ones_like(y)))
    for method in "atoms", "mem":
        yield Case(
            f"`fit_decay`, `{method}`",
            f"{len(t):,} points",
            partial(rd.fit_decay, t, y, method=method),
            f"decay decay.csv --method {method} -o out.fits",
            {"decay.csv": {"time": t, "signal": y}},
            (peer,),
            clean,
            _FIT,
        )


def photons(is_large, rng):
    t = np.linspace(0, 4, 16_384 if is_large else 1024)
    clean = 5 + 3000 * _exponentials(t, rng)
    y = rng.poisson(clean).astype(float)
    yield Case(
        "`fit_decay`, photon counts",
        f"{len(t):,} channels",
        partial(rd.fit_decay, t, y),
        "decay decay.csv -o out.fits",
        {"decay.csv": {"time": t, "counts": y}},
        (Peer("SciPy NNLS on 100 rates", partial(_nnls, t, y, np.sqrt(y + 1))),),
        clean,
        _FIT,
    )


def lines(is_large, rng):
    x = np.arange(8000.0 if is_large else 500.0)
    count, width = len(x) // 100, rng.uniform(2, 3)
    places, heights = rng.uniform(10, len(x) - 10, count), rng.uniform(5, 60, count)
    clean = _lines(x, width, 20, *places, *heights)
    y = rng.normal(clean, 1)
    yield Case(
        "`fit_lines`",
        f"{len(x):,} points, {count} lines",
        partial(rd.fit_lines, x, y),
        "lines spectrum.csv -o out.fits",
        {"spectrum.csv": {"x": x, "signal": y}},
        (Peer("SciPy `find_peaks` and `curve_fit`", partial(_peaks, x, y)),),
        clean,
        _FIT,
    )


def _exponentials(t, rng):
    rates = np.array([0.8, 4, 20]) * rng.uniform(0.8, 1.25, 3)
    return np.exp(-np.outer(t, rates)) @ rng.uniform(0.5, 1.5, 3)


def _nnls(t, y, sigma):
    matrix = np.exp(-np.outer(t, np.r_[0, np.geomspace(0.1, 100, 99)]))
    return matrix @ optimize.nnls(matrix / sigma[:, None], y / sigma, maxiter=10_000)[0]


def _lines(x, width, level, *places_and_heights):
    places, heights = np.reshape(places_and_heights, (2, -1))
    return level + np.exp(-(((x[:, None] - places) / width) ** 2) / 2) @ heights


def _peaks(x, y):
    level = np.median(y)
    found = signal.find_peaks(ndimage.gaussian_filter1d(y, 2), level + 2.5, prominence=1.5)[0]
    start = [2.5, level, *x[found], *(y[found] - level)]
    return _lines(x, *optimize.curve_fit(_lines, x, y, start, ftol=1e-4)[0])
