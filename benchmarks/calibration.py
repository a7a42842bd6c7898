"""Simulation-based calibration of the atom sampler: python benchmarks/calibration.py [TRIALS]

Each trial draws atoms from the prior and data from them. If the sampler is right, the truth ranks
uniformly among its samples, by any statistic.
"""

import sys
import warnings

import numpy as np
from scipy.stats import kstest

import retrodict as rd

TIMES = np.linspace(0, 3, 40)
SHAPE, DEVIATION = (9, 12), 1.0
# Sources may lie this far outside the frame, for this PSF.
MARGIN = 2


def _run(rng):
    return {"chains": 2, "outliers": False, "fit_scale": False, "seed": int(rng.integers(2**31))}


def decay_trial(rng, noise):
    amplitude = 1.0 if noise == "gaussian" else 15.0
    count = rng.poisson(2.5)
    truth = np.c_[np.exp(rng.uniform(*np.log([0.2, 20]), count)), rng.exponential(amplitude, count)]
    clean = np.exp(-np.outer(TIMES, truth[:, 0])) @ truth[:, 1]
    if noise == "gaussian":
        y, told = clean + 0.02 * rng.standard_normal(len(clean)), {"sigma": 0.02}
    else:
        y, told = rng.poisson(clean), {"noise": "poisson"}
    prior = {"rates": (0.2, 20), "mean_atoms": 2.5, "mean_amplitude": amplitude}
    found = rd.fit_decay(
        TIMES, y, baseline=False, signed=False, draws=300, **prior, **told, **_run(rng)
    )

    def statistics(atoms):
        rates, amplitudes = atoms.T
        return len(atoms), amplitudes.sum(), amplitudes @ (rates > 2), amplitudes @ np.exp(-rates)

    return _ranks(statistics, truth, found, rng)


def image_trial(rng, noise):
    count = rng.poisson(5)
    places = rng.uniform(-0.5 - MARGIN, np.array(SHAPE) - 0.5 + MARGIN, (count, 2))
    truth = np.c_[places, rng.exponential(40, count)]
    down, across = (
        np.exp(-((np.arange(n) - truth[:, [axis]]) ** 2) / (2 * DEVIATION**2))
        for axis, n in enumerate(SHAPE)
    )
    clean = (down.T * truth[:, 2]) @ across / (2 * np.pi * DEVIATION**2) + 0.3
    if noise == "gaussian":
        image, told = clean + rng.standard_normal(SHAPE), {"sigma": 1.0}
    else:
        image, told = rng.poisson(clean), {"noise": "poisson"}
    psf, prior = rd.GaussianPSF(2.3548 * DEVIATION), {"mean_atoms": 5, "mean_amplitude": 40}
    found = rd.find_sources(image, psf, background=0.3, draws=100, **prior, **told, **_run(rng))

    def statistics(atoms):
        near = np.exp(-((atoms[:, 0] - 3) ** 2 + (atoms[:, 1] - 7) ** 2) / 8)
        return len(atoms), atoms[:, 2].sum(), atoms[:, 2] @ near, atoms[:, 2].max(initial=0)

    return _ranks(statistics, truth, found, rng)


def _ranks(statistics, truth, found, rng):
    """Between 0 and 1, with ties broken at random."""
    drawn, own = np.array([statistics(atoms) for atoms in found.samples()]), statistics(truth)
    ties = (drawn == own).sum(axis=0) + 1
    return ((drawn < own).sum(axis=0) + ties * rng.random(len(own))) / (len(drawn) + 1)


def uniformity(trial, noise, trials, seed=0):
    """Kolmogorov's p for each statistic, and the share of ranks in the central 68%."""
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings(action="ignore", category=rd.ConvergenceWarning):
        ranks = np.array([trial(rng, noise) for _ in range(trials)])
    return kstest(ranks, "uniform").pvalue, np.mean(abs(ranks - 0.5) < 0.3413)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 2000
    for trial, count in (decay_trial, trials), (image_trial, trials // 2):
        for noise in ("gaussian", "poisson"):
            chances, inside = uniformity(trial, noise, count, seed=3)
            print(f"{trial.__name__:12} {noise:9} p = {chances.round(3)}, {inside:.1%} in 68%")
