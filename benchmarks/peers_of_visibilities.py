"""Imaging beside xrayvisim and ehtim: python benchmarks/peers_of_visibilities.py

It needs Python 3.12, `pip install xrayvisim "sunpy[map]" ehtim`, and the observations in
../shared/data. Ours are timed after a first call, which pays for the imports.
"""

import contextlib
import io
import time

import numpy as np
from yardstick import flare

import retrodict as rd

SHAPE, PIXEL = (flare.SIZE, flare.SIZE), flare.PIXEL
ARCSECOND = np.radians(1 / 3600)


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def ours(observed, method):
    def work():
        return rd.image_visibilities(observed, shape=SHAPE, pixel=PIXEL, method=method).estimate

    work()
    return timed(work)


def xrayvisim_mem(observed):
    """At its defaults. The image is returned as ours are: [y, x], and flux a pixel."""
    from astropy import units
    from xrayvision.mem import mem
    from xrayvision.visibility import Visibilities

    flux = units.ph / units.cm**2 / units.s
    theirs = Visibilities(
        observed.values * flux,
        observed.u / units.arcsec,
        observed.v / units.arcsec,
        amplitude_uncertainty=observed.sigma * flux,
    )
    grid = SHAPE * units.pix, [PIXEL, PIXEL] * units.arcsec / units.pix
    image, seconds = timed(lambda: mem(theirs, *grid, map=False))
    return np.asarray(image) * PIXEL**2, seconds


def ehtim_entropy(observed, flux, weight=0.4, fwhm=40.0):
    """One run of its simple entropy, about a Gaussian, with the total flux given.

    The weight and the Gaussian's width are the best of ten pairs, judged against the truth.
    """
    with contextlib.redirect_stdout(io.StringIO()):
        import ehtim

        rows = np.zeros(len(observed.u), ehtim.DTPOL_STOKES)
        rows["time"], rows["tint"], rows["t1"], rows["t2"] = np.arange(len(rows)) / 100, 1, "A", "B"
        # Its u points east, and its first row is the northernmost.
        rows["u"], rows["v"] = -observed.u / ARCSECOND, observed.v / ARCSECOND
        # Its weights suit a total of about one.
        rows["vis"], rows["sigma"] = observed.values / flux, observed.sigma / flux
        stations = np.zeros(2, ehtim.DTARR)
        stations["site"], stations["x"] = ["A", "B"], [1, 2]
        theirs = ehtim.obsdata.Obsdata(0.0, 0.0, 230e9, 1e9, rows, stations)
        field = SHAPE[0] * PIXEL * ARCSECOND
        model = ehtim.image.make_square(theirs, SHAPE[0], field)
        model = model.add_gauss(1.0, (fwhm * ARCSECOND, fwhm * ARCSECOND, 0, 0, 0))

        def work():
            imager = ehtim.imager.Imager(
                theirs, model, model, 1.0, data_term={"vis": 1},
                reg_term={"simple": weight, "flux": 100}, maxit=300, ttype="direct",
            )  # fmt: skip
            imager.make_image_I(show_updates=False)
            return flux * imager.out_last().imarr()[::-1]

        return timed(work)


def misfit(image, observed):
    """chi2 a datum, with the quoted errors."""
    axis = PIXEL * (np.arange(SHAPE[0]) - (SHAPE[0] - 1) / 2)
    along_y, along_x = (np.exp(2j * np.pi * np.outer(k, axis)) for k in (observed.v, observed.u))
    fit = ((along_y @ image) * along_x).sum(axis=1)
    return np.mean(abs((fit - observed.values) / observed.sigma) ** 2) / 2


def compare(runs, quality):
    """The first run is the peer's."""
    (_, theirs), *_ = runs.values()
    for name, (image, seconds) in runs.items():
        print(f"  {name:<10} {seconds:7.2f} s {theirs / seconds:7.1f}x  {quality(image)}")


def main():
    (real,) = rd.read_visibilities(flare.OBSERVATION, detectors="3-9")
    print("RHESSI, 28 October 2013, detectors 3-9")
    runs = {"xrayvisim": xrayvisim_mem(real)} | {m: ours(real, m) for m in ("auto", "mem")}
    compare(runs, lambda image: f"chi2/n {misfit(image, real):.2f}, flux {image.sum():.3g}")

    problem = flare.problem()
    synthetic = rd.Visibilities(problem.u, problem.v, problem.visibilities, problem.sigma)
    print("The synthetic flare at 5% noise; only ehtim is told the flux")
    runs = {"ehtim": ehtim_entropy(synthetic, flare.FLUX), "mem": ours(synthetic, "mem")}
    compare(runs, lambda image: f"error {problem.error(image):.3f}, flux {image.sum():.0f}")


if __name__ == "__main__":
    main()
