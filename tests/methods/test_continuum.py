"""Maximum entropy behind a Laplace transform."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.ndimage import gaussian_filter1d

import retrodict as rd
from retrodict.api.assemble import assemble
from retrodict.methods.continuum import continuum
from retrodict.tasks.layout import Layout

TIMES, RATES = np.linspace(0, 3, 200), np.geomspace(0.1, 100, 90)
DECAYS = np.exp(-np.outer(TIMES, RATES))
BASELINE = {"nuisance": np.ones((200, 1)), "nuisance_scale": np.array([1.0])}


def log_normal(centre, spread, rates=RATES):
    weights = np.exp(-(np.log(rates / centre) ** 2) / (2 * spread**2))
    return weights / weights.sum()


TWO = 0.6 * log_normal(1, 0.4) + 0.4 * log_normal(15, 0.4)


def noise(seed=0, sigma=0.003):
    return sigma * np.random.default_rng(seed).standard_normal(200)


def fit(likelihood, matrix=DECAYS, **options):
    outcome, missing = continuum(matrix, likelihood, **options), ~likelihood.valid
    layout = Layout(matrix.shape[1:])
    return assemble([outcome], layout, likelihood.data, missing, np.zeros_like(missing))


def test_two_broad_peaks_on_a_baseline():
    post = fit(rd.GaussianNoise(DECAYS @ TWO + 0.2 + noise(), 0.003), **BASELINE)
    assert post.converged
    assert post.detected
    assert abs(post.estimate - TWO).sum() < 0.3
    assert post.choices["baseline"][0] == pytest.approx(0.2, abs=0.02)
    assert post.estimate[[0, -1]].max() < 0.1 * post.estimate.max()
    misses = (post.data - DECAYS @ post.estimate - post.choices["baseline"][0]) / 0.003
    np.testing.assert_allclose(post.residuals, misses, atol=1e-6)

    samples, fall = post.samples(48), DECAYS[0] - DECAYS[-1]
    assert samples.min() >= 0
    assert (samples @ fall).std() == pytest.approx(post.measure(fall)[1], rel=0.3)


def test_errors_cover_broad_distributions(rng):
    bands = [np.ones(90), *(RATES > 1, RATES > 3, RATES > 10)]
    misses = []
    for seed in range(16):
        truth = sum(log_normal(np.exp(rng.uniform(0, 2.5)), rng.uniform(0.3, 0.8)) for _ in "ab")
        post = fit(rd.GaussianNoise(DECAYS @ truth + noise(seed), 0.003))
        values, errors = np.transpose([post.measure(band) for band in bands])
        misses.append((values - np.dot(bands, truth)) / errors)
    assert np.mean(np.abs(misses) < 2) > 0.9
    # The data alone fix the total, so its error must not be too large either.
    assert 0.6 < np.std(np.array(misses)[:, 0]) < 1.4


def drawn_from_the_prior(matrix, unit, signed, rng, draws=40_000):
    """Predictions from real Poisson quanta, under the priors that docs/solve.md states."""
    places, predictions = np.linspace(-1, 1, matrix.shape[1]), []
    for width in (0.01, 0.5, 0.75, 1.125, 1.6875):
        level, centre, spread, roughness = rng.standard_normal((4, draws, 1))
        quanta = (60 / roughness**2).clip(max=1e12)
        model = special.softmax(-(((places - 0.6 * centre) / np.exp(spread - 1)) ** 2) / 2, axis=1)
        hidden = rng.poisson(quanta * model) - signed * rng.poisson(quanta * model)
        signals = gaussian_filter1d(hidden / quanta * unit * np.exp(2 * level), width)
        predictions.append(signals @ matrix.T)
    return np.concatenate(predictions)


@pytest.mark.parametrize("kind", ["known", "baseline", "unknown", "signed", "counts"])
def test_the_evidence_is_the_mean_likelihood_under_the_prior(kind, rng):
    rates, times = np.geomspace(0.1, 30, 16), np.r_[0, np.geomspace(0.03, 8, 15)]
    matrix, sigma = np.exp(-np.outer(times, rates)), 0.08
    clean = matrix @ log_normal(2, 0.8, rates)
    data = clean + sigma * rng.standard_normal(16)
    unit = 4 * np.linalg.norm(clean) / np.linalg.norm(matrix)
    predictions = drawn_from_the_prior(matrix, unit, kind == "signed", rng)
    options, likelihood = (
        {"signed": kind == "signed"},
        rd.GaussianNoise(data, sigma, fit_scale=False),
    )
    if kind == "baseline":
        options = {"nuisance": np.ones((16, 1)), "nuisance_scale": np.array([0.2])}
        each = stats.multivariate_normal(data, sigma**2 * np.eye(16) + 0.2**2).logpdf(predictions)
    elif kind == "unknown":
        # The scale's log-uniform prior over four decades, integrated exactly.
        likelihood, squares = rd.GaussianNoise(data), np.sum((predictions - data) ** 2, axis=1)
        each = special.gammaln(8) - 8 * np.log(np.pi * squares) - np.log(2 * np.log(1e4))
    elif kind == "counts":
        likelihood = rd.PoissonNoise(rng.poisson(60 * clean + 2), 2, 60)
        each = stats.poisson.logpmf(likelihood.data, 60 * predictions + 2).sum(axis=1)
    else:
        each = stats.norm.logpdf(predictions, data, sigma).sum(axis=1)
    expected = special.logsumexp(each) - np.log(each.size)
    assert fit(likelihood, matrix, **options).log_evidence == pytest.approx(expected, abs=1.0)


@pytest.mark.parametrize("background", [0, 3])
def test_counts_with_empty_bins(background, rng):
    times = np.linspace(-1, 12, 1000)
    matrix = np.exp(-np.outer(times.clip(0), RATES)) * (times >= 0)[:, None]
    counts = rng.poisson(matrix @ (300 * TWO) + background)
    flat = {"nuisance": np.ones((1000, 1)), "nuisance_scale": np.array([100.0])}
    post = fit(rd.PoissonNoise(counts, mask=times > 11), matrix, **flat)
    assert post.choices["baseline"][0] == pytest.approx(background, abs=0.3)
    flux, error = post.measure(RATES < 4)
    assert abs(flux - 180) < 3 * error < 45
    # Weights from the counts themselves would leave the fit about one count a bin too low.
    predicted = matrix @ post.estimate + post.choices["baseline"][0]
    assert predicted[times <= 11].sum() == pytest.approx(counts[times <= 11].sum(), rel=0.005)


@pytest.mark.parametrize(
    ("given", "scale"), [(None, 0.003), (0.0015, 2), (0.009, 1 / 3), (0.003, 1)]
)
def test_the_noise_scale(given, scale):
    post = fit(rd.GaussianNoise(DECAYS @ TWO + noise(), given))
    assert post.noise_scale == pytest.approx(scale, rel=0.1)
    assert bool(post.notes) == (given in (0.0015, 0.009))


@pytest.mark.parametrize("unit", [1e-12, 1e7])
def test_units_and_missing_data_change_nothing(unit):
    data, keep = DECAYS @ TWO + noise(), np.arange(200) != 50
    plain = fit(rd.GaussianNoise(data[keep], 0.003), DECAYS[keep])
    post = fit(rd.GaussianNoise(unit * np.where(keep, data, np.nan), unit * 0.003))
    np.testing.assert_allclose(post.estimate / unit, plain.estimate, atol=1e-6)
    assert post.log_evidence + 199 * np.log(unit) == pytest.approx(plain.log_evidence, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_baseline_is_nothing(seed):
    post = fit(rd.GaussianNoise(0.5 + noise(seed)), **BASELINE)
    assert not post.detected
    assert post.estimate.sum() < 0.003


def test_data_without_noise():
    post = fit(rd.GaussianNoise(DECAYS @ TWO))
    assert post.converged
    assert abs(post.estimate - TWO).sum() < 0.03


@pytest.mark.parametrize("method", ["auto", "mem"])
def test_infer_takes_this_way_and_finds_the_sign(method):
    positive = rd.infer(DECAYS, rd.GaussianNoise(DECAYS @ TWO + noise()), method=method)
    assert (positive.rule, positive.choices["prior"]) == ("evidence", "entropy")
    assert abs(positive.estimate - TWO).sum() < 0.3
    rising = log_normal(1, 0.4) - log_normal(15, 0.4)
    signed = rd.infer(DECAYS, rd.GaussianNoise(DECAYS @ rising + noise(), 0.003), method=method)
    assert signed.choices["prior"] == "signed entropy"
    flux, error = signed.measure(RATES > 4)
    assert abs(flux + 1) < 3 * error < 1


@pytest.mark.parametrize("places", [[0], [50], [20, 21, 140, 199]])
def test_gross_outliers_are_left_out_on_request(places):
    data = DECAYS @ TWO + noise()
    assert not rd.infer(DECAYS, rd.GaussianNoise(data), outliers=True).outliers.any()
    data[places] *= 1000
    post = rd.infer(DECAYS, rd.GaussianNoise(data), outliers=True)
    assert np.flatnonzero(post.outliers).tolist() == places
    assert post.noise_scale == pytest.approx(0.003, rel=0.1)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        (0 * DECAYS, {}, "passes nothing"),
        (DECAYS[1:], {}, "shape"),
        (DECAYS, {"nuisance": np.ones((200, 1))}, "nuisance_scale"),
        (DECAYS, {"nuisance": np.ones((1, 200)), "nuisance_scale": 1}, "200 rows"),
    ],
)
def test_bad_calls_are_named(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        continuum(matrix, rd.GaussianNoise(noise(), 1), **options)
