"""The worked examples."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import retrodict as rd

EXAMPLES = Path(__file__).parents[1] / "examples"
CONTINUATION = runpy.run_path(str(EXAMPLES / "analytic_continuation.py"))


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


def test_three_pixels_agree_with_a_search_of_the_whole_triangle(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "three_pixels.py"))
    found = example["main"](tmp_path)
    assert [*map(list, found.values())] == [["historic", "classic"], ["classic"]]
    assert (tmp_path / "three_pixels.png").is_file()

    first, second = np.mgrid[0.1:100:0.2, 0.1:100:0.2].reshape(2, -1)
    images = np.c_[first, second, 100 - first - second][first + second < 99.9]
    entropy = -np.sum(images * np.log(3 * images / 100), axis=1)
    blur = example["RESPONSE"][:2]
    for name, noise in example["NOISES"].items():
        chi2 = np.sum((images @ blur.T - example["DATA"][:2]) ** 2, axis=1) / noise**2
        for post in found[name].values():
            best = np.argmax(post.alpha * entropy - chi2 / 2)
            np.testing.assert_allclose(post.estimate, images[best], atol=0.25)
        if "historic" in found[name]:  # the flattest image that fits
            best = np.argmax(np.where(chi2 <= 2, entropy, -np.inf))
            np.testing.assert_allclose(found[name]["historic"].estimate, images[best], atol=0.6)
        else:
            assert chi2[entropy.argmax()] < 2
        # G, from the curvature within the triangle.
        classic = found[name]["classic"]
        h = classic.estimate
        seen = np.linalg.eigvalsh(blur @ (np.diag(h) - np.outer(h, h) / 100) @ blur.T) / noise**2
        structure = 2 * classic.alpha * np.sum(h * np.log(3 * h / 100))
        assert structure == pytest.approx(np.sum(seen / (seen + classic.alpha)), rel=0.01)
