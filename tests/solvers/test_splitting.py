"""The solver for priors on derivatives, and its errors, against dense algebra and SciPy."""

import numpy as np
import pytest
from scenes import blobs, blurred, gaussian_psf
from scipy import optimize

import retrodict as rd
from retrodict.inference import uncertainty_of
from retrodict.methods import METHODS, Options
from retrodict.operators import Differences
from retrodict.solvers import Splitting, reconcilers

PSF = gaussian_psf(2.5, 5)
BLUR = rd.Convolution(PSF, (10, 12))
SLOPES = Differences(BLUR.grid, 2).matrix()
CLEAN = blurred(blobs((10, 12), sky=0.2) / 10, PSF)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
@pytest.mark.parametrize("structure", ["modes", "svd", "iteration"])
def test_the_optimum_over_a_floor_is_scipys(structure, noise, rng, monkeypatch):
    matrix, hole = BLUR.matrix(), rng.random(CLEAN.shape) < 0.1
    response = BLUR if structure == "modes" else rd.Diagonal(np.ones(CLEAN.shape)) @ BLUR
    monkeypatch.setattr(reconcilers, "is_small", lambda _: structure == "svd")
    data = rng.poisson(CLEAN + 0.5) - 0.5 * (noise == "gaussian")
    likelihood = rd.GaussianNoise(data, 2, mask=hole)
    if noise == "poisson":
        likelihood = rd.PoissonNoise(data, 0.5, mask=hole)
    stiffness = 0.02 + 0.1 * rng.random(len(SLOPES))

    def objective(s):
        rate, slopes, seen = matrix @ s, SLOPES @ s, data.ravel()
        misfit, gradient = (seen - rate) ** 2 / 8, (rate - seen) / 4
        if noise == "poisson":
            misfit, gradient = rate - seen * np.log(rate + 0.5), 1 - seen / (rate + 0.5)
        used = ~hole.ravel()
        value = misfit @ used + stiffness @ slopes**2 / 2
        return value, (gradient * used) @ matrix + (stiffness * slopes) @ SLOPES

    start = np.full(BLUR.grid, 3.0)
    limits = {"ftol": 1e-15, "gtol": 1e-9}
    best = optimize.minimize(
        objective, start.ravel(), jac=True, bounds=[(0, None)] * start.size, options=limits
    )
    assert (best.x == 0).any()
    state = Splitting(response, likelihood, ~hole / 4, BLUR.total_power / 4, start, 2.0, 0.3, 0.0)
    state.set_stiffness(4 * stiffness.reshape(-1, *BLUR.grid).astype(np.float32))
    state.run(400)
    np.testing.assert_allclose(state.signal.ravel(), best.x, atol=0.01)


def test_the_edge_methods_errors_and_volume_are_those_of_its_hessian(rng):
    data = 100 + CLEAN + 0.3 * rng.standard_normal(CLEAN.shape)
    outcome = METHODS["edge"](BLUR, rd.GaussianNoise(data, 0.3), Options())
    fit, matrix = outcome.fit, BLUR.matrix() / 0.3
    prior = SLOPES.T @ (fit.curvature.reshape(-1, 1) * SLOPES) / fit.state.unit**2
    hessian = matrix.T @ matrix + prior
    covariance, uncertainty = np.linalg.inv(hessian), uncertainty_of(outcome)

    good = np.trace(matrix @ covariance @ matrix.T)
    assert fit.good.value == pytest.approx(good, abs=3 * fit.good.error)
    assert fit.good.error < 0.15 * good
    weights = BLUR.embed(1.0 * (CLEAN > 5))
    exact = weights.ravel() @ covariance @ weights.ravel()
    assert uncertainty.variance_of_sum(weights) == pytest.approx(exact, rel=0.05)
    ratio = (uncertainty.variance / covariance.diagonal().reshape(BLUR.grid))[BLUR.frame]
    assert np.median(ratio) == pytest.approx(1, abs=0.12)
    assert 0.5 < ratio.min() < ratio.max() < 1.5

    # The mean is as free as the broadest other mode, give or take a nat.
    mean = np.full(prior.shape, np.linalg.eigvalsh(prior)[1] / len(prior))
    volume = np.linalg.slogdet(hessian + mean)[1] - np.linalg.slogdet(prior + mean)[1]
    assert fit.log_volume.value == pytest.approx(volume, abs=3 * fit.log_volume.error + 1)
    assert fit.log_volume.error < 0.1 * volume
