import numpy as np
import oracle
import pytest
from scenes import blobs, blurred, disc, gaussian_psf, observe
from scipy import optimize

import retrodict as rd

X = np.arange(120)
MATRIX = np.exp(-(np.subtract.outer(X, X[::3]) ** 2) / 32) / 3
TRUTH = 2 + 12 * np.exp(-((X[::3] - 40) ** 2) / 30) + 5 * np.exp(-((X[::3] - 85) ** 2) / 200)
DATA = MATRIX @ TRUTH + 0.3 * np.random.default_rng(3).standard_normal(120)


def dense(alpha, sigma=0.3):
    return oracle.solve(
        MATRIX, oracle.gaussian_noise(DATA, sigma**2 * np.eye(120)), "entropy", 4, alpha
    )


def fit(alpha, sigma=0.3, data=DATA, **options):
    return rd.infer(MATRIX, rd.GaussianNoise(data, sigma), rd.Entropy(4), alpha, **options)


def test_historic_alpha_makes_chi2_the_number_of_data():
    post = rd.infer(
        MATRIX, rd.GaussianNoise(DATA, 0.35, fit_scale=False), rd.Entropy(4), "historic"
    )
    assert post.rule == "historic"
    assert dense(post.alpha, 0.35).chi2 == pytest.approx(120, rel=1e-5)


@pytest.mark.parametrize(("solver", "tolerance"), [("dense", 1e-4), ("iterative", 0.1)])
def test_classic_alpha_balances_entropy_and_good_measurements(solver, tolerance):
    post = fit("classic", solver=solver)
    answer = dense(post.alpha)
    assert -2 * post.alpha * answer.entropy == pytest.approx(answer.good, rel=tolerance)


def test_risk_alpha_minimises_chi2_plus_twice_good():
    def risk(log_alpha):
        answer = dense(np.exp(log_alpha))
        return answer.chi2 + 2 * answer.good

    best = optimize.minimize_scalar(risk, bounds=(-4, 3))
    assert fit("risk").alpha == pytest.approx(np.exp(best.x), rel=0.01)


def test_the_path_holds_true_fits():
    path = fit("risk").path
    assert (np.diff(path.alpha) < 0).all()
    for index in (2, path.criterion.argmin()):
        answer = dense(path.alpha[index])
        found = path.chi2[index], path.entropy[index], path.good[index]
        assert found == pytest.approx((answer.chi2, answer.entropy, answer.good), rel=1e-3)


def test_classic_alpha_maximises_a_gaussian_priors_evidence():
    likelihood = oracle.gaussian_noise(DATA, 0.09 * np.eye(120))
    best = optimize.minimize_scalar(
        lambda x: -oracle.solve(MATRIX, likelihood, "gaussian", 1, np.exp(x)).log_evidence,
        bounds=(-8, 2),
    )
    post = rd.infer(MATRIX, rd.GaussianNoise(DATA, 0.3), rd.GaussianPrior(1), "classic")
    assert post.alpha == pytest.approx(np.exp(best.x), rel=1e-3)


@pytest.mark.parametrize("rule", ["classic", "risk", "historic"])
@pytest.mark.parametrize("quoted", [None, 0.15, 0.9])
def test_absent_or_wrong_errors_are_rescaled(rule, quoted):
    post = fit(rule, quoted)
    assert post.noise_scale * (quoted or 1) == pytest.approx(0.3, rel=0.15)
    assert ("multiplied by" in post.summary()) == (quoted is not None)
    assert post.chi2 == pytest.approx(
        dense(post.alpha, post.noise_scale * (quoted or 1)).chi2, rel=1e-4
    )


@pytest.mark.parametrize("alpha", ["classic", 0.5])
def test_the_fitted_scale_leaves_chi2_at_n_minus_good(alpha):
    post = fit(alpha, None)
    answer = dense(post.alpha, post.noise_scale)
    assert answer.chi2 == pytest.approx(120 - answer.good, rel=1e-4)


def test_right_errors_and_a_fixed_alpha_are_left_alone():
    assert fit("classic").noise_scale == fit(0.5, 0.9).noise_scale == 1


@pytest.mark.parametrize("rule", ["classic", "risk", "historic"])
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("unit", [1e-12, 1e7])
def test_rules_do_not_depend_on_units(rule, known, unit):
    plain = fit(rule, 0.3 if known else None)
    noise = rd.GaussianNoise(DATA * unit, 0.3 * unit if known else None)
    scaled = rd.infer(MATRIX, noise, rd.Entropy(4 * unit), rule)
    assert scaled.alpha * unit == pytest.approx(plain.alpha, rel=0.01)
    np.testing.assert_allclose(scaled.estimate / unit, plain.estimate, rtol=2e-3)


@pytest.mark.parametrize("rule", ["classic", "risk", "historic"])
def test_pure_noise_returns_the_model(rule):
    noises = np.random.default_rng(0).standard_normal((10, 120))
    posts = [fit(rule, data=MATRIX @ np.full(40, 4) + 0.3 * noise) for noise in noises]
    silent = [post for post in posts if not post.detected]
    assert len(silent) >= 9
    np.testing.assert_allclose(silent[0].estimate, 4)
    assert "Nothing detected" in silent[0].summary()


def test_no_historic_root_does_not_hide_a_source():
    psf, scene = gaussian_psf(), np.full((128, 128), 0.01)
    scene[30, 90] += 10 / np.linalg.norm(psf)
    data = observe(scene, psf, 0.985)
    assert np.sum((data - 0.01) ** 2) < data.size
    post = rd.infer(
        rd.Convolution(psf, data.shape), rd.GaussianNoise(data, 1), rd.Entropy(0.01), "historic"
    )
    assert post.detected
    assert "no root" in post.summary()
    assert disc(data.shape, (30, 90), 2).flat[post.estimate.argmax()]


def test_a_best_positive_fit_above_n_does_not_blame_sound_errors():
    psf = gaussian_psf()
    clean = blurred(blobs((40, 40), sky=0), psf)
    noise = np.random.default_rng(0).standard_normal(clean.shape)
    data = clean + 1.06 * noise / noise.std()
    post = rd.infer(
        rd.Convolution(psf, data.shape),
        rd.GaussianNoise(data, 1),
        rd.Entropy(0.1),
        "historic",
        solver="iterative",
    )
    assert (post.rule, post.noise_scale, post.detected, post.converged) == ("risk", 1, True, True)


@pytest.mark.parametrize("alpha", [0, -1, np.nan, "best"])
def test_bad_alpha(alpha):
    with pytest.raises(ValueError, match="Alpha must be"):
        fit(alpha)


@pytest.mark.parametrize("rule", ["historic", "classic", "risk"])
@pytest.mark.parametrize("level", [100 / 3, 20.0])
def test_one_very_precise_datum_does_not_hide_the_rest(rule, level):
    response = np.array([[1.0, 0, 0], [0, 1, 0], [1, 1, 1]])
    noise = rd.GaussianNoise([55, 20, 100], [3, 3, 1e-3])
    post = rd.infer(response, noise, rd.Entropy(np.full(3, level)), rule)
    assert post.noise_scale == 1
    assert post.chi2 < 3.01
    assert post.estimate == pytest.approx([55, 20, 25], abs=6)
