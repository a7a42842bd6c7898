import numpy as np
import oracle
import pytest
from scipy import optimize

import retrodict as rd


@pytest.fixture
def matrix(rng):
    return rng.random((30, 12))


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_a_full_covariance_with_a_missing_datum(rng, matrix, solver):
    covariance = 0.1 * 0.8 ** abs(np.subtract.outer(*[np.arange(30)] * 2))
    data = matrix @ rng.uniform(1, 3, 12) + rng.multivariate_normal(np.zeros(30), covariance)
    data[4] = np.nan
    keep = np.isfinite(data)
    noise = rd.GaussianNoise(data, covariance=covariance)
    post = rd.infer(matrix, noise, rd.Entropy(2), alpha=0.5, solver=solver)
    likelihood = oracle.gaussian_noise(data[keep], covariance[np.ix_(keep, keep)])
    answer = oracle.solve(matrix[keep], likelihood, "entropy", 2, 0.5)
    oracle.assert_matches(post, answer, exact=solver == "dense")
    assert post.missing == 1


def test_complex_data_of_a_real_signal(rng):
    matrix = np.exp(2j * np.pi * rng.random((15, 20)))
    data = matrix @ rng.uniform(1, 3, 20) + 0.5 * (rng.standard_normal((15, 2)) @ [1, 1j])
    post = rd.infer(matrix, rd.GaussianNoise(data, 0.5), rd.Entropy(2), alpha=1)
    likelihood = oracle.gaussian_noise(np.r_[data.real, data.imag], 0.25 * np.eye(30))
    answer = oracle.solve(np.r_[matrix.real, matrix.imag], likelihood, "entropy", 2, 1)
    oracle.assert_matches(post, answer)
    assert post.count == 30


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_complex_signal_has_a_model_for_each_part(rng, solver):
    matrix = rng.standard_normal((10, 14, 2)) @ [1, 1j]
    data = matrix @ (rng.standard_normal((14, 2)) @ [3, 1j])
    post = rd.infer(
        matrix, rd.GaussianNoise(data, 0.5), rd.SignedEntropy(2 + 0.5j), 1, solver=solver
    )
    real_form = np.block([[matrix.real, -matrix.imag], [matrix.imag, matrix.real]])
    likelihood = oracle.gaussian_noise(np.r_[data.real, data.imag], 0.25 * np.eye(20))
    answer = oracle.solve(real_form, likelihood, "signed", np.repeat([2, 0.5], 14), 1)
    np.testing.assert_allclose(post.estimate, [1, 1j] @ answer.hidden.reshape(2, 14), atol=1e-3)
    variance = answer.covariance.diagonal().reshape(2, 14).sum(axis=0)
    np.testing.assert_allclose(post.std() ** 2, variance, rtol=1e-5 if solver == "dense" else 0.4)
    totals = np.kron(np.eye(2), np.ones(14))
    expected = np.sqrt(np.trace(totals @ answer.covariance @ totals.T))
    assert post.measure(np.ones(14))[1] == pytest.approx(expected, rel=3e-3)
    assert abs(post.log_evidence - answer.log_evidence) < 3 * post.log_evidence_error + 1e-5


@pytest.mark.parametrize("solver", ["dense", "iterative"])
@pytest.mark.parametrize("brightness", [0.05, 30])
def test_counts_with_background_exposure_and_fractions(rng, matrix, solver, brightness):
    background, exposure = rng.uniform(0.1, 0.5, 30), rng.uniform(0.5, 2, 30)
    counts = 0.7 * rng.poisson(
        exposure * (matrix @ rng.uniform(0, 2 * brightness, 12)) + background
    )
    noise = rd.PoissonNoise(counts, background, exposure)
    post = rd.infer(matrix, noise, rd.Entropy(brightness), 2 / brightness, solver=solver)
    likelihood = oracle.poisson_noise(counts, background, exposure)
    answer = oracle.solve(matrix, likelihood, "entropy", brightness, 2 / brightness)
    oracle.assert_matches(post, answer, exact=solver == "dense")


@pytest.mark.parametrize("solver", ["dense", "iterative"])
@pytest.mark.parametrize(
    ("kind", "prior"), [("gaussian", rd.GaussianPrior), ("signed", rd.SignedEntropy)]
)
def test_empty_bins_hold_a_signed_rate_at_zero(kind, prior, solver):
    matrix = np.exp(-(np.subtract.outer(*[np.arange(12)] * 2) ** 2) / 2)
    counts = np.array([0, 0, 0, 0, 3, 9, 20, 6, 0, 0, 0, 1.0])
    post = rd.infer(matrix, rd.PoissonNoise(counts), prior(5.0), alpha=1, solver=solver)

    def objective(h):
        rate = matrix @ h
        return np.sum(rate - counts * np.log(rate.clip(1e-12))) - oracle.potential(kind, h, 5.0)[0]

    positive = optimize.LinearConstraint(matrix, lb=0)
    best = optimize.minimize(
        objective, np.ones(12), constraints=positive, tol=1e-13, options={"maxiter": 999}
    )
    assert (matrix @ best.x).min() < 1e-8, "the constraint must bind for this test to mean anything"
    assert post.converged
    np.testing.assert_allclose(post.estimate, best.x, atol=2e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rd.GaussianNoise([np.nan, 1], [1, 0]), "no valid data"),
        (lambda: rd.GaussianNoise(np.ones(3), np.ones(4)), "sigma has shape"),
        (lambda: rd.GaussianNoise(["a", "b"], 1), "must hold numbers"),
        (lambda: rd.PoissonNoise([1, -2]), "cannot be negative"),
        (lambda: rd.PoissonNoise([1, 2], exposure=0), "no valid data"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
