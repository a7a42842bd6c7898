"""The memory that each task asks for, beside its measured peak: python benchmarks/peaks.py [PART]

Linux with glibc only. Both figures are growth over the call. Samplers take few draws, and solvers
few steps, where that leaves the peak as it is.
"""

import ctypes
import gc
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import openpyxl
from astropy.table import Table
from scipy import sparse
from timings import cases, heading, row

import retrodict as rd
from retrodict import memory


def _status(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(name, work, *arguments, **options):
    gc.collect()
    ctypes.CDLL("libc.so.6").malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, asked = _status("VmRSS"), [0]

    def note(needed, *_):
        asked.append(needed + _status("VmRSS") - before)

    with mock.patch.object(memory, "require", note):
        result = work(*arguments, **options)
    peak = _status("VmHWM") - before
    row(name, f"{peak / 1e6:.0f}", f"{max(asked) / 1e6:.0f}", f"{max(asked) / peak:.2f}")
    return result


def curves(rng, _):
    def decay(*arguments, **options):
        return rd.fit_decay(*arguments, **options, draws=10, baseline=True)._rival.get()

    t = np.linspace(0, 4, 50_000)
    y = rng.normal(np.exp(-t), 0.01)
    decay(t[::500], y[::500])
    measure("A decay of 50,000 points", decay, t, y)
    measure("2000, with a covariance", decay, t[::25], y[::25], sigma=1e-4 * np.eye(2000))
    footprint, noise = lambda place: np.exp(-((t - place) ** 2)), rd.GaussianNoise(y, 0.01)
    measure("`find_atoms` on 50,000 data", rd.find_atoms, footprint, noise, (0, 4), draws=10)
    x = np.arange(12_000.0)
    y = rng.normal(50 / (1 + ((x % 4000 - 2000) / 3) ** 2), 1)
    measure("Lorentzians on 12,000 points", rd.fit_lines, x, y, shape="lorentzian", draws=10)


def sources(rng, _):
    field = rng.normal(size=(256, 256))
    rd.find_sources(field[:16, :16], 3.0, draws=10)
    measure("`find_sources` on 256 x 256", rd.find_sources, field, 3.0, draws=10)
    (crowded,) = cases("sources", True, 0)
    measure(f"On {crowded.size}", crowded.run)


def matrices(rng, _):
    def solved(matrix, prior, **noise):
        data = rng.normal(matrix @ np.ones(matrix.shape[1]))
        likelihood = rd.GaussianNoise(data, **(noise or {"sigma": 1}))
        return rd.infer(matrix, likelihood, prior, 1.0, max_iterations=30).std()

    dense, entropy = rng.normal(size=(3000, 500)), rd.Entropy(1.0)
    solved(dense[:30, :5], entropy)
    measure("`infer`, 3000 x 500", solved, dense, entropy)
    measure("500 x 3000", solved, dense.T, entropy)
    measure(
        "2000 x 20, with a covariance", solved, dense[:2000, :20], entropy, covariance=np.eye(2000)
    )
    scattered = sparse.random_array((300_000, 15_000), density=1e-4, rng=rng).tocsr()
    measure("Sparse, 300,000 x 15,000", solved, scattered, entropy)
    measure("Sparse, 15,000 x 300,000", solved, scattered.T, entropy)


def lensing(*_):
    next(cases("lensing", False, 0)).run(method="mem")
    (case,) = cases("lensing", True, 0)
    for method in "mem", "auto":
        measure(f"`mass_map`, `{method}`, {case.size}", case.run, method=method)


def skies(rng, folder):
    small = rd.simulate_sky(16)
    rd.separate(small.maps, **small.options).save(folder / "sky.fits")
    for name, grid in {
        "nside 256": {"nside": 256},
        "nside 128, polarised": {"nside": 128, "polarised": True},
        "384 x 384": {"shape": (384, 384), "pixel": 2.0},
    }.items():
        sky = measure(f"`simulate_sky`, {name}", rd.simulate_sky, **grid)
        separate = partial(rd.separate, **sky.options)
        measure("`separate`, `fastmem`", separate, sky.maps, method="fastmem")
        measure("`auto`, in single precision", separate, sky.maps.astype(np.float32))
        found = measure("`auto`", separate, sky.maps)
        measure("Saving it", found.save, folder / "sky.fits", overwrite=True)

    def filtered(data, lmax):
        told = {"fwhm": 0, "sigma": 1, "mask": abs(np.linspace(-1, 1, data.size)) < 0.4}
        power = 1e3 / np.arange(1, lmax + 2) ** 2
        return rd.filter_sky(data, power, **told, max_iterations=2).std()

    for nside, lmax in (128, 256), (256, 128):
        data = rng.normal(size=12 * nside**2)
        measure(f"`filter_sky`, nside {nside}, lmax {lmax}", filtered, data, lmax)


def psfs(*_):
    widefield = rd.WidefieldPSF(1.2, 520, 1.5)
    measure("`WidefieldPSF`", widefield.draw, (64, 512, 512), (0.15, 0.05, 0.05))
    measure("`MoffatPSF`", rd.MoffatPSF(10).draw, (200, 200, 200))


def files(rng, folder):
    for columns in 1, 2, 8:
        np.savetxt(folder / "a.txt", rng.normal(size=(100_000, columns)), "%.6g")
        measure(f"A table of 100,000 x {columns}", rd.read_table, folder / "a.txt")
    book = openpyxl.Workbook()
    for values in rng.normal(size=(10_000, 4)).tolist():
        book.active.append(values)
    book.save(folder / "a.xlsx")
    measure("A workbook of 10,000 x 4", rd.read_table, folder / "a.xlsx")
    shapes = rng.normal(size=(10**6, 4)).astype(np.float32)
    Table(shapes, names=["x", "y", "e1", "e2"]).write(folder / "shapes.fits")
    measure("A million shapes in FITS", rd.read_shear, folder / "shapes.fits")


if __name__ == "__main__":
    parts = {p.__name__: p for p in (curves, sources, matrices, lensing, skies, psfs, files)}
    warnings.simplefilter("ignore", rd.ConvergenceWarning)
    heading("Work", "Peak, MB", "Asked for", "Ratio")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](np.random.default_rng(0), Path(folder))
