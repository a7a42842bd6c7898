"""A million visibilities onto 1024²: python benchmarks/many_visibilities.py [METHOD [SIDE]]"""

import resource
import sys
import time
from timeit import repeat

import ducc0
import numpy as np
from scipy.ndimage import gaussian_filter

import retrodict as rd
from retrodict.arrays import one_blas_thread
from retrodict.operators import Lattices, Parts
from retrodict.solvers import Problem

COUNT, SIGMA = 1_000_000, 10.0


def observed(side, rng):
    """Points, knots and faint haze."""
    u, v = rng.normal(0, 0.12, (2, COUNT)).clip(-0.49, 0.49)
    scene = np.zeros((side, side))
    for width, number, flux in (0.8, 30, 1), (side / 100, 10, 5), (side / 20, 3, 20):
        points = np.zeros_like(scene)
        points[*rng.integers(side // 5, 4 * side // 5, (2, number))] = rng.exponential(flux, number)
        scene += gaussian_filter(points, width)
    noise = rng.normal(0, SIGMA, (COUNT, 2)) @ [1, 1j]
    return u, v, rd.VisibilityTransform(u, v, scene.shape).apply(scene) + noise, scene


def least(work):
    return min(repeat(work, number=1, repeat=7))


def bare_pair(u, v, scene, real, precision):
    plan = ducc0.nufft.plan(
        nu2u=True, coord=np.c_[v, u].astype(real), grid_shape=scene.shape, epsilon=precision,
        periodicity=1.0,
    )  # fmt: skip
    grid = scene.astype(np.result_type(real, np.complex64))
    return least(lambda: plan.nu2u(forward=True, points=plan.u2nu(forward=False, grid=grid)))


@one_blas_thread()  # as in image_visibilities
def iteration(u, v, values, scene):
    """One step of conjugate gradients, with its vector sums, at a variance like a fit's."""
    transform = rd.VisibilityTransform(u, v, scene.shape)
    response = Parts(transform, complex_input=False, complex_output=True)
    noise, model = rd.GaussianNoise(values, SIGMA).parts(), scene.ravel() + 1e-3 * scene.mean()
    problem = Problem(response, noise, rd.Entropy(model, Lattices(scene.shape, [0.6])))
    b, seconds = noise.data / SIGMA, []
    for steps in 5, 25:
        system = problem.system(noise.root_weight(b), 0.1 * model, steps)
        seconds.append(min(repeat(lambda s=system: s.solve(b, 0.0), number=1, repeat=3)))
    return (seconds[1] - seconds[0]) / 20


def main(method="auto", side=1024):
    u, v, values, scene = observed(int(side), np.random.default_rng(0))
    start = time.perf_counter()
    post = rd.image_visibilities(u, v, values, SIGMA, shape=scene.shape, pixel=1.0, method=method)
    error = np.linalg.norm(post.estimate - scene) / np.linalg.norm(scene)
    print(
        f"{method}: {time.perf_counter() - start:.0f} s, converged {post.converged}, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB, "
        f"error {error:.3f}, flux {post.estimate.sum() / scene.sum():.3f}"
    )
    del post
    ours = iteration(u, v, values, scene)
    for real, precision in (np.float64, 1e-8), (np.float32, 1e-5):
        bare = bare_pair(u, v, scene, real, precision)
        print(f"an iteration, {ours:.3f} s, is {ours / bare:.2f}x ducc0's pair at {precision:g}")


if __name__ == "__main__":
    main(*sys.argv[1:])
