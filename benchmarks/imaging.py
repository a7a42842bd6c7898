"""Accuracy and error bars of images from visibilities: python benchmarks/imaging.py [METHOD ...]

The scenes are seen at the (u, v) points of a RHESSI observation in ../shared/data.
"""

import sys
import time
from dataclasses import replace

import numpy as np
from yardstick import flare

import retrodict as rd

AXIS = (np.arange(3 * flare.SIZE) - (3 * flare.SIZE - 1) / 2) * flare.PIXEL / 3
PLACE = AXIS + 1j * AXIS[:, None]


def unit(image):
    return image / image.sum()


def blob(centre, fwhm, stretch=1, turn=1):
    offset = (PLACE - centre) / turn
    return unit(np.exp(-4 * np.log(2) * ((offset.real / stretch) ** 2 + offset.imag**2) / fwhm**2))


def scenes(rng):
    """Of unit flux, in arcseconds."""

    def near(reach):
        return complex(*rng.uniform(-reach, reach, 2))

    at, turn = near(8), np.exp(2j * np.pi * rng.random())
    radius, side = abs(PLACE - at), np.cos(np.angle((PLACE - at) / turn))
    lumps = sum(rng.normal() * 255 * blob(at + near(25), 10) for _ in range(25))
    return {
        "one ellipse": blob(near(15), 12, 2, turn),
        "four points": sum(flux * blob(near(25), 3.5) for flux in (0.4, 0.3, 0.2, 0.1)),
        "far apart": 0.5 * blob(40 * turn, 7)
        + 0.3 * blob(-35 * turn, 10)
        + 0.2 * blob(30j * turn, 16),
        "points in a halo": 0.15 * blob(at + near(12), 4)
        + 0.1 * blob(at + near(12), 4)
        + 0.75 * blob(at, 28),
        "two ribbons": (
            blob(at + 9j * turn, 4, 7, turn) + blob(at - 9j * turn, 5, 4, turn * 1j**0.25)
        )
        / 2,
        "ring": unit(np.exp(-((radius - 16) ** 2) / 18) * (1 + 0.6 * side)),
        "disk": unit(1 / (1 + np.exp(radius - 14))),
        "lumps": unit(blob(at, 25) * np.exp(lumps)),
    }


def other_problems(seed):
    """As the flare at 5% noise."""
    rng, like = np.random.default_rng(1000 + seed), flare.problem()
    along_y, along_x = (np.exp(2j * np.pi * np.outer(k, AXIS)) for k in (like.v, like.u))
    for name, scene in scenes(rng).items():
        fine, noise = flare.FLUX * scene, rng.normal(size=(len(like.u), 2)) @ [1, 1j]
        seen = ((along_y @ fine) * along_x).sum(axis=1) + like.sigma * noise
        truth = fine.reshape(flare.SIZE, 3, flare.SIZE, 3).sum(axis=(1, 3))
        yield name, replace(like, visibilities=seen, truth=truth)


def imaged(problem, method="auto"):
    data = problem.u, problem.v, problem.visibilities, problem.sigma
    return rd.image_visibilities(*data, shape=problem.truth.shape, pixel=flare.PIXEL, method=method)


def misses(post, truth):
    """In quoted errors: lit pixels; flux and centroid within 8" of places in the source; all."""
    is_lit, rng = truth > 0.05 * truth.max(), np.random.default_rng(0)
    fluxes, centroids = [], []
    for row, column in rng.choice(np.argwhere(is_lit), 4):
        circle = post.circle(post.x[column], post.y[row], 8)
        found, light = post.region(circle), truth * circle
        fluxes.append((found.flux - light.sum()) / found.flux_error)
        centroids.append((found.x - np.sum(light * post.x) / light.sum()) / found.x_error)
    total = (post.flux[0] - truth.sum()) / post.flux[1]
    pixels = rng.choice(((post.estimate - truth) / post.std())[is_lit], 100)
    return pixels, fluxes, centroids, [total]


def report(name, problems, method):
    rows, missed = [], []
    for problem in problems:
        start = time.perf_counter()
        post = imaged(problem, method)
        seconds, flux = time.perf_counter() - start, post.estimate.sum() / flare.FLUX
        rows.append((problem.error(post.estimate), flux, post.converged, seconds))
        missed.append(misses(post, problem.truth))
    error, flux, converged, seconds = np.mean(rows, axis=0)
    kinds = (abs(np.concatenate(kind)) for kind in zip(*missed, strict=True))
    within = "  ".join(f"{np.mean(z < 1):4.0%} {np.mean(z < 2):4.0%}" for z in kinds)
    print(
        f"{name:<18} {error:.3f} {flux:6.3f} {converged:9.0%} {seconds:5.2f}  {within}", flush=True
    )


def main():
    others = [dict(other_problems(seed)) for seed in range(5)]
    for method in sys.argv[1:] or ["auto"]:
        print(f"{method:<18} error   flux converged     s  pixels     fluxes     centroids  total")
        for noise in 0.05, 0.01, 0.2:
            report(f"flare at {noise:.0%}", (flare.problem(noise, s) for s in range(10)), method)
        for name in others[0]:
            report(name, (problems[name] for problems in others), method)


if __name__ == "__main__":
    main()
