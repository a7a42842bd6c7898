"""Coordinates, regions, files and reports, on a Gaussian posterior that is known exactly."""

import json
import warnings
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from astropy import units
from astropy.io import fits
from astropy.wcs import WCS
from matplotlib.figure import Figure

import retrodict as rd

SUN = rd.Pointing(
    "arcsec", "sun", (-910, 250), "2013-10-28 01:56:52", "2013-10-28T02:00:52", "earth",
    "photon cm-2 s-1", (6, 12), telescope="RHESSI",
)  # fmt: skip
SKY = rd.Pointing("uas", "fk5", (187.7, 60.0), "2017-04-11", flux_unit="Jy", target="Mü $x^$")
# Four rows of five pixels of 2, about (3, -1). The brightest is in row 3 and column 1.
X, Y = np.array([-1.0, 1, 3, 5, 7]), np.array([-4.0, -2, 0, 2])
GROUPS = np.repeat(["détecteur 10", "détecteur 9", r"$\x$"], [20, 16, 4])
LEFT_OUT = np.array(["outlier", *[""] * 19, "flagged", *[""] * 15, *["flagged"] * 4])


@pytest.fixture(scope="module")
def exact():
    """An image without a pointing, and its covariance."""
    rng, used = np.random.default_rng(0), LEFT_OUT == ""
    u, v = rng.uniform(-0.25, 0.25, (2, 40))
    waves = np.exp(2j * np.pi * (u[:, None, None] * X + v[:, None, None] * Y[:, None]))
    waves, truth = waves.reshape(40, 20), 1 + 9.0 * (np.arange(20) == 16)
    data = waves @ truth + 0.3 * rng.standard_normal((40, 2)) @ [1, 1j]
    matrix, both = (np.r_[part.real, part.imag] for part in (waves[used], data[used]))
    post = rd.infer(matrix, rd.GaussianNoise(both, 0.3), rd.GaussianPrior(25.0), shape=(4, 5))
    fit = waves @ post.estimate.ravel()
    own = {field.name: getattr(post, field.name) for field in fields(post)} | {
        "data": data,
        "residuals": np.where(used, (data - fit) / 0.3, np.nan),
        "outliers": LEFT_OUT == "outlier",
        "metadata": rd.Pointing().metadata((4, 5), 2, (3, -1)),
    }
    image = rd.SourceImage(
        **own, pixel=2.0, centre=(3.0, -1.0), fit=fit, errors=np.full(40, 0.3), places=np.c_[u, v],
        back_projection=(data @ waves.conj()).real.reshape(4, 5), groups=GROUPS.copy(),
        left_out=LEFT_OUT.copy(), scales={"détecteur 10": 1.0, "détecteur 9": 2.5},
    )  # fmt: skip
    return image, np.linalg.inv(matrix.T @ matrix / 0.3**2 + np.eye(20) / 25)


def pointed(exact, pointing):
    return replace(exact[0], metadata=pointing.metadata((4, 5), 2, (3, -1)))


@pytest.mark.parametrize(
    ("pointing", "place", "scale"),
    [
        (rd.Pointing(), (1, 2), 1),
        (rd.Pointing("µm", phase_centre=(10, 20)), (11, 22), 1),
        (SUN, (-909, 252), 3600),
        (rd.Pointing("arcmin", "sun", (-15, 4)), (-14, 6), 60),
    ],
)
def test_the_peak_has_one_place_in_the_result_and_in_its_file(
    exact, tmp_path, pointing, place, scale
):
    image = pointed(exact, pointing)
    image.save(tmp_path / "image.fits")
    assert image.peak == pytest.approx(place)
    assert image.to_dict()["unit"] == pointing.unit.replace("µ", "u")
    with warnings.catch_warnings(action="error"):
        wcs = WCS(fits.getheader(tmp_path / "image.fits"), fix=bool(pointing.date))
    world = (np.array(wcs.pixel_to_world_values(1, 3)) + 180) % 360 - 180
    np.testing.assert_allclose(world * scale, place, atol=1e-3)


def test_on_the_sky_east_is_on_the_left_to_a_fraction_of_a_microarcsecond(exact, tmp_path):
    image = pointed(exact, SKY)
    image.save(tmp_path / "image.fits")
    for name in "PRIMARY", "ERROR":
        header = fits.getheader(tmp_path / "image.fits", name)
        assert (header["CTYPE1"], header["BUNIT"]) == ("RA---SIN", "Jy/pixel")
        place = WCS(header).pixel_to_world(1, 3)
        # One to the west, where a degree of right ascension is half a degree.
        offsets = (np.array([place.ra.deg, place.dec.deg]) - (187.7, 60)) * 3.6e9
        np.testing.assert_allclose(offsets, [-2, 2], atol=0.01)
    assert place.frame.name == "fk5"
    assert image.to_dict()["peak"] == {"x": 1, "y": 2, "ra": place.ra.deg, "dec": place.dec.deg}
    assert image.wcs.pixel_to_world(1, 3) == place


def test_sunpy_opens_a_saved_result_as_one_map_without_warnings(exact, tmp_path):
    maps = pytest.importorskip("sunpy.map")
    from sunpy.coordinates import get_earth
    from sunpy.util.exceptions import SunpyWarning

    image = pointed(exact, SUN)
    image.save(tmp_path / "flare.fits")
    with warnings.catch_warnings(action="error", category=SunpyWarning):
        for one in maps.Map(tmp_path / "flare.fits"), image.to_map():
            np.testing.assert_array_equal(one.data, image.estimate)
            place = one.pixel_to_world(1 * units.pix, 3 * units.pix)
            assert (place.Tx.arcsec, place.Ty.arcsec) == pytest.approx((-909, 252), abs=1e-3)
            assert one.date.isot == "2013-10-28T01:56:52.000"
            assert one.unit == units.Unit("ph / (cm2 s pix)")
            assert one.wavelength.to_value("keV").tolist() == [6, 12]
            assert one.rsun_obs.value == pytest.approx(965.4, abs=0.1)
    earth = get_earth("2013-10-28T01:58:52")
    assert one.observer_coordinate.separation_3d(earth) < 200 * units.km
    assert pointed(exact, replace(SUN, telescope="")).to_map().wavelength == 9 * units.keV
    np.testing.assert_array_equal(image.to_map(image.std()).data, image.std())


def test_a_missing_sunpy_names_the_extra(exact, monkeypatch):
    monkeypatch.setattr("retrodict.extras.find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"retrodict\[solar\]"):
        pointed(exact, SUN).to_map()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit": "arcsec", "frame": "galactic"}, "frame must be"),
        ({"unit": "km", "frame": "sun"}, "unit of angle"),
        ({"unit": "mas", "frame": "icrs", "phase_centre": (12, 187)}, "declination"),
        ({"phase_centre": (1, np.nan)}, "2 finite numbers"),
        ({"date": "20/02/2002"}, "no date"),
        ({"unit": "arcsec", "frame": "sun", "observer": "earth"}, "needs a date"),
        ({"observer": (0, 5, 1.5e11)}, "distance in au"),
    ],
)
def test_a_senseless_pointing_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        rd.Pointing(**options)


def test_fluxes_and_centroids_have_the_scatter_of_the_posterior(exact, tmp_path):
    image, covariance = pointed(exact, SUN), exact[1]
    circle = image.circle(-909, 252, 2)
    assert np.argwhere(circle).tolist() == [[2, 1], [3, 0], [3, 1], [3, 2]]
    assert np.argwhere(image.box((-903, -906), (245, 247))).tolist() == [[0, 3], [0, 4]]
    assert image.flux == pytest.approx((image.estimate.sum(), np.sqrt(covariance.sum())))

    draws = np.random.default_rng(0).multivariate_normal(image.estimate.ravel(), covariance, 20000)
    parts = draws.reshape(-1, 4, 5) * circle
    flux = parts.sum(axis=(1, 2))
    x, y = parts.sum(axis=1) @ X / flux - 910, parts.sum(axis=2) @ Y / flux + 250
    image.save(tmp_path / "image.fits", samples=500)
    for result, tolerance in (image, 0.02), (rd.load(tmp_path / "image.fits"), 0.12):
        found = result.region(circle)
        means, errors = [found.flux, found.x, found.y], [found.flux_error, found.x_error]
        np.testing.assert_allclose(means, np.mean([flux, x, y], axis=1), atol=0.003)
        np.testing.assert_allclose([*errors, found.y_error], np.std([flux, x, y], 1), tolerance)

    assert np.isnan(image.region(-1.0 * circle).x)
    with pytest.raises(ValueError, match="holds no pixel: x runs from -911 to -903"):
        image.circle(0, 0, 5)


def test_the_summary_accounts_for_every_row(exact):
    image = exact[0]
    record = json.loads(json.dumps(image.to_dict(), allow_nan=False))
    assert record["left_out"] == {"flagged": 5, "outlier": 1}
    unused, nine, ten = record["groups"]
    assert (nine["name"], nine["rows"], nine["used"], nine["scale"]) == ("détecteur 9", 16, 15, 2.5)
    chi2 = np.sum(abs(image.data - image.fit)[21:36] ** 2) / 0.09
    assert nine["chi2_per_datum"] == pytest.approx(chi2 / 30)
    assert nine["chi2"] + ten["chi2"] == pytest.approx(image.chi2)
    assert (unused["left_out"], unused["chi2_per_datum"]) == ({"flagged": 4}, None)
    assert r"5 flagged (4 of $\x$, 1 of détecteur 9)" in image.summary()
    assert replace(image, detected=False).to_dict()["peak"] is None
    assert "peak" not in replace(image, detected=False).summary()


@pytest.mark.parametrize("pointing", [SUN, SKY])
def test_a_result_survives_its_file_even_without_samples(exact, tmp_path, pointing):
    image = pointed(exact, pointing)
    image = image.with_regions((*image.peak, 3))
    image.save(tmp_path / "image.fits", samples=0)
    loaded = rd.load(tmp_path / "image.fits")
    assert loaded.to_dict() == image.to_dict()
    assert loaded.scales == image.scales
    for field in fields(image):
        if isinstance(values := getattr(image, field.name), np.ndarray):
            np.testing.assert_array_equal(getattr(loaded, field.name), values, strict=True)
    np.testing.assert_array_equal(loaded.std(), image.std())


def test_a_file_of_format_1_still_loads(exact):
    old = rd.load(Path(__file__).with_name("format-1-image.fits"))
    assert old.peak == (-909, 252)
    assert old.flux == pytest.approx(exact[0].flux)
    assert old.left_out.tolist() == LEFT_OUT.tolist()
    assert old.samples(2).shape == (2, 4, 5)


def test_the_report_is_in_world_coordinates_and_takes_names_as_text(exact):
    image = replace(pointed(exact, SUN), groups=np.char.add(GROUPS, r" $\y$"))
    figure = image.with_regions((-909, 252, 3)).plot(r"$\z$", Figure())
    figure.draw_without_rendering()
    (axes,) = (axes for axes in figure.axes if axes.get_title().startswith("Image"))
    assert (*axes.get_xlim(), *axes.get_ylim()) == (-912, -902, 245, 253)
    assert axes.get_xlabel() == "Solar x (arcsec)"
    assert [patch.radius for patch in axes.patches] == pytest.approx([965.4, 3], abs=0.1)
    (coverage,) = (axes for axes in figure.axes if axes.get_title() == "Coverage")
    counts = {line.get_label(): len(line.get_xdata()) for line in coverage.lines}
    assert counts == {"used (34)": 68, "flagged (5)": 10, "outlier (1)": 2}
