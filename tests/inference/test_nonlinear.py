import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import xlogy

import retrodict as rd

PATHS = np.random.default_rng(0).random((40, 6)) / 2
TRUTH = np.array([0.3, 1.5, 0.2, 0.8, 2.0, 0.5])


class Transmission(rd.NonlinearResponse):
    input_shape, output_shape = (2, 3), (40,)

    def __init__(self, source=1.0, paths=PATHS):
        self.source, self.paths = source, paths

    def value(self, signal):
        return self.source * np.exp(-self.paths @ signal.ravel())

    def linearise(self, signal):
        return -self.value(signal)[:, None] * self.paths


def optimum(misfit, model, alpha):
    def objective(logs):
        h = np.exp(logs)
        return misfit(h) - alpha * np.sum(h - model - h * np.log(h / model))

    return np.exp(minimize(objective, np.log(TRUTH), method="BFGS", jac="3-point", tol=1e-9).x)


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_the_optimum_its_errors_and_its_evidence(rng, solver):
    response = Transmission()
    data = response.value(TRUTH) + 0.005 * rng.standard_normal(40)
    # So opaque a model makes the first full step overshoot.
    post = rd.infer(response, rd.GaussianNoise(data, 0.005), rd.Entropy(3.0), 2, solver=solver)
    best = optimum(lambda h: np.sum((response.value(h) - data) ** 2) / 0.005**2 / 2, 3.0, 2)
    assert post.converged
    assert post.estimate.ravel() == pytest.approx(best, abs=1e-3)
    chi2 = np.sum((response.value(post.estimate) - data) ** 2) / 0.005**2
    assert post.chi2 == pytest.approx(chi2)
    slopes = response.linearise(best) / 0.005
    curvature = slopes.T @ slopes + np.diag(2 / best)
    error = np.sqrt(np.linalg.inv(curvature).sum())
    assert post.measure(np.ones((2, 3)))[1] == pytest.approx(error, rel=0.01)
    volume = np.linalg.slogdet(curvature * best / 2)[1]
    evidence = 2 * post.entropy - (chi2 + volume + 40 * np.log(2 * np.pi * 0.005**2)) / 2
    assert post.log_evidence == pytest.approx(evidence, abs=0.01 + 3 * post.log_evidence_error)


def test_counts(rng):
    response = Transmission(300.0)
    counts = rng.poisson(response.value(TRUTH) + 2)
    post = rd.infer(response, rd.PoissonNoise(counts, background=2), rd.Entropy(1.0), 1)
    best = optimum(lambda h: np.sum((r := response.value(h) + 2) - xlogy(counts, r)), 1.0, 1)
    assert post.estimate.ravel() == pytest.approx(best, abs=2e-3)


def test_complex_data_with_a_covariance(rng):
    response = Transmission(paths=PATHS * (1 + 0.5j))
    covariance = 1e-4 * 0.6 ** abs(np.arange(40) - np.arange(40)[:, None])
    data = response.value(TRUTH) + np.linalg.cholesky(covariance) @ rng.normal(size=(40, 2)) @ [
        1,
        1j,
    ]

    def misfit(h):
        miss = response.value(h) - data
        return np.vdot(miss, np.linalg.solve(covariance, miss)).real / 2

    post = rd.infer(response, rd.GaussianNoise(data, covariance=covariance), rd.Entropy(1.0), 1)
    assert post.estimate.ravel() == pytest.approx(optimum(misfit, 1.0, 1), abs=1e-3)


def test_a_rule_holds_at_the_optimum_and_finds_the_noise(rng):
    data = Transmission().value(TRUTH) + 0.002 * rng.standard_normal(40)
    post = rd.infer(Transmission(), rd.GaussianNoise(data), rd.Entropy(0.3), "classic")
    assert post.noise_scale == pytest.approx(0.002, rel=0.25)
    assert -2 * post.alpha * post.entropy == pytest.approx(post.good, rel=0.1)
    assert (abs(post.estimate.ravel() - TRUTH) < 4 * post.std().ravel()).all()


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("linearise", lambda self, s: -1.01 * self.value(s)[:, None] * PATHS, "not the derivative"),
        ("linearise", lambda self, s: PATHS.T, "must take"),
        ("value", lambda self, s: np.ones(39), "output_shape"),
        ("value", lambda self, s: np.full(40, np.nan), "not finite"),
        ("value", lambda self, s: PATHS @ np.exp(s, out=s).ravel(), "changes"),
    ],
)
def test_the_checker_names_each_fault(method, fault, message):
    rd.check_response(Transmission(), 0.5)
    with pytest.raises(ValueError, match=message):
        rd.check_response(type("Faulty", (Transmission,), {method: fault})(), 0.5)


def test_what_cannot_be_solved_is_refused():
    noise = rd.GaussianNoise(np.ones(40), 0.1)
    with pytest.raises(ValueError, match="needs a prior"):
        rd.infer(Transmission(), noise)
    with pytest.raises(ValueError, match="not finite at the prior's model"):
        rd.infer(Transmission(np.nan), noise, rd.Entropy(1.0))
    with pytest.raises(ValueError, match="the data have shape"):
        rd.infer(Transmission(), rd.GaussianNoise(np.ones(39), 0.1), rd.Entropy(1.0))
