import numpy as np
import pytest
from scipy.stats import cauchy, norm

import retrodict as rd

X = np.arange(400.0)
POSITIONS, FLUXES = np.array([60.3, 200.0, 204.1, 330.7]), np.array([80, 150, 100, 25])


def spectrum(x=X, positions=POSITIONS, fluxes=FLUXES, width=1.5, shape=norm):
    return shape.pdf(x[:, None], positions, width) @ fluxes


def assert_finds(found, positions=POSITIONS, fluxes=FLUXES):
    table = found.components
    assert found.converged
    assert len(table) == len(positions), found.summary()
    for name, truth in ("position", positions), ("flux", fluxes):
        assert (abs(table[name] - truth) < 3.5 * table[f"{name}_error"]).all(), found.summary()


def test_a_given_width_on_a_curved_background(rng):
    y = spectrum() + 40 * np.exp(-X / 150) + 5 * np.sin(X / 40) + rng.standard_normal(400)
    found = rd.fit_lines(X, y, width=1.5)
    assert_finds(found)
    # A lone line's flux has the error sigma / |profile|, and a little more for the background.
    assert 0.85 < found.components["flux_error"][0] / np.sqrt(2 * np.sqrt(np.pi) * 1.5) < 1.35
    assert found.components["height"][0] == pytest.approx(80 * norm.pdf(0, 0, 1.5), rel=0.1)
    flux, error = found.measure(190, 215)
    assert abs(flux - 250) < 3 * error < 20


def test_the_width_is_fitted(rng):
    found = rd.fit_lines(X, spectrum() + 10 + rng.standard_normal(400))
    assert_finds(found)
    width, error = found.parameters["width"]
    assert abs(width - 1.5) < 3 * error < 0.25


@pytest.mark.parametrize("width", [None, 6])
def test_a_lone_close_pair(rng, width):
    x, positions, fluxes = np.arange(150.0), np.array([70, 81]), np.array([900, 600])
    y = spectrum(x, positions, fluxes, 6) + 0.02 * x + 0.2 * rng.standard_normal(150)
    assert_finds(rd.fit_lines(x, y, width=width), positions, fluxes)


def test_counts_whose_lines_widen_along_the_spectrum(rng):
    x, positions = np.arange(2000) * 0.5, np.linspace(60, 940, 9)
    fluxes = rng.uniform(300, 3000, 9)
    mean = spectrum(x, positions, fluxes, np.sqrt(0.5 + positions / 400)) + 60 * np.exp(-x / 250)
    found = rd.fit_lines(x, rng.poisson(mean))
    assert found.choices["noise"] == "poisson"
    assert_finds(found, positions, fluxes)
    np.testing.assert_allclose(found.components["counts"], 2 * found.components["flux"])
    assert found.parameters["width at end"][0] == pytest.approx(np.sqrt(3), rel=0.1)


def test_absorption_on_falling_uneven_x_in_small_units(rng):
    x = np.sort(rng.uniform(0, 400, 900))[::-1]
    y = 100 - spectrum(x) + rng.standard_normal(900)
    found = rd.fit_lines(x * 1e-9, y * 1e-12, fwhm=3.532e-9)
    assert_finds(found, POSITIONS * 1e-9, FLUXES * -1e-21)


def test_lines_of_both_signs(rng):
    fluxes = FLUXES * [1, -1, -1, 2]
    y = spectrum(fluxes=fluxes) + rng.standard_normal(400)
    assert_finds(rd.fit_lines(X, y, width=1.5, signed=True), fluxes=fluxes)


def test_lorentzians_on_a_known_background(rng):
    y = spectrum(shape=cauchy) + 3 + 0.3 * rng.standard_normal(400)
    assert_finds(rd.fit_lines(X, y, shape="lorentzian", background=3))


def test_a_fwhm_given_as_the_width_is_caught(rng):
    found = rd.fit_lines(X, spectrum() + 0.5 * rng.standard_normal(400), width=3.53)
    assert_finds(found)
    assert "narrower than the given width" in found.summary()


@pytest.mark.parametrize("width", [None, 2])
def test_pure_noise_gives_nothing(rng, width):
    assert rd.fit_lines(X, rng.standard_normal(400), width=width).p_components[0] > 0.7


def test_a_spike_and_a_gap(rng):
    y = spectrum() + rng.standard_normal(400)
    y[120], y[250:260] = 1e4, np.nan
    found = rd.fit_lines(X, y, width=1.5, sigma=1)
    assert_finds(found)
    assert (np.flatnonzero(found.outliers).tolist(), found.missing) == ([120], 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 1, "fwhm": 2}, "not both"),
        ({"width": -1}, "must be positive"),
        ({"width": 1e-4}, "units of x"),
        ({"shape": "box"}, "gaussian or lorentzian"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        rd.fit_lines(X, spectrum(), **options)
