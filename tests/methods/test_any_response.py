"""The methods through `rd.infer`, on responses that are not convolutions."""

import numpy as np
import pytest
from scenes import blobs, rms

import retrodict as rd

PLACES = np.arange(100)
LINES = 5 + 100 * np.exp(-((PLACES - 35) ** 2) / 8) + 40 * np.exp(-((PLACES - 70) ** 2) / 60)
# A spectrograph whose resolution worsens along the band, with fewer data than unknowns.
CENTRES = np.linspace(0, 99, 80)[:, None]
MATRIX = np.exp(-((CENTRES - PLACES) ** 2) / (2 * (2 + CENTRES / 40) ** 2))
MATRIX /= MATRIX.sum(axis=1, keepdims=True)
NAMES = ["auto", "wiener", "fastmem", "mem", "multiscale", "wavelet", "edge", "pixon"]


@pytest.mark.parametrize("method", NAMES)
@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_a_matrix(method, noise, rng):
    likelihood = rd.GaussianNoise(MATRIX @ LINES + 0.5 * rng.standard_normal(80), 0.5)
    if noise == "poisson":
        likelihood = rd.PoissonNoise(rng.poisson(100 * MATRIX @ LINES), exposure=100)
    post = rd.infer(MATRIX, likelihood, method=method)
    unsharpened = np.interp(PLACES, CENTRES[:, 0], MATRIX @ LINES)
    assert post.converged
    assert rms(post.estimate - LINES) < 0.7 * rms(unsharpened - LINES)
    flux, error = post.measure(abs(PLACES - 35) < 12)
    assert abs(flux - LINES[24:47].sum()) < 4 * error


def test_complex_data_with_unknown_errors_give_a_real_image(rng):
    scene = blobs((16, 16), sky=0)
    places = np.indices(scene.shape).reshape(2, -1) - 8
    fringes = np.exp(2j * np.pi * rng.normal(0, 0.15, (100, 2)) @ places)
    data = fringes @ scene.ravel() + 20 * (rng.standard_normal((100, 2)) @ [1, 1j])
    post = rd.infer(fringes, rd.GaussianNoise(data), method="mem", shape=scene.shape)
    assert post.noise_scale == pytest.approx(20, rel=0.25)
    assert rms(post.estimate - scene) < 0.1 * rms(scene)
    misses = (data - fringes @ post.estimate.ravel()) / post.noise_scale
    np.testing.assert_allclose(post.residuals, misses, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": rd.Entropy(1), "method": "edge"}, "not both"),
        ({"shape": (7, 7)}, "takes 100 elements"),
        ({"sigma": 1}, "no option 'sigma'"),
        ({"solver": "dense"}, "its own solver"),
    ],
)
def test_bad_calls_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rd.infer(MATRIX, rd.GaussianNoise(MATRIX @ LINES, 1), **options)
