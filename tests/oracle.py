"""Dense answers by textbook formulae and SciPy's optimiser. Nothing here comes from retrodict."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats


@dataclass
class Answer:
    hidden: np.ndarray
    covariance: np.ndarray
    chi2: float
    entropy: float
    good: float
    log_evidence: float


def potential(kind, h, m):
    """S, its gradient and the metric, as the papers print them."""
    if kind == "gaussian":
        return -np.sum(h**2 / m) / 2, -h / m, m * np.ones_like(h)
    if kind == "entropy":
        return np.sum(h - m - h * np.log(h / m)), -np.log(h / m), h
    psi = np.sqrt(h**2 + 4 * m**2)
    logarithm = np.log((psi + h) / (2 * m))
    return np.sum(psi - 2 * m - h * logarithm), -logarithm, psi


def gaussian_noise(data, covariance):
    precision = np.linalg.inv(covariance)
    constant = stats.multivariate_normal(data, covariance).logpdf(data)
    return lambda r: (
        (r - data) @ precision @ (r - data),
        precision @ (r - data),
        precision,
        constant,
    )


def poisson_noise(counts, background=0.0, exposure=1.0):
    def likelihood(r):
        rate = exposure * r + background
        deviance = 2 * np.sum(special.kl_div(counts, rate))
        constant = np.sum(special.xlogy(counts, counts) - counts - special.gammaln(counts + 1))
        curvature = np.diag(exposure**2 * counts / rate**2)
        return deviance, exposure * (1 - counts / rate), curvature, constant

    return likelihood


def solve(matrix, likelihood, kind, model, alpha):
    is_positive = kind == "entropy"

    def objective(x):
        h = np.exp(x) if is_positive else x
        chi2, gradient, _, _ = likelihood(matrix @ h)
        entropy, slope, _ = potential(kind, h, model)
        return chi2 / 2 - alpha * entropy, (matrix.T @ gradient - alpha * slope) * (
            h if is_positive else 1
        )

    start = (np.log(model) if is_positive else 0) * np.ones(matrix.shape[1])
    x = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-14).x
    h = np.exp(x) if is_positive else x
    for _ in range(6):  # polish
        chi2, gradient, curvature, constant = likelihood(matrix @ h)
        entropy, slope, metric = potential(kind, h, model)
        normal = matrix.T @ curvature @ matrix
        covariance = np.linalg.inv(normal + np.diag(alpha / metric))
        h = h - covariance @ (matrix.T @ gradient - alpha * slope)
    eigenvalues = np.linalg.eigvalsh(np.sqrt(np.outer(metric, metric)) * normal).clip(0)
    evidence = constant + alpha * entropy - chi2 / 2 - np.log1p(eigenvalues / alpha).sum() / 2
    return Answer(
        h, covariance, chi2, entropy, np.sum(eigenvalues / (alpha + eigenvalues)), evidence
    )


def matrix_of(function, shape):
    return np.array([function(unit.reshape(shape)).ravel() for unit in np.eye(np.prod(shape))]).T


def assert_matches(post, answer, basis=None, shown=slice(None), exact=True):
    """Estimate, chi², G, evidence, each element's error, and covariances through random sums."""
    basis = (np.eye(len(answer.hidden)) if basis is None else basis)[shown]
    covariance = basis @ answer.covariance @ basis.T
    error = np.sqrt(covariance.diagonal())
    assert post.converged
    assert abs((post.estimate.ravel() - basis @ answer.hidden) / error).max() < (
        1e-4 if exact else 5e-3
    )
    np.testing.assert_allclose(post.chi2, answer.chi2, rtol=1e-3)
    assert (post.good_error == 0) == exact
    assert abs(post.good - answer.good) < 3 * post.good_error + 1e-4
    assert abs(post.log_evidence - answer.log_evidence) < 3 * post.log_evidence_error + 1e-4
    np.testing.assert_allclose(post.std().ravel(), error, rtol=1e-4 if exact else 0.4)
    assert abs(np.mean(post.std().ravel() / error) - 1) < 0.04
    for weights in [
        np.ones(len(basis)),
        *np.random.default_rng(0).standard_normal((3, len(basis))),
    ]:
        _, measured = post.measure(weights.reshape(post.estimate.shape))
        np.testing.assert_allclose(measured, np.sqrt(weights @ covariance @ weights), rtol=3e-3)
