"""Accuracy and error bars of mass maps: python benchmarks/lensing.py [FIRST_SEED COUNT [SCENE ...]]

With the one argument `real`, it maps the Hubble clusters and COSMOS in ../shared/data instead.
With `known`, it fits the yardstick's own formula, to show what the first twenty seeds allow.
"""

import sys
import time
from pathlib import Path

import numpy as np
from astropy.coordinates import SkyCoord
from lenses import SCENES
from scipy.optimize import least_squares
from yardstick import cluster

import retrodict as rd

DATA = Path(__file__).parents[2] / "shared" / "data" / "lensing"
PEAKS = {
    "abell2744": (3.5879, -30.4010),
    "macs0416": (64.0330, -24.0776),
    "macs0717": (109.3869, 37.7432),
    "cosmos": (149.920, 2.518),
}


def mapped(problem, **options):
    place, e = problem.position, problem.ellipticity
    grid = {"shape": (cluster.SIZE, cluster.SIZE), "pixel": cluster.PIXEL, "centre": (0, 0)}
    options = {"sigma": cluster.SHAPE_NOISE, **grid, **options}
    return rd.mass_map(place.real, place.imag, e.real, e.imag, **options)


def main_halo(name, truth):
    """For the other scenes, the densest pixel that leaves room for the aperture."""
    if name == "yardstick":
        return cluster.HALOES[0][0].real, cluster.HALOES[0][0].imag
    inner = truth[16:-16, 16:-16]
    return (np.array(np.unravel_index(inner.argmax(), inner.shape))[::-1] - 15.5) * cluster.PIXEL


def trial(name, seed):
    problem, start = SCENES[name](seed), time.process_time()
    found = mapped(problem)
    seconds = time.process_time() - start
    aperture = found.aperture(main_halo(name, problem.truth), 2, (6, 7))
    (mass, error), truth = found.measure(aperture), np.sum(aperture * problem.truth)
    misses = found.estimate - problem.truth + problem.truth[found.rim > 0].mean()
    errors = dict(zip(found.evidence, map(problem.error, found.candidates), strict=True))
    return {
        "Kaiser-Squires": problem.error(cluster.tuned_kaiser_squires(problem)),
        "mem": errors["mem"],
        "multiscale": errors["multiscale"],
        "haloes": errors.get("haloes", errors["multiscale"]),
        "auto": problem.error(found.estimate),
        "mass / truth": mass / truth,
        "its error": error / truth,
        "mass in 1 sigma": abs(mass - truth) < error,
        "pixels in 1 sigma": np.mean(abs(misses) < found.std()),
        "converged": found.converged,
        "CPU s": seconds,
    }


def known():
    """Only the main halo's strength and radius are free."""
    (centre, *true), other = cluster.HALOES
    aperture = mapped(cluster.problem(), method="mem").aperture(
        (centre.real, centre.imag), 2, (6, 7)
    )
    axis = (np.arange(cluster.SIZE) - (cluster.SIZE - 1) / 2) * cluster.PIXEL

    def mass(halo):
        return np.sum(aperture * cluster._lens(axis + 1j * axis[:, None], [(centre, *halo)])[0])

    def residuals(halo, problem):
        convergence, shear = cluster._lens(problem.position, [(centre, *halo), other])
        g = shear / (1 - convergence)
        misses = problem.ellipticity - np.where(abs(g) > 1, 1 / g.conj(), g)
        return misses.view(float) / cluster.SHAPE_NOISE

    covered = []
    for seed in range(20):
        fit = least_squares(residuals, true, args=[cluster.problem(seed)])
        slopes = np.array([mass(fit.x + step) - mass(fit.x) for step in 1e-4 * np.eye(2)]) / 1e-4
        variance = slopes @ np.linalg.solve(fit.jac.T @ fit.jac, slopes)
        covered.append((mass(fit.x) - mass(true)) ** 2 < variance)
    print(f"mass in 1 sigma {np.mean(covered):.2f}")


def observed(name):
    if name == "cosmos":
        file = DATA / "cosmos_shear_grid.fits"
        return rd.read_shear(file, cell=90 / 256, grid_centre=(150.11, 2.24), east=True)
    return rd.read_shear(DATA / f"hff_{name}_shapes.csv", where=["prob = 0", "24 < mag < 28.5"])


def miss(found, name):
    """From the peak to the measured one, in arcseconds."""
    return SkyCoord(*found.peak, unit="deg").separation(SkyCoord(*PEAKS[name], unit="deg")).arcsec


def real():
    for name in PEAKS:
        shapes, start = observed(name), time.process_time()
        found = rd.mass_map(shapes)
        seconds = time.process_time() - start
        print(f'{name}: {miss(found, name):.1f}" from the measured peak, in {seconds:.1f} CPU s')
        print(found.summary(), flush=True)


def simulated(first=0, count=20, *names):
    for name in names or SCENES:
        rows = [trial(name, int(first) + seed) for seed in range(int(count))]
        means = (f"{key} {np.mean([row[key] for row in rows]):.3f}" for key in rows[0])
        print(f"{name}: {', '.join(means)}", flush=True)


if __name__ == "__main__":
    {"real": real, "known": known}.get(" ".join(sys.argv[1:]), lambda: simulated(*sys.argv[1:]))()
