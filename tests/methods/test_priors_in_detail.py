"""What is particular to the multiscale, pixon and FastMEM methods."""

from math import factorial, log

import numpy as np
import pytest
from claims import peak_and_valley
from scenes import blobs, gaussian_psf, observe, rms
from scipy import ndimage, optimize, special

import retrodict as rd
from retrodict.methods.pixon import log_arrangements


def test_the_hidden_fields_add_up_to_the_estimate():
    psf = gaussian_psf()
    post = rd.deconvolve(
        observe(blobs((40, 40)), psf), psf, method="multiscale", boundary="periodic"
    )
    total = post.choices["offset"]
    for field, scale in zip(post.hidden, post.choices["scales"], strict=True):
        line = special.ive(abs(np.arange(-19, 20)), scale**2)  # the discrete Gaussian
        total = total + ndimage.convolve(field, np.outer(line, line), mode="wrap")
    np.testing.assert_allclose(total, post.estimate, atol=0.05)
    assert len(set(post.choices["alphas"])) == len(post.hidden) >= 3


def test_pixons_are_narrow_only_where_there_is_detail_and_beat_the_wiener_filter():
    problem, _ = peak_and_valley(0)
    pixon, wiener = (
        rd.deconvolve(problem.data, problem.psf, method=m) for m in ("pixon", "wiener")
    )
    assert pixon.widths[35, 35] < 0.4 * np.median(pixon.widths)
    assert pixon.choices["degrees of freedom"] < 0.02 * problem.data.size
    assert rms(pixon.estimate - problem.truth) < 0.85 * rms(wiener.estimate - problem.truth)
    assert "conditional on the map" in pixon.summary()


@pytest.mark.parametrize("kernel", ["gaussian", "tophat"])
def test_the_pixon_kernel_and_its_starting_width_are_options(kernel):
    problem, _ = peak_and_valley(1)
    post = rd.deconvolve(problem.data, problem.psf, method="pixon", kernel=kernel, width=2.5)
    assert post.widths.min() >= 2.5 - 1e-9
    assert post.choices["kernel"] == kernel
    assert rms(post.estimate - problem.truth) < 0.5 * rms(problem.data - problem.truth)


def test_the_pixon_prior_counts_arrangements():
    # Three pixons, of four, two and one pixels, hold 8, 6 and 1 counts.
    counts, areas = np.array([2, 2, 2, 2, 3, 3, 1.0]), np.array([4, 4, 4, 4, 2, 2, 1.0])
    chance = factorial(15) / (3**15 * factorial(8) * factorial(6))
    assert log_arrangements(counts, areas) == pytest.approx(log(chance))


def test_fastmem_solves_each_mode_of_a_periodic_signal(rng):
    psf, places = gaussian_psf(3, 9, 1), np.arange(63)
    scene = 20 + 30 * np.cos(2 * np.pi * 5 * places / 63 + 1) + 3 * rng.standard_normal(63)
    data = ndimage.convolve(scene, psf, mode="wrap") + rng.standard_normal(63)
    settings = {"sigma": 1, "fit_scale": False, "boundary": "periodic", "spectrum": lambda f: 9}
    post = rd.deconvolve(data, psf, method="fastmem", **settings)

    def amplitude(measured, gain):
        return optimize.brentq(
            lambda h: 3 * gain * (3 * gain * h - measured) + 2 * np.arcsinh(h / 2), -1e3, 1e3
        )

    gains = np.fft.rfft(np.roll(np.pad(psf, 27), -31)).real
    parts = np.fft.rfft(data - data.mean(), norm="ortho") * np.sqrt(2)
    modes = [
        amplitude(z.real, g) + 1j * amplitude(z.imag, g) for z, g in zip(parts, gains, strict=True)
    ]
    expected = data.mean() + 3 * np.fft.irfft(np.array(modes) / np.sqrt(2), 63, norm="ortho")
    np.testing.assert_allclose(post.estimate, expected, atol=1e-4)
    # A tone stands far above the spectrum, which the entropy allows and a Gaussian does not.
    linear = rd.deconvolve(data, psf, method="wiener", **settings)
    assert rms(post.estimate - scene) < 0.9 * rms(linear.estimate - scene)
