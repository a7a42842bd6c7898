"""The masked Wiener filter's cost and error: python benchmarks/masked_sky.py FOLDER [CASE ...]

FOLDER holds the Planck spectrum and the WMAP mask named below. The exact answer comes from plain
conjugate gradients on ducc0's own transforms, run until the residual bounds the map's error.
"""

import sys
import time
from pathlib import Path

import ducc0
import healpy as hp
import numpy as np
import scipy.interpolate  # so that importing is not timed
import scipy.spatial
from astropy.io import fits

import retrodict as rd
from retrodict.operators.harmonics import Sphere
from retrodict.operators.rings import angles

SPECTRUM = "Cls_Planck2018_lensed_scalar.fits"
MASK = "wmap_temperature_analysis_mask_r9_7yr_v4_udgraded32.fits"
FWHM, DEPTH = 60.0, 40.0
# nside (0 for Gauss-Legendre), lmax, what is seen, and the seed.
CASES = {
    "wmap": (0, 128, "wmap", 0),
    "wmap-1": (0, 128, "wmap", 1),
    "wmap-2": (0, 128, "wmap", 2),
    "fast-rings": (0, 128, "wmap", 0),
    "healpix": (64, 128, "wmap", 0),
    "holes": (64, 128, "holes", 0),
    "patch": (64, 128, "patch", 0),
    "uneven": (0, 128, "uneven", 0),
    "fine": (128, 256, "wmap", 0),
}


class Bare:
    """ducc0's transforms on one grid, with coefficients as real pairs of unit variance."""

    def __init__(self, grid):
        self.settings = grid._settings
        self.multipole, order = (np.repeat(v, 2) for v in hp.Alm.getlm(grid.lmax))
        self.norm = np.where(order > 0, 0.5**0.5, 1)
        self.exists = (order > 0) | (np.arange(order.size) % 2 == 0)

    def synthesis(self, x):
        return ducc0.sht.synthesis(alm=(x * self.norm).view(complex)[None], **self.settings)[0]

    def adjoint(self, image):
        alm = ducc0.sht.adjoint_synthesis(map=image[None], **self.settings)
        return alm[0].view(float) / self.norm

    def pair_time(self, repeats=100):
        alm, start = self.norm.view(complex)[None], time.process_time()
        for _ in range(repeats):
            image = ducc0.sht.synthesis(alm=alm, **self.settings)
            ducc0.sht.adjoint_synthesis(map=image, **self.settings)
        return (time.process_time() - start) / repeats


def depth_map(kind, theta, phi, folder, rng):
    """Infinite where nothing was seen."""
    places = hp.ang2vec(theta, phi)
    if kind == "holes":
        centres = rng.normal(size=(300, 3))
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        seen = scipy.spatial.KDTree(centres).query(places)[0] > np.radians(2)
    elif kind == "patch":
        seen = places @ [0.6, 0, -0.8] > 0.92
    else:
        seen = hp.read_map(folder / MASK)[hp.ang2pix(32, theta, phi)] > 0.5
    uneven = 10 ** (places @ [0.3, 0, 0.4]) * rng.lognormal(0, 0.15, len(places))
    return np.where(seen, DEPTH * (uneven if kind == "uneven" else 1), np.inf)


def exact(bare, data, root_weight, root, amplitude, templates):
    """The map, and the steps after which this diagonal preconditioner was within 1% of it."""
    basis = np.linalg.qr(root_weight[:, None] * templates)[0]

    def pulled(whitened):
        return amplitude * bare.adjoint(root_weight * (whitened - basis @ (whitened @ basis)))

    diagonal = 1 + amplitude**2 * np.sum(root_weight**2) / (4 * np.pi)
    residual = pulled(root_weight * data) * bare.exists
    x, direction, previous, history = 0 * residual, 0 * residual, np.inf, []
    # The matrix is at least the identity, so this bounds the map's error by 0.01%.
    while root.max() * np.linalg.norm(residual) > 1e-4 * np.linalg.norm(root * x):
        current = residual @ (residual / diagonal)
        direction = residual / diagonal + current / previous * direction
        image = direction + pulled(root_weight * bare.synthesis(amplitude * direction))
        length, previous = current / (direction @ image), current
        x, residual = x + length * direction, residual - length * image
        history.append((root * x)[::16].astype(np.float32))  # a sixteenth of the modes
    errors = [np.linalg.norm(one - history[-1]) for one in history] / np.linalg.norm(history[-1])
    return bare.synthesis(root * x), int(np.argmax(errors < 0.01)) + 1


def counted(work):
    """Its result, its CPU time, and the pairs of transforms that it called, of any size."""
    calls, originals = [], {n: getattr(ducc0.sht, n) for n in ("synthesis", "adjoint_synthesis")}
    for name, original in originals.items():
        setattr(ducc0.sht, name, lambda f=original, **options: calls.append(1) or f(**options))
    start = time.process_time()
    result, seconds = work(), time.process_time() - start
    vars(ducc0.sht).update(originals)
    return result, seconds, len(calls) / 2


def measure(name, folder):
    nside, lmax, kind, seed = CASES[name]
    rng = np.random.default_rng(seed)
    # With 270 columns for 258, the bare FFTs are at their fastest and all else weighs most.
    columns = 270 if name == "fast-rings" else 0
    grid = Sphere.healpix(nside, lmax) if nside else Sphere.gauss_legendre(lmax, 0, columns)
    bare, (theta, phi) = Bare(grid), angles(grid)
    spectrum = fits.getdata(folder / SPECTRUM)["TEMPERATURE"][: lmax + 1].astype(float)
    root = np.sqrt(spectrum)[bare.multipole]
    amplitude = root * hp.gauss_beam(np.radians(FWHM / 60), lmax)[bare.multipole]
    depth = depth_map(kind, theta, phi, folder, rng)
    root_weight = np.sqrt(grid.areas) / np.radians(depth / 60)
    data = bare.synthesis(amplitude * rng.normal(size=root.size))
    data += np.divide(rng.normal(size=data.size), root_weight, 0 * data, where=root_weight > 0)
    shape = (-1,) if nside else (lmax + 1, -1)

    for fit_dipole in (False, True) if name == "wmap" else (True,):
        options = {"fwhm": FWHM, "lmax": lmax, "pixel_window": False, "fit_dipole": fit_dipole}
        options |= {"map": data.reshape(shape), "spectrum": spectrum, "depth": depth.reshape(shape)}
        filter_sky, costs = rd.filter_sky, []
        for _ in range(3):
            before = bare.pair_time()
            post, seconds, pairs = counted(lambda f=filter_sky, o=options: f(**o))
            costs.append(2 * seconds / (before + bare.pair_time()))
        templates = np.c_[np.ones(data.size), hp.ang2vec(theta, phi)][:, : 4 * fit_dipole]
        truth, plain = exact(bare, data, root_weight, root, amplitude, templates)
        error = np.sqrt(grid.areas @ (post.estimate.ravel() - truth) ** 2 / (grid.areas @ truth**2))
        print(
            f"{name}, fit_dipole={fit_dipole}: error {error:.2%} "
            f"(estimated {post.choices['map_error']:.2%}), {post.choices['iterations']} "
            f"iterations, {pairs:.0f} pairs called, {seconds:.2f} s, the cost of "
            f"{', '.join(f'{cost:.0f}' for cost in costs)} bare pairs; diagonal: {plain} steps",
            flush=True,
        )


if __name__ == "__main__":
    for case in sys.argv[2:] or CASES:
        measure(case, Path(sys.argv[1]))
