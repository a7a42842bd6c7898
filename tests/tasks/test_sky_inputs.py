"""Units, bands, beams and pixels, and what the separation is given."""

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.modeling.models import BlackBody

import retrodict as rd
from retrodict.tasks.sky import separation
from retrodict.tasks.sky.emission import Band
from retrodict.tasks.sky.instrument import band_of
from retrodict.tasks.sky.pixels import Flat, Healpix
from retrodict.tasks.sky.units import in_microkelvin

hp = pytest.importorskip("healpy")

GHZ = [30, 100, 100, 353]
USUAL = {"frequencies": GHZ, "fwhm": 600, "point_sources": None}


class StoppedError(Exception):
    pass


@pytest.fixture
def given(monkeypatch):
    """The channels and settings that a call would separate."""

    def stop(*arguments):
        raise StoppedError(*arguments)

    def call(maps, **options):
        with pytest.raises(StoppedError) as stopped:
            rd.separate(maps, **USUAL | options)
        return stopped.value.args

    monkeypatch.setattr(separation, "separate", stop)
    return call


@pytest.fixture
def maps(rng):
    return rng.normal(size=(4, 768))


def megajanskys(ghz):
    """Of a microkelvin of CMB, by astropy."""
    warm, cold = (BlackBody((2.7255 + d) * units.K)(ghz * units.GHz) for d in (1e-5, -1e-5))
    return (warm - cold).to_value("MJy/sr") / 20


def rayleigh_jeans(ghz):
    to_kelvin = units.brightness_temperature(ghz * units.GHz)
    return (megajanskys(ghz) * units.Unit("MJy/sr")).to_value("uK", to_kelvin)


def test_one_sky_in_any_units_is_one_sky_and_unseen_is_not_scaled(given, maps):
    factors = [1e-6, 1e-3 * rayleigh_jeans(100), 1e-3, megajanskys(353)]
    other = (maps * np.c_[factors]).astype(">f4")
    other[0, 7], other[3, 9], other[2, 11] = hp.UNSEEN, np.nan, 1e-3 * hp.UNSEEN
    before = other.copy()
    channels, _ = given(other, unit=["K_CMB", "mK_RJ", "mK, thermodynamic", "MJy/sr"])
    assert np.flatnonzero(channels.mask).tolist() == [7, 9, 11]
    used = ~channels.mask
    np.testing.assert_allclose(np.array(channels.maps)[:, used], maps[:, used], rtol=1e-5)
    assert channels.maps[0].dtype == np.float32
    np.testing.assert_array_equal(other, before)


def test_a_wide_band_sees_each_unit_as_an_integral_says():
    ghz = np.geomspace(440, 650, 300)
    transmission = np.exp(-(((ghz - 545) / 70) ** 4))
    band, cmb = band_of((ghz[::-1], transmission[::-1])), megajanskys(ghz)
    response = np.trapezoid(transmission * cmb, ghz)
    for unit, intensity in (("MJy/sr", 545 / ghz), ("µK_RJ", cmb / rayleigh_jeans(ghz))):
        expected = np.trapezoid(transmission * intensity, ghz) / response
        assert in_microkelvin(unit, band, 545) == pytest.approx(expected, rel=1e-5)
        assert in_microkelvin(unit, Band.at(545), 545) != pytest.approx(expected, rel=0.05)


def test_nested_maps_and_masks_are_put_in_rings_and_plain_ones_are_not_copied(given, maps):
    keep = (np.arange(768) > 100).astype(int)
    channels, _ = given(hp.reorder(maps, r2n=True), nest=True, keep=hp.reorder(keep, r2n=True))
    np.testing.assert_array_equal(channels.mask, keep == 0)
    np.testing.assert_array_equal(np.array(channels.maps)[:, 101:], maps[:, 101:])
    mixed = [rd.SkyMap(hp.reorder(one, r2n=True), nest=True) for one in maps[:2]]
    mixed += [rd.SkyMap(one, nest=False) for one in maps[2:]]
    np.testing.assert_array_equal(given(mixed)[0].maps, maps)
    assert np.shares_memory(given(maps)[0].maps[2], maps)


def test_noise_as_a_depth_a_spectrum_a_map_or_nothing(given, maps):
    power = np.radians(1) ** 2
    pattern = np.linspace(0.5, 1.5, 768)
    channels, _ = given(
        maps,
        unit=["uK", "uK", "mK", "uK"],
        depth=[60, None, None, None],
        noise=[None, np.full(40, power), None, None],
        variance=[None, None, 1e-6 * power / hp.nside2pixarea(8) * pattern, None],
    )
    np.testing.assert_allclose(channels.noise[:3], power)
    assert np.isnan(channels.noise[3]).all()
    np.testing.assert_allclose(channels.unevenness[2], pattern)


def test_beams_are_healpys_and_no_default_goes_where_they_have_vanished(given, maps):
    table = hp.gauss_beam(np.radians(40), 30)
    channels, settings = given(maps, fwhm=2400, beams=[table, *[None] * 3], pixel_window=False)
    lmax = channels.harmonics.lmax
    assert table[lmax] > 0.01 > table[lmax + 1]
    np.testing.assert_allclose([*channels.beams, settings.beam], [table[: lmax + 1]] * 5, 1e-6)
    windowed, settings = given(maps, fwhm=2400)
    window = Healpix(8).window(lmax)
    np.testing.assert_allclose([windowed.beams[0], settings.beam], [channels.beams[0] * window] * 2)


def test_pixel_windows_are_what_averaging_does_to_white_noise(rng):
    fine = hp.almxfl(hp.map2alm(rng.normal(size=49152), 16, iter=0), np.ones(17))
    coarse = hp.map2alm(hp.ud_grade(hp.alm2map(fine, 64), 8), 16)
    ratios = hp.alm2cl(coarse, fine) / hp.alm2cl(fine)
    np.testing.assert_allclose(Healpix(8).window(16), ratios, atol=0.015)
    # A wave along an axis, at the Nyquist frequency, keeps 2 / pi; other directions a little more.
    assert 2 / np.pi < Flat((8, 8), 108, (8, 8)).window(100)[100] < 0.655


def test_pixel_windows_match_the_published_ones(real_images):
    for nside in (64, 256):
        table = fits.getdata(real_images.parent / f"sky/pixel_window_n{nside:04}.fits")
        for spin, name in ((0, "TEMPERATURE"), (2, "POLARIZATION")):
            window = Healpix(nside).window(3 * nside, spin)
            np.testing.assert_allclose(window[2:], table[name][2 : 3 * nside + 1], rtol=5e-4)


def test_an_open_patch_gets_a_masked_margin(given, rng):
    patches = rng.normal(size=(4, 15, 22))
    channels, _ = given(patches, pixel=300)
    assert not channels.mask[:15, :22].any()
    assert channels.mask.sum() == channels.mask.size - 15 * 22 > 100
    np.testing.assert_array_equal(channels.maps[1][:15, :22], patches[1])
    assert given(patches, pixel=300, periodic=True)[0].mask is None


def test_own_spectra_tell_apart_channels_of_one_frequency(given, maps):
    own = {"co": [0, 1, 3, 0], "flat": rd.Foreground(np.ones_like, unit="uK_RJ")}
    indices = {"dust": {"temperature": 17}}
    channels, settings = given(maps, components=["cmb", "dust", own], indices=indices)
    co, flat = (settings.components[name].through(channels.bands) for name in own)
    assert co.tolist() == [0, 1, 3, 0]
    np.testing.assert_allclose(flat, 1 / rayleigh_jeans(np.array(GHZ)), rtol=1e-5)
    assert settings.components["dust"].indices["temperature"] == 17


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"maps": [np.ones(768), np.ones(192)] * 2}, "nside 8 and nside 4"),
        ({"maps": np.ones((4, 700))}, "neither HEALPix"),
        ({"maps": np.ones((4, 20, 48))}, "`pixel` in arcminutes"),
        ({"maps": np.ones((4, 9, 9)), "pixel": 1}, "too small for its beams"),
        ({"maps": np.ones(768)}, "two or more channels"),
        ({"maps": np.full((4, 768), hp.UNSEEN)}, "no usable pixel"),
        ({"maps": np.ones((4, 108)), "nest": True}, "power of two"),
        ({"maps": [rd.SkyMap(np.ones(48), name="a")] * 4}, "a does not say if it is RING"),
        ({"maps": [rd.SkyMap(np.ones(48), nest=True, name="a")] * 4}, "not state its unit"),
        ({"maps": [rd.SkyMap(np.ones(48), nest=True)] * 4, "nest": False}, "says otherwise"),
        (
            {"maps": [rd.SkyMap(np.ones(48), frame=f) for f in ["galactic", "ecliptic"] * 2]},
            "frames",
        ),
        ({"unit": "Jy/beam"}, "'Jy/beam' is unknown"),
        ({"frequencies": None}, "frequency of map 1"),
        ({"frequencies": [30, 40]}, "4 maps, but `frequencies` has 2"),
        ({"frequencies": np.array(GHZ) * 1e9}, "in GHz"),
        ({"fwhm": None}, "beam of map 1"),
        ({"beams": [np.ones(9)] * 4, "lmax": 16}, "ends at l = 8"),
        ({"depth": [1, 0, 1, 1]}, "depth must be a positive"),
        ({"depth": 1, "noise": np.ones((4, 30))}, "give one"),
        ({"lmax": 24}, "2 to 23"),
        ({"mask": np.ones(48)}, "mask has shape"),
        ({"mask": np.ones(768)}, "No pixel"),
        ({"instrument": "planck"}, "instrument has 10"),
        ({"components": ["cmb", "ame"]}, "'ame' is unknown"),
        ({"components": {"co": [1, 2]}}, "each of 4 maps"),
        ({"indices": {"cmb": 1}}, "no 'index'"),
        ({"spectra": {"cmb": np.ones(5)}}, "from l = 0 to"),
        ({"method": "ilc"}, "'ilc' is unknown"),
        ({"point_sources": "fit"}, "'subtract', 'mask' or None"),
    ],
)
def test_bad_input_is_named(maps, change, cause):
    with pytest.raises(ValueError, match=cause):
        rd.separate(**{"maps": maps} | USUAL | change)
