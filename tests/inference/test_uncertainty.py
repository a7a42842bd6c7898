import numpy as np
import oracle
import pytest
from coverage_of_errors import coverage
from scenes import blobs, blurred, disc, gaussian_psf, observe

import retrodict as rd


@pytest.mark.parametrize("prior", ["gaussian", "entropy 1", "entropy 10"])
def test_one_sigma_intervals_cover_two_thirds_of_truths_drawn_from_the_prior(prior):
    assert 0.62 <= coverage(prior, problems=60, side=20) <= 0.74


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_samples_have_the_posterior_covariance(rng, solver):
    matrix, data = rng.standard_normal((6, 8)), rng.standard_normal(6)
    post = rd.infer(matrix, rd.GaussianNoise(data, 1), rd.GaussianPrior(2), solver=solver)
    answer = oracle.solve(matrix, oracle.gaussian_noise(data, np.eye(6)), "gaussian", 2, 1)
    white = (post.samples(2000) - answer.hidden) @ np.linalg.inv(
        np.linalg.cholesky(answer.covariance)
    ).T
    np.testing.assert_allclose(white.T @ white / 2000, np.eye(8), atol=0.11)


def test_positive_samples_keep_the_flux_its_error_and_the_fit():
    psf, scene = gaussian_psf(), blobs((40, 44), sky=3)
    data = observe(scene, psf)
    post = rd.infer(
        rd.Convolution(psf, data.shape),
        rd.GaussianNoise(data, 1),
        rd.Entropy(3),
        0.05,
        solver="iterative",
    )
    assert np.median(post.std() / post.estimate) > 1, "Gaussian samples would be negative"
    samples = post.samples(60)
    assert samples.min() > 0
    for aperture in (disc(data.shape, (12, 31), 6), np.ones(data.shape, bool)):
        flux, error = post.measure(aperture)
        fluxes = samples[:, aperture].sum(axis=1)
        assert abs(fluxes.mean() - flux) < error
        assert fluxes.std() == pytest.approx(error, rel=0.3)
    inner = (slice(7, -7),) * 2
    assert np.mean([(blurred(s, psf) - data)[inner] ** 2 for s in samples]) < 1.25


def test_samples_follow_the_seed_and_not_the_order_of_calls():
    psf = gaussian_psf()
    data = observe(blobs((30, 30)), psf)
    first, again, other = (rd.deconvolve(data, psf, seed=seed) for seed in (1, 1, 2))
    again.std()
    np.testing.assert_array_equal(first.samples(2), again.samples(3)[:2])
    assert not np.allclose(first.samples(1), other.samples(1))
