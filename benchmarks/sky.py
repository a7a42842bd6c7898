"""Component separation: python benchmarks/sky.py [accuracy | faults | clusters | wmap | size]

All but `size` read ../shared/data/sky.
"""

import resource
import sys
import time
from functools import partial
from unittest import mock

import healpy as hp
import numpy as np
from yardstick import planck

import retrodict as rd
from retrodict.operators.harmonics import Sphere

GIVEN = {"frequencies": planck.GHZ, "fwhm": planck.FWHM, "depth": planck.DEPTH}
GIVEN |= {"lmax": planck.LMAX, "fwhm_out": planck.FWHM_OUT, "pixel_window": False}
EMISSION = planck._emission


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def cmb(maps, **options):
    return rd.separate(maps, **(GIVEN | options))["cmb"].estimate


def with_dust_at(kelvin, seed=0):
    """The problem with varying indices. `kelvin` is a number or a map."""

    def emission(ghz, *indices):
        def greybody(temperature):
            return np.expm1(353 * 0.0479924 / temperature) / np.expm1(ghz * 0.0479924 / temperature)

        terms = EMISSION(ghz, *indices)
        terms[2] = terms[2] * greybody(kelvin) / greybody(20)
        return terms

    with mock.patch.object(planck, "_emission", emission):
        return planck.problem(True, seed)


def accuracy():
    cases = {"uniform": partial(planck.problem, False), "varying": partial(planck.problem, True)}
    methods = {"ILC": planck.harmonic_ilc, "auto": cmb, "fastmem": partial(cmb, method="fastmem")}
    for case, make in (cases | {"17 K": partial(with_dust_at, 17)}).items():
        for seed in range(3):
            problem, cells = make(seed), []
            for name, method in methods.items():
                found, seconds = timed(partial(method, problem.maps))
                cells.append(f"{name} {problem.error(found):.2f} uK {seconds:.2f} s")
            print(f"{case:<8} {seed}  " + "   ".join(cells), flush=True)


def faults():
    problem = planck.problem(True)
    height = hp.pix2vec(planck.NSIDE, np.arange(problem.maps.shape[1]))
    uneven = with_dust_at(20 + np.sin(7 * height[0]) * np.cos(5 * height[2]))
    cases = {
        "noise not given": (problem, 1, {"depth": None}),
        "noise given at half": (problem, 1, {"depth": planck.DEPTH / 2}),
        "beams 2% too wide": (problem, 1, {"fwhm": 1.02 * planck.FWHM}),
        "gains off by 0.1%": (problem, 1 + 1e-3 * (-1) ** np.arange(10)[:, None], {}),
        "dust at 20 +/- 1 K": (uneven, 1, {}),
    }
    for name, (own, gain, options) in cases.items():
        sky = rd.separate(own.maps * gain, **(GIVEN | options))
        errors = own.error(sky["cmb"].estimate), own.error(planck.harmonic_ilc(own.maps * gain))
        is_said = "does not fit" in sky.summary() or "corrected" in sky.summary()
        print(f"{name:<20} auto {errors[0]:.2f}  ILC {errors[1]:.2f}  noted {is_said}", flush=True)


def clusters():
    """The thermal SZ map's error, and the share of the twenty strongest peaks that it recovers."""
    problem, smoothing = planck.problem(False), hp.smoothing
    with mock.patch.object(hp, "smoothing", side_effect=smoothing) as spy:
        planck.problem(False)
    fwhm = np.radians(np.hypot(0.25, planck.FWHM_OUT / 60))
    truth = smoothing(spy.call_args.args[0], fwhm, lmax=planck.LMAX, iter=0)
    peaks = np.argsort(spy.call_args.args[0])[-20:]
    for method in "wiener", "fastmem":
        found = rd.separate(problem.maps, **GIVEN, method=method)["sz"].estimate
        error, share = np.std(found - truth) / truth.std(), found[peaks].sum() / truth[peaks].sum()
        print(f"{method:<8} error {error:.4f}  peaks {share:.4f}")


def wmap_cmb():
    """The deviation beyond 20 degrees of the plane, and the Cold Spot: the least of the map under
    a 5 degree beam, within 20 degrees of where it is known to be.
    """
    names = (f"wmap_band_smth_imap_r7_9yr_{band}_v5.fits" for band in ("K", "Ka", "Q", "V", "W"))
    maps = [hp.read_map(planck.DATA / name) for name in names]
    sky = rd.separate(maps, frequencies=[22.8, 33.0, 40.7, 60.8, 93.5], fwhm=60, unit="mK")
    found, place = sky["cmb"].estimate, hp.pix2ang(128, np.arange(len(maps[0])), lonlat=True)
    coldest = np.where(
        hp.rotator.angdist(place, (208, -56), lonlat=True) < 0.35,
        hp.smoothing(found, np.radians(5)),
        0,
    ).argmin()
    return found[abs(place[1]) > 20].std(), (place[0][coldest], place[1][coldest])


def wmap():
    print("{:.1f} uK, coldest at {}".format(*wmap_cmb()))


def size(nside=2048):
    """Five Gaussian components with the usual spectra, in single precision."""
    nside, rng = int(nside), np.random.default_rng(0)
    sphere, ell = Sphere.healpix(nside, 2 * nside), np.arange(2 * nside + 1).clip(2)
    roots = [80 / ell * np.exp(-ell / 1200), 2 / ell**0.75, 100 / ell**1.3, *[100 / ell**1.5] * 2]
    modes = np.array([sphere.each_mode(r) * rng.standard_normal(sphere.input_shape) for r in roots])
    maps, pixel = np.empty((10, *sphere.output_shape), np.float32), hp.nside2resol(nside, True)
    for image, ghz, fwhm, depth in zip(maps, planck.GHZ, planck.FWHM, planck.DEPTH, strict=True):
        beam = sphere.each_mode(hp.gauss_beam(np.radians(fwhm / 60), sphere.lmax))
        seen = (EMISSION(ghz, 1.54, -3) @ modes * beam).astype(np.float32)
        clean, bare = timed(partial(sphere.apply, seen))
        image[:] = clean + np.float32(depth / pixel) * rng.standard_normal(len(image), np.float32)
    del modes, seen, clean, beam
    found, seconds = timed(lambda: cmb(maps, lmax=2 * nside, fwhm_out=5, method="fastmem"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{seconds:.0f} s, {seconds / bare:.0f} transforms, {peak:.1f} GB, CMB {found.std():.0f} uK"
    )


if __name__ == "__main__":
    name, *arguments = sys.argv[1:] or ["accuracy"]
    {one.__name__: one for one in (accuracy, faults, clusters, wmap, size)}[name](*arguments)
