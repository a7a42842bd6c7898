import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from flares import PITCHES, PIXEL, SHAPE, error, image, modulated, observe, phasors, rings, scene
from scipy.special import kl_div

import retrodict as rd
from retrodict.methods.compact import span


@pytest.fixture(scope="module")
def plain():
    return image(*observe())


def counted(counts, collimators, method="mem", **options):
    return rd.image_counts(counts, collimators, shape=SHAPE, pixel=PIXEL, method=method, **options)


@pytest.mark.parametrize(
    ("method", "bound"),
    [("auto", 0.1), ("mem", 0.2), ("multiscale", 0.2), ("pixon", 0.25), ("edge", 0.4),
     ("wiener", 0.8), ("fastmem", 0.8), ("wavelet", 0.8)],
)  # fmt: skip
def test_every_method_finds_an_off_centre_source_on_an_oblong_grid(method, bound):
    u, v, values, sigma = observe()
    post = image(u, v, values, sigma, method)
    assert post.converged
    assert error(post) < bound
    assert post.peak == pytest.approx((11, -6), abs=2)
    assert post.flux[0] == pytest.approx(100, rel=0.05)
    misses = (values - phasors(u, v) @ post.estimate.ravel()) / sigma
    assert post.chi2 == pytest.approx(np.sum(abs(misses) ** 2))
    assert post.residuals == pytest.approx(misses)
    assert (post.count, post.noise_scale) == (2 * len(u), 1)


def test_without_compression_the_answer_is_as_good(monkeypatch, plain):
    monkeypatch.setattr(span, "_MOST_RANK", 10)
    post = image(*observe(), "auto")
    assert post.converged
    assert "mem about Gaussians" in post.choices["members"]
    assert error(post) < error(plain)
    assert post.flux[1] == pytest.approx(plain.flux[1], rel=0.3)


def test_samples_drawn_side_by_side_share_one_transform_and_it_pickles(rng):
    u, v = rng.uniform(-0.5, 0.5, (2, 3000))
    transform = pickle.loads(pickle.dumps(rd.VisibilityTransform(u, v, (64, 64), exact=False)))
    with ThreadPoolExecutor(2) as pool:
        seen = list(pool.map(transform.apply, [np.eye(64)] * 40))
    expected = np.exp(2j * np.pi * np.outer(u + v, np.arange(64) - 31.5)).sum(axis=1)
    np.testing.assert_allclose(seen, [expected] * 40, atol=1e-5)


def test_a_field_far_wider_than_the_widest_fringe_gains_no_flux():
    assert image(*observe(each=4), shape=100, pixel=4.0).flux[0] == pytest.approx(100, rel=0.06)


def test_a_point_on_one_pixel_stays_there():
    truth = np.zeros(SHAPE)
    truth[7, 20] = 100
    post = image(*observe(truth), "auto")
    assert error(post, truth) < 0.06
    assert post.noise_scale == 1


def test_a_negative_source_is_imaged_by_a_signed_method_and_reported_by_the_rest():
    post = image(*observe(-scene()), "wiener")
    assert (post.flux[0], post.noise_scale) == pytest.approx((-100, 1), rel=0.05)
    assert "not positive" in image(*observe(-scene())).summary()


def test_twenty_counts_give_a_flux_with_poissons_error():
    counts, collimators, _ = modulated(exposure=0.0005, background=0.0)
    unit = 1 / collimators.exposure.sum()
    flux, deviation = counted(counts, collimators, "auto").flux
    assert flux == pytest.approx(counts.sum() * unit, rel=0.2)
    assert deviation == pytest.approx(counts.sum() ** 0.5 * unit, rel=0.35)


def test_errors_of_region_fluxes_are_honest():
    misses = []
    for seed in range(10):
        post = image(*observe(sigma=4.0, seed=seed), "auto")
        for circle in (11, -6, 6), (-9, 8, 6), (0, 0, 100):
            flux, deviation = post.measure(post.circle(*circle))
            misses.append((flux - scene()[post.circle(*circle)].sum()) / deviation)
    assert 0.6 < np.sqrt(np.mean(np.square(misses))) < 1.4


def test_samples_are_positive_and_scatter_as_the_errors_say(plain):
    samples, circle = plain.samples(40), plain.circle(11, -6, 6)
    assert samples.min() >= 0
    assert samples[:, circle].sum(axis=1).std() == pytest.approx(plain.measure(circle)[1], rel=0.4)


@pytest.mark.parametrize(("flux", "angle"), [(1e-12, 1.0), (1e7, 5e-9)])
def test_units_do_not_matter(flux, angle):
    u, v, values, sigma = observe()
    usual = image(u, v, values, sigma, "auto")
    post = image(u / angle, v / angle, flux * values, flux * sigma, "auto", pixel=PIXEL * angle)
    assert post.estimate / flux == pytest.approx(usual.estimate, abs=0.01 * usual.estimate.max())
    assert post.choices["weights"] == usual.choices["weights"]


def test_flagged_empty_and_repeated_rows_are_counted_and_change_nothing(plain):
    u, v, values, sigma = observe()
    extra = [
        (0.01, 0.01, 0, 2), (0.01, 0.02, np.nan, 2), (np.inf, 0, 5, 2), (0.02, 0.01, 5, 0),
        (0.02, 0.02, 5, -1), (-u[3], -v[3], values[3].conj(), 2), (0.3, 0, 5, 2), (1e-6, 0, 500, 2),
    ]  # fmt: skip
    columns = [
        np.append(a, b)
        for a, b in zip((u, v, values, sigma), zip(*extra, strict=True), strict=True)
    ]
    before = [column.copy() for column in columns]
    post = image(*columns)
    reasons = ["flagged"] * 5 + [
        "repeats a row",
        "too fine for the pixel",
        "too coarse for the field",
    ]
    assert post.left_out[-8:].tolist() == reasons
    assert (post.missing, post.count) == (8, plain.count)
    assert post.estimate == pytest.approx(plain.estimate)
    np.testing.assert_array_equal(columns, before)


def test_rows_at_one_place_are_not_averaged():
    u, v, values, sigma = observe()
    again = observe(seed=1)[2]
    post = image(np.tile(u, 2), np.tile(v, 2), np.r_[values, again], np.tile(sigma, 2))
    assert post.count == 4 * len(u)
    assert post.data == pytest.approx(np.r_[values, again])


@pytest.mark.parametrize("quoted", [0.5, 3.0, None])
def test_wrong_or_absent_errors_are_measured(plain, quoted):
    u, v, values, sigma = observe()
    post = image(u, v, values, quoted and quoted * sigma)
    assert post.noise_scale == pytest.approx(1 / quoted if quoted else 2, rel=0.15)
    assert error(post) < 1.3 * error(plain)
    if quoted:
        assert image(u, v, values, quoted * sigma, fit_scale=False).noise_scale == 1


def test_each_group_has_its_own_scale():
    pitch = rings(30)[2]
    u, v, values, _ = observe(sigma=np.where(pitch == 41, 8.0, 2.0), each=30)
    post = image(u, v, values, 2.0, groups=pitch)
    assert list(post.scales.values()) == pytest.approx(
        [4 if name == "41.0" else 1 for name in post.scales], rel=0.25
    )
    assert not post.outliers.any()
    assert set(image(*observe(each=30), groups=pitch).scales.values()) == {1}


@pytest.mark.parametrize(("row", "factor"), [(5, 1000), (-1, 1000), (-1, -1), (40, 3)])
def test_a_wild_row_is_left_out(plain, row, factor):
    u, v, values, sigma = observe()
    values[row] *= factor
    post = image(u, v, values, sigma)
    assert np.flatnonzero(post.outliers).tolist() == [row % len(u)]
    assert error(post) < 1.3 * error(plain)
    assert post.noise_scale == 1


def test_noise_is_nothing_but_a_ten_sigma_point_is_found():
    truth = np.zeros(SHAPE)
    for seed in range(5):
        post = image(*observe(truth, seed=seed), "auto")
        assert not post.detected
        assert not post.estimate.any()
    assert not image(*observe(truth)[:3], 1.0).detected
    truth[6, 20] = 10 * 2 / np.sqrt(72)
    post = image(*observe(truth), "auto")
    assert post.peak == pytest.approx((9, -12), abs=2)
    assert post.flux[0] == pytest.approx(truth.sum(), rel=0.4)


def test_a_known_flux_is_kept_with_its_error():
    post = image(*observe(), "auto", flux=101.0)
    assert post.flux[0] == pytest.approx(101, abs=0.05)
    assert post.count == 144
    assert error(post) < 0.12
    assert image(*observe(), flux=(100, 0.3)).flux[1] == pytest.approx(0.3, rel=0.25)


def test_alpha_and_width_may_be_given():
    chi2 = [image(*observe(), alpha=10.0**power, width=1.0).chi2 for power in range(-3, 6, 2)]
    assert chi2 == sorted(chi2)
    post = image(*observe(), "auto", alpha="historic", width=1.0)
    assert (post.rule, post.choices["width"]) == ("historic", 1)
    assert post.chi2 == pytest.approx(post.count, rel=1e-3)


def test_the_grid_is_chosen_to_hold_the_source_and_every_baseline():
    post = rd.image_visibilities(*observe(), method="mem")
    assert not post.missing
    assert post.pixel <= PITCHES[0] / 4
    assert 22 < post.x.max() < 70
    assert post.region(post.circle(11, -6, 8)).flux == pytest.approx(60, rel=0.06)
    assert rd.image_visibilities(*observe(), shape=20, method="mem").x.max() > 18


def test_a_grid_may_lie_off_the_phase_centre():
    post = image(*observe(), shape=(24, 24), centre=(4, -3))
    assert post.peak == pytest.approx((11, -6), abs=1.5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pixel": -1}, "positive angle"), ({"shape": (8, 8, 8)}, "rows and columns"),
        ({"pixel": 3600}, "same unit"), ({"flux": -3}, "flux must be"),
        ({"groups": [1, 2]}, "2 group labels"), ({"method": "clean"}, "must be one of"),
        ({"u": [0.1]}, "1 values of u"), ({"sigma": 0}, "no usable rows"),
    ],
)  # fmt: skip
def test_bad_input_names_its_cause(options, cause):
    given = dict(zip(("u", "v", "values", "sigma"), observe(), strict=True))
    with pytest.raises(ValueError, match=cause):
        image(**(given | options))


@pytest.mark.parametrize("method", ["auto", "mem", "multiscale", "pixon"])
def test_counts_give_the_source_where_it_is(method):
    counts, collimators, patterns = modulated()
    post = counted(counts, collimators, method)
    assert post.converged
    assert error(post) < (0.4 if method == "pixon" else 0.3)
    assert post.peak == pytest.approx((11, -6), abs=2)
    assert post.flux[0] == pytest.approx(100, abs=3 * post.flux[1])
    mean = 1 + collimators.exposure * (patterns @ post.estimate.ravel())
    assert post.fit == pytest.approx(mean)
    assert post.chi2 == pytest.approx(2 * kl_div(counts, mean).sum())


@pytest.mark.parametrize("exposure", [0.004, 0.3])
def test_the_fit_is_the_optimum_of_cashs_likelihood(exposure):
    """There the slope of the entropy balances the exact score, however few the counts."""
    counts, collimators, patterns = modulated(exposure=exposure, background=0.0)
    post = counted(counts, collimators, width=0, alpha=1.0)
    model = post._source._fits[0].problem.prior.model
    score = patterns.T @ (collimators.exposure * (counts / post.fit - 1))
    is_lit = post.estimate.ravel() > 0.01 * post.estimate.max()
    slope = np.log(post.estimate.ravel() / model)
    assert slope[is_lit] == pytest.approx(score[is_lit], abs=0.1 * abs(slope[is_lit]).max())
    assert post.noise_scale == 1


def test_fractional_counts_dead_bins_and_amplitudes_above_one():
    truth = scene(sources=[(100, 11, -6, 1.5)])
    counts, collimators, _ = modulated(truth, amplitude=1.15, background=0.0)
    exposure, counts = collimators.exposure.copy(), 1.03 * counts
    exposure[[4, 300]], counts[9], counts[200] = 0, np.nan, 1e5
    post = counted(counts, replace(collimators, exposure=exposure))
    assert post.converged
    assert (post.missing, np.flatnonzero(post.outliers).tolist()) == (3, [200])
    assert post.peak == pytest.approx((11, -6), abs=1)
    assert post.flux[0] == pytest.approx(103, rel=0.06)


def test_counts_that_scatter_too_widely_get_a_scale():
    counts, collimators, _ = modulated(background=0.0)
    post = counted(4 * counts, replace(collimators, exposure=4 * collimators.exposure))
    assert post.noise_scale == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("background", [0.0, 5.0])
def test_no_source_in_the_counts_is_nothing(background):
    counts, collimators, _ = modulated(np.zeros(SHAPE), background=background)
    assert not counted(counts, collimators).detected


def test_negative_counts_are_refused():
    counts, collimators, _ = modulated()
    with pytest.raises(ValueError, match="cannot be negative"):
        counted(counts - 100, collimators)
