"""Faults that deconvolvers have."""

from itertools import product

import numpy as np
import pytest
from scenes import blobs, blurred, centroid, disc, gaussian_psf, observe, rms
from scipy import ndimage, signal

import retrodict as rd

pytestmark = pytest.mark.usefixtures("few_draws")

PSF = gaussian_psf()
SCENE = blobs()
DATA = observe(SCENE, PSF)
both_methods = pytest.mark.parametrize("method", ["mem", "wiener"])
with_the_default = pytest.mark.parametrize("method", ["auto", "mem", "wiener"])


@with_the_default
@pytest.mark.parametrize("shape", [(50,), (20, 31), (9, 12, 14)])
@pytest.mark.parametrize(
    "options",
    [{}, {"sigma": 1}, {"noise": "poisson"}, {"sigma": 1, "alpha": 0.1}, {"boundary": "periodic"}],
)
def test_a_flat_image_stays_flat_to_its_edges(method, shape, options):
    post = rd.deconvolve(
        np.full(shape, 100), gaussian_psf(3, 7, len(shape)), method=method, **options
    )
    assert post.converged
    np.testing.assert_allclose(post.estimate, 100, rtol=1e-3)


# Without the search, where the test is of what goes into a method.
QUICK = {"sigma": 1, "method": "mem", "alpha": 0.003, "width": 1}


@pytest.fixture(scope="module")
def reference():
    return rd.deconvolve(DATA, PSF, **QUICK)


@pytest.mark.parametrize(
    ("method", "ndim"), [("auto", 2), ("mem", 2), ("mem", 3), ("wiener", 2), ("wiener", 3)]
)
def test_an_object_cut_by_the_edge_does_not_ring(method, ndim, rng):
    psf, size = gaussian_psf(3, 9, ndim), 28 if ndim == 3 else 56
    distance2 = sum(
        (x - c) ** 2 for x, c in zip(np.indices((size,) * ndim), (2, 14, 14), strict=False)
    )
    scene = 20 + 500 * np.exp(-distance2 / 18)
    data = signal.fftconvolve(scene, psf, "valid") + rng.standard_normal((size - 8,) * ndim)
    error = rd.deconvolve(data, psf, method=method).estimate - scene[(slice(4, -4),) * ndim]
    assert abs(error[:3]).max() < 0.1 * 500
    # A stationary prior that admits the object also admits noise far from it.
    assert abs(error[-6:]).max() < (20 if method == "wiener" else 5)


def test_a_star_just_outside_the_frame_stays_outside(rng):
    scene = np.full((62, 62), 20.0)
    scene[5, 30] += 2e4
    data = signal.fftconvolve(scene, PSF, "valid") + rng.standard_normal((48, 48))
    assert data[0].max() > 500
    estimate = rd.deconvolve(data, PSF).estimate
    assert abs(estimate[2:] - 20).max() < 0.03 * data[0].max()
    assert (estimate - 20).sum() < 0.25 * (data - 20).sum()


@pytest.mark.parametrize("shift", [0.5, 0, -0.5])
def test_an_even_psf_does_not_shift_the_answer(shift):
    post = rd.deconvolve(DATA, gaussian_psf(size=16, shift=shift), **QUICK)
    near = disc(SCENE.shape, (14, 42), 5)
    np.testing.assert_allclose(centroid((post.estimate - 10) * near), (14, 42), atol=0.08)
    assert "off centre" not in post.summary()


def test_an_off_centre_psf_is_used_as_given_and_reported():
    psf = np.roll(gaussian_psf(size=21), 3, axis=1)
    post = rd.deconvolve(observe(SCENE, psf), psf, sigma=1, method="mem")
    assert np.unravel_index(post.estimate.argmax(), SCENE.shape) == (14, 42)
    assert "off centre by (+0.0, +3.0)" in post.summary().replace("-0.0", "+0.0")


@pytest.mark.parametrize(
    ("psf", "note"),
    [
        (700 * PSF, "normalised"),
        (1e4 * gaussian_psf(size=31) + 142, "pedestal"),
        (gaussian_psf(size=31) - 2e-4, "pedestal"),
        (gaussian_psf(size=21) + 3e-5 * np.random.default_rng(0).standard_normal((21, 21)), ""),
        (gaussian_psf(size=151), ""),
        (PSF[None, None], ""),
    ],
    ids=["unnormalised", "pedestal", "over-subtracted", "noisy wings", "huge", "unit axes"],
)
def test_psfs_as_they_arrive(psf, note, reference):
    post = rd.deconvolve(DATA, psf, **QUICK)
    assert rms(post.estimate - SCENE) < 1.15 * rms(reference.estimate - SCENE)
    assert note in post.summary()


@pytest.mark.parametrize("kind", ["moffat", "negative ring", "box"])
def test_true_wings_are_kept(kind):
    radius2 = (np.mgrid[-10:11, -10:11] ** 2).sum(axis=0)
    psf = {
        "moffat": (1 + radius2 / 4) ** -1.5,
        "negative ring": np.exp(-radius2 / 6) - 0.06 * np.exp(-radius2 / 25),
        "box": np.ones((9, 9)),
    }[kind]
    data = observe(SCENE, psf / psf.sum(), 0.3)
    post = rd.deconvolve(data, psf, method="mem")
    assert "pedestal" not in post.summary()
    assert rms(post.estimate - SCENE) < 0.5 * rms(data - SCENE)


@pytest.mark.parametrize(("method", "seed"), [("auto", 0), *product(["mem", "wiener"], range(3))])
def test_a_sky_subtracted_image_keeps_its_flux(method, seed):
    scene = blobs((128, 128), sky=0)
    data = observe(scene, PSF, 1.0, seed)
    assert data.clip(0).sum() > 1.5 * scene.sum()
    post = rd.deconvolve(data, PSF, method=method)
    assert post.estimate.sum() == pytest.approx(data.sum(), rel=0.03)
    assert method != "mem" or post.estimate.min() >= 0


def test_an_over_subtracted_sky_is_not_clipped():
    post = rd.deconvolve(DATA - 13, PSF)
    assert np.median(post.estimate) == pytest.approx(-3, abs=0.3)
    assert post.estimate.sum() == pytest.approx((DATA - 13).sum(), abs=0.02 * (SCENE - 10).sum())


def test_data_of_both_signs_get_signed_entropy():
    scene = blobs(sky=0) - blobs(sky=0)[::-1, ::-1]
    data = observe(scene, PSF)
    post = rd.deconvolve(data, PSF, method="mem")
    assert post.choices["prior"] == "signed entropy"
    assert rms(post.estimate - scene) < 0.5 * rms(data - scene)
    assert rd.deconvolve(data, PSF, method="mem", positive=True, alpha=1).estimate.min() >= 0


def test_complex_data():
    scene = blobs(sky=0) - 0.5j * blobs(sky=0)[::-1]
    data = observe(scene.real, PSF) + 1j * observe(scene.imag, PSF, seed=1)
    post = rd.deconvolve(data, PSF, sigma=1, method="mem")
    assert rms(post.estimate - scene) < 0.5 * rms(data - scene)
    aperture = disc(scene.shape, (33, 42), 6)
    value, error = post.measure(aperture)
    assert abs(value - scene[aperture].sum()) < 3 * error


@pytest.mark.parametrize(("method", "axis"), [("auto", -1), ("wiener", 0), ("wiener", -1)])
def test_colours_are_not_space_and_keep_their_ratios(method, axis):
    scenes = [SCENE, 0.5 * SCENE, np.full(SCENE.shape, 7.0)]
    data = np.stack([observe(scene, PSF, 0.5, seed) for seed, scene in enumerate(scenes)], axis)
    post = rd.deconvolve(data, PSF, method=method)
    red, green, blue = np.moveaxis(post.estimate, axis, 0)
    aperture = disc(SCENE.shape, (14, 42), 7)
    assert green[aperture].sum() / red[aperture].sum() == pytest.approx(0.5, rel=0.02)
    np.testing.assert_allclose(blue, 7, atol=0.1)
    assert post.std().shape == post.samples(1).shape[1:] == post.residuals.shape == data.shape
    assert len(post.alpha) == 3


def test_channels_may_have_their_own_psfs_and_errors():
    psfs = np.array([PSF, gaussian_psf(2.5)])
    data = np.array([observe(SCENE, psf, sigma) for psf, sigma in zip(psfs, (1, 2), strict=True)])
    post = rd.deconvolve(data, psfs, channel_axis=0, sigma=[1, 2], method="wiener")
    alone = rd.deconvolve(data[1], psfs[1], sigma=2, method="wiener")
    np.testing.assert_allclose(post.estimate[1], alone.estimate, atol=0.05)


def test_one_psfs_set_up_serves_every_frame(monkeypatch):
    built, build = [], rd.Convolution.__init__
    monkeypatch.setattr(rd.Convolution, "__init__", lambda *a, **k: built.append(build(*a, **k)))
    rd.deconvolve(np.array([DATA] * 5), PSF, method="wiener")
    assert len(built) == 1


@both_methods
def test_exposures_with_their_own_psfs_beat_either_alone(method):
    y, x = np.mgrid[-10:11, -10:11]
    psfs = [np.exp(-(x**2) / 18 - y**2 / 2), np.exp(-(x**2) / 2 - y**2 / 18)[1:-1]]
    data = [observe(SCENE, psf / psf.sum(), 1 + seed, seed) for seed, psf in enumerate(psfs)]
    joint = rd.deconvolve(data, psfs, sigma=[1, 2], method=method)
    assert joint.converged
    assert joint.residuals.shape == (2, *SCENE.shape)
    for one, psf in zip(data, psfs, strict=True):
        alone = rd.deconvolve(one, psf, method=method)
        assert rms(joint.estimate - SCENE) < rms(alone.estimate - SCENE)


@with_the_default
def test_counts_with_background_and_exposure(method, rng):
    exposure = 3e11 * np.linspace(0.5, 1.5, 60) * np.ones((48, 1))
    exposure[:3] = 0
    truth = 2e-12 * blobs(sky=0)
    counts = rng.poisson(exposure * blurred(truth, PSF).clip(0) + 0.3)
    post = rd.deconvolve(counts, PSF, background=0.3, exposure=exposure, method=method)
    assert (post.choices["noise"], post.missing, post.converged) == ("poisson", 180, True)
    aperture = disc(truth.shape, (14, 42), 7)
    flux, error = post.measure(aperture)
    assert abs(flux - truth[aperture].sum()) < 3 * error < 0.2 * flux


def test_counts_are_told_from_other_whole_numbers(rng):
    counts = rng.poisson(blurred(SCENE, PSF))
    kinds = [
        rd.deconvolve(d, PSF, method="wiener").choices["noise"]
        for d in (counts, 4 * counts, counts + 200)
    ]
    assert kinds == ["poisson", "camera", "camera"]


def test_a_fixed_alpha_with_no_kernel_is_plain_inference():
    options = {"alpha": 0.1, "width": 0, "model": 10, "boundary": "periodic"}
    response, noise = rd.Convolution(PSF, DATA.shape, "periodic"), rd.GaussianNoise(DATA, 1)
    expected = rd.infer(response, noise, rd.Entropy(10), 0.1).estimate
    np.testing.assert_allclose(
        rd.deconvolve(DATA, PSF, sigma=1, method="mem", **options).estimate, expected, rtol=1e-3
    )


@pytest.mark.parametrize("rule", ["historic", "classic", "risk"])
def test_each_rule_sets_alpha(rule):
    post = rd.deconvolve(DATA, PSF, sigma=1.03, method="mem", alpha=rule, width=0)
    assert (post.rule, post.converged) == (rule, True)
    if rule == "historic":
        assert post.chi2 == pytest.approx(DATA.size, rel=0.005)
    elif rule == "classic":
        assert -2 * post.alpha * post.entropy == pytest.approx(post.good, rel=0.02)
    else:
        assert post.chi2 + 2 * post.good <= post.path.criterion.min() + 1


def test_the_kernel_is_wide_for_a_smooth_scene_and_absent_for_stars(rng):
    smooth = 100 + 300 * ndimage.gaussian_filter(rng.standard_normal((96, 96)), 6)
    stars = np.ones((96, 96))
    stars[tuple(rng.integers(0, 96, (2, 25)))] += 1000
    assert rd.deconvolve(observe(smooth, PSF), PSF, method="mem").choices["width"] > 2
    assert rd.deconvolve(observe(stars, PSF), PSF, method="mem").choices["width"] == 0


def test_noise_free_data_need_no_sigma():
    post = rd.deconvolve(blurred(SCENE, PSF), PSF)
    assert post.converged
    assert rms(post.estimate - SCENE) < 0.1 * rms(DATA - SCENE)
