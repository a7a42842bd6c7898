"""Analytic continuation: a spectral function A(omega) from a Green function in imaginary time.

    G(tau) = -integral of A(omega) exp(-tau omega) / (1 + exp(-beta omega)) d omega

Beside its picture it writes the files that `retrodict solve` takes.
"""

import sys
from pathlib import Path

import numpy as np
from pictures import panels, save

import retrodict as rd


def fermionic_kernel(tau, omega, beta):
    """[tau, omega]. Numerator and denominator overflow apart, so the ratio is taken in logs."""
    return -np.exp(-np.outer(tau, omega) - np.logaddexp(0, -beta * np.asarray(omega)))


def simulate(beta=40.0, error=2e-4, memory=0.9, seed=0):
    """A metal: a quasiparticle peak between two bands, with errors correlated as Monte Carlo's."""
    tau, omega = np.linspace(0, beta, 201), np.linspace(-6, 6, 301)
    peaks = [(0.2, 0.0, 0.2), (0.45, -2.0, 0.7), (0.35, 2.4, 0.8)]
    weights = sum(w * np.exp(-((omega - at) ** 2) / (2 * s**2)) / s for w, at, s in peaks)
    weights /= weights.sum()
    lags = abs(np.subtract.outer(np.arange(tau.size), np.arange(tau.size)))
    covariance = error**2 * memory**lags
    noise = np.linalg.cholesky(covariance) @ np.random.default_rng(seed).standard_normal(tau.size)
    kernel = fermionic_kernel(tau, omega, beta)
    return tau, omega, kernel, weights, kernel @ weights + noise, covariance


def main(folder="."):
    tau, omega, kernel, truth, green, covariance = simulate()
    post = rd.infer(kernel, rd.GaussianNoise(green, covariance=covariance))

    print(post.summary())
    bands = {"lower band": omega < -0.7, "peak": abs(omega) <= 0.7, "upper band": omega > 0.7}
    for name, band in bands.items():
        weight, error = post.measure(band)
        print(f"{name:<11} {weight:.3f} +/- {error:.3f}   (true {truth[band].sum():.3f})")

    # The estimate is the weight in each cell, so A is that over the cell's width.
    step = omega[1] - omega[0]
    spectrum, error = post.estimate / step, post.std() / step
    axes = panels(1, 1, (7, 3.6))
    axes.fill_between(omega, (spectrum - error).clip(0), spectrum + error, alpha=0.3)
    axes.plot(omega, spectrum, label="estimate, with one sigma")
    axes.plot(omega, truth / step, "k--", label="truth")
    axes.set(xlabel="omega", ylabel="A(omega)")
    axes.legend()
    save(axes, folder, "analytic_continuation", colours=32)

    np.save(Path(folder, "kernel.npy"), kernel)
    np.save(Path(folder, "covariance.npy"), covariance)
    np.savetxt(Path(folder, "green.txt"), np.c_[tau, green], header="tau G")
    return post


if __name__ == "__main__":
    main(*sys.argv[1:2])
