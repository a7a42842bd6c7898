import calibration
import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import retrodict as rd
from retrodict.atoms.diagnostics import agreement

GRID = np.linspace(0, 1, 6)


def bump(*position):
    """A Gaussian on a grid of as many axes as there are coordinates."""
    return np.exp(
        -sum((g - p) ** 2 for g, p in zip(np.ix_(*[GRID] * len(position)), position, strict=True))
        / 0.3
    )


def without_data(ndim, **prior):
    nothing = rd.GaussianNoise(np.zeros((6,) * ndim), 1e9)
    return rd.find_atoms(bump, nothing, [(0, 1)] * ndim, **prior)


@pytest.mark.parametrize(("ndim", "mean"), [(1, 0.7), (1, 30), (2, 4), (3, 3)])
def test_with_no_data_the_prior_returns(ndim, mean):
    found = without_data(ndim, mean_atoms=mean, mean_amplitude=2)
    expected = stats.poisson(mean).pmf(np.arange(len(found.p_atoms)))
    assert abs(found.p_atoms - expected).max() < 0.02
    assert found.trace.mean() == pytest.approx(mean, rel=0.04)
    atoms = np.concatenate(found.samples(300))
    assert stats.kstest(atoms[:, -1], stats.expon(scale=2).cdf).statistic < 2.5 / np.sqrt(
        len(atoms)
    )
    assert stats.kstest(atoms[:, :-1], "uniform").statistic.max() < 2.5 / np.sqrt(len(atoms))
    assert found.p_components[0] == 1


def test_with_no_data_signed_amplitudes_are_laplacian():
    found = without_data(1, mean_atoms=4, mean_amplitude=2, signed=True)
    assert found.trace.mean() == pytest.approx(4, rel=0.04)
    assert (
        stats.kstest(np.concatenate(found.samples())[:, 1], stats.laplace(scale=2).cdf).pvalue
        > 1e-3
    )


def test_with_no_data_an_inferred_mean_makes_the_number_geometric():
    found = without_data(1, mean_amplitude=1, draws=12_000)
    np.testing.assert_allclose(found.p_atoms[:8], 0.25 * 0.75 ** np.arange(8), atol=0.015)


def by_brute_force(log_likelihood, footprints, draw_positions, number, amplitude):
    """P(atoms) and ln evidence, by weighting draws from the prior."""
    rng, draws = np.random.default_rng(5), 300_000
    numbers = number(rng, draws)
    scales, clean = amplitude(rng, draws), 0
    for atom in range(numbers.max()):
        some = np.flatnonzero(numbers > atom)
        own = footprints(draw_positions(rng, len(some))) * rng.exponential(scales[some])[:, None]
        clean = clean + np.zeros((draws, own.shape[1])) if atom == 0 else clean
        clean[some] += own
    logs = log_likelihood(clean, rng)
    weights = np.exp(logs - logsumexp(logs))
    assert 1 / np.sum(weights**2) > 1000
    return np.bincount(numbers, weights, 30)[:6], logsumexp(logs) - np.log(draws)


def bumps(positions):
    return np.exp(-((GRID - positions[:, None]) ** 2) / 0.3)


def uniform(rng, count):
    return rng.random(count)


def fixed(value):
    return lambda _, count: np.full(count, value)


def poisson(mean):
    return lambda rng, count: rng.poisson(mean, count)


def check(found, expected):
    np.testing.assert_allclose(found.p_atoms[:6], expected[0], atol=0.03)
    assert abs(found.log_evidence - expected[1]) < min(0.1 + 3 * found.log_evidence_error, 0.5)


def test_gaussian_data_with_a_baseline():
    data = np.array([2.6, 2.9, 2.0, 1.6, 2.1, 1.9])

    def log_likelihood(clean, _):
        # The baseline's prior has the size of the data, and can be integrated out.
        return stats.multivariate_normal(data, 0.09 * np.eye(6) + data.max() ** 2).logpdf(clean)

    noise = rd.GaussianNoise(data, 0.3, fit_scale=False)
    found = rd.find_atoms(bump, noise, (0, 1), nuisance=np.ones(6), mean_atoms=2, mean_amplitude=1)
    check(found, by_brute_force(log_likelihood, bumps, uniform, poisson(2), fixed(1.0)))


def test_few_counts_with_an_exposure_and_a_background():
    counts, exposure = np.array([4, 1, 0, 0, 2, 0]), np.linspace(1, 2, 6)

    def log_likelihood(clean, _):
        return stats.poisson.logpmf(counts, exposure * clean + 0.05).sum(axis=1)

    noise = rd.PoissonNoise(counts, 0.05, exposure)
    found = rd.find_atoms(bump, noise, (0, 1), mean_atoms=2, mean_amplitude=1.5)
    check(found, by_brute_force(log_likelihood, bumps, uniform, poisson(2), fixed(1.5)))


def test_the_evidence_pays_for_all_three_inferred_means():
    data = np.array([2.6, 3.9, 2.0, 1.6, 2.9, 0.9])
    found = rd.find_atoms(bump, rd.GaussianNoise(data), (0, 1), draws=10_000)
    low, high = found._evidence._value.args[0].rules.amplitudes

    def log_likelihood(clean, _):
        # Over a noise scale that is log-uniform on four decades.
        squares = np.sum((clean - data) ** 2, axis=1)
        return np.log(2) - 3 * np.log(np.pi * squares) - np.log(2 * np.log(1e4))

    expected = by_brute_force(
        log_likelihood,
        bumps,
        uniform,
        lambda rng, count: rng.poisson(rng.exponential(3, count)),
        lambda rng, count: np.exp(rng.uniform(np.log(low), np.log(high), count)),
    )
    check(found, expected)


@pytest.mark.parametrize("noise", ["gaussian", "poisson"])
def test_local_footprints(noise):
    data = np.zeros(70)
    data[[20, 21, 22, 50]] = 1, 2, 1, 1
    pixels, options = np.arange(70), {"sigma": 0.7} if noise == "gaussian" else {"noise": noise}

    def log_likelihood(clean, _):
        if noise == "poisson":
            return stats.poisson.logpmf(data, clean + 0.1).sum(axis=1)
        return stats.norm.logpdf(data, clean + 0.1, 0.7).sum(axis=1)

    found = rd.find_sources(
        data,
        2.3548,
        background=0.1,
        mean_atoms=2,
        mean_amplitude=3,
        fit_scale=False,
        outliers=False,
        draws=3000,
        **options,
    )
    expected = by_brute_force(
        log_likelihood,
        lambda positions: stats.norm.pdf(pixels, positions[:, None]),
        lambda rng, count: rng.uniform(-2.5, 71.5, count),
        poisson(2),
        fixed(3.0),
    )
    check(found, expected)


@pytest.mark.parametrize(
    ("trial", "noise"),
    [(calibration.decay_trial, "gaussian"), (calibration.image_trial, "poisson")],
)
def test_simulation_based_calibration(trial, noise):
    chances, inside = calibration.uniformity(trial, noise, 100)
    assert chances.min() > 0.003
    assert 0.59 < inside < 0.77


def test_effective_size_of_an_autoregression(rng):
    from scipy.signal import lfilter

    trace = lfilter([1], [1, -0.8], rng.standard_normal((4, 20_000)))
    rhat, effective = agreement(trace)
    assert rhat < 1.01
    assert effective == pytest.approx(trace.size * 0.2 / 1.8, rel=0.1)


def test_chains_that_are_each_stuck_do_not_look_healthy(rng):
    rhat, effective = agreement(rng.standard_normal((4, 5000)) + np.c_[[0, 0, 3, 3]])
    assert rhat > 1.5
    assert effective < 10


def test_doubling_the_run_doubles_the_effective_samples():
    from yardstick.atoms import decay

    def effective(draws):
        """One run's estimate is uncertain by a sixth."""
        given = {"sigma": 0.003, "baseline": False, "mean_atoms": 3, "draws": draws}
        return sum(rd.fit_decay(*decay(), seed=s, **given).effective_samples for s in range(4))

    short, long = effective(2000), effective(4000)
    assert 1.6 < long / short < 2.5


def test_a_run_that_is_too_short_says_so():
    with pytest.warns(rd.ConvergenceWarning, match="did not converge"):
        found = without_data(1, draws=10)
    assert not found.converged
    assert found.summary().startswith("The chains did not converge")


def test_counts_that_die_away_need_no_slow_atom_to_stay_positive():
    times = np.linspace(0, 3, 40)
    counts = np.r_[9, 3, 1, np.zeros(37)]

    def log_likelihood(clean, _):
        return stats.poisson.logpmf(counts, clean).sum(axis=1)

    prior = {"rates": (0.2, 20), "mean_atoms": 2, "mean_amplitude": 10, "baseline": False}
    expected = by_brute_force(
        log_likelihood,
        lambda rates: np.exp(-np.outer(rates, times)),
        lambda rng, count: 0.2 * 100 ** rng.random(count),
        poisson(2),
        fixed(10.0),
    )
    check(rd.fit_decay(times, counts, noise="poisson", outliers=False, **prior), expected)
