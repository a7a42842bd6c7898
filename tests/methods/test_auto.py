"""The default's choices, and its quality beside classical methods that were tuned on the truth."""

import numpy as np
import pytest
from quality import best_merit, deviations
from scenes import blobs, disc, gaussian_psf, observe, rms
from yardstick import images

import retrodict as rd

PSF = gaussian_psf()


def test_stars_on_a_nebula_become_points_with_honest_fluxes():
    misses = []
    for case in images.STAR_FIELDS:
        problem = images.problem(case, seed=3)
        post = rd.deconvolve(problem.data, problem.psf)
        assert (post.method, post.choices["points"]) == ("multiscale", True)
        assert "evidence favours separate points" in post.notes[-1]
        assert problem.merit(post.estimate) / best_merit(problem) < (0.5 if problem.sigma else 0.8)
        misses += deviations(post, problem.truth, problem.apertures())
    # One field has too few stars to measure its coverage.
    assert 0.6 < np.mean(np.abs(misses) < 1) < 0.8
    assert np.mean(np.abs(misses) < 2) > 0.88


@pytest.mark.parametrize("shape", [(30, 36), (48, 60)])
def test_sources_that_are_only_just_resolved_do_not_become_points(shape):
    scene = blobs(shape, sky=0)
    data = observe(scene, PSF)
    post = rd.deconvolve(data, PSF)
    assert "multiscale" not in post.choices["members"]
    assert rms(post.estimate - scene) < 0.3 * rms(data - scene)


def test_flat_shapes_get_edges():
    scene = np.full((64, 64), 50.0)
    scene[10:25, 12:40], scene[disc(scene.shape, (45, 40), 9)] = 150, 10
    data = observe(scene, PSF, 2)
    post, mem = (rd.deconvolve(data, PSF, method=method) for method in ("auto", "mem"))
    assert post.method == "edge"
    assert rms(post.estimate - scene) < 0.7 * rms(mem.estimate - scene)


def test_a_blend_is_its_members_weighted_and_its_errors_hold_their_spread():
    data, aperture = observe(blobs(), PSF, seed=1), disc((48, 60), (14, 42), 1.5)
    post = rd.deconvolve(data, PSF, sigma=1)
    names, weights = post.choices["members"], np.array(post.choices["weights"])
    assert len(names) == 2
    members = [rd.deconvolve(data, PSF, sigma=1, method=name) for name in names]
    mean = np.tensordot(weights, [member.estimate for member in members], 1)
    np.testing.assert_allclose(post.estimate, mean, atol=1e-6)
    assert (post.method, post.alpha) == (names[0], members[0].alpha)
    assert post.chi2 == pytest.approx(np.sum(post.residuals**2))

    fluxes, errors = np.transpose([member.measure(aperture) for member in members])
    variance = weights @ (errors**2 + (fluxes - weights @ fluxes) ** 2)
    assert post.measure(aperture)[1] == pytest.approx(np.sqrt(variance))
    assert "excess risk" in post.summary()


def test_channels_may_choose_differently(rng):
    stars = np.full((48, 60), 10.0)
    stars[tuple(rng.integers(5, 43, (2, 8)))] += 5000
    data = np.array([observe(scene, PSF) for scene in (stars, blobs())])
    post = rd.deconvolve(data, PSF, sigma=1)
    assert post.choices["points"] == (True, None)
    assert post.hidden.shape[:2] == (4, 2)
    assert rms(post.estimate[0] - stars) < 0.1 * rms(data[0] - stars)


def test_a_setting_of_mems_selects_it():
    post = rd.deconvolve(observe(blobs(), PSF), PSF, width=1)
    assert (post.method, post.choices["width"]) == ("mem", pytest.approx(1))
    assert "because of: width" in post.summary()
