"""Files of visibilities and counts from known sources, laid out as the instruments' own are."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits

REAL = Path(__file__).parents[2] / "shared" / "data" / "fourier"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="../shared/data/fourier is absent")

PITCHES = {3: 13.5751, 4: 23.5542, 5: 40.7241, 6: 70.5309}
ORIENTATIONS = {3: 3.53569, 4: 2.74962, 5: 3.92596, 6: 2.35647}
# 2002-02-20T11:06:00, from 1979.
START = 730206360.0
PHASE_CENTRE, FLARE = (-910.0, 250.0), (-898.0, 242.0)
RA, DEC = 187.7059307575226, 12.39112323919932
MAS = np.radians(1 / 3.6e6)


def rhessi_rows(band=(6, 12), start=START, centre=PHASE_CENTRE, flux=100.0, seed=0):
    """A Gaussian of deviation 4 arcseconds at FLARE, with errors of 1."""
    kinds = [("ISC", "i2"), ("ERANGE", "f4", 2), ("TRANGE", "f8", 2), ("U", "f4"), ("V", "f4")]
    kinds += [("OBSVIS", "c8"), ("SIGAMP", "f4"), ("XYOFFSET", "f4", 2), ("UNITS", "S24")]
    rows = np.zeros(10 * len(PITCHES), kinds)
    rows["ISC"] = np.repeat(list(PITCHES), 10) - 1
    places = np.outer(1 / np.array([*PITCHES.values()]), np.exp(0.6j * np.arange(10))).ravel()
    rows["U"], rows["V"], rows["SIGAMP"] = places.real, places.imag, 1
    rows["ERANGE"], rows["TRANGE"], rows["XYOFFSET"] = band, (start, start + 4), centre
    x, y = np.subtract(FLARE, centre)
    exponent = 2j * np.pi * (places.real * x + places.imag * y) - 2 * (4 * np.pi * abs(places)) ** 2
    noise = np.random.default_rng(seed).standard_normal((len(rows), 2)) @ [1, 1j]
    rows["OBSVIS"], rows["UNITS"] = flux * np.exp(exponent) + noise, "Photons cm!u-2!n s!u-1!n"
    return rows


def write_rhessi(path, *parts):
    rows = np.concatenate(parts or [rhessi_rows()])
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(rows, name="VISIBILITY")]).writeto(path)
    return path


def write_counts(path, flux=2000.0):
    """A point at FLARE through detectors 3, 5 and 6; returns the path and the mean counts."""
    rng, numbers, tables, means = np.random.default_rng(0), (3, 5, 6), [], []
    bins, efficiency = 2.0 ** np.arange(9), np.linspace(0.8, 1.2, 9)
    names = "ROLL_ANGLE MODAMP PHASE_MAP_CTR GRIDTRAN FLUX_VAR BACKGROUND COUNT LIVETIME"
    x, y = np.subtract(FLARE, PHASE_CENTRE)
    for n in numbers:
        rows = np.zeros(60, [*((name, "f4") for name in names.split()), ("GAP", "u1")])
        rows["ROLL_ANGLE"], rows["PHASE_MAP_CTR"] = rng.uniform(0, 2 * np.pi, (2, 60))
        rows["MODAMP"], rows["GRIDTRAN"], rows["BACKGROUND"] = 0.8, 0.25, 2
        rows["FLUX_VAR"], seconds = rng.uniform(0.7, 1.3, 60), rng.uniform(0.05, 0.2, 60)
        rows["LIVETIME"] = seconds / (bins[n - 1] * 512 / 2**20)
        a = rows["ROLL_ANGLE"] - np.pi / 2 + ORIENTATIONS[n]
        phase = 2 * np.pi * (x * np.cos(a) - y * np.sin(a)) / PITCHES[n] + rows["PHASE_MAP_CTR"]
        rate = flux * efficiency[n - 1] * rows["FLUX_VAR"] * 0.25 * (1 + 0.8 * np.cos(phase))
        means.append(2 + seconds * rate)
        rows["COUNT"] = 1.01 * rng.poisson(means[-1])
        rows["GAP"][4], rows["LIVETIME"][7], rows["COUNT"][7] = 1, 0, 0
        tables.append(fits.BinTableHDU(rows, name="stacked_cbe"))
    mask = np.isin(np.arange(1, 10), numbers).astype("u1")
    control = _one_row(DET_INDEX_MASK=mask, TIME_BIN_DEF=bins, TIME_BIN_MIN=np.int16(512))
    info = _one_row(USED_XYOFFSET=np.array(PHASE_CENTRE), **{"CBE_DET_EFF$$REL": efficiency})
    cards = {"DATE_OBS": "2002-02-20T11:06:00.000", "DATE_END": "2002-02-20T11:06:43.330"}
    primary = fits.PrimaryHDU(header=fits.Header(cards | {"ENERGY_L": 25.0, "ENERGY_H": 40.0}))
    fits.HDUList([primary, control, info, *tables]).writeto(path)
    return path, np.concatenate(means)


def uvfits(stokes=(-1, -2), east=3.0, north=1.0, antennas=False):
    """Four stations at six times across midnight, with two IFs of three channels, the second a
    lower sideband. A point of 2 Jy lies `east` and `north` of the phase centre, in mas."""
    first, second = np.tile(np.triu_indices(4, 1), 6) + 1
    days = np.repeat(0.98 + np.arange(6) / 100, 6)
    seconds = np.random.default_rng(0).uniform(-4e-3, 4e-3, (2, 36))
    hertz = np.array([[7.9e9, 8e9, 8.1e9], [9.05e9, 9e9, 8.95e9]])
    turns = (seconds[0] * east + seconds[1] * north)[:, None, None] * hertz * MAS
    cube = np.empty((36, 1, 1, 2, 3, len(stokes), 3), "f4")
    for part, values in enumerate([2 * np.cos(2 * np.pi * turns), 2 * np.sin(2 * np.pi * turns)]):
        cube[..., part] = values[:, None, None, :, :, None]
    cube[..., 2] = 100
    own = [("BASELINE", 256 * first + second)]
    if antennas:
        own = [("ANTENNA1", second), ("ANTENNA2", first), ("SUBARRAY", 0 * first + 1)]
    parameters = [("UU---SIN", seconds[0]), ("VV---SIN", seconds[1]), ("WW---SIN", 0 * days), *own]
    parameters += [("DATE", 0 * days + 2457854.5), ("DATE", days), ("SOURCE", 0 * first + 1)]
    names, values = map(list, zip(*parameters, strict=True))
    groups = fits.GroupsHDU(fits.GroupData(cube, parnames=names, pardata=values, bitpix=-32))
    axes = [("COMPLEX", 1, 1, 1), ("STOKES", stokes[0], np.sign(stokes[0]), 1)]
    axes += [("FREQ", 8e9, 1e8, 2), ("IF", 1, 1, 1), ("RA", RA, 1, 1), ("DEC", DEC, 1, 1)]
    for n, axis in enumerate(axes, start=2):
        for key, value in zip(("CTYPE", "CRVAL", "CDELT", "CRPIX"), axis, strict=True):
            groups.header[f"{key}{n}"] = value
    groups.header.update(OBJECT="3C274", BUNIT="JY", EQUINOX=2000.0, TELESCOP="VLBA")
    stations = np.rec.fromarrays([["SC", "MK", "LA", "BR"], [4, 3, 2, 1]], names="ANNAME,NOSTA")
    bands = {"IF FREQ": [0, 1e9], "CH WIDTH": [1e8, 5e7], "SIDEBAND": [1, -1], "FRQSEL": 1}
    frequencies = _one_row(**{name: np.array(values) for name, values in bands.items()})
    frequencies.name = "AIPS FQ"
    return fits.HDUList([groups, frequencies, fits.BinTableHDU(stations, name="AIPS AN")])


def _one_row(**columns):
    kinds = [(name, values.dtype, values.shape) for name, values in columns.items()]
    return fits.BinTableHDU(np.array([tuple(columns.values())], kinds))
