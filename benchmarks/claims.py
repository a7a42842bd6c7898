"""What Lasenby, Barreiro and Hobson claim for each method, measured.

python benchmarks/claims.py
"""

from time import perf_counter

import numpy as np
from scipy import ndimage, signal
from yardstick import images

import retrodict as rd

SEEDS = range(5)


def peak_and_valley(seed):
    rows, columns = np.indices((116, 116))
    scene = 50 + 100 * np.exp(-((rows - 45) ** 2 + (columns - 45) ** 2) / 8)
    scene -= 45 * np.exp(-((rows - 70) ** 2 + (columns - 70) ** 2) / 32)
    psf = images.point_spread("g4", 2)
    clean = signal.fftconvolve(scene, psf, "valid")
    noise = 2 * np.random.default_rng(seed).standard_normal(clean.shape)
    return images.Problem(clean + noise, psf, 2.0, scene[10:-10, 10:-10]), clean


def pixon_against_the_rest():
    """Plain MEM is the paper's: no kernel, a flat model and the historic alpha."""
    settings = {
        "wiener": {"method": "wiener"},
        "plain mem": {"method": "mem", "width": 0, "model": 50, "alpha": "historic"},
        "mem": {"method": "mem"},
        "pixon": {"method": "pixon"},
    }
    print("           rms error  of the background  peak (150)  valley (5)  residuals with signal")
    for name, options in settings.items():
        rows = []
        for seed in SEEDS:
            p, clean = peak_and_valley(seed)
            post = rd.deconvolve(p.data, p.psf, sigma=p.sigma, **options)
            error, pattern = post.estimate - p.truth, clean - clean.mean()
            along = np.sum(post.residuals * pattern) / np.linalg.norm(pattern)
            flat = abs(p.truth - 50) < 0.1
            heights = post.estimate[35, 35], post.estimate[60, 60]
            rows.append((error.std(), error[flat].std(), *heights, along))
        print(
            f"{name:10}",
            "{:10.2f} {:18.2f} {:11.0f} {:11.1f} {:+16.1f} sigma".format(*np.mean(rows, 0)),
        )


def scales():
    """Laplace's evidence leaves out the learned models, so held-out data are scored too."""
    print("\nLess single-scale MEM's: log evidence, held-out log likelihood, PSNR")
    for case in ("hubble-g6-25", "cell-g6-25", "camera-g6-25", "stars-g6-25"):
        p = images.problem(case)
        held = np.random.default_rng(0).random(p.data.shape) < 0.1
        inner = (slice(10, -10),) * 2
        found = {}
        for method in ("mem", "multiscale", "wavelet"):
            post = rd.deconvolve(p.data, p.psf, sigma=p.sigma, method=method)
            blind = rd.deconvolve(p.data, p.psf, sigma=p.sigma, method=method, mask=held)
            misses = (p.data[inner] - signal.fftconvolve(blind.estimate, p.psf, "valid")) / p.sigma
            score = -np.sum(misses[held[inner]] ** 2) / 2
            found[method] = np.array([post.log_evidence, score, p.psnr(post.estimate)])
        shown = (
            "{} {:+.0f}, {:+.0f}, {:+.2f} dB".format(method, *(found[method] - found["mem"]))
            for method in ("multiscale", "wavelet")
        )
        print(f"{case:14}", ";  ".join(shown), flush=True)


def periodic_stack(shape=(20, 512, 512)):
    rng = np.random.default_rng(0)
    scene = 5 + ndimage.gaussian_filter(4000.0 * (rng.random(shape) < 0.002), 1.2, mode="wrap")
    psf = images.point_spread("g4", 3)
    clean = ndimage.gaussian_filter(scene, 4 / 2.3548, mode="wrap", radius=8)
    return images.Problem(clean + 0.5 * rng.standard_normal(shape), psf, 0.5, scene)


def fastmem_against_mem():
    p, found = periodic_stack(), {}
    for method in ("fastmem", "mem"):
        start = perf_counter()
        post = rd.deconvolve(p.data, p.psf, method=method, boundary="periodic")
        found[method] = perf_counter() - start
        print(f"\n{method} {found[method]:.1f} s, {p.psnr(post.estimate):.2f} dB", end="")
    print(f"\nFastMEM is {found['mem'] / found['fastmem']:.0f} times as fast")


if __name__ == "__main__":
    pixon_against_the_rest()
    scales()
    fastmem_against_mem()
