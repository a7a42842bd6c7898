"""The three ways in which visibilities are compressed, each against the uncompressed problem."""

import numpy as np
import oracle
import pytest
from flares import phasors, rings, scene

import retrodict as rd
from retrodict.inference import Fit
from retrodict.methods.compact import Span, span
from retrodict.operators import Lattices, Parts
from retrodict.solvers import Problem, normal, solve

SHAPE = 12, 14
TRUTH = scene(SHAPE, 1.0, [(50, 1, -1, 1.2)])


def observed(rng, u, v):
    """The response, the likelihood, and the same as a real matrix with white data."""
    matrix, sigma = phasors(u, v, SHAPE, 1), rng.uniform(1, 3, len(u))
    values = matrix @ TRUTH.ravel() + sigma * (rng.normal(size=(len(u), 2)) @ [1, 1j])
    response = Parts(rd.VisibilityTransform(u, v, SHAPE), complex_input=False, complex_output=True)
    white = np.vstack([matrix.real, matrix.imag]) / np.tile(sigma, 2)[:, None]
    data = Parts.split(values / sigma).ravel()
    return response, rd.GaussianNoise(values, sigma).parts(), white, data


@pytest.mark.parametrize("count", [60, 200], ids=["few", "implicit"])
@pytest.mark.parametrize("single", [False, True])
def test_eliminating_the_bright_reaches_the_dense_optimum(rng, monkeypatch, count, single):
    monkeypatch.setattr(normal, "_FEWEST", 20)
    monkeypatch.setattr(normal, "_PER_ROOT", 0)
    monkeypatch.setattr(normal, "_LARGE", 0 if single else 10**6)
    response, noise, white, data = observed(rng, *rng.uniform(-0.3, 0.3, (2, count)))
    basis, model = Lattices(SHAPE, [0.6]), TRUTH.ravel() + 0.02
    problem = Problem(response, noise, rd.Entropy(model, basis), "iterative")
    assert (problem.implicit() is None) == (count == 60)

    def plain(r):
        return np.sum((r - data) ** 2), r - data, np.eye(len(r)), -len(r) * np.log(2 * np.pi) / 2

    answer = oracle.solve(white @ basis.matrix(), plain, "entropy", model, 10.0)

    fit = Fit(solve(problem, 10.0, tolerance=1e-6), 0)
    assert fit.solution.converged
    assert fit.solution.hidden == pytest.approx(answer.hidden, abs=2e-3)
    assert fit.solution.chi2 == pytest.approx(answer.chi2, abs=0.01)
    assert fit.good.value == pytest.approx(answer.good, abs=3 * fit.good.error)
    evidence = answer.log_evidence - np.log(noise.sigma).sum()
    assert fit.log_evidence.value == pytest.approx(evidence, abs=3 * fit.log_evidence.error)


@pytest.mark.parametrize("stored", [True, False])
def test_compression_keeps_chi2_for_any_image(rng, monkeypatch, stored):
    if not stored:
        monkeypatch.setattr(span, "_MOST_ELEMENTS", 200 * TRUTH.size)
    u, v, _ = rings(150)
    response, noise, white, data = observed(rng, u, v)
    compression = Span(response, 5)
    view, _ = compression.view(noise)
    assert (compression._columns is not None) == stored
    assert view.likelihood.data.size < len(data) / 10
    assert view.likelihood.count == len(data)
    for image in TRUTH, 0 * TRUTH, rng.exponential(0.3, SHAPE):
        chi2 = 2 * view.likelihood.misfit(view.response.apply(image))
        assert chi2 == pytest.approx(np.sum((data - white @ image.ravel()) ** 2), abs=0.2)
