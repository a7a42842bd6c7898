"""On a GPU: python benchmarks/gpu.py [step] [targets] [agreement] [methods] [visibilities]"""

import sys
from time import perf_counter

import cupy
import numpy as np
from cupyx.scipy import fft
from many_visibilities import SIGMA, observed
from speed import iteration, photograph, stack, star_field

import retrodict as rd
from retrodict.methods import METHODS


def timed(function, *args, **options):
    start = perf_counter()
    result = function(*args, **options)
    cupy.cuda.Device().synchronize()
    return result, perf_counter() - start


def fitted(problem, method, device="cuda"):
    data = problem.data.astype(np.float32)
    post, seconds = timed(rd.deconvolve, data, problem.psf, method=method, device=device)
    assert post.converged
    return post, seconds


def step():
    """One step of conjugate gradients at 4096², against the transforms that it needs."""
    seconds, blur = iteration(photograph(4096), "cuda", timed)
    grid, frame = (cupy.ones(shape, np.float32) for shape in (blur.grid, blur.field))

    def least(work):
        return min(timed(work)[1] for _ in range(9))

    pair = least(lambda: cupy.fft.irfftn(cupy.fft.rfftn(grid), grid.shape))
    cosines = least(lambda: fft.idctn(fft.dctn(frame, norm="ortho"), norm="ortho"))
    print(
        f"step {1e3 * seconds:.2f} ms = {seconds / (2 * pair + cosines):.2f} x CuPy's two FFT "
        f"pairs and one DCT pair, or {seconds / (3 * pair):.2f} x three FFT pairs"
    )


def _large():
    yield "4096²", photograph(4096)
    yield "128 x 512 x 512", stack((128, 512, 512))


def targets():
    """MEM with every choice automatic, from NumPy's arrays to NumPy's."""
    for name, problem in _large():
        cupy.get_default_memory_pool().free_all_blocks()
        first = fitted(problem, "mem")[1]
        post, seconds = fitted(problem, "mem")
        held = cupy.get_default_memory_pool().total_bytes() / 1e9
        gain = problem.psnr(post.estimate) - problem.psnr(problem.data)
        print(
            f"{name}: {seconds:.2f} s ({first:.1f} s at the first call), {held:.1f} GB, "
            f"{gain:+.2f} dB, error map {timed(post.std)[1]:.1f} s"
        )


def _compare(name, problem, method):
    post, seconds = fitted(problem, method)
    errors, for_errors = timed(post.std)
    other, on_cpu = fitted(problem, method, "cpu")
    misses = abs(post.estimate - other.estimate) / errors
    print(
        f"{name}, {method}: {seconds:.2f} s and {for_errors:.1f} s for errors; CPU {on_cpu:.1f} s; "
        f"apart by {np.sqrt(np.mean(misses**2)):.4f} errors, and {misses.max():.2f} at most"
    )


def agreement():
    for name, problem in _large():
        _compare(name, problem, "mem")


def methods():
    for method in METHODS:
        fitted(photograph(512, "camera-coma-30"), method)  # compiles the kernels
        _compare("1024²", photograph(1024, "camera-coma-30"), method)
    _compare("1024² of stars", star_field(1024, 4), "auto")
    _compare("48 x 128 x 128", stack((48, 128, 128), "vol-wf-P"), "auto")


def visibilities():
    u, v, values, scene = observed(1024, np.random.default_rng(0))
    settings = {"shape": scene.shape, "pixel": 1.0}
    for device in ("cuda", "cpu"):
        post, seconds = timed(rd.image_visibilities, u, v, values, SIGMA, **settings, device=device)
        error = np.linalg.norm(post.estimate - scene) / np.linalg.norm(scene)
        print(f"a million visibilities, {device}: {seconds:.1f} s, image error {error:.4f}")


if __name__ == "__main__":
    print(cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(), "with CuPy", cupy.__version__)
    parts = {part.__name__: part for part in (step, targets, agreement, methods, visibilities)}
    for part in sys.argv[1:] or parts:
        parts[part]()
