import numpy as np
import pytest
from scipy.special import erfc
from yardstick.atoms import LOG_EVIDENCE, P_ATOMS, decay

import retrodict as rd
from retrodict.tasks.curves import each_curve
from retrodict.tasks.decay.kernel import Kernel
from retrodict.tasks.decay.pilot import Pilot

TIMES = np.linspace(0, 3, 200)
REFERENCE = {"rates": (0.1, 100), "baseline": False, "mean_atoms": 3, "mean_amplitude": 1}


def curve(times, rates, amplitudes):
    return np.exp(-np.outer(times, rates)) @ amplitudes


def noisy(rng, rates=(1, 8), amplitudes=(1, 2), sigma=0.01, times=TIMES):
    return curve(times, rates, amplitudes) + sigma * rng.standard_normal(len(times))


def assert_finds(found, rates, amplitudes=None, errors=3.5):
    table = found.components
    assert len(table) == len(rates), found.summary()
    assert (abs(table["rate"] - rates) < errors * table["rate_error"]).all(), found.summary()
    if amplitudes is not None:
        misses = abs(table["amplitude"] - amplitudes) / table["amplitude_error"]
        assert (misses < errors).all(), found.summary()


def test_three_exponentials_against_an_independent_sampler():
    found = rd.fit_decay(*decay(), sigma=0.003, **REFERENCE)
    assert found.converged
    for number, chance in P_ATOMS.items():
        assert found.p_atoms[number] == pytest.approx(chance, abs=0.03)
    assert found.log_evidence == pytest.approx(LOG_EVIDENCE, abs=0.5)
    assert 0 < found.log_evidence_error < 0.35
    assert found.p_components[3] > 0.9
    assert_finds(found, [1, 3.5, 12], [1, 1, 1])
    assert found.trace.ndim == 2
    flux, error = found.measure(2, 6)
    assert abs(flux - 1) < 3 * error < 0.3
    assert found.estimate.sum() == pytest.approx(3, abs=0.02)
    low, high = found.band()
    assert (low <= high).all()
    assert high[np.searchsorted(found.axes[0].edges, found.components["rate"][0]) - 1] > 0.9


def test_nothing_need_be_given():
    found = rd.fit_decay(*decay(3))
    assert_finds(found, [1, 3.5, 12], [1, 1, 1])
    assert found.noise_scale == pytest.approx(0.003, rel=0.15)
    assert not found.outliers.any()


@pytest.mark.parametrize("seed", range(2))
def test_pure_noise_gives_nothing(seed):
    y = np.random.default_rng(seed).standard_normal(200)
    for found in rd.fit_decay(TIMES, y), rd.fit_decay(TIMES, y, sigma=1, baseline=False):
        assert found.p_components[0] > 0.9
        assert found.p_atoms[0] > 0.5
        assert not len(found.components)
        assert found.summary().startswith("Nothing detected")


@pytest.mark.parametrize(("sigma", "number"), [(1e-4, 2), (2e-2, 1)])
def test_the_data_set_the_resolution(rng, sigma, number):
    found = rd.fit_decay(TIMES, noisy(rng, (2, 2.6), (1, 1), sigma), sigma=sigma, baseline=False)
    assert found.p_components[number] > 0.9


@pytest.mark.parametrize("level", [0.02, -0.3, 50])
def test_a_baseline_does_not_become_a_slow_component(rng, level):
    found = rd.fit_decay(TIMES, noisy(rng, (2, 12)) + level)
    assert_finds(found, [2, 12], [1, 2])
    value, error = found.parameters["baseline"]
    assert abs(value - level) < 3.5 * error < 0.02


@pytest.mark.parametrize(("time", "size"), [(1e-9, 1e-12), (1e6, 1e7)])
def test_units_do_not_matter(rng, time, size):
    found = rd.fit_decay(TIMES * time, noisy(rng) * size)
    assert_finds(found, np.array([1, 8]) / time, np.array([1, 2]) * size)
    assert found.noise_scale == pytest.approx(0.01 * size, rel=0.15)


@pytest.mark.parametrize("factor", [0.5, 3])
def test_wrong_errors_are_rescaled_and_reported(rng, factor):
    found = rd.fit_decay(TIMES, noisy(rng), sigma=0.01 * factor)
    assert found.noise_scale == pytest.approx(1 / factor, rel=0.15)
    assert "refute" in found.summary()
    assert_finds(found, [1, 8], [1, 2])


def test_missing_wild_and_unsorted_points(rng):
    times, y, sigma = TIMES.copy(), noisy(rng), np.full(200, 0.01)
    y[[5, 60]], times[90], sigma[120], y[30] = (np.nan, np.inf), np.nan, 0, 1000 * y[30]
    order = rng.permutation(200)
    y = y[order].astype(">f8")
    y.flags.writeable = False
    found = rd.fit_decay(times[order], y, sigma=sigma[order])
    assert (found.missing, found.count) == (4, 195)
    assert order[found.outliers].tolist() == [30]
    assert_finds(found, [1, 8], [1, 2])
    assert np.nanmax(abs(found.fit - curve(TIMES[order], [1, 8], [1, 2]))) < 0.03


@pytest.mark.parametrize("factor", [0.7, 1.3, 1000])
def test_a_bad_first_point_is_left_out(rng, factor):
    y = noisy(rng)
    y[0] *= factor
    found = rd.fit_decay(TIMES, y)
    assert np.flatnonzero(found.outliers).tolist() == [0]
    assert_finds(found, [1, 8], [1, 2])


def test_uneven_times_that_begin_before_a_flash_with_a_spike(rng):
    times = np.r_[np.linspace(-0.5, 0, 40, endpoint=False), np.linspace(0, 1, 200) ** 2 * 5]
    y = noisy(rng, times=times.clip(0)) - 3 * (times < 0) + 0.2
    y[40:52] -= 4 * np.sin(np.linspace(0.5, 3, 12))
    found = rd.fit_decay(times, y)
    assert_finds(found, [1, 8], [1, 2])
    assert found.outliers[40:52].all()
    assert found.outliers.sum() < 22
    assert found.parameters["baseline"][0] == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("start", [0.2, 1e4])
def test_times_that_begin_late(rng, start):
    found = rd.fit_decay(TIMES + start, noisy(rng, sigma=0.003))
    is_near = start < 1
    assert_finds(found, [1, 8], [1, 2] * np.exp(np.array([1, 8]) * start * is_near))
    assert ("amplitudes are those at time" in found.summary()) != is_near


def test_a_recovery_has_negative_amplitudes(rng):
    y = 3 - noisy(rng, (2, 12))
    assert_finds(rd.fit_decay(TIMES, y), [2, 12], [-1, -2])
    assert rd.fit_decay(TIMES, y, method="mem").measure(0.5, 50)[0] == pytest.approx(-3, abs=0.1)


def test_a_rise_and_a_fall(rng):
    found = rd.fit_decay(TIMES, noisy(rng, (1, 4), (2, -2), 0.005))
    assert found.choices["amplitudes"] == "signed"
    assert_finds(found, [1, 4], [2, -2])


def test_data_without_noise():
    found = rd.fit_decay(TIMES, curve(TIMES, [1, 8], [1, 2]))
    np.testing.assert_allclose(found.components["rate"], [1, 8], rtol=1e-4)


def test_uneven_noise_is_measured(rng):
    sigma = np.geomspace(0.1, 0.001, 200)
    found = rd.fit_decay(TIMES, noisy(rng, sigma=sigma), baseline=False)
    told = rd.fit_decay(TIMES, found.data, sigma=sigma, baseline=False)
    assert_finds(found, [1, 8], [1, 2])
    np.testing.assert_allclose(found.components["rate_error"], told.components["rate_error"], 0.35)


def test_correlated_noise_is_measured_or_given(rng):
    times = np.linspace(0, 3, 600)
    covariance = 1e-4 * 0.7 ** abs(np.subtract.outer(range(600), range(600)))
    y = rng.multivariate_normal(curve(times, [1, 8], [1, 2]), covariance)
    # The linearised errors of two rates and two amplitudes.
    lines = np.exp(-np.outer(times, [1, 8]))
    slopes = np.c_[lines * times[:, None] * [1, 2], lines]
    expected = np.sqrt(np.linalg.inv(slopes.T @ np.linalg.solve(covariance, slopes)).diagonal()[:2])
    for sigma in (covariance, None):
        found = rd.fit_decay(times, y, sigma=sigma, baseline=False)
        np.testing.assert_allclose(found.components["rate_error"], expected, 0.25)
        assert np.std(found.fit - curve(times, [1, 8], [1, 2])) < 0.005
    white = rd.fit_decay(times, y, sigma=0.01, baseline=False, fit_scale=False)
    assert white.measure(0.1, 3)[1] != pytest.approx(found.measure(0.1, 3)[1], 0.2)


def photons(times, rate, centre, width=0.12):
    """An exponential after a Gaussian pulse, in closed form."""
    late = times - centre
    return (
        np.exp((rate * width) ** 2 / 2 - rate * late)
        * erfc((rate * width - late / width) / np.sqrt(2))
        / 2
    )


@pytest.mark.parametrize(("shift", "period"), [(0.07, None), (-0.6, None), (0.03, 12.5)])
def test_counts_through_a_shifted_and_shorter_response(rng, shift, period):
    times = np.arange(500) * 0.025
    flashes = 2 + shift - (period or 0) * np.arange(8 if period else 1)
    mean = 3 + sum(
        3000 * photons(times, 0.2, at) + 5000 * photons(times, 1.5, at) for at in flashes
    )
    irf = np.exp(-((times[:140] - 2) ** 2) / (2 * 0.12**2))
    found = rd.fit_decay(times, rng.poisson(mean), irf=irf, period=period)
    assert found.choices["noise"] == "poisson"
    assert_finds(found, [0.2, 1.5], [3000, 5000])
    value, error = found.parameters["shift"]
    assert abs(value - shift) < 3.5 * error < 0.02
    assert found.choices["pearson chi2"] < 1.2


def test_a_few_hundred_photons(rng):
    times = np.arange(256) * 0.1
    irf = rng.poisson(0.5 + 2000 * np.exp(-((times - 2) ** 2) / (2 * 0.12**2)))
    found = rd.fit_decay(times, rng.poisson(15 * photons(times, 0.4, 2)), irf=(times, irf))
    assert_finds(found, [0.4], [15])


def test_light_scattering_gives_the_radius(rng):
    # A sphere of 50 nm in water at 20 °C diffuses at 4.286 µm²/s; q is 18.70 per µm at 90°.
    lags, rate = np.geomspace(1e-3, 100, 150), 4.286e-3 * 18.70**2
    y = 0.8 * np.exp(-2 * rate * lags) + 1e-3 * rng.standard_normal(150)
    found = rd.fit_decay(lags, y, scattering=rd.Scattering(90))
    strongest = found.components[found.components["amplitude"].argmax()]
    assert strongest["radius"] == pytest.approx(50, abs=0.5)
    assert strongest["amplitude"] == pytest.approx(np.sqrt(0.8), abs=0.01)
    assert found.parameters["radius"][0] == pytest.approx(50, abs=0.5)
    assert np.nanstd(found.fit - y) < 1.2e-3


def test_the_evidence_tells_lines_from_a_continuum(rng):
    times, rates = np.geomspace(0.002, 20, 300), np.geomspace(0.05, 200, 400)
    weights = np.exp(-(np.log(rates / 3) ** 2) / 2)
    weights /= weights.sum()
    smooth = noisy(rng, rates, weights, 2e-4, times)
    assert rd.fit_decay(times, smooth).log_odds_of_lines < -3
    assert rd.fit_decay(times, noisy(rng, sigma=2e-3, times=times)).log_odds_of_lines > 3

    spread = rd.fit_decay(times, smooth, method="mem")
    for low, high in (0.1, 1.5), (1.5, 6), (6, 100):
        flux, error = spread.measure(low, high)
        assert flux == pytest.approx(
            weights[(rates > low) & (rates < high)].sum(), abs=0.015 + 3 * error
        )
    assert spread.components["rate"].tolist() == [pytest.approx(3, rel=0.05)]


def test_many_decays_give_what_each_would_alone(rng):
    many = np.array([noisy(rng, (1, fast)) for fast in (6, 15)])
    found = rd.fit_decay(TIMES, many, sigma=0.01)
    assert_finds(found[0], [1, 6])
    assert_finds(found[1], [1, 15])
    np.testing.assert_array_equal(found[1].trace, rd.fit_decay(TIMES, many[1], sigma=0.01).trace)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.ones(5)}, "have shape"),
        ({"y": np.full(200, np.nan)}, "0 usable points"),
        ({"t": -TIMES - 1}, "after the flash"),
        ({"rates": (5, 1)}, "slowest, fastest"),
        ({"sigma": -1}, "Sigma must be positive"),
        ({"sigma": 1, "noise": "poisson"}, "takes no sigma"),
        ({"y": -np.ones(200), "noise": "poisson"}, "cannot be negative"),
        ({"method": "pixon"}, "atoms or mem"),
        ({"shift": 1}, "give irf"),
        ({"irf": np.zeros(20)}, "positive peak"),
        ({"irf": np.hanning(50), "period": 0.1}, "period must be longer"),
        ({"mean_atoms": 0}, "mean_atoms must be a positive"),
        ({"chains": 1}, "At least 2 chains"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        rd.fit_decay(
            **{"t": TIMES, "y": np.exp(-TIMES), "sigma": None, "baseline": False} | options
        )


@pytest.mark.parametrize("period", [None, 1.7])
def test_a_long_curve_is_sketched_as_well_as_point_by_point(rng, period):
    times, rates = np.linspace(-0.2, 3, 20_000), np.geomspace(0.5, 50, 400)
    since = times % period if period else times
    matrix = np.exp(-np.outer(since.clip(0), rates)) * (since >= 0)[:, None]
    sigma = rng.uniform(1e-3, 3e-3, len(times))
    y = rng.normal(matrix[:, [40, 250]] @ [1, 2], sigma)
    (points,), _ = each_curve(times, y, sigma, None, "auto", "times", 0)
    kernel, used = Kernel((0.4, 60), 8, None, period), np.ones(len(y), bool)
    sketch = Pilot(points, kernel, False, False, 0.0, sigma, used).sketch()
    shares = np.linalg.lstsq(matrix[:, [39, 40, 41, 249, 250, 251]] / sigma[:, None], y / sigma)
    assert sketch.chi2 == pytest.approx(shares[1][0], abs=8)
    assert sketch.chi2 == pytest.approx(np.sum(((y - sketch.fit) / sigma) ** 2))
