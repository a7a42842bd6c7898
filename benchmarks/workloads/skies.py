"""Clusters that lens, and the microwave sky."""

from functools import partial

import numpy as np
from scipy import ndimage
from yardstick import cluster

import retrodict as rd

from .case import Case, Peer


def lensing(is_large, rng):
    side = 128 if is_large else 48
    field, count = side * cluster.PIXEL, 2 * side**2
    centres = 0.3 * field * rng.uniform(-1, 1, (side // 24, 2)) @ [1, 1j]
    haloes = [(centre, rng.uniform(0.1, 0.2), rng.uniform(0.8, 1.6)) for centre in centres]
    places = field * rng.uniform(-0.5, 0.5, (count, 2)) @ [1, 1j]
    convergence, shear = cluster._lens(places, haloes)
    g = shear / (1 - convergence)
    e = np.where(abs(g) > 1, 1 / g.conj(), g) + rng.normal(0, 0.26, (count, 2)) @ [1, 1j]
    axis = ((np.arange(3 * side) + 0.5) / (3 * side) - 0.5) * field
    truth = cluster._lens(axis + 1j * axis[:, None], haloes)[0].reshape(side, 3, side, 3)
    columns = {"x": places.real, "y": places.imag, "e1": e.real, "e2": e.imag}
    yield Case(
        "`mass_map`",
        f"{count:,} onto {side} x {side}",
        partial(rd.mass_map, **columns, shape=side, pixel=cluster.PIXEL, centre=(0, 0)),
        f"lensing shapes.csv --shape {side} {side} --pixel {cluster.PIXEL} --centre 0 0 "
        "--unit arcmin -o out.fits",
        {"shapes.csv": columns},
        (Peer("Kaiser-Squires in NumPy, smoothed", partial(_kaiser_squires, places, e, side)),),
        truth.mean(axis=(1, 3)),
    )


def separation(is_large, rng):
    nside = 256 if is_large else 64
    sky, fwhm = rd.simulate_sky(nside, seed=int(rng.integers(2**31))), 8448 / nside
    peer = Peer("Harmonic ILC on healpy", partial(_ilc, sky, fwhm))
    for method in "auto", "fastmem", "wiener":
        yield Case(
            f"`separate`, `{method}`",
            f"10 maps at nside {nside}",
            partial(rd.separate, sky.maps, **sky.options, fwhm_out=fwhm, method=method),
            f"separate maps.npy --instrument planck --no-pixel-window --fwhm-out {fwhm} "
            f"--lmax {sky.options['lmax']} --method {method} -o out.fits",
            {"maps.npy": sky.maps},
            (peer,),
            sky.truth("cmb", fwhm),
            lambda found: found["cmb"].estimate,
        )


def masked(is_large, rng):
    nside = 128 if is_large else 32
    sky = rd.simulate_sky(nside, components=["cmb"], seed=int(rng.integers(2**31)))
    fwhm, power = 7680 / nside, sky.cmb_spectra[0]
    truth = sky.truth("cmb", fwhm)
    is_hidden = abs(np.linspace(1, -1, truth.size)) < rng.uniform(0.1, 0.15)
    data, sigma = np.where(is_hidden, 0, rng.normal(truth, 3)), 3.0
    told = {"fwhm": fwhm, "fwhm_out": fwhm, "sigma": sigma, "pixel_window": False}
    yield Case(
        "`filter_sky`",
        f"nside {nside}",
        partial(rd.filter_sky, data, power, mask=is_hidden, **told),
        peers=(Peer("healpy, zeros in the gap", partial(_filtered, data, power, fwhm, sigma)),),
        truth=truth,
    )


def _kaiser_squires(places, e, side):
    edges = np.linspace(-side, side, 2 * side + 1) * cluster.PIXEL
    count, first, second = (
        np.histogram2d(places.imag, places.real, edges, weights=weights)[0]
        for weights in (None, e.real, e.imag)
    )
    k = np.fft.fftfreq(2 * side)
    modes = np.fft.fft2((first + 1j * second) / count.clip(1))
    mass = np.fft.ifft2(modes * np.exp(-2j * np.angle(k + 1j * k[:, None]))).real
    return ndimage.gaussian_filter(mass, 2)[side // 2 : -side // 2, side // 2 : -side // 2]


def _ilc(sky, fwhm):
    """In two bins of multipoles."""
    import healpy as hp

    lmax = sky.options["lmax"]
    beams = (hp.gauss_beam(np.radians(own / 60), lmax) for own in sky.options["instrument"].fwhm)
    modes = np.array([
        hp.almxfl(hp.map2alm(image, lmax), 1 / beam)
        for image, beam in zip(sky.maps, beams, strict=True)
    ])  # fmt: skip
    ell, cmb = hp.Alm.getlm(lmax)[0], np.zeros_like(modes[0])
    for used in (ell >= 2) & (ell < lmax // 2), ell >= lmax // 2:
        own = modes[:, used]
        weights = np.linalg.solve((own @ own.conj().T).real, np.ones(len(own)))
        cmb[used] = weights @ own / weights.sum()
    return hp.alm2map(cmb, hp.get_nside(sky.maps[0]), fwhm=np.radians(fwhm / 60))


def _filtered(data, power, fwhm, sigma):
    import healpy as hp

    seen = power * hp.gauss_beam(np.radians(fwhm / 60), len(power) - 1) ** 2
    gain = seen / (seen + 4 * np.pi * sigma**2 / data.size)
    return hp.alm2map(hp.almxfl(hp.map2alm(data, len(power) - 1), gain), hp.get_nside(data))
