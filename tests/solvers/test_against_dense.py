"""Every solver and every prior against the oracle."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import blobs, gaussian_psf, observe
from scipy import ndimage, signal, sparse, stats
from scipy.sparse.linalg import aslinearoperator

import retrodict as rd
from retrodict.solvers import Problem, solve

PRIORS = {"gaussian": rd.GaussianPrior, "entropy": rd.Entropy, "signed": rd.SignedEntropy}
SHAPE = (9, 12)
PSF = np.array([[0, 1, 2], [1, 6, 3], [0, 2, 1]]) / 16
PERIODIC = oracle.matrix_of(lambda x: ndimage.convolve(x, PSF, mode="wrap"), SHAPE)


def observed(rng, matrix, sigma):
    data = matrix @ rng.gamma(2, 2, matrix.shape[1]) + sigma * rng.standard_normal(len(matrix))
    return data, oracle.gaussian_noise(data, np.diag(sigma**2 * np.ones(len(matrix))))


@pytest.mark.parametrize("solver", ["dense", "iterative"])
@pytest.mark.parametrize("kind", PRIORS)
@pytest.mark.parametrize("size", [(40, 15), (15, 40)])
def test_matrix_with_a_basis_and_a_model_map(rng, solver, kind, size):
    matrix, basis = rng.random(size), rng.random((size[1], size[1] - 2)) ** 8
    sigma, model = rng.uniform(0.2, 0.6, size[0]), rng.uniform(2, 5, size[1] - 2)
    data, likelihood = observed(rng, matrix @ basis, sigma)
    prior = PRIORS[kind](model, basis=basis)
    post = rd.infer(matrix, rd.GaussianNoise(data, sigma), prior, alpha=0.7, solver=solver)
    answer = oracle.solve(matrix @ basis, likelihood, kind, model, 0.7)
    oracle.assert_matches(post, answer, basis, exact=solver == "dense")


@pytest.mark.parametrize("solver", ["dense", "iterative"])
@pytest.mark.parametrize("kind", PRIORS)
def test_open_edges_with_a_mask_and_a_noise_map(rng, solver, kind):
    grid = (SHAPE[0] + 2, SHAPE[1] + 2)
    keep = rng.random(SHAPE) > 0.1
    matrix = oracle.matrix_of(lambda x: signal.convolve(x, PSF, "valid")[keep], grid)
    sigma, data = rng.uniform(0.1, 0.3, SHAPE), np.full(SHAPE, 1e6)
    data[keep], likelihood = observed(rng, matrix, sigma[keep])
    noise = rd.GaussianNoise(data, sigma, mask=~keep)
    post = rd.infer(rd.Convolution(PSF, SHAPE), noise, PRIORS[kind](4), alpha=0.5, solver=solver)
    frame = np.pad(np.ones(SHAPE, bool), 1).ravel()
    answer = oracle.solve(matrix, likelihood, kind, 4, 0.5)
    oracle.assert_matches(post, answer, shown=frame, exact=solver == "dense")


@pytest.mark.parametrize("solver", ["modes", "dense", "iterative"])
def test_stationary_wiener_filter(rng, solver):
    kernel = np.array([[1, 2, 1], [2, 9, 2], [1, 2, 1]]) / 9
    basis = oracle.matrix_of(lambda x: ndimage.convolve(x, kernel, mode="wrap"), SHAPE)
    data, likelihood = observed(rng, PERIODIC @ basis, 0.3)
    prior = rd.GaussianPrior(9, basis=rd.Convolution(kernel, SHAPE, "periodic"))
    response, noise = (
        rd.Convolution(PSF, SHAPE, "periodic"),
        rd.GaussianNoise(data.reshape(SHAPE), 0.3),
    )
    post = rd.infer(response, noise, prior, solver=solver)
    answer = oracle.solve(PERIODIC @ basis, likelihood, "gaussian", 9, 1)
    oracle.assert_matches(post, answer, basis, exact=solver != "iterative")
    np.testing.assert_allclose(post.hidden.ravel(), answer.hidden, atol=1e-2)
    assert rd.infer(response, noise, prior).choices["solver"] == "modes"


@pytest.mark.parametrize("solver", ["modes", "dense", "iterative"])
def test_signed_entropy_on_fourier_modes(rng, solver):
    modes, model = rd.FourierBasis(SHAPE), rng.uniform(0.5, 2, SHAPE)
    basis = oracle.matrix_of(modes.apply, SHAPE)
    data, likelihood = observed(rng, PERIODIC, 0.3)
    response, noise = (
        rd.Convolution(PSF, SHAPE, "periodic"),
        rd.GaussianNoise(data.reshape(SHAPE), 0.3),
    )
    post = rd.infer(response, noise, rd.SignedEntropy(model, basis=modes), 0.5, solver=solver)
    answer = oracle.solve(PERIODIC @ basis, likelihood, "signed", model.ravel(), 0.5)
    oracle.assert_matches(post, answer, basis, exact=solver != "iterative")


def test_entropy_on_counts_pixel_by_pixel(rng):
    gain, counts = rng.uniform(0.5, 2, 20), rng.poisson(3, 20)
    post = rd.infer(rd.Diagonal(gain), rd.PoissonNoise(counts, 0.2), rd.Entropy(3), alpha=0.4)
    assert post.choices["solver"] == "modes"
    oracle.assert_matches(
        post, oracle.solve(np.diag(gain), oracle.poisson_noise(counts, 0.2), "entropy", 3, 0.4)
    )


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_exposures_with_their_own_psfs(rng, solver):
    psfs = PSF, np.roll(PSF.T, 1, axis=0)
    matrix = oracle.matrix_of(
        lambda x: np.array([ndimage.convolve(x, p, mode="wrap") for p in psfs]), SHAPE
    )
    data, likelihood = observed(rng, matrix, 0.2)
    response = rd.stack([rd.Convolution(psf, SHAPE, "periodic") for psf in psfs])
    post = rd.infer(
        response, rd.GaussianNoise(data.reshape(2, *SHAPE), 0.2), rd.Entropy(4), 0.5, solver=solver
    )
    oracle.assert_matches(
        post, oracle.solve(matrix, likelihood, "entropy", 4, 0.5), exact=solver == "dense"
    )


@pytest.mark.parametrize(
    ("kind", "solver"),
    [("gaussian", "modes"), *((k, s) for k in PRIORS for s in ("dense", "iterative"))],
)
def test_beam_differencing(rng, kind, solver):
    """The throw of 4 in a ring of 24 is blind to anything of period 4."""
    beams = np.array([1.0, 0, 0, 0, -1])
    matrix = oracle.matrix_of(lambda x: ndimage.convolve(x, beams, mode="wrap"), (24,))
    data, likelihood = observed(rng, matrix, 0.1)
    response = rd.Convolution(beams, (24,), "periodic")
    post = rd.infer(response, rd.GaussianNoise(data, 0.1), PRIORS[kind](4), alpha=2, solver=solver)
    oracle.assert_matches(
        post, oracle.solve(matrix, likelihood, kind, 4, 2), exact=solver != "iterative"
    )
    for phase in range(4):
        null = (np.arange(24) % 4 == phase) / np.sqrt(6)
        if kind == "gaussian":
            assert post.measure(null) == pytest.approx((0, np.sqrt(4 / 2)), abs=1e-6)
        else:  # the prior's slope has no part along a null mode
            assert null @ oracle.potential(kind, post.estimate, 4)[1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("rank", [20, 5])
def test_wiener_filter_for_a_known_covariance(rng, rank):
    factor, matrix = rng.standard_normal((20, rank)), rng.standard_normal((12, 20))
    covariance, data = factor @ factor.T, rng.standard_normal(12)
    gain = covariance @ matrix.T @ np.linalg.inv(matrix @ covariance @ matrix.T + 0.25 * np.eye(12))
    for prior in (
        rd.GaussianPrior(covariance, offset=3),
        rd.GaussianPrior(basis=rd.covariance_root(covariance), offset=3),
    ):
        post = rd.infer(matrix, rd.GaussianNoise(data, 0.5), prior)
        np.testing.assert_allclose(post.estimate, 3 + gain @ (data - 3 * matrix.sum(1)), atol=1e-6)
        np.testing.assert_allclose(
            post.std() ** 2, np.diag(covariance - gain @ matrix @ covariance), atol=1e-6
        )


def test_signed_entropy_tends_to_the_wiener_filter(rng):
    data, likelihood = observed(rng, PERIODIC, 0.5)
    wiener = oracle.solve(PERIODIC, likelihood, "gaussian", 1, 1)
    noise = rd.GaussianNoise(data, 0.5)
    oracle.assert_matches(rd.infer(PERIODIC, noise, rd.SignedEntropy(1e5), alpha=2e5), wiener)
    far_from_it = rd.infer(PERIODIC, noise, rd.SignedEntropy(1), alpha=2)
    assert abs(far_from_it.estimate - wiener.hidden).max() > 0.1


@pytest.mark.parametrize("form", [sparse.csr_array, aslinearoperator])
def test_sparse_matrices_and_linear_operators_are_responses(rng, form):
    data, likelihood = observed(rng, PERIODIC, 0.3)
    post = rd.infer(form(PERIODIC), rd.GaussianNoise(data, 0.3), rd.Entropy(4), alpha=1)
    oracle.assert_matches(post, oracle.solve(PERIODIC, likelihood, "entropy", 4, 1))


@pytest.mark.parametrize("tolerance", [100, 1, 0.01])
def test_the_gap_bounds_the_distance_from_the_optimum(rng, tolerance):
    data, likelihood = observed(rng, PERIODIC, 0.05)
    best = oracle.solve(PERIODIC, likelihood, "entropy", 1, 0.5)
    problem = Problem(PERIODIC, rd.GaussianNoise(data, 0.05), rd.Entropy(1), "iterative")
    found = solve(problem, 0.5, tolerance=tolerance)
    excess = (found.chi2 - best.chi2) / 2 - 0.5 * (found.entropy - best.entropy)
    assert 0 < excess <= found.gap <= tolerance


@pytest.mark.parametrize("solver", ["dense", "iterative"])
@pytest.mark.parametrize("kind", [*PRIORS, "counts"])
def test_a_sweep_of_alpha_over_eight_decades_never_aborts(solver, kind):
    psf = gaussian_psf(3, 7)
    data = observe(blobs((14, 17), sky=0), psf)
    noise = rd.PoissonNoise(data.clip(0).round()) if kind == "counts" else rd.GaussianNoise(data, 1)
    prior, response = PRIORS.get(kind, rd.Entropy)(10), rd.Convolution(psf, data.shape)
    posts = [rd.infer(response, noise, prior, a, solver=solver) for a in np.logspace(-4, 4, 9)]
    assert all(post.converged and np.isfinite(post.estimate).all() for post in posts)
    assert (np.diff([post.chi2 for post in posts]) > -1e-2).all()


@given(
    st.integers(-20, 20),
    st.integers(-12, 12),
    st.sampled_from(list(PRIORS)),
    st.sampled_from(["dense", "iterative"]),
)
def test_the_units_of_data_and_signal_do_not_matter(data_exponent, signal_exponent, kind, solver):
    data = observed(np.random.default_rng(0), PERIODIC, 0.3)[0].reshape(SHAPE)

    def fit(a, b):
        prior = rd.GaussianPrior(4 * b**2) if kind == "gaussian" else PRIORS[kind](4 * b)
        response = rd.Convolution(PSF * a / b, SHAPE, "periodic")
        alpha = 1 if kind == "gaussian" else 1 / b
        return rd.infer(response, rd.GaussianNoise(a * data, a * 0.3), prior, alpha, solver=solver)

    a, b = 10.0**data_exponent, 10.0**signal_exponent
    plain, scaled = fit(1, 1), fit(a, b)
    np.testing.assert_allclose(scaled.estimate / b, plain.estimate, atol=1e-3)
    assert scaled.good == pytest.approx(plain.good, rel=1e-3)
    assert scaled.log_evidence + data.size * np.log(a) == pytest.approx(
        plain.log_evidence, abs=0.02
    )


def test_a_fit_that_is_cut_short_says_so():
    psf = gaussian_psf()
    noise = rd.GaussianNoise(observe(blobs(), psf), 1)
    with pytest.warns(rd.ConvergenceWarning):
        post = rd.infer(
            rd.Convolution(psf, (48, 60)), noise, rd.Entropy(10), 0.01, max_iterations=3
        )
    assert not post.converged
    assert "did not converge" in post.summary()


def test_evidence_under_a_steep_spectrum_with_open_edges(rng):
    blur = rd.Convolution(PSF, (22, 26))
    kernel = 300 * gaussian_psf(5, 15)
    matrix = oracle.matrix_of(
        lambda x: signal.convolve(ndimage.convolve(x, kernel, mode="wrap"), PSF)[2:24, 2:28],
        blur.input_shape,
    )
    data = matrix @ rng.standard_normal(matrix.shape[1]) + rng.standard_normal(len(matrix))
    prior = rd.GaussianPrior(1, rd.Convolution(kernel, blur.input_shape, "periodic"))
    post = rd.infer(blur, rd.GaussianNoise(data.reshape(22, 26), 1), prior, solver="iterative")
    exact = stats.multivariate_normal(cov=np.eye(len(data)) + matrix @ matrix.T).logpdf(data)
    assert abs(post.log_evidence - exact) < 3 * post.log_evidence_error < 20
