"""Faults that any inversion can have, through `deconvolve`."""

from itertools import product

import numpy as np
import pytest
from scenes import blobs, centroid, disc, gaussian_psf, observe, rms

import retrodict as rd

pytestmark = pytest.mark.usefixtures("few_draws")

PSF = gaussian_psf()
SCENE = blobs()
DATA = observe(SCENE, PSF)
with_the_default = pytest.mark.parametrize("method", ["auto", "mem", "wiener"])


@pytest.fixture(scope="module")
def clean():
    return {
        method: rd.deconvolve(DATA, PSF, sigma=1, method=method)
        for method in ("auto", "mem", "wiener")
    }


def assert_as_good(post, reference, slack=1.15):
    assert post.converged
    assert rms(post.estimate - SCENE) < slack * rms(reference.estimate - SCENE)


@with_the_default
def test_the_estimate_is_nearer_the_truth_and_the_residuals_are_noise(clean, method):
    post = clean[method]
    assert rms(post.estimate - SCENE) < 0.7 * rms(DATA - SCENE)
    assert post.to_dict()["residuals_look_like_noise"]
    assert (post.noise_scale, post.missing, post.outliers.sum()) == (1, 0, 0)


@pytest.mark.parametrize(
    ("method", "unit"),
    [("auto", 1e-12), ("auto", 1e7), ("mem", 1e-30), *product(["wiener"], [1e-30, 3.7, 1e7])],
)
def test_units_change_neither_the_answer_nor_any_decision(clean, method, unit):
    plain, post = clean[method], rd.deconvolve(DATA * unit, PSF, sigma=unit, method=method)
    np.testing.assert_allclose(post.estimate / unit, plain.estimate, rtol=1e-3, atol=1e-2)
    aperture = disc(SCENE.shape, (14, 42), 4)
    np.testing.assert_allclose(
        np.divide(post.measure(aperture), unit), plain.measure(aperture), rtol=1e-2
    )
    assert post.choices.get("width") == pytest.approx(plain.choices.get("width"))
    assert post.good == pytest.approx(plain.good, rel=1e-2)


@pytest.mark.parametrize("method", ["auto", "wiener"])
def test_each_nan_infinity_and_zero_sigma_is_one_missing_datum(clean, method):
    data, sigma = DATA.copy(), np.ones(DATA.shape)
    data[14, 41], data[0, 0], sigma[30, 20], sigma[5, 5] = np.nan, -np.inf, 0, np.nan
    post = rd.deconvolve(data, PSF, sigma=sigma, method=method)
    assert_as_good(post, clean[method])
    assert np.isfinite(post.std()).all()
    assert np.isnan(post.residuals).sum() == 4
    assert "4 missing" in post.summary()


def test_a_huge_sigma_flags_a_pixel():
    flagged = disc(DATA.shape, (30, 40), 3)
    data, sigma = np.where(flagged, 0, DATA), np.where(flagged, 1e8, 1)
    post = rd.deconvolve(data, PSF, sigma=sigma, method="wiener")
    assert post.missing == flagged.sum()


@pytest.mark.parametrize(
    "options", [{}, {"noise": "poisson"}, {"noise": "poisson", "background": 1}]
)
def test_an_empty_image_is_nothing_detected(options):
    post = rd.deconvolve(np.zeros((20, 20)), PSF, **options)
    assert not post.detected
    np.testing.assert_allclose(post.estimate, 0, atol=1e-6)


def test_a_sweep_of_alpha_over_eight_decades_never_aborts():
    posts = [
        rd.deconvolve(DATA, PSF, sigma=1, method="mem", alpha=alpha)
        for alpha in np.logspace(-4, 4, 5)
    ]
    assert all(post.converged for post in posts)
    assert posts[0].chi2 < DATA.size < posts[-1].chi2


@pytest.mark.parametrize(
    ("method", "quoted"), [("auto", 3), *product(["mem", "wiener"], [None, 0.5, 3])]
)
def test_absent_or_wrong_errors_are_rescaled(clean, method, quoted):
    post = rd.deconvolve(DATA, PSF, sigma=quoted, method=method)
    assert post.noise_scale * (quoted or 1) == pytest.approx(1, rel=0.08)
    assert ("multiplied by" in post.summary()) == (quoted is not None)
    assert_as_good(post, clean[method])


def test_errors_can_be_insisted_on():
    post = rd.deconvolve(DATA, PSF, sigma=0.5, fit_scale=False, method="wiener")
    assert post.noise_scale == 1
    assert "times as large as the errors allow" in post.summary()


@pytest.mark.parametrize(
    ("method", "sigma", "place"),
    [
        ("auto", None, (14, 42)),
        ("mem", 1, (0, 59)),
        *product(["wiener"], [None, 1], [(40, 50), (14, 42), (0, 59)]),
    ],
)
def test_a_datum_a_thousand_times_too_large_is_left_out(clean, method, sigma, place):
    data = DATA.copy()
    data[place] *= 1000
    post = rd.deconvolve(data, PSF, sigma=sigma, method=method)
    assert np.argwhere(post.outliers).tolist() == [list(place)]
    assert "1 outliers" in post.summary()
    assert_as_good(post, clean[method])


@with_the_default
@pytest.mark.parametrize("sky", [0, 100])
def test_pure_noise_is_nothing_detected(method, sky):
    noises = np.random.default_rng(0).standard_normal((10, 64, 80))
    posts = [rd.deconvolve(sky + noise, PSF, method=method) for noise in noises]
    assert not any(post.detected for post in posts)
    assert "Nothing detected" in posts[0].summary()
    np.testing.assert_allclose(posts[0].estimate, sky, atol=0.05)
    flux, error = posts[0].measure(disc((64, 80), (30, 30), 5))
    assert abs(flux - 81 * sky) < 2 * error < 2 * 9


@pytest.mark.parametrize(
    ("method", "sky", "alpha"), [("auto", 0, "auto"), ("mem", 100, "auto"), ("mem", 0, "historic")]
)
def test_a_lone_ten_sigma_source_is_found(method, sky, alpha):
    scene = np.full((256, 256), float(sky))
    scene[70, 190] += (flux := 10 / np.linalg.norm(PSF))
    post = rd.deconvolve(observe(scene, PSF), PSF, sigma=1, method=method, alpha=alpha)
    assert post.detected
    assert disc(scene.shape, (70, 190), 2).flat[post.estimate.argmax()]
    aperture = disc(scene.shape, (70, 190), 6)
    measured, error = post.measure(aperture)
    assert abs(measured - sky * aperture.sum() - flux) < 3 * error < 0.7 * flux


@pytest.mark.parametrize(
    ("method", "shape"),
    [("auto", (37, 52)), *product(["mem", "wiener"], [(201,), (37, 52), (15, 22, 27)])],
)
def test_no_axis_is_swapped_or_mirrored(method, shape):
    core = gaussian_psf(2.5, 9, len(shape))
    psf = core + 0.4 * np.roll(core, 2, axis=-1)
    psf /= psf.sum()
    place, scene = tuple(n // 3 + i for i, n in enumerate(shape)), np.full(shape, 5.0)
    scene[place] += 3000
    post = rd.deconvolve(observe(scene, psf), psf, method=method)
    assert np.unravel_index(post.estimate.argmax(), shape) == place
    np.testing.assert_allclose(
        centroid((post.estimate - 5) * disc(shape, place, 4)), place, atol=0.3
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(">f4"),
        lambda a: a.astype(">i2"),
        lambda a: a.astype(np.uint16),
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a.tolist(),
    ],
)
def test_any_kind_of_array_works_and_is_left_unchanged(convert):
    arrays = np.rint(10 * DATA), np.rint(1e4 * PSF), np.full(DATA.shape, 10.0)
    given_arrays = [convert(array) for array in arrays]
    for array in given_arrays:
        if isinstance(array, np.ndarray):
            array.flags.writeable = False
    posts = [rd.deconvolve(d, p, sigma=s, method="wiener") for d, p, s in (arrays, given_arrays)]
    np.testing.assert_array_equal(posts[0].estimate, posts[1].estimate)
    for before, after in zip(arrays, given_arrays, strict=True):
        np.testing.assert_array_equal(before, after)


def test_a_mask_a_masked_array_and_nan_agree():
    bad = disc(DATA.shape, (30, 40), 5)
    spoilt = np.where(bad, 1e4, DATA)
    expected = rd.deconvolve(np.where(bad, np.nan, DATA), PSF, method="wiener").estimate
    np.testing.assert_allclose(
        rd.deconvolve(spoilt, PSF, mask=bad, method="wiener").estimate, expected
    )
    np.testing.assert_allclose(
        rd.deconvolve(np.ma.array(spoilt, mask=bad), PSF, method="wiener").estimate, expected
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"psf": np.zeros((5, 5))}, "PSF is empty"),
        ({"psf": np.zeros((0, 0))}, "PSF is empty"),
        ({"psf": -PSF}, "positive flux"),
        ({"psf": PSF * np.nan}, "PSF holds NaN"),
        ({"psf": np.ones((3, 3, 3))}, "does not suit"),
        ({"data": DATA * np.nan}, "no valid data"),
        ({"data": np.zeros((0, 4))}, "with elements"),
        ({"data": "image.fits"}, "must hold numbers"),
        ({"data": [DATA, DATA[1:]]}, "one pixel grid"),
        ({"data": [DATA] * 3, "psf": [PSF] * 2}, "3 exposures but 2 PSFs"),
        ({"mask": np.ones(DATA.shape, bool)}, "no valid data"),
        ({"sigma": DATA.T}, "sigma has shape"),
        ({"sigma": -1}, "must be positive"),
        ({"sigma": 1, "noise": "poisson"}, "takes no sigma"),
        ({"data": DATA - 20, "noise": "poisson"}, "cannot be negative"),
        ({"method": "clean"}, "method must be"),
        ({"method": "wiener", "width": 2}, "no use for the width"),
        ({"boundary": "reflect"}, "boundary must be"),
        ({"alpha": -1}, "Alpha must be"),
        ({"channel_axis": 2}, "no axis 2"),
        ({"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_gets_one_sentence(changes, message):
    with pytest.raises(ValueError, match=message) as caught:
        rd.deconvolve(**{"data": DATA, "psf": PSF, **changes})
    assert ". " not in str(caught.value)
