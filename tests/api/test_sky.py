"""A separation as the user gets it."""

import json
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

import retrodict as rd

hp = pytest.importorskip("healpy")

FOUR = rd.Instrument((30, 100, 143, 353), (60,) * 4, (30,) * 4, (True, False, True, True))
NAMES = ("cmb", "dust", "synchrotron")
QUICK = {"method": "wiener", "fit_indices": False, "point_sources": None, "derivatives": False}
QUICK |= {"components": NAMES, "indices": {"dust": {"index": 1.54, "temperature": 20}}}
QUICK["indices"]["synchrotron"] = -3


@pytest.fixture(scope="module")
def sim():
    return rd.simulate_sky(8, instrument=FOUR, components=NAMES, polarised=True, varying=False)


@pytest.fixture(scope="module")
def sky(sim):
    """From NESTED maps in millikelvin."""
    maps = sim.maps[..., hp.nest2ring(8, np.arange(768))] / 1000
    return rd.separate(maps, **sim.options | QUICK, nest=True, unit="mK")


def test_the_maps_are_the_truth_in_microkelvin_and_in_the_inputs_order(sim, sky):
    assert sky.converged
    assert sky.nest
    for name in NAMES:
        truth = hp.reorder(sim.truth(name, sky.fwhm_out), r2n=True)
        misses = (sky[name].estimate - truth).std(axis=1)
        assert (misses < [0.02, 0.6, 0.6] * truth.std(axis=1)).all()
    assert sky.residual(1).shape == (768,)
    noise = 30 / hp.nside2resol(8, arcmin=True)
    np.testing.assert_allclose(sky.residual(2)[1:].std(), 2**0.5 * noise, rtol=0.3)
    assert np.isnan(sky.polarised_misfits).tolist() == [False, True, False, False]
    assert json.loads(json.dumps(sky.to_dict(), allow_nan=False))["converged"]


def test_masked_pixels_are_not_taken_as_zeros(sim):
    mask = np.arange(768) % 29 == 0
    sky, zeroed = (
        rd.separate(np.where(mask, value, sim.maps[:, 0]), **sim.options | QUICK)
        for value in (hp.UNSEEN, 0)
    )
    truth = sim.truth("dust", sky.fwhm_out)[0]
    misses = [(one["dust"].estimate - truth)[~mask].std() for one in (sky, zeroed)]
    assert misses[0] < 0.6 * misses[1]
    assert sky.to_dict()["missing"] == mask.sum()
    np.testing.assert_array_equal(np.isnan(sky.residual(0)), mask)


def test_pure_e_modes_give_no_b_modes(sim):
    alm = hp.map2alm(100 * sim.truth("cmb"), 16)
    alm[2] = 0
    maps = [hp.alm2map(alm, 8)] * 3
    options = {"frequencies": [70, 100, 143], "fwhm": 0, "fwhm_out": 0, "pixel_window": False}
    cmb = rd.separate(maps, **options, depth=1, components=["cmb"], point_sources=None)["cmb"]
    expected = hp.alm2map(alm[1], 8)
    assert (cmb.e - expected).std() < 0.02 * expected.std()
    assert cmb.b.std() < 0.02 * expected.std()
    assert cmb.spectrum("BB").power.max() < 1e-3 * cmb.spectrum("EE").power.max()


def test_a_sum_has_the_error_of_its_samples(sky):
    cmb, aperture = sky["cmb"], np.arange(768) < 16
    value, error = cmb.measure(aperture)
    assert value == pytest.approx(cmb.estimate[0, :16].sum())
    assert error == pytest.approx(cmb.samples(60)[:, 0, :16].sum(axis=1).std(), rel=0.35)
    assert cmb.std()[0, 0] < error < 16 * cmb.std()[0, 0]
    with pytest.raises(ValueError, match="aperture has shape"):
        cmb.measure(np.ones(5))
    with pytest.raises(KeyError, match="only cmb, dust"):
        sky["sz"]


def test_a_saved_sky_loads_and_healpy_opens_it(sky, tmp_path):
    sky.save(path := tmp_path / "sky.fits", samples=2)
    loaded, cmb = rd.load(path), sky["cmb"]
    assert loaded.to_dict() == sky.to_dict()
    assert loaded.summary() == sky.summary()
    for find in (
        lambda s: s["dust"].estimate,
        lambda s: s["dust"].std(),
        lambda s: s["cmb"].b,
        lambda s: s["cmb"].samples(2),
        lambda s: s["dust"].spectrum("EE", "cmb").power,
        lambda s: s["dust"].spectrum().edges,
        lambda s: s.residual(-1),
    ):
        np.testing.assert_allclose(find(loaded), find(sky), rtol=1e-6)
    with pytest.raises(ValueError, match="only 2 samples"):
        loaded["cmb"].samples(3)
    np.testing.assert_array_equal(hp.read_map(path, (0, 1, 2)), hp.reorder(cmb.estimate, n2r=True))
    np.testing.assert_array_equal(
        hp.read_map(path, hdu="DUST_ERROR", nest=True), sky["dust"].std()[0]
    )
    assert rd.read_sky(path).fwhm == sky.fwhm_out
    with fits.open(path) as hdus:
        hdus.verify("exception")
        picture, world = hdus[0].data, WCS(hdus[0].header)
        for place in ((40.0, 31.0), (250.0, -57.0)):
            x, y = np.rint(world.world_to_pixel_values(*place)).astype(int)
            pixel = hp.ang2pix(8, *place, nest=True, lonlat=True)
            assert picture[y, x] == pytest.approx(cmb.estimate[0, pixel])


def test_a_sky_in_format_1_still_loads():
    sky = rd.load(Path(__file__).with_name("format-1-sky.fits"))
    # It was made from two channels that hold 100 cos(column pi / 4), and noise of 1.
    wave = 100 * np.cos(np.arange(8) * np.pi / 4)
    np.testing.assert_allclose(sky["cmb"].estimate, np.tile(wave, (8, 1)), atol=2.5)
    assert sky.frequencies.tolist() == [90, 150]
    assert sky["cmb"].samples(1).shape == (1, 8, 8)
    assert "8 x 8 pixels of 60 arcmin" in sky.summary()
