"""Large fits, as ratios from one run. It needs Linux, and diplib for the volumes.

python benchmarks/scaling.py [step] [pictures] [stars] [volumes] [growth]
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import ducc0
import numpy as np
from speed import iteration, photograph, richardson_lucy_step, stack, star_field, timed
from yardstick import images

import retrodict as rd


def _resident(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _fit(data, psf, method, threads):
    ducc0.misc.resize_thread_pool(threads or ducc0.misc.thread_pool_size())
    rd.deconvolve(np.random.default_rng(0).random((40, 40)).cumsum(0), 3.0, method="wiener")
    before = _resident("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    post, seconds = timed(rd.deconvolve, data, psf, method=method)
    assert post.converged
    return post.estimate, seconds, _resident("VmHWM") - before


def alone(problem, method, threads=None):
    """In a process of its own, with the libraries loaded: the PSNR, the seconds and the bytes."""
    data = problem.data.astype(np.float32)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        estimate, *costs = pool.submit(_fit, data, problem.psf, method, threads).result()
    return problem.psnr(estimate), *costs


def _transforms(blur, padding):
    """Two real FFT pairs on the grid and one DCT pair on the frame, all into standing arrays."""
    grid = np.random.default_rng(0).random(blur.grid, np.float32)
    rows, columns = blur.field
    modes, frame = ducc0.fft.r2c(grid), np.ones((rows, columns + padding), np.float32)[:, :columns]

    def work():
        for kind in (2, 3):
            ducc0.fft.r2c(grid, out=modes, nthreads=0)
            ducc0.fft.c2r(modes, None, blur.grid[-1], False, 2, grid, 0, True)
            ducc0.fft.dct(frame, kind, inorm=1, out=frame, nthreads=0)

    return min(timed(work)[1] for _ in range(15))


def step():
    """One step of conjugate gradients at 2048², on all cores and on one."""
    problem, cores = photograph(2048), ducc0.misc.thread_pool_size()
    seconds, blur = iteration(problem)
    plain, padded = _transforms(blur, 0), _transforms(blur, 16)
    ducc0.misc.resize_thread_pool(1)
    single = iteration(problem)[0]
    ducc0.misc.resize_thread_pool(cores)
    print(
        f"step {1e3 * seconds:.0f} ms = {seconds / plain:.2f} x its bare transforms, or "
        f"{seconds / padded:.2f} x with the DCT's rows padded; {cores} cores give "
        f"{single / seconds:.2f} x one"
    )
    one, every = (alone(problem, "mem", threads)[1] for threads in (1, cores))
    print(f"all of mem: {cores} cores give {one / every:.2f} x one", flush=True)


def _beside_richardson_lucy(problem):
    for method in ("wiener", "mem", "auto"):
        before = richardson_lucy_step(problem, 10)
        psnr, seconds, peak = alone(problem, method)
        each = (before + richardson_lucy_step(problem, 10)) / 2
        print(
            f"{method:7} {seconds:.1f} s = {seconds / each:.1f} Richardson-Lucy iterations, "
            f"{peak / (4 * problem.data.size):.1f} x the float32 image, "
            f"{psnr - problem.psnr(problem.data):+.2f} dB",
            flush=True,
        )


def pictures():
    _beside_richardson_lucy(photograph(2048))


def stars():
    _beside_richardson_lucy(star_field(2048, 6))


def volumes(cases=images.VOLUMES):
    """Beside DIPlib's Richardson-Lucy with all its defaults."""
    import diplib

    for case in cases:
        problem = stack((64, 256, 256), case)
        arrays = (diplib.Image(a.astype(np.float32), None) for a in (problem.data, problem.psf))
        found, theirs = timed(diplib.RichardsonLucy, *arrays)
        print(f"{case}: DIPlib {theirs:.0f} s, {problem.psnr(np.asarray(found)):.2f} dB", end="")
        for method in ("mem", "auto"):
            psnr, seconds, _ = alone(problem, method)
            print(f"; {method} {seconds / theirs:.2f} of that time, {psnr:.2f} dB", end="")
        print(flush=True)


def growth():
    """From 1024² to ten times the pixels."""
    small, large = photograph(1024), photograph(3238)
    for method in ("wiener", "mem", "auto"):
        _, time, memory = np.divide(alone(large, method), alone(small, method))
        print(f"{method:7} {time:.1f} x the time, {memory:.1f} x the memory", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (step, pictures, stars, volumes, growth)}
    for part in sys.argv[1:] or parts:
        parts[part]()
