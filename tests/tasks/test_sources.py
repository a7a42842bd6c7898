import catalogues
import numpy as np
import pytest
from scipy.stats import norm

import retrodict as rd

SHAPE = (21, 34)
STARS = np.array([[5.3, 26.8, 900], [14.6, 7.2, 500], [12.1, 9.4, 250], [17.9, 29.5, 90]])
PSF = np.outer(*[norm.pdf(np.arange(-8, 9), 0, 1.3)] * 2)


def scene(stars=STARS, shape=SHAPE, deviation=1.3):
    image = np.zeros(shape)
    for *place, flux in stars:
        lines = (norm.pdf(np.arange(n), at, deviation) for n, at in zip(shape, place, strict=True))
        image += flux * np.prod(np.broadcast_arrays(*np.ix_(*lines)), axis=0)
    return image


def assert_finds(found, stars=STARS, names=("row", "column", "flux")):
    table = found.components
    assert found.converged
    assert len(table) == len(stars), found.summary()
    for name, truth in zip(names, stars.T, strict=True):
        assert (abs(table[name] - truth) < 3.5 * table[f"{name}_error"]).all(), found.summary()


def test_crowded_fields():
    score = catalogues.score(range(6))
    assert score["found"] > 0.8
    assert score["found alone"] > 0.9
    assert score["false"] <= 0.05
    assert 0.55 < score["within 1"] < 0.8
    assert score["alone within 2"] > 0.88


def test_an_oblong_frame_with_a_sloping_sky_and_unknown_noise(rng):
    sky = 100 + 0.2 * np.arange(34)
    found = rd.find_sources(scene() + sky + rng.standard_normal(SHAPE), PSF)
    assert_finds(found)
    assert found.noise_scale == pytest.approx(1, rel=0.1)
    assert found.parameters["background"][0] == pytest.approx(sky.mean(), abs=0.3)
    assert np.unravel_index(found.estimate.argmax(), SHAPE) == (5, 27)
    aperture = np.zeros(SHAPE, bool)
    aperture[9:18, 3:13] = True
    assert found.measure(aperture) == pytest.approx(found.measure((8.5, 17.5), (2.5, 12.5)))
    assert found.measure(aperture)[0] == pytest.approx(750, abs=30)


def test_a_lopsided_psf_is_not_mirrored(rng):
    ghost = STARS * [1, 1, 0.3] + [2, -3, 0]
    psf = PSF + 0.3 * np.roll(PSF, (2, -3), (0, 1))
    image = (scene() + scene(ghost)) / 1.3 + 0.5 * rng.standard_normal(SHAPE)
    assert_finds(rd.find_sources(image, psf, sigma=0.5))


@pytest.mark.parametrize("sky", [0, 0.05, 5])
def test_counts(rng, sky):
    found = rd.find_sources(rng.poisson(scene() + sky), 1.3 * 2.3548, noise="poisson")
    assert_finds(found)


def test_counts_under_an_exposure_map(rng):
    exposure = np.broadcast_to(np.linspace(1, 4, 34), SHAPE)
    counts = rng.poisson(exposure * scene() + 1)
    assert_finds(rd.find_sources(counts, PSF, noise="poisson", exposure=exposure, background=1))


def test_a_very_bright_star_is_one_component(rng):
    stars = STARS * [[1, 1, 1000], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    assert_finds(rd.find_sources(scene(stars) + rng.standard_normal(SHAPE), PSF, sigma=1), stars)


def test_light_from_outside_the_frame_makes_no_source_within_it(rng):
    image = scene() + scene([[-2.5, 12, 2000]]) + rng.standard_normal(SHAPE)
    table = rd.find_sources(image, PSF, sigma=1).components
    assert np.count_nonzero(table["row"] > -0.5) == 4
    assert table["row"].min() == pytest.approx(-2.5, abs=0.5)


def test_bad_pixels_and_wrong_errors_in_small_units(rng):
    image = scene() + rng.standard_normal(SHAPE)
    image[2, 3], image[5, 27] = 5000, np.nan
    found = rd.find_sources(image * 1e-12, PSF, sigma=0.5e-12)
    assert_finds(found, STARS * [1, 1, 1e-12])
    assert (found.missing, np.argwhere(found.outliers).tolist()) == (1, [[2, 3]])
    assert found.noise_scale == pytest.approx(2, rel=0.1)


def test_a_volume(rng):
    beads = np.array([[4.2, 3.1, 9.7, 2000], [6.8, 8.4, 4.5, 1200], [3.5, 9.9, 5.6, 700]])
    volume = scene(beads, (10, 13, 14), 1.1) + rng.standard_normal((10, 13, 14))
    found = rd.find_sources(volume, 1.1 * 2.3548, sigma=1)
    assert_finds(found, beads, ("plane", "row", "column", "flux"))


def test_noise_gives_nothing_yet_a_lone_source_in_a_wide_field_is_found(rng):
    noise = rng.standard_normal((256, 256))
    assert not rd.find_sources(noise[:48, :48], PSF).detected
    star = np.array([[200.4, 31.7, 10 / np.linalg.norm(PSF)]])
    with pytest.warns(rd.ConvergenceWarning):
        found = rd.find_sources(scene(star, noise.shape) + noise, PSF, chains=2, draws=20)
    sure = found.components[found.components["probability"] > 0.9]
    np.testing.assert_allclose(np.c_[sure["row"], sure["column"]], star[:, :2], atol=0.7)


def test_a_footprint_of_ones_own(rng):
    """Damped tones, each with a frequency and a rate, on a drifting offset."""
    t = np.linspace(0, 4, 160)

    def tone(frequency, rate):
        return np.cos(2 * np.pi * frequency * t) * np.exp(-rate * t)

    tones = np.array([[2.1, 0.5, 3.0], [2.6, 1.2, 2.0]])
    y = sum(a * tone(f, r) for f, r, a in tones) + 0.3 * t + 0.1 * rng.standard_normal(160)
    names = "frequency", "rate"
    found = rd.find_atoms(tone, rd.GaussianNoise(y), [(1, 4), (0.1, 2)], nuisance=t, names=names)
    assert_finds(found, tones, (*names, "amplitude"))
    assert found.parameters["term 1"][0] == pytest.approx(0.3, abs=0.015)


@pytest.mark.parametrize(
    ("footprint", "bounds", "message"),
    [
        (lambda x: np.ones(3), (0, 1), "footprint has shape"),
        (lambda x: np.full(9, np.inf), (0, 1), "not finite"),
        (lambda x: np.zeros(9), (0, 1), "zero everywhere"),
        (lambda x: np.ones(9), (1, 0), "low, high"),
        (np.ones((4, 9)), (0, 1), "a row for each"),
    ],
)
def test_bad_footprints(footprint, bounds, message):
    with pytest.raises(ValueError, match=message):
        rd.find_atoms(footprint, rd.GaussianNoise(np.ones(9), 1), bounds)
