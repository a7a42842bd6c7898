"""Cameras, saturation, correlated noise, and errors that no fit can meet."""

from dataclasses import replace

import numpy as np
import pytest
from scenes import blobs, blurred, disc, gaussian_psf, observe, rms
from scipy import ndimage
from skimage import data as pictures
from yardstick import images

import retrodict as rd
from retrodict.methods import METHODS
from retrodict.tasks.noise.camera import measure_camera
from retrodict.tasks.noise.colour import find_stopband
from retrodict.tasks.noise.saturation import find_full_scale
from retrodict.tasks.noise.whiten import whitened, whitening_taps

ONE = np.ones(())
pytestmark = pytest.mark.usefixtures("few_draws")

PSF = gaussian_psf()
PICTURE = pictures.camera()[64:192, 128:256].astype(float)
SMOOTHINGS = {"slight": [0.85, 0.15], "bilinear": [1, 1], "gaussian": gaussian_psf(2, 9, 1)}


def through_a_camera(scene, rng, psf=PSF):
    """Gain 2.5, offset 100, read noise 6."""
    photons = rng.poisson(blurred(scene, psf).clip(0))
    return np.rint(2.5 * photons + 100 + 6 * rng.standard_normal(scene.shape))


def correlated(shape, taps, rng):
    """Of unit variance."""
    noise = rng.standard_normal(shape)
    for axis in range(len(shape)):
        noise = ndimage.correlate1d(noise, taps / np.linalg.norm(taps), axis, mode="wrap")
    return noise


def colour_of(data, psf=PSF):
    return find_stopband(data, ONE, psf).colour()


@pytest.mark.parametrize("shape", [(20_000,), (160, 200), (12, 50, 60)])
def test_a_camera_with_an_unlit_part_is_measured(rng, shape):
    psf = gaussian_psf(4, 11, len(shape))
    scene = np.broadcast_to(np.linspace(-300, 600, shape[-1]).clip(0), shape)
    camera = measure_camera(through_a_camera(scene, rng, psf), psf)
    assert camera.gain == pytest.approx(2.5, rel=0.07)
    assert camera.offset == pytest.approx(100, abs=5)
    assert camera.read_noise == pytest.approx(6, rel=0.15)


@pytest.mark.parametrize(
    "given", [{"offset": 100}, {"read_noise": 6}, {"offset": 100, "read_noise": 6}, {"gain": 2.5}]
)
def test_what_is_known_of_a_camera_gives_the_rest(rng, given):
    scene = np.broadcast_to(np.geomspace(20, 500, 256), (256, 256))
    camera = measure_camera(through_a_camera(scene, rng), PSF, **given)
    assert camera.gain == pytest.approx(2.5, rel=0.04)
    if "gain" in given:  # the darkest part has 20 photons, which pass for offset
        assert camera.offset == pytest.approx(157, abs=8)
    else:
        assert camera.offset == pytest.approx(100, abs=5)
        assert camera.read_noise == pytest.approx(6, abs=1.2)


def test_camera_units_are_fitted_as_well_as_their_photons_and_left_as_they_are(rng):
    photons = rng.poisson(blurred(PICTURE, PSF))
    data = 2.5 * photons + 100 + 1.5 * rng.standard_normal(photons.shape)
    post, even = (rd.deconvolve(data, PSF, method="mem", noise=n) for n in ("auto", "gaussian"))
    ideal = rd.deconvolve(photons, PSF, method="mem").estimate
    assert (post.choices["noise"], even.choices["noise"]) == ("camera", "gaussian")
    assert post.choices["gain"] == pytest.approx(2.5, rel=0.08)
    assert "upper limits" in post.summary()
    assert post.estimate.mean() == pytest.approx(data.mean(), rel=0.003)
    errors = [rms((each.estimate - 100) / 2.5 - PICTURE) for each in (post, even)]
    assert errors[0] < min(1.05 * rms(ideal - PICTURE), errors[1])
    for part in (PICTURE < 40, PICTURE > 150):
        assert rms(post.residuals[part]) == pytest.approx(0.95, abs=0.1)


def test_a_dim_camera_image_loses_no_flux(rng):
    scene = blobs((96, 96), sky=3) / 3
    data = 4 * rng.poisson(blurred(scene, PSF)) + 100 + 2 * rng.standard_normal(scene.shape)
    post = rd.deconvolve(data, PSF, method="wiener", gain=4, offset=100, read_noise=2)
    assert np.mean(post.estimate - 100) / 4 == pytest.approx(np.mean(data - 100) / 4, rel=0.03)
    assert (post.noise_scale, post.outliers.sum()) == (1, 0)


@pytest.mark.parametrize("unit", [1e-12, 1e7])
def test_units_change_no_decision_about_the_noise(rng, unit):
    clean = blurred(PICTURE, PSF)
    data = np.minimum(clean + np.sqrt(clean) * correlated(clean.shape, [3, 1], rng) / 5, 215)
    plain, post = (rd.deconvolve(data * u, PSF, method="wiener") for u in (1, unit))
    assert post.choices["gain"] / unit == pytest.approx(plain.choices["gain"])
    assert plain.choices["gain"] == pytest.approx(0.04, rel=0.15)
    assert post.choices["saturated"] == plain.choices["saturated"] > 0
    assert post.choices["noise correlation"] == pytest.approx(0.3, abs=0.04)
    np.testing.assert_allclose(post.estimate / unit, plain.estimate, atol=0.1)


def test_a_gain_in_the_wrong_sense_is_remarked_on(rng):
    data = through_a_camera(PICTURE, rng)
    post = rd.deconvolve(data, PSF, method="wiener", gain=1 / 2.5, offset=100, read_noise=6)
    assert "inverse of a FITS header's GAIN" in post.summary()


def test_a_map_of_the_gain(rng):
    gain = np.where(np.arange(128) < 64, 1.0, 9.0) * np.ones((128, 1))
    data = gain * rng.poisson(blurred(PICTURE + 20, PSF))
    post = rd.deconvolve(
        data, PSF, method="wiener", gain=gain, exposure=gain, offset=0, read_noise=0
    )
    assert rms(post.residuals[:, :64]) == pytest.approx(rms(post.residuals[:, 64:]), rel=0.07)


@pytest.mark.parametrize("case", images.PICTURES + images.STAR_FIELDS + images.VOLUMES)
def test_plain_noise_shows_no_colour_no_saturation_and_only_its_own_gain(case):
    problem = images.problem(case)
    camera = measure_camera(problem.data, problem.psf)
    assert camera is None if problem.sigma else camera.gain == pytest.approx(1, rel=0.08)
    assert find_full_scale(problem.data) is None
    assert not problem.sigma or colour_of(problem.data, problem.psf) is None


@pytest.mark.parametrize("fwhm", [0.5, 1, 1.5, 2.5])
@pytest.mark.parametrize("kind", ["stars", "picture", "texture"])
def test_sharp_detail_is_neither_gain_nor_correlated_noise(rng, kind, fwhm):
    stars = np.zeros((128, 128))
    stars[tuple(rng.integers(0, 128, (2, 40)))] = np.geomspace(30, 1e5, 40)
    scene = {"stars": stars, "picture": PICTURE, "texture": 30 * rng.standard_normal(stars.shape)}
    psf = gaussian_psf(fwhm, 11)
    data = observe(scene[kind], psf)
    assert measure_camera(data, psf) is None
    assert colour_of(data, psf) is None


@pytest.mark.parametrize("is_counts", [False, True])
def test_a_saturated_star_is_recovered_from_its_wings(rng, is_counts):
    psf, scene = gaussian_psf(4, 21), blobs((64, 70), sky=20)
    scene[45, 50] += 1e5
    data = rng.poisson(blurred(scene, psf)) if is_counts else observe(scene, psf, 2)
    data, star = np.minimum(data, 2000), disc(scene.shape, (45, 50), 8)
    assert data[star].sum() < 0.8 * scene[star].sum()
    post = rd.deconvolve(data, psf, method="mem")
    assert post.choices["saturated"] == post.missing == np.sum(data == 2000)
    assert f"{post.missing} data are saturated at 2000" in post.summary()
    assert post.estimate[star].sum() == pytest.approx(scene[star].sum(), rel=0.04)


def test_the_level_of_saturation_can_be_given_or_denied():
    data = np.minimum(observe(blobs(), PSF), 70)
    levels = (None, 50, np.inf)
    counts = [rd.deconvolve(data, PSF, method="wiener", saturation=s).missing for s in levels]
    assert counts == [np.sum(data == 70), np.sum(data >= 50), 0]


def test_a_white_ground_is_fitted_and_reported():
    post = rd.deconvolve(np.minimum(observe(260 - blobs(sky=0), PSF), 255), PSF, method="wiener")
    assert post.missing == 0
    assert "give saturation" in post.summary()


def test_ties_at_the_top_are_not_saturation(rng):
    plateau = ndimage.uniform_filter(np.pad(np.full((12, 12), 81), 20), 3) * 1.0
    sparse = [rng.poisson(mean, (80, 80)) * 1.0 for mean in (0.01, 0.3, 5, 300) for _ in range(10)]
    assert all(find_full_scale(data) is None for data in (plateau, *sparse))


@pytest.mark.parametrize("shape", [(160, 160), (30, 40, 40)])
@pytest.mark.parametrize("kind", SMOOTHINGS)
def test_the_colour_of_noise_is_measured_under_a_scene(rng, shape, kind):
    taps, psf = SMOOTHINGS[kind] / np.linalg.norm(SMOOTHINGS[kind]), gaussian_psf(5, 17, len(shape))
    colour = colour_of(blurred(blobs(shape), psf) + correlated(shape, taps, rng), psf)
    np.testing.assert_allclose(colour.correlations, taps[1:] @ taps[:-1], atol=0.04)
    assert colour.rms == pytest.approx(1, rel=0.06)
    assert colour.level == pytest.approx(taps.sum() ** len(shape), rel=0.13)


@pytest.mark.parametrize("is_periodic", [False, True])
def test_whitened_noise_is_white_and_no_datum_is_lost(rng, is_periodic):
    noise = correlated((200, 200), [3, 1], rng)
    noise[50:60, 70:90] = noise[5, 5] = np.nan
    colour = colour_of(noise)
    white, sigma = whitened(
        noise, colour.level * ONE, whitening_taps(colour), is_periodic=is_periodic
    )
    np.testing.assert_array_equal(np.isnan(white / sigma), np.isnan(noise))
    z = white / sigma
    assert np.nanstd(z) == pytest.approx(1, abs=0.05)
    assert abs(np.nanmean(z[1:] * z[:-1])) + abs(np.nanmean(z[:, 1:] * z[:, :-1])) < 0.07


def test_noise_with_a_zero_in_its_spectrum_is_not_inverted_without_limit(rng):
    for taps in whitening_taps(colour_of(correlated((200, 200), [1, 2, 1], rng))):
        assert taps.sum() == pytest.approx(1)
        assert 4 < abs(np.fft.rfft(taps, 64)).max() < 10


@pytest.mark.parametrize("sigma", [None, 2.0])
def test_correlated_noise_is_not_taken_for_signal(rng, sigma):
    data = blurred(PICTURE, PSF) + 2 * correlated(PICTURE.shape, [2, 1], rng)
    data[40:44, 60:70] = np.nan
    post, naive = (
        rd.deconvolve(data, PSF, method="wiener", sigma=sigma, correlated=c) for c in (True, False)
    )
    assert post.choices["noise correlation"] == pytest.approx(0.4, abs=0.04)
    assert post.noise_scale * (sigma or 1) == pytest.approx(2, rel=0.05)
    assert post.to_dict()["residuals_look_like_noise"]
    np.testing.assert_array_equal(post.data, data)
    assert post.count == data.size - 40
    assert rms(post.estimate - PICTURE) < 0.85 * rms(naive.estimate - PICTURE)


def test_the_padding_of_a_mosaic_does_not_hide_the_colour(rng):
    data = np.pad(blurred(blobs((90, 90)), PSF) + correlated((90, 90), [2, 1], rng), 30)
    np.testing.assert_allclose(colour_of(data).correlations, 0.4, atol=0.06)


@pytest.mark.parametrize("height", [1e4, 1e30])
def test_hot_pixels_neither_fake_a_gain_nor_spoil_one(rng, height):
    hot = rng.random(PICTURE.shape) < 5e-4
    for data, kind in [
        (observe(PICTURE, PSF), "gaussian"),
        (through_a_camera(PICTURE, rng), "camera"),
    ]:
        post = rd.deconvolve(
            data + height * hot * (1 + rng.random(hot.shape)), PSF, method="wiener"
        )
        assert post.choices["noise"] == kind
        np.testing.assert_array_equal(post.outliers, hot)
        assert rms(post.residuals[~hot]) == pytest.approx(0.95, abs=0.1)


def test_error_bars_allow_for_correlated_noise(rng):
    scene = 100 + 60 * ndimage.gaussian_filter(rng.standard_normal((128, 128)), 2)
    data = blurred(scene, PSF) + 3 * correlated(scene.shape, [1, 1], rng)
    post = rd.deconvolve(data, PSF, method="wiener")
    apertures = [
        disc(scene.shape, (y, x), 5) for y in range(10, 128, 18) for x in range(10, 128, 18)
    ]
    values, errors = np.transpose([post.measure(aperture) for aperture in apertures])
    truths = [scene[aperture].sum() for aperture in apertures]
    assert rms((values - truths) / errors) == pytest.approx(1, abs=0.3)


def test_channels_may_differ_in_their_noise(rng):
    clean = blurred(PICTURE, PSF)
    noises = rng.standard_normal(clean.shape), correlated(clean.shape, [2, 1], rng)
    data = np.array([*(clean + noise for noise in noises), through_a_camera(PICTURE, rng)])
    post = rd.deconvolve(data, PSF, method="wiener")
    assert post.choices["noise"] == ("gaussian", "gaussian", "camera")
    assert [bool(c) for c in post.choices["noise correlation"]] == [False, True, False]


def test_errors_are_not_narrowed_to_the_finest_scales_of_smooth_noise(rng):
    noise = correlated((40, 40), gaussian_psf(5, 15, 1), rng)
    post = rd.deconvolve(noise, gaussian_psf(3), method="wiener", sigma=1, correlated=False)
    assert post.noise_scale == 1


@pytest.mark.parametrize("method", ["mem", "auto"])
def test_errors_are_widened_for_a_wrong_psf_and_a_slow_method_runs_once(rng, method, monkeypatch):
    scene, fits, fit = np.zeros((48, 48)), [], METHODS["mem"]
    scene[tuple(rng.integers(0, 48, (2, 25)))] = 2000

    def counted(blur, likelihood, options):
        fits.append(likelihood)
        return fit(blur, likelihood, replace(options, width=0))

    monkeypatch.setitem(METHODS, method, counted)
    data = observe(scene, gaussian_psf(4, 21))
    post = rd.deconvolve(data, gaussian_psf(5, 21), method=method)
    assert "widened" in post.summary()
    assert post.noise_scale > 1.5
    assert len(fits) == (2 if method == "mem" else 1)
    fits.clear()
    post = rd.deconvolve(data, gaussian_psf(4, 21), method=method)
    assert ("widened" in post.summary(), len(fits)) == (False, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gain": 0}, "Gain must be positive"),
        ({"read_noise": -1}, "zero or more"),
        ({"gain": 2, "sigma": 1}, "not sigma"),
        ({"offset": 2, "noise": "poisson"}, "not poisson noise"),
        ({"noise": "camera", "sigma": 1}, "takes no sigma"),
        ({"noise": "camera"}, "give gain, offset and read_noise"),
        ({"gain": np.ones((48, 60))}, "give all three"),
        ({"saturation": -100}, "no valid data"),
    ],
)
def test_bad_input_gets_one_sentence(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        rd.deconvolve(observe(blobs(), PSF), PSF, **options)
    assert ". " not in str(caught.value)
