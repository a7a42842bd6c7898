"""Faults that any inversion can have, in the tasks whose own tests do not already show them."""

from dataclasses import replace

import flares
import healpy as hp
import lensed
import numpy as np
import pytest
from scenes import blobs, gaussian_psf, observe
from scipy.signal import convolve
from scipy.stats import norm

import retrodict as rd

TIMES = np.linspace(0, 3, 200)
NAMES = "cmb", "dust"
SHORT = {"chains": 2, "draws": 200}

pytestmark = pytest.mark.filterwarnings("ignore::retrodict.ConvergenceWarning")
in_odd_units_with_wrong_errors = pytest.mark.parametrize(
    ("unit", "quoted"), [(1e-12, 3), (1e7, 0.5)]
)


def awkward(values, kind=">f8"):
    """Big-endian, not contiguous, and read-only, so that writing to it would raise."""
    spaced = np.repeat(np.asarray(values).astype(kind), 2, axis=-1)[..., ::2]
    spaced.flags.writeable = False
    return spaced


def spoilt(clean, sigma, unit, quoted, wild):
    """Noisy data and their errors, with a NaN, an infinity, a zero error and one wild datum."""
    data = clean + sigma * np.random.default_rng(2).standard_normal(clean.shape)
    errors = np.full(clean.shape, quoted * sigma)
    data.flat[[11, 40]], errors.flat[75] = (np.nan, np.inf), 0
    data.flat[wild] *= 1000
    return awkward(unit * data), awkward(unit * errors)


def assert_copes(found, quoted, wild):
    assert found.missing == 3
    assert "3 missing" in found.summary()
    assert np.flatnonzero(found.outliers).tolist() == [wild]
    assert found.noise_scale == pytest.approx(1 / quoted, rel=0.15)
    assert "multiplied by" in found.summary()


def assert_lists(found, **truths):
    for name, truth in truths.items():
        misses = (found.components[name] - truth) / found.components[f"{name}_error"]
        assert misses == pytest.approx(np.zeros(len(truth)), abs=3.5), found.summary()


@in_odd_units_with_wrong_errors
def test_a_matrix(unit, quoted):
    rates = np.geomspace(0.1, 100, 40)
    matrix, truth = np.exp(-np.outer(TIMES, rates)), norm.pdf(np.arange(40), 17, 3)
    noise = rd.GaussianNoise(*spoilt(matrix @ truth, 0.003, unit, quoted, 30))
    post = rd.infer(awkward(matrix), noise)
    assert_copes(post, quoted, 30)
    assert abs(post.estimate / unit - truth).sum() < 0.15


@in_odd_units_with_wrong_errors
def test_atoms_of_ones_own(unit, quoted):
    def tone(frequency):
        return np.cos(2 * np.pi * frequency * TIMES)

    noise = rd.GaussianNoise(*spoilt(3 * tone(2.1), 0.1, unit, quoted, 30))
    found = rd.find_atoms(tone, noise, (1, 4), **SHORT)
    assert_copes(found, quoted, 30)
    assert_lists(found, position=[2.1], amplitude=[3 * unit])


@in_odd_units_with_wrong_errors
def test_lines(unit, quoted):
    x = np.arange(200)
    y, sigma = spoilt(10 + 90 * norm.pdf(x, 130.4, 1.5), 1.0, unit, quoted, 30)
    found = rd.fit_lines(awkward(x, ">i2"), y, sigma=sigma, width=1.5, **SHORT)
    assert_copes(found, quoted, 30)
    assert_lists(found, position=[130.4], flux=[90 * unit])


@in_odd_units_with_wrong_errors
def test_sources(unit, quoted):
    star = np.outer(norm.pdf(np.arange(15), 9.3, 1.3), norm.pdf(np.arange(20), 5.6, 1.3))
    image, sigma = spoilt(10 + 400 * star, 1.0, unit, quoted, 96)
    psf = awkward(np.rint(1e7 * gaussian_psf(1.3 * 2.3548)), ">i4")
    found = rd.find_sources(image, psf, sigma=sigma, **SHORT)
    assert_copes(found, quoted, 96)
    assert_lists(found, row=[9.3], column=[5.6], flux=[400 * unit])


@in_odd_units_with_wrong_errors
def test_a_masked_sky(unit, quoted, rng):
    ell, nest = np.arange(13), unit > 1
    spectrum = 6000 / (ell * (ell + 1)).clip(1) * (ell > 1)
    white = hp.map2alm(rng.normal(size=768) / hp.nside2resol(8), 12)
    sky = hp.alm2map(hp.almxfl(white, spectrum**0.5), 8)
    sky = hp.reorder(sky, r2n=True) if nest else sky
    data, sigma = spoilt(sky, 10.0, unit, quoted, wild := int(sky.argmax()))
    post = rd.filter_sky(
        data, spectrum * unit**2, fwhm=0, sigma=sigma, nest=nest, pixel_window=False
    )
    assert_copes(post, quoted, wild)
    # Of white noise, a fit keeps the share that its modes are of the data.
    assert np.std(post.estimate / unit - sky) == pytest.approx(10 * (165 / 768) ** 0.5, rel=0.2)


@pytest.fixture(scope="module", params=[{"nside": 16}, {"shape": (31, 44), "pixel": 20.0}])
def sky(request):
    instrument = rd.Instrument((30, 70, 100, 143, 217, 353), (90,) * 6, (60,) * 6)
    return rd.simulate_sky(**request.param, instrument=instrument, components=NAMES, varying=False)


def separated(sky, maps, **options):
    indices = {"dust": {"index": 1.54, "temperature": 20}}
    usual = {"components": NAMES, "indices": indices, "fit_indices": False, "derivatives": False}
    return rd.separate(maps, **sky.options | usual | options)


def test_a_separation_in_odd_units(sky):
    unit = 1e7 if "pixel" in sky.options else 1e-12
    plain, found = (
        separated(sky, sky.maps),
        separated(sky, awkward(unit * sky.maps), depth=60 * unit),
    )
    cmb = plain["cmb"].estimate
    assert found["cmb"].estimate / unit == pytest.approx(cmb, abs=1e-3 * cmb.std())
    assert found["cmb"].std() / unit == pytest.approx(plain["cmb"].std(), rel=0.01)
    assert found.notes == plain.notes


def test_a_separation_with_gaps_and_a_wild_pixel(sky):
    maps, variance = sky.maps.reshape(6, -1).copy(), np.ones(sky.maps.shape)
    wild = 500 + abs(maps[2, 500:700]).argmax()
    maps[0, 100], maps[1, 300], variance.reshape(6, -1)[4, 900] = np.nan, np.inf, 0
    without = maps.copy()
    maps[2, wild], without[2, wild] = 1000 * maps[2, wild], np.nan
    found, expected = (
        separated(sky, one.reshape(sky.maps.shape), variance=variance, depth=60)
        for one in (maps, without)
    )
    assert np.flatnonzero(found.mask).tolist() == [100, 300, wild, 900]
    assert "4 masked or missing" in found.summary()
    assert "1 pixels are spikes" in found.summary()
    assert found["cmb"].estimate == pytest.approx(expected["cmb"].estimate)
    truth = sky.truth("cmb", found.fwhm_out)
    assert np.std(found["cmb"].estimate - truth) < 0.1 * truth.std()


def test_a_source_within_one_pixel_is_no_spike(sky):
    maps = sky.maps.copy()
    maps.reshape(6, -1)[:, 600] += 1e6 / np.arange(1, 7) ** 2
    assert not separated(sky, maps, point_sources=None).mask.any()


@pytest.mark.parametrize("is_applied", [True, False])
def test_a_separation_says_whether_the_pixel_window_applies(sky, is_applied):
    found = separated(sky, sky.maps, pixel_window=is_applied, point_sources=None, method="wiener")
    assert found.to_dict()["choices"]["pixel_window"] is is_applied
    assert "pixel window" in found.summary().replace("_", " ")


def counted(counts, collimators, **options):
    grid = {"shape": flares.SHAPE, "pixel": flares.PIXEL, "method": "mem"}
    return rd.image_counts(counts, collimators, **grid | options)


def test_whole_counts_with_exposures_in_odd_units():
    counts, collimators, _ = flares.modulated()
    plain = counted(counts, collimators).estimate
    for unit in 1e-12, 1e7:
        other = replace(collimators, exposure=awkward(collimators.exposure / unit))
        found = counted(awkward(counts, ">i4"), other)
        assert found.estimate / unit == pytest.approx(plain, abs=0.01 * plain.max())


def test_counts_under_alphas_over_eight_decades():
    counts, collimators, _ = flares.modulated()
    posts = [counted(counts, collimators, alpha=alpha, width=2.0) for alpha in (1e-3, 10, 1e5)]
    assert all(post.converged for post in posts)
    assert posts[0].chi2 < posts[1].chi2 < posts[2].chi2


@pytest.mark.parametrize("method", ["wiener", "fastmem", "multiscale", "wavelet", "edge", "pixon"])
def test_every_method_under_alphas_eight_decades_apart(method):
    psf = gaussian_psf(3, 9, ndim=1)
    data = observe(blobs((30,)), psf)
    loose, stiff = (
        rd.deconvolve(data, psf, sigma=1, method=method, alpha=alpha) for alpha in (1e-4, 1e4)
    )
    assert loose.chi2 < data.size < stiff.chi2
    assert np.isfinite([loose.estimate, stiff.estimate]).all()


def test_a_loose_edge_prior_does_not_fit_by_sinking_under_its_floor():
    psf = gaussian_psf(3, 9, ndim=1)
    data = observe(blobs((60,), sky=0), psf)
    post = rd.deconvolve(data, psf, sigma=1, method="edge", alpha=0.01)
    assert post.converged
    assert post.chi2 < data.size


@pytest.mark.parametrize("is_counts", [False, True])
def test_an_unnormalised_psf_given_to_infer_scales_the_answer(is_counts, rng):
    psf = gaussian_psf(3, 9, ndim=1)
    counts = rng.poisson(observe(blobs((60,)), psf, 0))
    noise = rd.PoissonNoise(counts) if is_counts else rd.GaussianNoise(counts, 4, fit_scale=False)
    plain, post = (
        rd.infer(rd.Convolution(gain * psf, counts.shape), noise, method="wiener")
        for gain in (1, 700)
    )
    assert 700 * post.estimate == pytest.approx(plain.estimate, abs=0.1)
    assert is_counts or post.log_evidence == pytest.approx(plain.log_evidence, abs=0.1)


def test_a_psf_that_sums_to_zero_gives_no_wild_level():
    psf, scene = gaussian_psf(2, 21, ndim=1) - gaussian_psf(9, 21, ndim=1), blobs((60,), sky=0)
    noise = rd.GaussianNoise(observe(scene, psf), 1)
    estimate = rd.infer(rd.Convolution(psf, scene.shape), noise, method="wiener").estimate
    assert abs(estimate - scene).max() < 0.5 * scene.max()


def test_patches_of_a_blur_that_is_known_only_by_its_transfer(rng):
    first, second = rng.random((2, 3, 5))
    blur = rd.Convolution(first, (20, 30))
    blur @= rd.Convolution(second, blur.input_shape, "periodic")
    assert blur.for_patches(2, (8, 8)).psfs[0] == pytest.approx(convolve(first, second))


def test_awkward_visibilities():
    u, v, values, sigma = flares.observe()
    post = flares.image(awkward(u), awkward(v), awkward(values, ">c8"), awkward(sigma, ">i2"))
    assert flares.error(post) < 0.2


def test_a_ten_sigma_source_in_counts():
    truth = np.zeros(flares.SHAPE)
    _, collimators, patterns = flares.modulated(truth, background=20.0)
    column = collimators.exposure * patterns[:, np.ravel_multi_index((6, 20), flares.SHAPE)]
    truth[6, 20] = 10 * 20**0.5 / np.linalg.norm(column)
    post = counted(flares.modulated(truth, background=20.0)[0], collimators)
    assert post.detected
    assert post.peak == pytest.approx((9, -12), abs=4)


def test_a_ten_sigma_lens_in_an_awkward_catalogue():
    shear = lensed.gaussian_lens(lensed.galaxies()[0], height=1, width=0.4)[1]
    place, e = lensed.galaxies(sigma=0.02, height=10 * 0.02 / np.linalg.norm(shear), width=0.4)
    columns = (awkward(one, ">f4") for one in (place.real, place.imag, e.real, e.imag))
    found = rd.mass_map(*columns, shape=(21, 26), pixel=0.4, method="mem")
    assert found.detected
    assert found.peak == pytest.approx((lensed.PLACE.real, lensed.PLACE.imag), abs=0.4)


def test_a_ten_sigma_decay_and_line(rng):
    decay, line = np.exp(-3 * TIMES), norm.pdf(TIMES, 2.2, 0.03)
    y = [10 * one / np.linalg.norm(one) + rng.standard_normal(200) for one in (decay, line)]
    assert_lists(rd.fit_decay(TIMES, y[0], baseline=False, **SHORT), rate=[3])
    assert_lists(rd.fit_lines(TIMES, y[1], width=0.03, **SHORT), position=[2.2])


def test_the_floor_of_a_magnitudes_noise_is_no_slow_component(rng):
    y = abs(np.exp(-4 * TIMES) + 0.01 * rng.standard_normal((200, 2)) @ [1, 1j])
    found = rd.fit_decay(TIMES, y, **SHORT)
    assert found.components["rate"].tolist() == [pytest.approx(4, rel=0.08)]


def test_no_peak_lies_outside_the_measured_range(rng):
    y = np.exp(-4 * TIMES) + 0.01 * rng.standard_normal(200)
    found = rd.fit_decay(TIMES, y, rates=(0.01, 1000), method="mem")
    assert found.components["rate"].tolist() == [pytest.approx(4, rel=0.1)]
    assert found.measure(0.01, 0.1)[0] + found.measure(200, 1000)[0] < 0.03
