"""The gallery's scripts, on small inputs, each held to what its page says of it."""

import re
from pathlib import Path

import analytic_continuation
import before_and_after
import cluster
import microwave_sky
import numpy as np
import peak_and_valley
import photograph
import photolysis
import pollen
import pytest
import three_pixels
from scenes import rms

import retrodict as rd

ROOT = Path(__file__).parents[1]


def test_every_script_is_shown_and_tested():
    scripts = {path.stem for path in ROOT.glob("examples/*.py")} - {"pictures"}
    page = (ROOT / "docs/gallery.md").read_text("utf-8")
    assert set(re.findall(r"literalinclude} \.\./examples/(\w+)", page)) == scripts | {"pictures"}
    assert set(re.findall(r"(\w+)\.main\(tmp_path", Path(__file__).read_text("utf-8"))) == scripts


def test_the_galaxies_come_out_sharper(tmp_path):
    truth, post = before_and_after.main(tmp_path, size=48)
    assert rms(post.estimate - truth) < 0.7 * rms(post.data - truth)
    assert (tmp_path / "before_and_after.png").is_file()


def test_pixons_beat_the_wiener_filter_on_a_photograph(tmp_path):
    truth, data, found = photograph.main(tmp_path, size=48)
    auto, pixon, wiener = (rms(found[name] - truth) for name in ("auto", "pixon", "wiener"))
    assert auto < pixon < wiener < 0.8 * rms(data - truth)


def test_several_scales_quieten_a_mass_map_and_raise_its_evidence(tmp_path):
    truth, narrow, single, many = cluster.main(tmp_path, galaxies=4000, side=40)
    assert rms(many.estimate - truth) < rms(single.estimate - truth) < 0.5 * truth.std()
    outskirts = truth[1:] < np.median(truth)
    ripples = [rms(np.diff(one.estimate, axis=0)[outskirts]) for one in (many, narrow)]
    assert ripples[0] < 0.7 * ripples[1]
    assert narrow.evidence["mem"] < single.evidence["mem"] < many.evidence["multiscale"] - 3


def test_the_galaxy_leaves_little_in_the_cmb(tmp_path):
    cmb, dust, misses = microwave_sky.main(tmp_path, nside=16)
    plane = dust > np.quantile(dust, 0.9)
    assert all(rms(miss[plane]) < 0.1 * cmb.std() for miss in misses.values())


def test_fastmem_restores_a_pollen_grain(tmp_path):
    truth, data, found = pollen.main(tmp_path, side=28)
    assert rms(found["mem"] - truth) < rms(found["fastmem"] - truth) < 0.8 * rms(data - truth)


def test_pixons_leave_quiet_ground_and_residuals_without_the_signal(tmp_path):
    truth, clean, found = peak_and_valley.main(tmp_path, size=48)
    ground, pattern = abs(truth - peak_and_valley.GROUND) < 0.1, clean - clean.mean()
    pixon, plain = found["pixon"], found["plain MEM"]
    assert rms((pixon.estimate - truth)[ground]) < 0.8 * rms((plain.estimate - truth)[ground])
    pattern /= np.linalg.norm(pattern)
    assert abs(np.sum(pixon.residuals * pattern)) < 3 < 10 < np.sum(plain.residuals * pattern)


def test_atoms_count_the_exponentials_and_narrow_their_rates(tmp_path):
    atoms, spread = photolysis.main(tmp_path)
    assert atoms.p_components[3] > 0.9
    table = atoms.components
    assert (abs(table["rate"] - photolysis.RATES) < 3 * table["rate_error"]).all()
    for rate in photolysis.RATES:
        near = rate / 1.1, rate * 1.1
        assert atoms.measure(*near)[0] > 1.2 * spread.measure(*near)[0]


def test_analytic_continuation_finds_the_bands(tmp_path):
    _, omega, _, truth, _, _ = analytic_continuation.simulate()
    post = analytic_continuation.main(tmp_path)
    assert np.linalg.norm(post.estimate - truth) < 0.2 * np.linalg.norm(truth)
    weight, error = post.measure(abs(omega) <= 0.7)
    assert abs(weight - truth[abs(omega) <= 0.7].sum()) < 3 * error < 0.03
    assert (tmp_path / "analytic_continuation.png").is_file()


def test_the_fermionic_kernel_does_not_overflow_in_the_cold():
    tau, omega = np.linspace(0, 200, 401), np.linspace(-10, 10, 201)
    kernel = analytic_continuation.fermionic_kernel(tau, omega, 200)
    # A hole far below the Fermi level is an electron that decays backwards from beta.
    np.testing.assert_allclose(kernel[:, 0], -np.exp(-10 * (200 - tau)), atol=1e-300)
    np.testing.assert_allclose(kernel[0] + kernel[-1], -1)
    truth = np.exp(-((omega + 1) ** 2) / 2) / np.sqrt(200 * np.pi)
    green = kernel @ truth + 1e-4 * np.random.default_rng(0).standard_normal(401)
    post = rd.infer(kernel, rd.GaussianNoise(green, 1e-4))
    assert abs(post.estimate - truth).sum() < 0.1


def test_a_noise_covariance_changes_the_result():
    _, _, kernel, _, green, covariance = analytic_continuation.simulate()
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
    found = three_pixels.main(tmp_path)
    assert [*map(list, found.values())] == [["historic", "classic"], ["classic"]]
    assert (tmp_path / "three_pixels.png").is_file()

    first, second = np.mgrid[0.1:100:0.2, 0.1:100:0.2].reshape(2, -1)
    images = np.c_[first, second, 100 - first - second][first + second < 99.9]
    entropy = -np.sum(images * np.log(3 * images / 100), axis=1)
    blur = three_pixels.RESPONSE[:2]
    for name, noise in three_pixels.NOISES.items():
        chi2 = np.sum((images @ blur.T - three_pixels.DATA[:2]) ** 2, axis=1) / noise**2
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
