"""The bases of the multiscale, pixon, FastMEM and edge priors, against their definitions."""

import numpy as np
import oracle
import pytest
from scipy import ndimage, signal

import retrodict as rd
from retrodict.operators import Bank, Differences

SHAPE = (7, 10)
KERNELS = np.array([np.outer([0, 1, 0], [0, 1, 0]), np.outer([1, 2, 1], [1, 3, 1]) / 20])


def bank(gains, **options):
    identity = rd.Convolution(np.ones((1, 1)), SHAPE, "periodic")
    filters = np.array([rd.Convolution(k, SHAPE, "periodic").transfer.real for k in KERNELS])
    return Bank(identity, filters, gains, **options)


def test_a_bank_sums_its_filtered_fields_and_fuses_with_a_blur(rng):
    gains, psf = [rng.random(SHAPE), np.array(3.0)], rng.random((3, 3))
    blur = rd.Convolution(psf, SHAPE, "periodic")

    def by_definition(fields):
        terms = zip(fields, gains, KERNELS, strict=True)
        total = sum(ndimage.convolve(h * gain, k, mode="wrap") for h, gain, k in terms)
        return ndimage.convolve(total, psf, mode="wrap")

    fused, matrix = blur @ bank(gains), oracle.matrix_of(by_definition, (2, *SHAPE))
    assert isinstance(fused, Bank)
    np.testing.assert_allclose(fused.matrix(), matrix, atol=1e-12)
    rd.check_adjoint(fused)
    variance = rng.random((2, *SHAPE))
    np.testing.assert_allclose(fused.spread(variance).ravel(), matrix**2 @ variance.ravel())


def test_kernels_that_vary_from_pixel_to_pixel_keep_flux(rng):
    share = rng.random(SHAPE)
    varying = bank([share, 1 - share], is_shared=True)
    rd.check_adjoint(varying)
    np.testing.assert_allclose(varying.matrix().sum(axis=0), 1)
    point = np.zeros(SHAPE)
    point[3, 4] = 1
    own = share[3, 4] * KERNELS[0] + (1 - share[3, 4]) * KERNELS[1]
    np.testing.assert_allclose(varying @ point, signal.convolve(point, own, "same"), atol=1e-12)


@pytest.mark.parametrize("shape", [(9,), (5, 6), (1, 7), (3, 4, 5)])
def test_differences_are_slopes_with_a_known_spectrum(shape, rng):
    differences, x = Differences(shape, len(shape)), rng.standard_normal(shape)
    rd.check_adjoint(differences)
    for slope, step in zip(differences @ x, differences.steps, strict=True):
        ahead = np.roll(x, -step, range(len(shape)))
        np.testing.assert_allclose(slope, (ahead - x) / np.linalg.norm(step))
    normal = differences.adjoint(differences @ x)
    np.testing.assert_allclose(
        np.fft.rfftn(normal), differences.power().sum(axis=0) * np.fft.rfftn(x), atol=1e-10
    )


@pytest.mark.parametrize("shape", [(1,), (2,), (7,), (8,), (4, 5), (5, 6), (3, 4, 2), (2, 3, 5)])
def test_each_fourier_amplitude_is_a_unit_cosine_or_sine_of_its_own_frequency(shape):
    modes = rd.FourierBasis(shape).matrix()
    np.testing.assert_allclose(modes.T @ modes, np.eye(len(modes)), atol=1e-12)
    for place, mode in zip(np.ndindex(shape), modes.T, strict=True):
        spectrum = np.fft.fftn(mode.reshape(shape), norm="ortho")
        opposite = tuple(np.negative(place))
        assert sum(abs(spectrum[k]) ** 2 for k in {place, tuple(np.mod(opposite, shape))}) == (
            pytest.approx(1)
        )
        assert spectrum[place].real * spectrum[place].imag == pytest.approx(0, abs=1e-12)
