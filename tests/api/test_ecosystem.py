"""Quantities, NDData, masked arrays and xarray in; astropy, xarray and ArviZ out.

Each fit is compared with the fit of plain numbers that were converted by hand.
"""

import importlib
import sys
from dataclasses import replace
from functools import cache, partial

import flares
import lensed
import numpy as np
import pytest
from astropy import nddata
from astropy import units as un
from astropy.io import fits
from astropy.table import MaskedColumn, QTable
from astropy.utils.masked import Masked
from astropy.wcs import WCS
from scenes import blobs, gaussian_psf, observe

import retrodict as rd

xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.filterwarnings("ignore::retrodict.ConvergenceWarning")

PSF = gaussian_psf(3, 9)
DATA = observe(blobs((16, 20)), PSF)
SIGMA = np.broadcast_to(np.linspace(0.9, 1.2, 20), DATA.shape)
GAPS = np.arange(DATA.size).reshape(DATA.shape) % 37 == 5
WRECKED = np.where(GAPS, 1e3, DATA)
X = np.linspace(0, 3, 40)
NOISE = 0.01 * np.random.default_rng(2).standard_normal(192)
DECAY, LINE = 2 * np.exp(-X) + NOISE[:40], np.exp(-50 * (X - 1) ** 2) + NOISE[:40]
SHORT = {"chains": 2, "draws": 20}
wiener = partial(rd.deconvolve, method="wiener", outliers=False)


def assert_alike(result, plain, tolerance=1e-3):
    """Inputs that are rounded differently agree only as closely as the solver stops."""
    scale = tolerance * abs(plain.estimate).max()
    np.testing.assert_allclose(result.estimate, plain.estimate, atol=scale, rtol=0)


def sky_wcs(arcsec=(0.5, 0.5)):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval = ["RA---TAN", "DEC--TAN"], [150, 20]
    wcs.wcs.cd = np.array([[-0.6, 0.8], [0.8, 0.6]]) * arcsec / 3600
    return wcs


@cache
def plain_fit():
    return wiener(DATA, PSF, sigma=SIGMA, mask=GAPS)


@pytest.mark.parametrize(
    "data",
    [
        np.ma.array(WRECKED * un.Jy, mask=GAPS),
        Masked(WRECKED * un.Jy, GAPS),
        nddata.NDData(WRECKED, mask=GAPS, unit="Jy"),
        xr.DataArray(np.where(GAPS, np.nan, DATA), attrs={"units": "Jy"}),
    ],
    ids=type,
)
def test_masks_and_units_are_honoured_in_every_container(data):
    post = wiener(data, PSF * un.adu, sigma=1000 * SIGMA * un.mJy)
    assert_alike(post, plain_fit())
    assert (post.estimate_unit, post.missing) == (un.Jy, GAPS.sum())


@pytest.mark.parametrize(
    "uncertainty",
    [
        nddata.StdDevUncertainty(1000 * SIGMA, unit="mJy"),
        nddata.VarianceUncertainty(SIGMA**2),
        nddata.InverseVariance(SIGMA**-2),
    ],
    ids=type,
)
def test_each_kind_of_uncertainty_is_the_sigma(uncertainty):
    data = nddata.CCDData(WRECKED, unit="Jy", mask=GAPS, uncertainty=uncertainty)
    assert_alike(wiener(data, PSF), plain_fit())
    np.testing.assert_allclose(rd.GaussianNoise(data).sigma, SIGMA * ~GAPS)


def test_a_ccd_keeps_its_coordinates_header_and_unit(tmp_path):
    wcs, meta = sky_wcs((0.5, 0.25)), {"OBJECT": "M 31", "history": ["a", "b"], "CD1_1": 9.0}
    ccd = nddata.CCDData(DATA, unit="electron", wcs=wcs, meta=meta)
    post = wiener(ccd, 1 * un.arcsec, exposure=2 * un.min)
    assert_alike(post, wiener(DATA, (4.0, 2.0), exposure=2))
    post.save(tmp_path / "out.fits", samples=0)
    for one in post.to_nddata(), nddata.CCDData.read(tmp_path / "out.fits"):
        assert (one.unit, one.meta["OBJECT"]) == (un.electron / un.min, "M 31")
        place = one.wcs.pixel_to_world(3, 5)
        assert place.separation(wcs.pixel_to_world(3, 5)).arcsec < 1e-6
    np.testing.assert_array_equal(post.to_nddata().uncertainty.array, post.std())


def test_exposures_and_a_files_own_unit_are_converted(tmp_path):
    post = wiener([DATA * un.Jy, 1000 * DATA * un.mJy], PSF, sigma=[1, 2000 * un.mJy])
    assert_alike(post, wiener([DATA, DATA], PSF, sigma=[1, 2]))
    fits.writeto(tmp_path / "data.fits", DATA, fits.Header({"BUNIT": "Jy"}))
    post = wiener(rd.read_image(tmp_path / "data.fits"), PSF, sigma=1e3 * SIGMA * un.mJy, mask=GAPS)
    assert_alike(post, plain_fit())
    assert post.estimate_unit == un.Jy


def test_lengths_of_a_microscope_are_converted():
    psf = rd.ConfocalPSF(1.2, 0.52 * un.um, 1.33, excitation=4880 * un.AA)
    assert (psf.wavelength, psf.excitation) == pytest.approx((520, 488))
    post = wiener(DATA, rd.MoffatPSF(0.6 * un.um), voxel=(300, 200) * un.nm)
    assert_alike(post, wiener(DATA, rd.MoffatPSF((2.0, 3.0))))
    assert_alike(wiener(DATA, (2, 3) * un.pix), wiener(DATA, (2.0, 3.0)))


def test_a_data_array_is_matched_by_name_and_gets_its_labels_back(tmp_path):
    coordinates = {
        "y": ("y", 200.0 * np.arange(16), {"units": "nm"}),
        "time": np.array(["2020-01-01", "2020-01-02"], "M8[ns]"),
        "x": ("x", 5 + 0.1 * np.arange(20), {"units": "um"}),
        "stain": ("time", ["DAPI", "<GFP>"]),
    }
    values = np.stack([DATA, 2 * DATA], 1)
    data = xr.DataArray(values, coordinates, ("y", "time", "x"), attrs={"units": "counts"})
    sigma = xr.DataArray([1.0, 2.0], dims="time")
    post = wiener(data, 0.4 * un.um, sigma=sigma, mask=(data > 200).T)
    plain = wiener(values, (2.0, 4.0), sigma=[1, 2], mask=values > 200, channel_axis=1)
    assert_alike(post, plain)
    post.save(tmp_path / "out.fits", samples=0)
    out = rd.load(tmp_path / "out.fits").to_xarray()
    assert (out.error.dims, out.error.units, out.x.units) == (data.dims, "counts", "um")
    xr.testing.assert_identical(out.stain, data.stain)
    np.testing.assert_array_equal(out.estimate, post.estimate)
    assert post.measure((out.estimate > 50).T) == post.measure(post.estimate > 50)


def test_an_oversampled_estimate_has_finer_coordinates():
    curve = xr.DataArray(
        DATA[5], {"time": ("time", 5 + 0.1 * np.arange(20), {"units": "s"})}, "time"
    )
    post = wiener(curve, 300 * un.ms, sigma=1, oversample=2)
    assert post.choices["psf fwhm"] == pytest.approx(3)
    np.testing.assert_allclose(post.to_xarray().time, 4.975 + 0.05 * np.arange(40))


def test_a_lazy_data_array_stays_lazy():
    pytest.importorskip("dask")
    data = xr.DataArray(np.array([DATA] * 2), dims=("band", "v", "w"), attrs={"units": "K"})
    out = wiener(data.chunk(), 3.0, sigma=1e3 * un.mK, channel_axis="band").to_xarray()
    assert (out.estimate.chunks is not None, out.estimate.units) == (True, "K")
    assert_alike(out.isel(band=1), wiener(DATA, 3.0, sigma=1))


def test_a_decay_has_the_units_of_its_times_and_values():
    options = {"baseline": True, "method": "mem"}
    plain = rd.fit_decay(X, DECAY, sigma=0.01, rates=(0.1, 20), mask=X > 2.9, **options)
    y = MaskedColumn(DECAY, unit="V", mask=X > 2.9)
    rates = (100, 20_000) * un.Hz
    found = rd.fit_decay(X / 1e3 * un.s, y, sigma=10 * un.mV, rates=rates, unit="ms", **options)
    assert_alike(found, plain)
    (row,) = QTable(found.components)
    assert row["lifetime"].to_value("us") == pytest.approx(1000, rel=0.1)
    assert (row["rate_error"].unit, row["amplitude"].unit) == (un.ms**-1, un.V)
    assert found.measure(300 * un.Hz, 3 * un.kHz) == found.measure(0.3, 3)


def test_light_scattering_takes_its_time_unit_from_the_lags():
    hot = rd.Scattering(np.pi / 2 * un.rad, 0.6 * un.um, 30 * un.deg_C, 0.008 * un.poise)
    plain = rd.Scattering(90, 600, 303.15, 0.8, time_unit=1)
    lags = (X * 1e9).astype("m8[ns]")
    curves = xr.DataArray((DECAY**2)[:, None], {"lag": lags}, ("lag", "run"))
    options = {"baseline": True, "method": "mem", "sigma": 0.02}
    (found,) = rd.fit_decay(curves.lag, curves, scattering=hot, **options)
    radius = rd.fit_decay(X, DECAY**2, scattering=plain, **options).components["radius"]
    np.testing.assert_allclose(found.components["radius"].to("nm").value, radius, rtol=0.02)


def test_a_lines_flux_is_an_area():
    y = nddata.NDData(LINE, nddata.VarianceUncertainty(np.full(40, 1e-4)), unit="W/nm")
    found = rd.fit_lines(X * un.nm, y, width=1 * un.AA, background=0 * un.W / un.m, **SHORT)
    (row,) = QTable(found.components)
    assert row["flux"].to_value("W") == pytest.approx(0.1 * (2 * np.pi) ** 0.5, rel=0.05)
    assert (row["position"].to_value("AA"), row["height"].unit) == (pytest.approx(10, 0.01), y.unit)
    assert (found.noise_scale, found.to_xarray().position.units) == (1, "nm")


def test_sources_in_a_ccd_have_fluxes_and_places_on_the_sky():
    ccd = nddata.CCDData(observe(np.pad([[500.0]], (4, 6)), PSF), unit="mJy", wcs=sky_wcs())
    found = rd.find_sources(ccd, 1.5 * un.arcsec, sigma=1e-3 * un.Jy, background=0, **SHORT)
    (row,) = QTable(found.components)
    assert row["flux"].to_value("Jy") == pytest.approx(0.5, rel=0.05)
    assert abs(row["dec"] - sky_wcs().pixel_to_world(4, 4).dec) < 0.05 * un.arcsec


def test_a_signals_unit_is_the_datas_over_the_responses():
    noise = rd.GaussianNoise([1, 2, 3] * un.V, covariance=1e6 * np.eye(3) * un.mV**2)
    post = rd.infer(np.eye(3) * un.ohm, noise, rd.GaussianPrior(1))
    np.testing.assert_allclose((post.estimate * post.estimate_unit).to_value("A"), [0.5, 1, 1.5])
    counts = rd.PoissonNoise([4, 5] * un.count, exposure=[2 * un.s, 500 * un.ms])
    assert (counts.unit, counts.exposure.tolist()) == (un.count / un.s, [2, 0.5])


@pytest.mark.parametrize("unit", [1 / un.arcmin, un.cycle / un.deg, un.one])
def test_baselines_are_converted_to_the_pixels_unit(unit):
    u, v, values, sigma = flares.observe(each=4)
    factor = {un.one: 206264.806, un.cycle / un.deg: 3600}.get(un.Unit(unit), 60)
    image = rd.image_visibilities(
        u * factor * unit, v * factor * unit, values * un.Jy, 1e3 * sigma * un.mJy, shape=12,
        pixel=4 * un.arcsec, centre=(0.05, 0) * un.arcmin, method="wiener",
    )  # fmt: skip
    assert_alike(
        image, flares.image(u, v, values, sigma, "wiener", shape=12, pixel=4, centre=(3, 0))
    )
    assert (image.estimate_unit, image.to_xarray().x.units) == (un.Jy, "arcsec")
    np.testing.assert_array_equal(image.circle(0, 0, 0.2 * un.arcmin), image.circle(0, 0, 12))


def test_collimators_are_converted():
    counts, grids, _ = flares.modulated()
    own = {"pitch": grids.pitch / 60 * un.arcmin, "angle": np.degrees(grids.angle) * un.deg}
    given = replace(grids, **own, exposure=grids.exposure * un.s)
    options = {"shape": 12, "method": "wiener"}
    image = rd.image_counts(counts * un.count, given, pixel=4 * un.arcsec, **options)
    assert_alike(image, rd.image_counts(counts, grids, pixel=4, **options))
    assert image.estimate_unit == un.count / un.s


def test_galaxies_are_converted():
    place, e = lensed.galaxies(150)
    options = {"shape": 8, "method": "mem"}
    plain = rd.mass_map(place.real, place.imag, e.real, e.imag, 0.1, pixel=1, width=1, **options)
    found = rd.mass_map(
        place.real * un.arcmin, 60 * place.imag * un.arcsec, e.real, e.imag, 10 * un.percent,
        pixel=60 * un.arcsec, width=un.deg / 60 * 1, **options,
    )  # fmt: skip
    assert_alike(found, plain)
    assert found.aperture_mass((1, 0), 90 * un.arcsec) == found.aperture_mass((1, 0), 1.5)


def test_the_microwave_sky_is_converted():
    maps = 100 * np.cos(np.arange(8) * np.pi / 4) + 100 * NOISE[:128].reshape(2, 8, 8)
    options = {"periodic": True, "components": ["cmb"], "method": "wiener", "point_sources": None}
    plain = rd.separate(maps, frequencies=[90, 150], fwhm=30, depth=60, pixel=60, **options)
    given = {"frequencies": [9e4, 15e4] * un.MHz, "fwhm": 0.5 * un.deg, "depth": 1 * un.uK * un.deg}
    cube = nddata.NDData(maps / 1000, unit="mK", wcs=sky_wcs((3600, 3600)).sub([1, 2, 0]))
    for one in cube, [nddata.CCDData(m, unit="uK", wcs=sky_wcs((3600, 3600))) for m in maps]:
        assert_alike(rd.separate(one, **given, **options)["cmb"], plain["cmb"])

    power = np.full(9, 1e-5)
    post = rd.filter_sky(NOISE * un.K, 1e6 * power * un.mK**2, fwhm=5 * un.deg, sigma=10 * un.mK)
    assert_alike(post, rd.filter_sky(NOISE, power, fwhm=300, sigma=0.01))
    assert post.estimate_unit == un.K


def labelled(start=0):
    x = ("x", start + np.arange(20), {"units": "arcsec"})
    return xr.DataArray(DATA, {"x": x}, ("y", "x"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wiener(DATA * un.Jy, PSF, sigma=1 * un.K), "sigma must be in Jy.* from K"),
        (lambda: wiener(DATA, PSF, background=1 * un.Jy), "in Jy, but the data have no unit"),
        (lambda: wiener(DATA * un.adu, PSF, gain=2 * un.electron / un.adu), "adu / electron"),
        (lambda: wiener(DATA, 2 * un.arcsec), "size of the data's pixels is not known"),
        (lambda: wiener(DATA, 2 * un.arcsec, voxel=0.1), "FWHM must be in um"),
        (lambda: wiener(nddata.NDData(DATA, nddata.UnknownUncertainty(SIGMA)), PSF), "give sigma"),
        (lambda: wiener(labelled(), PSF, sigma=labelled(1)), "data's coordinates"),
        (lambda: wiener(labelled(), labelled()[:5, :10:2]), "2 times the size"),
        (lambda: wiener(labelled(), PSF, channel_axis="t"), "no dimension named 't'"),
        (lambda: rd.fit_decay(X, DECAY, rates=(1, 9) * un.Hz), "data have no unit"),
        (lambda: rd.image_visibilities(X * un.m, X * un.m, DECAY, pixel=1 * un.mas), "from m"),
        (lambda: rd.separate([NOISE * un.mK] * 2, unit="K"), "carry their units"),
        (lambda: rd.Entropy([1 * un.Jy]), "model must be plain numbers"),
        (lambda: plain_fit().measure(GAPS * un.s), "aperture must be plain numbers"),
    ],
)
def test_what_cannot_be_converted_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_arviz_gets_the_chains_even_from_a_file(tmp_path):
    arviz = pytest.importorskip("arviz")
    found = rd.fit_decay(X, DECAY, sigma=0.01, baseline=True, mean_atoms=2, draws=300)
    found.save(tmp_path / "found.fits")
    tree = rd.load(tmp_path / "found.fits").to_arviz()
    assert set(tree.posterior.data_vars) == {"atoms", "total", "mean_amplitude"}
    assert dict(tree.posterior.sizes) == {"chain": 4, "draw": 300}
    assert tree.posterior["total"].mean() == pytest.approx(found.estimate.sum(), rel=0.01)
    assert 2 * tree.sample_stats["misfit"].mean() == pytest.approx(found.chi2 + 3, abs=3)
    assert 1 / 1.5 < arviz.ess(tree, method="mean")["atoms"] / found.effective_samples < 3
    rates = tree["components"]["rate"]
    assert rates.dims == ("chain", "draw", "component")
    np.testing.assert_allclose(rates.median(("chain", "draw")), found.components["rate"])
    # A lone atom is its own component, so each chain's total can be found among its draws.
    for chain, amplitudes in enumerate(tree["components"]["amplitude"].values[..., 0]):
        assert np.isin(amplitudes, tree.posterior["total"][chain]).mean() > 0.1
    signal = plain_fit().to_arviz(3).posterior["signal"]
    np.testing.assert_array_equal(signal[0], plain_fit().samples(3))


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setattr("retrodict.extras.find_spec", lambda name: None)
    monkeypatch.delitem(sys.modules, "retrodict.widget", raising=False)
    widget = partial(importlib.import_module, "retrodict.widget")
    calls = {"arviz": plain_fit().to_arviz, "xarray": plain_fit().to_xarray, "napari": widget}
    for extra, call in calls.items():
        with pytest.raises(ValueError, match=rf"retrodict\[{extra}\]"):
            call()
