"""Compact sources, seen as visibilities and as the counts behind RHESSI's collimators."""

import tempfile
from functools import partial
from pathlib import Path

import ducc0
import numpy as np
from astropy.io import fits

import retrodict as rd

from .case import Case, Peer

_PIXEL = 2.0
_METHODS = ("auto", "mem", "multiscale", "pixon")


def visibilities(is_large, rng):
    side, count = (256, 50_000) if is_large else (65, 300)
    truth = _knots(side, rng)
    places = np.exp(rng.uniform(np.log(0.3 / side), np.log(0.3), count)) / _PIXEL
    places = places * np.exp(1j * np.pi * rng.random(count))
    u, v, sigma = places.real, places.imag, np.full(count, 1e-3 * count**0.5 * truth.sum())
    clean = rd.VisibilityTransform(u, v, truth.shape, _PIXEL).apply(truth)
    values = clean + sigma * (rng.normal(size=(count, 2)) @ [1, 1j])
    columns = {"u": u, "v": v, "real": values.real, "imag": values.imag, "sigma": sigma}
    # xrayvisim sums over every pixel for every visibility, and would need 50 GB for the large one.
    peer = (
        Peer("ducc0's dirty image alone", partial(_dirty, u, v, values, truth))
        if is_large
        else Peer("xrayvisim CLEAN, a 2-pixel beam", partial(_clean, u, v, values, truth))
    )
    for method in _METHODS[: 2 if is_large else None]:
        grid = {"shape": side, "pixel": _PIXEL, "method": method}
        yield Case(
            f"`image_visibilities`, `{method}`",
            f"{count:,} onto {side} x {side}",
            partial(rd.image_visibilities, u, v, values, sigma, **grid),
            f"visibilities table.csv {_options(side, method)}",
            {"table.csv": columns},
            (peer,),
            truth,
        )


def counts(is_large, rng):
    side, bins = (129, 3000) if is_large else (65, 300)
    truth, hdus = _knots(side, rng), _event_list(bins, rng)
    with tempfile.TemporaryDirectory() as folder:  # the reader knows the grids' pitches and angles
        hdus.writeto(Path(folder) / "empty.fits")
        _, seen = rd.read_counts(Path(folder) / "empty.fits")
    places = np.exp(-1j * seen.angle) / seen.pitch
    fringes = rd.VisibilityTransform(places.real, places.imag, truth.shape, _PIXEL).apply(truth)
    modulated = truth.sum() + seen.amplitude * (fringes * np.exp(1j * seen.phase)).real
    observed = rng.poisson(seen.background + seen.exposure * modulated).astype(float)
    for table, own in zip(hdus[3:], observed.reshape(-1, bins), strict=True):
        table.data["COUNT"] = own
    for method in ("auto", "pixon")[: 1 if is_large else None]:
        yield Case(
            f"`image_counts`, `{method}`",
            f"{len(observed):,} onto {side} x {side}",
            partial(rd.image_counts, observed, seen, shape=side, pixel=_PIXEL, method=method),
            f"counts events.fits {_options(side, method)}",
            {"events.fits": hdus.writeto},
            truth=truth,
        )


def _options(side, method):
    return f"--shape {side} {side} --pixel {_PIXEL} --method {method} -o out.fits"


def _knots(side, rng):
    """Five along a bent jet."""
    along = np.linspace(-0.2, 0.2, 5)
    centres = side * (along + 2j * along**2) * np.exp(2j * np.pi * rng.random())
    axis = np.arange(side) - (side - 1) / 2
    distances = abs(axis + 1j * axis[:, None] - centres[:, None, None])
    blobs = np.exp(-((distances / (side * rng.uniform(0.03, 0.08, (5, 1, 1)))) ** 2))
    return np.tensordot(rng.uniform(100, 300, 5) / blobs.sum(axis=(1, 2)), blobs, 1)


def _event_list(bins, rng):
    """A calibrated one for detectors 3 to 8, with no counts yet."""

    def table(**columns):
        kinds = [(name, float, np.shape(values)[1:]) for name, values in columns.items()]
        return fits.BinTableHDU(np.rec.fromarrays(list(columns.values()), kinds))

    even = {"MODAMP": 0.7, "GRIDTRAN": 0.25, "FLUX_VAR": 1, "LIVETIME": 0.2, "BACKGROUND": 1}
    even = {name: np.full(bins, value) for name, value in (even | {"COUNT": 0, "GAP": 0}).items()}
    rolls, phases = rng.uniform(0, 2 * np.pi, (2, 6, bins))
    dates = {"DATE_OBS": "2003-04-05T06:07:00", "DATE_END": "2003-04-05T06:08:00"}
    is_used, ones = np.isin(np.arange(1, 10), range(3, 9))[None], np.ones((1, 9))
    return fits.HDUList([
        fits.PrimaryHDU(header=fits.Header(dates | {"ENERGY_L": 12.0, "ENERGY_H": 25.0})),
        table(DET_INDEX_MASK=is_used, TIME_BIN_DEF=ones, TIME_BIN_MIN=[2.0**20]),
        table(USED_XYOFFSET=[[500, 300]], **{"CBE_DET_EFF$$REL": ones}),
        *(table(ROLL_ANGLE=a, PHASE_MAP_CTR=b, **even) for a, b in zip(rolls, phases, strict=True)),
    ])  # fmt: skip


def _dirty(u, v, values, truth):
    """Scaled to the truth's peak."""
    image = ducc0.nufft.nu2u(
        points=values, coord=np.c_[v, u] * _PIXEL, forward=True, epsilon=1e-5, nthreads=0,
        out=np.empty(truth.shape, complex), periodicity=1.0,
    ).real  # fmt: skip
    return image * truth.max() / image.max()


def _clean(u, v, values, truth):
    """Scaled to the truth's peak."""
    from astropy import units
    from xrayvision.clean import vis_clean
    from xrayvision.visibility import Visibilities

    theirs = Visibilities(values * units.ph, u / units.arcsec, v / units.arcsec)
    grid = truth.shape * units.pix, [_PIXEL] * 2 * units.arcsec / units.pix
    image = np.asarray(vis_clean(theirs, *grid, 2 * _PIXEL * units.arcsec, map=False)[0])
    return image * truth.max() / image.max()
