"""The worked examples."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import retrodict as rd

CONTINUATION = runpy.run_path(str(Path(__file__).parents[1] / "examples/analytic_continuation.py"))


def test_analytic_continuation_finds_the_bands(tmp_path):
    _, omega, _, truth, _, _ = CONTINUATION["simulate"]()
    post = CONTINUATION["main"](tmp_path)
    assert np.linalg.norm(post.estimate - truth) < 0.2 * np.linalg.norm(truth)
    weight, error = post.measure(abs(omega) <= 0.7)
    assert abs(weight - truth[abs(omega) <= 0.7].sum()) < 3 * error < 0.03
    assert (tmp_path / "spectrum.png").is_file()


def test_the_fermionic_kernel_does_not_overflow_in_the_cold():
    tau, omega = np.linspace(0, 200, 401), np.linspace(-10, 10, 201)
    kernel = CONTINUATION["fermionic_kernel"](tau, omega, 200)
    # A hole far below the Fermi level is an electron that decays backwards from beta.
    np.testing.assert_allclose(kernel[:, 0], -np.exp(-10 * (200 - tau)), atol=1e-300)
    np.testing.assert_allclose(kernel[0] + kernel[-1], -1)
    truth = np.exp(-((omega + 1) ** 2) / 2) / np.sqrt(200 * np.pi)
    green = kernel @ truth + 1e-4 * np.random.default_rng(0).standard_normal(401)
    post = rd.infer(kernel, rd.GaussianNoise(green, 1e-4))
    assert abs(post.estimate - truth).sum() < 0.1


def test_a_noise_covariance_changes_the_result():
    _, _, kernel, _, green, covariance = CONTINUATION["simulate"]()
    full = rd.infer(kernel, rd.GaussianNoise(green, covariance=covariance))
    diagonal = rd.infer(kernel, rd.GaussianNoise(green, np.sqrt(covariance.diagonal())))
    assert abs(full.estimate - diagonal.estimate).sum() > 0.02
    assert full.log_evidence > diagonal.log_evidence + 50

    root = np.linalg.cholesky(covariance)
    white = rd.infer(
        np.linalg.solve(root, kernel), rd.GaussianNoise(np.linalg.solve(root, green), 1)
    )
    np.testing.assert_allclose(full.estimate, white.estimate, atol=1e-6)
    jacobian = np.log(root.diagonal()).sum()
    assert full.log_evidence == pytest.approx(white.log_evidence - jacobian, abs=0.01)
