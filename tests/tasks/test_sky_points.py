"""Point sources, and the simulated sky."""

import numpy as np
import pytest
from astropy import units

import retrodict as rd
from retrodict.tasks.sky.pixels import Flat, Healpix

hp = pytest.importorskip("healpy")

FIVE = rd.Instrument((30, 70, 143, 353, 857), (33, 14, 8, 5, 5), (144, 137, 44, 196, 9e4))
PATCH = {"shape": (60, 75), "pixel": 8, "periodic": True, "lmax": 900, "instrument": FIVE}
SMOOTH = {"components": ("cmb", "dust", "synchrotron"), "varying": False}
QUICK = {"method": "wiener", "components": SMOOTH["components"], "fit_indices": False}


def test_points_on_the_sphere_are_legendre_series(rng):
    beam, position = hp.gauss_beam(0.3, 16), np.array([[0.7, 4.0]])
    cosines = hp.ang2vec(*position[0]) @ np.array(hp.pix2vec(8, np.arange(768)))
    expected = np.polynomial.legendre.legval(cosines, beam * (2 * np.arange(17) + 1) / (4 * np.pi))
    np.testing.assert_allclose(Healpix(8).scatter(np.ones(1), beam, position), expected, atol=1e-4)
    for pixels in (Healpix(8), Flat((9, 12), 600, (9, 12))):
        seen = pixels.scatter(np.ones(1), beam, position)
        image = rng.normal(size=seen.shape)
        sampled = pixels.sample(image, beam, position)
        assert sampled[0] == pytest.approx(np.sum(seen * image) * pixels.side**2, rel=1e-4)


def test_a_source_made_by_hand_is_measured_in_janskys_and_leaves_the_cmb_whole():
    # Only a wide beam is well sampled by these pixels.
    wide = rd.Instrument(FIVE.frequencies, (33,) * 5, FIVE.depth)
    sim = rd.simulate_sky(**PATCH | {"instrument": wide}, **SMOOTH)
    ghz, (y, x) = np.array(wide.frequencies), np.indices(PATCH["shape"])
    sigma, janskys = 33 / 2.3548, 20 * (ghz / 30) ** -0.6
    profile = np.exp(-((y - 20.3) ** 2 + (x - 50.6) ** 2) * 32 / sigma**2) / (2 * np.pi * sigma**2)
    to_cmb = units.thermodynamic_temperature(ghz * units.GHz, 2.7255 * units.K)
    peaks = (janskys * units.Jy / units.arcmin**2).to("Jy/sr").to_value("uK", to_cmb)
    options = sim.options | QUICK
    clean = rd.separate(sim.maps, **options)
    sky = rd.separate(sim.maps + peaks[:, None, None] * profile, **options)
    assert not len(clean.sources)
    (source,) = sky.sources
    assert (source["row"], source["column"]) == pytest.approx((20.3, 50.6), abs=0.05)
    assert source["is_radio"]
    np.testing.assert_allclose(source["flux"][:3], janskys[:3], rtol=0.05)
    assert (abs(source["flux"] - janskys) < 4 * source["flux_error"]).all()
    assert abs(sky["synchrotron"].estimate - clean["synchrotron"].estimate).max() < (
        0.02 * peaks[0] * profile.max()
    )
    errors = [abs(one["cmb"].estimate - sim.truth("cmb", one.fwhm_out)) for one in (sky, clean)]
    # The fitted flux's own error stays at the source's place.
    assert errors[0].max() < 0.1 * peaks[2] * profile.max()
    assert errors[0].mean() < 1.05 * errors[1].mean()


def test_radio_and_dusty_sources_are_found_on_the_sphere_and_masked():
    sim = rd.simulate_sky(32, instrument=FIVE, point_sources=8, **SMOOTH)
    sky = rd.separate(sim.maps, **sim.options | QUICK, point_sources="mask")
    true, found = (
        hp.ang2vec(np.array(one["longitude"]), np.array(one["latitude"]), lonlat=True)
        for one in (sim.sources, sky.sources)
    )
    nearest = np.argmax(found @ true.T, axis=1)
    assert len(set(nearest)) == len(nearest) >= 5
    assert np.linalg.norm(found - true[nearest], axis=1).max() < 0.3 * hp.nside2resol(32)
    assert sky.sources["is_radio"].tolist() == sim.sources["is_radio"][nearest].tolist()
    assert not sky.sources["is_radio"].all()
    assert sky.mask[hp.vec2pix(32, *found.T)].all()
    assert sky.mask.mean() < 0.05


def test_clusters_the_galaxy_and_holes_are_no_sources():
    sim = rd.simulate_sky(32, instrument=FIVE, seed=2)
    cluster = hp.smoothing(1e3 * (np.arange(12288) == 3000), np.radians(1), lmax=64, iter=0)
    x = np.array(FIVE.frequencies) / 56.79
    maps = sim.maps + np.outer(x / np.tanh(x / 2) - 4, cluster)
    maps[1, ::701] = np.nan
    assert not len(rd.separate(maps, **sim.options | QUICK).sources)


def test_the_simulated_sky_has_its_spectra_noise_and_polarised_channels():
    sim = rd.simulate_sky(16, components=["cmb"], polarised=True)
    powers = hp.anafast(sim.truth("cmb"), lmax=32)[:3, 2:] / sim.cmb_spectra[:, 2:]
    np.testing.assert_allclose(powers[:, 8:].mean(axis=1), 1, atol=0.15)
    assert np.isnan(sim.maps[:, 1, 0]).nonzero()[0].tolist() == [4, 8, 9]
    # The paper's table gives 143 GHz 2.0e-6 of the CMB's temperature in a beam of 8 arcmin.
    noise = (sim.maps[5] - sim.truth("cmb", 8)).std(axis=1) * hp.nside2resol(16, arcmin=True) / 8
    np.testing.assert_allclose(noise / 2.7255, 2.0 * np.sqrt([1, 2, 2]), rtol=0.05)
