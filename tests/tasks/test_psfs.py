"""PSFs that come from a width, the stars, a bead or another grid."""

import numpy as np
import pytest
import tifffile
from scenes import blobs, blurred, centroid, disc, gaussian_psf, observe, rms
from scipy import ndimage
from skimage import data as pictures

import retrodict as rd
from retrodict.tasks.psf import stars
from retrodict.tasks.psf.bead import cleaned, looks_measured
from retrodict.tasks.psf.resample import resampled

PSF = gaussian_psf()
SCENE = blobs()
DATA = observe(SCENE, PSF)


def wiener(data, psf, **options):
    return rd.deconvolve(data, psf, method="wiener", **options)


def moffat(dy, dx, fwhm=3.0, beta=3.0):
    return (1 + (dy**2 + dx**2) / (fwhm / 2) ** 2 * (2 ** (1 / beta) - 1)) ** -beta


def points(rng, shape=(128, 128), count=40):
    scene = np.full(shape, 10.0)
    scene[tuple(rng.integers(0, n, count) for n in shape)] += np.geomspace(300, 1e4, count)
    return scene


def binned(fine, factors):
    split = [part for n, f in zip(fine.shape, factors, strict=True) for part in (n // f, f)]
    return fine.reshape(split).sum(axis=tuple(range(1, len(split), 2)))


@pytest.mark.parametrize("shape", [(90,), (30, 40), (12, 14, 16)])
def test_a_number_is_a_gaussians_fwhm(shape):
    psf = gaussian_psf(2.5, 13, len(shape))
    data = observe(blobs(shape), psf)
    post = wiener(data, 2.5, sigma=1)
    np.testing.assert_allclose(post.estimate, wiener(data, psf, sigma=1).estimate, atol=0.5)
    assert post.choices["psf fwhm"] == 2.5


@pytest.mark.parametrize("model", [rd.GaussianPSF((6, 4)), rd.MoffatPSF((6, 4), beta=1.8)])
def test_a_profile_falls_to_half_at_half_its_width_along_each_axis(model):
    psf = model.draw((200, 200))
    y, x = np.array(psf.shape) // 2
    assert [psf[y + 3, x], psf[y, x - 2]] == pytest.approx([psf.max() / 2] * 2)
    assert psf.sum() == pytest.approx(1)


def test_a_tuple_is_a_width_an_axis_and_colours_are_left_out_of_it():
    psf = np.outer(gaussian_psf(5, 21, 1), gaussian_psf(2, 21, 1))
    data = np.dstack([observe(SCENE, psf)] * 3)
    np.testing.assert_allclose(wiener(data, (5, 2)).estimate, wiener(data, psf).estimate, atol=0.5)
    assert wiener(data, 3).channel_axes == (2,)


@pytest.mark.parametrize("start", [2.5, 6.5, rd.MoffatPSF(2.5, 50), gaussian_psf(6, 25)])
def test_the_evidence_corrects_a_wrong_width(rng, start):
    scene = points(rng)
    data = observe(scene, gaussian_psf(4, 21))
    post = wiener(data, start, refine=True)
    width = post.choices.get("psf fwhm", 6 * post.choices["psf stretch"])
    assert width == pytest.approx(4, rel=0.03)
    assert rms(post.estimate - scene) < rms(wiener(data, start).estimate - scene)


def test_a_photograph_tells_its_width_roughly_and_a_right_width_is_kept():
    data = observe(pictures.camera()[50:250, 120:320].astype(float), gaussian_psf(5, 25))
    assert wiener(data, 8, refine=True).choices["psf fwhm"] == pytest.approx(5, rel=0.1)
    assert wiener(data, 5, refine=True).choices["psf fwhm"] == 5


@pytest.mark.parametrize("data", [DATA, DATA - blurred(SCENE, PSF), DATA[:8, :8]])
def test_data_that_cannot_tell_the_width_say_so(data):
    post = wiener(data, 3, refine=True, sigma=1)
    assert post.choices["psf fwhm"] == 3
    assert "cannot tell" in post.summary()


@pytest.fixture(scope="module")
def star_field():
    """Elliptical stars on a sloping sky, among galaxies, cosmic rays and a saturated star."""
    rng, (y, x) = np.random.default_rng(0), np.indices((170, 200))
    image = 100 + 0.2 * x
    for height in [*np.geomspace(1000, 8000, 16), 1e5]:
        image = image + height * moffat(1.3 * (y - rng.uniform(0, 170)), x - rng.uniform(0, 200))
    for height in (2000, 4000, 9000):
        image += height * np.exp(-np.hypot(y - rng.uniform(0, 170), x - rng.uniform(0, 200)) / 3)
    image = rng.poisson(image) * 1.0
    image[tuple(rng.integers(0, 170, (2, 8)))] += 6000
    return np.minimum(image, 20_000)


@pytest.mark.parametrize("factor", [1, 2])
def test_a_psf_is_built_from_the_stars_alone(star_field, factor):
    data = np.where(star_field < 20_000, star_field, np.nan)
    psf, count, _ = stars.build_from_stars(data * 1e-9, (factor, factor))
    y, x = (np.indices(psf.shape) - len(psf) // 2) / factor
    truth = moffat(1.3 * y, x) / moffat(1.3 * y, x).sum()
    assert 5 <= count <= 16
    assert abs(psf - truth).max() < 0.05 * truth.max()


def test_deconvolving_by_the_stars_sharpens_them(star_field):
    post = rd.deconvolve(star_field, "stars", method="mem", width=0, alpha=0.01)
    assert post.choices["psf fwhm"] == pytest.approx(2.7, rel=0.1)
    assert np.quantile(post.estimate, 0.9998) > 1.5 * np.quantile(star_field, 0.9998)


def test_without_photutils_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(stars, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"pip install 'retrodict\[stars\]'"):
        rd.deconvolve(DATA, "stars")


def bead_stack(rng, place):
    """On a tilted background, with hot pixels and a second bead."""
    z, y, x = np.indices((25, 48, 56))

    def bead(at):
        return np.exp(-((z - at[0]) ** 2) / 12 - ((y - at[1]) ** 2 + (x - at[2]) ** 2) / 4)

    stack = rng.poisson(3000 * bead(place) + 900 * bead((12, 6, 48)) + 20) + 120 + 0.05 * x
    stack[3, 40, 5] = stack[20, 30, 50] = 9000
    return stack + 3 * rng.standard_normal(stack.shape)


def test_a_bead_becomes_a_clean_centred_psf(rng):
    stack = bead_stack(rng, (10.3, 31.6, 20.5))
    assert looks_measured(stack)
    psf, _ = cleaned(stack, always_centre=False)
    z, y, x = (line - n // 2 for line, n in zip(np.indices(psf.shape), psf.shape, strict=True))
    truth = 3000 * np.exp(-(z**2) / 12 - (y**2 + x**2) / 4)
    assert psf.size < stack.size / 5
    assert psf.sum() == pytest.approx(truth.sum(), rel=0.02)
    assert abs(psf - truth).max() < 0.05 * 3000
    np.testing.assert_allclose(centroid(psf), np.array(psf.shape) // 2, atol=0.1)


@pytest.mark.parametrize(
    ("offset", "bead", "shift"), [(9, None, 0), (2, None, -2), (2, True, 0), (9, False, -9)]
)
def test_a_bead_is_moved_only_if_far_off_centre_or_if_asked(rng, offset, bead, shift):
    image = 1e5 * np.roll(gaussian_psf(size=41), offset, axis=1) + 142
    post = wiener(DATA, image + 3 * rng.standard_normal(image.shape), bead=bead)
    assert np.unravel_index(post.estimate.argmax(), SCENE.shape) == (14, 42 + shift)
    assert ("off centre" in post.summary()) == bool(shift)


def test_real_beads_are_told_from_computed_psfs(real_images):
    names = "lattice_bead/psf.tif", "dapi/psf_bornwolf.tif", "epfl_bead/kernel.tif"
    psfs = [tifffile.imread(real_images / name).astype(float) for name in names]
    assert list(map(looks_measured, psfs)) == [True, False, False]
    psf, (note,) = cleaned(psfs[0], always_centre=False)
    assert "a background of 14" in note
    assert psf.size < psfs[0].size / 3
    peak = np.unravel_index(ndimage.gaussian_filter(psf, 1).argmax(), psf.shape)
    np.testing.assert_allclose(peak, np.array(psf.shape) // 2, atol=1)


@pytest.mark.parametrize("ratios", [(2.5, 1.6, 1.6), (0.7, 0.5, 1)])
def test_resampling_agrees_with_a_gaussian_integrated_over_each_pixel(ratios):
    from scipy.special import ndtr

    def sampled(shape, sizes):
        z, y, x = ((np.arange(n) - n // 2) * size for n, size in zip(shape, sizes, strict=True))
        across = [
            ndtr((u + s / 2) / 2) - ndtr((u - s / 2) / 2)
            for u, s in zip((y, x), sizes[1:], strict=True)
        ]
        psf = np.einsum("i,j,k", np.exp(-(z**2) / 18), *across)
        return psf / psf.sum()

    psf = resampled(sampled((31, 21, 21), (1, 1, 1)), np.array(ratios))
    np.testing.assert_allclose(psf, sampled(psf.shape, ratios), atol=2e-3 * psf.max())


@pytest.mark.parametrize("factors", [(2, 2), (3, 2)])
@pytest.mark.parametrize("is_counts", [False, True])
def test_oversampling_places_stars_within_their_pixels_and_keeps_flux(rng, factors, is_counts):
    shape = (20 * factors[0], 24 * factors[1])
    psf = np.outer(*(gaussian_psf(1.7 * f, 15, 1) for f in factors))
    scene, places = np.full(shape, 5.0), [(10, 31), (21, 12), (29, 30)]
    scene[tuple(np.transpose(places))] += 2e4
    clean = binned(blurred(scene, psf), factors)
    data = rng.poisson(clean) if is_counts else clean + 3 * rng.standard_normal(clean.shape)
    noise = {"noise": "poisson"} if is_counts else {"sigma": 3}
    post = rd.deconvolve(data, psf, oversample=factors, method="mem", **noise)
    assert post.converged
    assert post.estimate.shape == shape
    assert post.residuals.shape == post.outliers.shape == data.shape
    assert (post.count, post.missing) == (data.size, 0)
    np.testing.assert_array_equal(post.data, data)
    assert post.estimate.sum() == pytest.approx(data.sum(), rel=0.02)
    for place in places:
        np.testing.assert_allclose(
            centroid((post.estimate - 5) * disc(shape, place, 3)), place, atol=0.1
        )


def test_an_oversampled_profile_keeps_its_width_in_the_datas_pixels():
    fine = blobs((64, 80))
    data = binned(blurred(fine, gaussian_psf(np.sqrt(36 - 8 * np.log(2) / 4), 25)), (2, 2))
    data = np.array([data, 2 * data]) + 0.3 * np.random.default_rng(0).standard_normal(data.shape)
    post = rd.deconvolve(data, 3, channel_axis=0, oversample=2, method="mem")
    assert rms(post.estimate[1] - 2 * fine) < 0.3 * rms(
        np.kron(data[1], np.ones((2, 2))) / 4 - 2 * fine
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"psf": 0}, "FWHM must be a positive"),
        ({"psf": (3, np.nan)}, "FWHM must be a positive"),
        ({"psf": rd.GaussianPSF((1, 2, 3))}, "3 numbers"),
        ({"psf": "airy"}, "a model or 'stars'"),
        ({"psf": "stars"}, "needs 3 that are bright"),
        ({"psf": "stars", "data": DATA[0]}, "two-dimensional"),
        ({"psf": "stars", "data": np.ones((30, 30))}, "the image has 0"),
        ({"psf": DATA - blurred(SCENE, PSF) + 100}, "no bead"),
        ({"psf": [PSF] * 3, "data": np.array([DATA] * 2), "channel_axis": 0}, "2 channels but 3"),
        ({"psf": np.ones((3, 3)), "bead": True}, "pixels across"),
        ({"oversample": 1.5}, "whole numbers"),
        ({"oversample": 0}, "whole numbers"),
        ({"psf_voxel": 0.1}, "give voxel"),
        ({"psf_voxel": 100, "voxel": 0.1}, "cannot be right"),
        ({"voxel": -1}, "must be positive"),
    ],
)
def test_bad_input_gets_one_sentence(options, message):
    with pytest.raises(ValueError, match=message) as caught:
        rd.deconvolve(**{"data": DATA, "psf": PSF, **options})
    assert ". " not in str(caught.value)
