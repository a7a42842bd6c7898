"""Noise levels and outliers."""

import numpy as np
import pytest
from scenes import blobs, gaussian_psf, observe
from skimage import data as pictures

from retrodict.tasks.noise.level import measure_noise
from retrodict.tasks.noise.outliers import find_outliers

ONE = np.ones(())


@pytest.mark.parametrize("fwhm", [2.5, 6])
@pytest.mark.parametrize("missing", [0, 0.02, 0.4])
def test_the_noise_of_a_detailed_picture(rng, fwhm, missing):
    psf = gaussian_psf(fwhm, 21)
    data = observe(pictures.camera()[:256, 100:356].astype(float), psf, 2)
    data[rng.random(data.shape) < missing] = np.nan
    level = measure_noise(data, ONE, psf)
    assert level.best == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize("fwhm", [1, 1.5, 2])
def test_detail_that_a_sharp_psf_passes_does_not_refute_right_errors(rng, fwhm):
    psf = gaussian_psf(fwhm, 9)
    level = measure_noise(observe(30 * rng.standard_normal((128, 128)), psf), ONE, psf)
    assert not level.refutes_errors()


@pytest.mark.parametrize("ndim", [1, 2, 3])
@pytest.mark.parametrize("fwhm", [1, 1.5, 2.5, 6])
@pytest.mark.parametrize("is_counts", [False, True])
def test_no_star_is_an_outlier(rng, ndim, fwhm, is_counts):
    shape = {1: (900,), 2: (90, 90), 3: (24, 24, 24)}[ndim]
    clean, grid = np.full(shape, 0.5), np.indices(shape)
    for flux in np.geomspace(30, 1e6, 25):
        distance2 = sum((x - rng.uniform(-1, n)) ** 2 for x, n in zip(grid, shape, strict=True))
        clean += flux * np.exp(-4 * np.log(2) * distance2 / fwhm**2)
    data = rng.poisson(clean) * 1.0 if is_counts else clean + rng.standard_normal(shape)
    assert not find_outliers(data, None if is_counts else ONE, gaussian_psf(fwhm, 15, ndim)).any()


def test_hot_and_dead_pixels_and_a_cosmic_ray_are_outliers():
    psf = gaussian_psf()
    data, bad = observe(blobs(sky=100), psf), np.zeros((48, 60), bool)
    bad[5, 5] = bad[40, 45:48] = True
    data[bad] += 60
    data[10, 25], bad[10, 25] = 0, True
    np.testing.assert_array_equal(find_outliers(data, ONE, psf), bad)


@pytest.mark.parametrize("rows", range(400, 404))
def test_a_hot_pixel_is_found_in_the_last_row_of_any_number(rows, rng):
    data = rng.normal(10, 1, (rows, 250))
    data[-1, 100] = 500
    found = find_outliers(data, np.ones(()), gaussian_psf())
    assert np.argwhere(found).tolist() == [[rows - 1, 100]]
