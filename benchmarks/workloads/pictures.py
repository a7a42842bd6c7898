"""Blurred spectra, images and stacks, their PSFs, and fields of stars."""

from functools import partial
from operator import attrgetter

import numpy as np
from scipy import ndimage, signal

import retrodict as rd
from retrodict.methods import METHODS
from retrodict.tasks.psf.stars import build_from_stars

from .case import Case, Peer


def image(is_large, rng):
    yield from _deconvolved(METHODS, *_photograph(1024 if is_large else 256, rng))


def spectrum(is_large, rng):
    length = 100_000 if is_large else 2000
    psf = 1 / (1 + (np.arange(-30, 31) / rng.uniform(3, 5)) ** 2) ** 2
    spikes = rng.exponential(500, length + 60) * (rng.random(length + 60) < 0.02)
    scene = 10 + ndimage.gaussian_filter1d(spikes, 2)
    clean, truth = _blurred(scene, psf)
    yield from _deconvolved(["auto"], rng.normal(clean, 1), psf / psf.sum(), truth)


def stack(is_large, rng):
    shape = (32, 80, 80) if is_large else (16, 48, 48)
    psf = rd.GaussianPSF(rng.uniform((4, 2.5, 2.5), (5, 3.5, 3.5))).draw(shape)
    # The zeros of two random fields meet in filaments.
    size = np.add(shape, psf.shape) - 1
    fields = ndimage.gaussian_filter(rng.normal(size=(2, *size)), (0, 4, 4, 4))
    clean, truth = _blurred(10 + 800 * np.exp(-30 * np.sum(fields**2, 0) / fields.var()), psf)
    yield from _deconvolved(["auto", "mem"], rng.poisson(clean).astype(float), psf, truth)


def errors(is_large, rng):
    data, psf, truth = _photograph(1024 if is_large else 256, rng)

    def run():
        post = rd.deconvolve(data, psf)
        post.std()
        return post

    command = "deconvolve data.fits --psf psf.fits -o out.fits --report out.png"
    files = {"data.fits": data, "psf.fits": psf}
    yield Case("`auto`, error map and report", _size(data), run, command, files, truth=truth)


def microscope(is_large, rng):
    shape, voxel = ((64, 512, 512), 0.05) if is_large else ((16, 64, 64), 0.1)
    optics = {"na": rng.uniform(1.1, 1.3), "wavelength": 520, "index": 1.515}
    for kind in rd.WidefieldPSF, rd.ConfocalPSF:
        draw = partial(kind(**optics).draw, shape, (3 * voxel, voxel, voxel))
        psf = draw()
        peer = Peer(
            "psfmodels, scalar, on the same voxels",
            partial(_psfmodels, kind, psf.shape, voxel, **optics),
        )
        yield Case(f"`{kind.__name__}`", _size(psf), draw, peers=(peer,))


def stars(is_large, rng):
    side = 1024 if is_large else 256
    clean, _, _ = _star_field(side, side**2 // 4000, 2e4, rng)
    run = partial(build_from_stars, rng.normal(clean, 1), (1, 1))
    yield Case("A PSF from stars", _size(clean), run)


def sources(is_large, rng):
    side = 96 if is_large else 32
    clean, psf, fwhm = _star_field(side, side**2 // 80, 300, rng)
    data = rng.normal(clean, 1)
    yield Case(
        "`find_sources`",
        f"{_size(data)}, {side**2 // 80} stars",
        partial(rd.find_sources, data, psf),
        "sources data.fits --psf psf.fits -o out.fits",
        {"data.fits": data, "psf.fits": psf},
        (Peer("photutils, grouped, told the noise", partial(_photometry, data, fwhm)),),
        clean,
        attrgetter("fit"),
    )


def _size(values):
    return " x ".join(f"{n:,}" if n > 9999 else str(n) for n in values.shape)


def _blurred(scene, psf):
    """The data without noise, and the part of the scene that they show."""
    clean = signal.fftconvolve(scene, psf / psf.sum(), "valid")
    return clean, scene[tuple(slice(n // 2, -(n // 2)) for n in psf.shape)]


def _photograph(side, rng):
    """Dead leaves, which have a photograph's statistics, under a tilted Moffat PSF at 35 dB."""
    scene = np.full((side + 20,) * 2, 120.0)
    for radius in 3 * (rng.random(side**2 // 150) + 1e-3) ** -0.5:
        reach, centre = int(radius), rng.integers(len(scene), size=2)
        box = tuple(slice(max(c - reach, 0), min(c + reach + 1, len(scene))) for c in centre)
        y, x = (along - c for along, c in zip(np.ogrid[box], centre, strict=True))
        shade = rng.uniform(40, 220) + 20 * rng.uniform(-1, 1) * (x + y) / radius
        np.copyto(scene[box], shade, where=np.hypot(y, x) < radius)
    y, x = np.ogrid[-10:11, -10:11]
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, np.pi)) / rng.uniform(3.5, 4.5)
    psf = (1 + turned.real**2 + 1.7 * turned.imag**2) ** -3
    clean, truth = _blurred(ndimage.gaussian_filter(scene, 0.5), psf)
    return rng.normal(clean, clean.std() / 56).astype(np.float32), psf / psf.sum(), truth


def _star_field(side, count, flux, rng):
    """Without noise; and its PSF, and that PSF's FWHM."""
    deviation = rng.uniform(1.3, 1.7)

    def profile(offset):
        return np.exp(-((offset / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))

    down, across = profile(np.arange(side) - rng.uniform(0, side - 1, (2, count, 1)))
    line = profile(np.arange(-8, 9))
    clean = (down.T * rng.exponential(flux, count)) @ across
    return clean, np.outer(line, line), 2.355 * deviation


def _deconvolved(methods, data, psf, truth):
    arrays = data.astype(np.float32), psf.astype(np.float32)
    linear = (
        Peer("scikit-image Wiener, balance 0.01", partial(_skimage, "wiener", *arrays, 0.01)),
        Peer("DIPlib Wiener, defaults", partial(_diplib, "WienerDeconvolution", *arrays)),
    )
    iterative = (
        Peer("scikit-image RL, 50 iterations", partial(_skimage, "richardson_lucy", *arrays, 50)),
        Peer("DIPlib RL, 30 iterations", partial(_diplib, "RichardsonLucy", *arrays)),
    )
    for method in methods:
        yield Case(
            f"`deconvolve`, `{method}`",
            _size(data),
            partial(rd.deconvolve, data, psf, method=method),
            f"deconvolve data.fits --psf psf.fits --method {method} -o out.fits",
            {"data.fits": data, "psf.fits": psf},
            linear if method in ("wiener", "fastmem") else iterative,
            truth,
        )


def _skimage(name, *arguments):
    from skimage import restoration

    return getattr(restoration, name)(*arguments, clip=False)


def _diplib(name, data, psf):
    import diplib

    images = (diplib.Image(values, None) for values in (data, psf))
    return np.asarray(getattr(diplib, name)(*images))


def _psfmodels(kind, shape, voxel, na, wavelength, index):
    import psfmodels

    grid = {"z": shape[0], "nx": shape[1], "dxy": voxel, "dz": 3 * voxel, "model": "scalar"}
    optics = {"NA": na, "ni": index, "ni0": index, "ns": index}
    if kind is rd.WidefieldPSF:
        return psfmodels.make_psf(**grid, **optics, wvl=wavelength / 1000)
    return psfmodels.confocal_psf(
        **grid, **optics, ex_wvl=wavelength / 1000, em_wvl=wavelength / 1000, pinhole_au=1.0
    )


def _photometry(data, fwhm):
    from photutils.detection import DAOStarFinder
    from photutils.psf import CircularGaussianPSF, PSFPhotometry, SourceGrouper

    photometry = PSFPhotometry(
        CircularGaussianPSF(fwhm=fwhm),
        7,
        finder=DAOStarFinder(3.0, fwhm),
        grouper=SourceGrouper(2 * fwhm),
        aperture_radius=fwhm,
    )
    photometry(data, error=np.ones_like(data))
    return photometry.make_model_image(data.shape, psf_shape=17)
