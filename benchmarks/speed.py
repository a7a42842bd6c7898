"""Speed beside the peers, as ratios from one run.

python benchmarks/speed.py [solver] [targets] [nifty]
"""

import sys
from time import perf_counter

import ducc0
import numpy as np
from claims import periodic_stack
from scipy import fft, optimize, signal, special
from skimage import color, data, restoration
from yardstick import images

import retrodict as rd
from retrodict.arrays import to_device
from retrodict.operators.convolution import blur_by
from retrodict.solvers import Problem, solve


def timed(function, *args, **options):
    start = perf_counter()
    return function(*args, **options), perf_counter() - start


def photograph(side, case="camera-g6-40"):
    picture = 255 * color.rgb2gray(data.astronaut())
    # Mirrored tiles, since an enlargement would have no detail to restore.
    scene = np.pad(picture, (0, max(side - 492, 0)), "symmetric")[: side + 20, : side + 20]
    return images.problem(case, scene=scene)


def star_field(side, fwhm):
    """Stars up to 1e5 times the sky, which equals the noise."""
    rng, scene = np.random.default_rng(0), np.ones((side + 20,) * 2)
    count = scene.size // 800
    scene[tuple(rng.integers(0, side + 20, (2, count)))] += np.geomspace(30, 1e5, count)
    psf = images.point_spread(f"g{fwhm}", 2)
    clean = signal.fftconvolve(scene, psf, "valid")
    return images.Problem(clean + rng.standard_normal(clean.shape), psf, 1.0, scene[10:-10, 10:-10])


def stack(shape, case="vol-g6-25"):
    """Tiled from the yardstick's volume."""
    volume, size = images._scene("vol", np.random.default_rng(1))[0], np.add(shape, 16)
    tiled = np.tile(volume, -(-size // volume.shape))
    return images.problem(case, scene=tiled[tuple(map(slice, size))])


def iteration(problem, device="cpu", timer=timed):
    """The seconds of one step of conjugate gradients in a fit like MEM's, and the fit's blur."""
    blur = blur_by([problem.psf], problem.data.shape, "open", device)
    model = blur.extend(problem.data.clip(1))
    fit = Problem(blur, rd.GaussianNoise(problem.data, problem.sigma), rd.Entropy(model))
    pull = to_device(problem.data - problem.data.mean(), device).astype(np.float32)
    weight, seconds = fit.likelihood.root_weight(pull) / 0.02**0.5, []
    for steps in (2, 12):
        system = fit.system(weight, fit.prior.model, steps)
        seconds.append(min(timer(system.solve_step, pull.copy(), 0.0)[1] for _ in range(5)))
        assert system.iterations == 5 * steps
    return (seconds[1] - seconds[0]) / 10, blur


def lbfgs_time(problem, blur, model, alpha, target, patience):
    """Seconds for SciPy to bring the same objective down to `target`, and whether it did."""
    transfer, start = blur.transfer, perf_counter()

    def objective(root):
        h = root.reshape(blur.grid) ** 2
        blurred = fft.irfft2(fft.rfft2(h, workers=-1) * transfer, blur.grid, workers=-1)
        residual = np.zeros(blur.grid)
        residual[blur.frame] = (blurred[blur.frame] - problem.data) / problem.sigma
        pull = fft.irfft2(fft.rfft2(residual, workers=-1) * transfer.conj(), blur.grid, workers=-1)
        slope = np.log(h / model + 1e-300)
        value = np.sum(residual**2) / 2 + alpha * np.sum(h * slope - h + model)
        return value, 2 * root * (pull / problem.sigma + alpha * slope).ravel()

    def check(intermediate_result):
        if intermediate_result.fun <= target or perf_counter() - start > patience:
            raise StopIteration

    limits = {"maxiter": 10**6, "maxfun": 10**6, "ftol": 0, "gtol": 0}
    first = np.full(np.prod(blur.grid), np.sqrt(model))
    found = optimize.minimize(
        objective, first, jac=True, method="L-BFGS-B", callback=check, options=limits
    )
    return perf_counter() - start, found.fun <= target


def solver():
    """At fixed alpha and 512², the time to come within 1 nat per 20,000 data of the optimum."""
    picture = photograph(512)
    for name, problem, model, alpha in [
        ("photograph", picture, picture.data.mean(), 0.03),
        ("stars, FWHM 6", star_field(512, 6), 1.0, 0.03),
        ("stars, FWHM 2.5", star_field(512, 2.5), 1.0, 0.1),
    ]:
        blur = rd.Convolution(problem.psf, problem.data.shape)
        terms = blur, rd.GaussianNoise(problem.data, problem.sigma), rd.Entropy(model)
        best = solve(Problem(*terms), alpha, tolerance=0.1)
        target = best.chi2 / 2 - alpha * best.entropy + problem.data.size / 20_000
        post, ours = timed(rd.infer, *terms, alpha)
        chi2 = np.sum(((blur @ post.hidden - problem.data) / problem.sigma) ** 2)
        assert chi2 / 2 + alpha * special.kl_div(post.hidden, model).sum() <= target
        theirs, arrived = lbfgs_time(problem, blur, model, alpha, target, patience=30 * ours)
        ratio = f"{'' if arrived else 'over '}{theirs / ours:.1f}x"
        print(f"{name:16} retrodict {ours:.2f} s, L-BFGS-B {theirs:.1f} s: {ratio}", flush=True)


def richardson_lucy_step(problem, iterations=20):
    arrays = (a.astype(np.float32) for a in (problem.data.clip(1), problem.psf))
    return timed(restoration.richardson_lucy, *arrays, iterations, clip=False)[1] / iterations


def targets():
    """Pixon against Richardson-Lucy at 256², and FastMEM against its bare transforms."""
    for case in ("camera-g6-40", "hubble-g6-25", "camera-g6-P"):
        problem = images.problem(case)
        step = richardson_lucy_step(problem, 200)
        _, seconds = timed(rd.deconvolve, problem.data, problem.psf, method="pixon")
        print(f"pixon, {case}: {seconds:.1f} s = {seconds / step:.0f} Richardson-Lucy iterations")

    stack = periodic_stack()

    def pair(values):
        modes = ducc0.fft.r2c(values, nthreads=0)
        return ducc0.fft.c2r(modes, lastsize=values.shape[-1], forward=False, nthreads=0)

    settings = {"method": "fastmem", "boundary": "periodic"}
    seconds = np.median(
        [timed(rd.deconvolve, stack.data, stack.psf, **settings)[1] for _ in "12345"]
    )
    for values in (stack.data, stack.data.astype(np.float32)):
        bare = np.median([timed(pair, values)[1] for _ in range(9)])
        print(f"fastmem {seconds:.2f} s = {seconds / bare:.1f} pairs of {values.dtype} transforms")


def nifty():
    """With error maps, on stars-g6-P."""
    from nifty_stars import nifty_estimate

    def ours(problem):
        post = rd.deconvolve(problem.data, problem.psf)
        return post.estimate, post.std()

    problem, times = images.problem("stars-g6-P"), []
    for name, method in (("retrodict", ours), ("NIFTy", nifty_estimate)):
        (estimate, _), seconds = timed(method, problem)
        flux, nebula = problem.star_errors(estimate)
        print(f"{name:10} {seconds:.1f} s, flux error {flux:.1f}%, nebula error {nebula:.0f}%")
        times.append(seconds)
    print(f"{times[1] / times[0]:.1f} times as fast")


if __name__ == "__main__":
    parts = {"solver": solver, "targets": targets, "nifty": nifty}
    for part in sys.argv[1:] or parts:
        parts[part]()
