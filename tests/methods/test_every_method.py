"""What each of the methods that learn their prior owes its users."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure
from scenes import blobs, blurred, disc, gaussian_psf, observe, rms

import retrodict as rd

PSF = gaussian_psf()
SCENE = blobs((40, 48))
DATA = observe(SCENE, PSF)
each_method = pytest.mark.parametrize(
    "method", ["fastmem", "multiscale", "wavelet", "edge", "pixon"]
)


@cache
def plain(method):
    return rd.deconvolve(DATA, PSF, sigma=1, method=method)


@each_method
def test_it_sharpens_keeps_flux_and_knows_its_error(method):
    post, aperture = plain(method), disc(SCENE.shape, (26, 17), 6)
    assert post.converged
    assert post.method == method
    assert rms(post.estimate - SCENE) < 0.55 * rms(DATA - SCENE)
    assert post.estimate.sum() == pytest.approx(SCENE.sum(), rel=0.01)
    flux, error = post.measure(aperture)
    assert abs(flux - SCENE[aperture].sum()) < 4 * error < 0.04 * flux


@each_method
def test_units_do_not_matter(method):
    post = rd.deconvolve(DATA * 1e-12, PSF, sigma=1e-12, method=method)
    assert rms(post.estimate / 1e-12 - plain(method).estimate) < 0.05


@each_method
def test_counts_with_a_hole_an_exposure_and_a_background(method, rng):
    counts = rng.poisson(4 * blurred(SCENE, PSF) + 7).astype(float)
    counts[30:34, 30:36] = np.nan
    post = rd.deconvolve(counts, PSF, exposure=4, background=7, noise="poisson", method=method)
    assert post.converged
    assert rms(post.estimate - SCENE) < 0.75 * rms((counts[:30] - 7) / 4 - SCENE[:30])
    assert post.estimate.sum() == pytest.approx(SCENE.sum(), rel=0.03)


@each_method
@pytest.mark.parametrize("shape", [(120,), (12, 16, 18)])
def test_spectra_and_volumes(method, shape):
    psf, scene = gaussian_psf(3.5, 7, len(shape)), blobs(shape)
    data = observe(scene, psf, 0.5)
    post = rd.deconvolve(data, psf, sigma=0.5, method=method)
    assert post.converged
    # One spectrum for the whole does little for a few blobs in an empty volume.
    assert rms(post.estimate - scene) < (0.9 if method == "fastmem" else 0.7) * rms(data - scene)


@each_method
def test_noise_alone_is_nothing_detected(method, rng):
    post = rd.deconvolve(50 + rng.standard_normal((40, 40)), PSF, method=method)
    assert not post.detected
    np.testing.assert_allclose(post.estimate, 50, atol=0.1)


@pytest.mark.parametrize("method", ["multiscale", "edge", "pixon"])
def test_a_blank_sky_stays_positive_and_adds_no_flux(method):
    data = observe(blobs((96, 96), sky=0), PSF)
    post = rd.deconvolve(data, PSF, method=method)
    assert post.estimate.min() >= 0
    assert post.estimate.sum() == pytest.approx(data.sum(), rel=0.03)


@each_method
def test_a_larger_alpha_fits_less_closely(method):
    stiff = rd.deconvolve(DATA, PSF, sigma=1, method=method, alpha=300 * plain(method).alpha)
    assert stiff.chi2 > plain(method).chi2 + 50


@pytest.mark.parametrize(
    ("method", "titles"), [("multiscale", "Hidden field 3"), ("pixon", "Pixon radius")]
)
def test_inner_fields_are_saved_and_drawn(method, titles, tmp_path):
    post = plain(method)
    post.save(tmp_path / "result.fits", samples=2)
    loaded = rd.load(tmp_path / "result.fits")
    np.testing.assert_equal((loaded.hidden, loaded.widths), (post.hidden, post.widths))
    assert loaded.choices == post.choices
    assert loaded.samples(2).min() >= 0
    assert titles in " ".join(axes.get_title() for axes in loaded.plot("", Figure()).axes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "edge", "alpha": "classic"}, "number or risk"),
        ({"method": "wavelet", "kernel": "tophat"}, "no use for the kernel"),
        ({"method": "pixon", "kernel": "cone"}, "paraboloid, gaussian, tophat"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rd.deconvolve(DATA, PSF, **options)
