import numpy as np
import pytest
from lensed import gaussian_lens

import retrodict as rd
from retrodict.operators.shear import ReducedShear, Shear

SHAPE = 45, 58
GRID = np.arange(SHAPE[1]) + 1j * np.arange(SHAPE[0])[:, None]


@pytest.fixture
def place(rng):
    return rng.uniform(2, 55, 300) + 1j * rng.uniform(2, 42, 300)


def shear_at(place):
    rim = np.zeros(SHAPE)
    rim[0, -1] = 1
    return Shear(SHAPE, np.array([place.imag, place.real]), rim)


def test_shear_is_that_of_a_lens_on_an_empty_sky(place):
    lens = {"centre": 17 + 26j, "height": 0.5, "width": 4}
    first, second, convergence = shear_at(place).apply(gaussian_lens(GRID, **lens)[0])
    true_convergence, true_shear = gaussian_lens(place, **lens)
    assert abs(convergence - true_convergence).max() < 0.008
    assert abs(first + 1j * second - true_shear).max() < 0.006
    # A periodic transform would be far out at the other side of the grid.
    is_far = abs(place - lens["centre"]) > 30
    assert (first + 1j * second)[is_far] == pytest.approx(true_shear[is_far], rel=0.005)
    rd.check_adjoint(shear_at(place), tolerance=1e-10)


def test_reduced_shear_counts_efficiency_and_sheet_and_turns_over_inside_the_critical_curve(place):
    lens, efficiency = {"centre": 28 + 22j, "height": 3.0, "width": 6}, np.linspace(0.7, 1.2, 300)
    response = ReducedShear(shear_at(place), np.ones(300), efficiency, sheet=0.1)
    convergence, shear = gaussian_lens(place, **lens)
    g = efficiency * shear / (1 - efficiency * (convergence + 0.1))
    first, second = response.whole(gaussian_lens(GRID, **lens)[0])
    for side, expected in (abs(g) < 0.7, g), (abs(g) > 1.4, 1 / g.conj()):
        assert side.sum() > 10
        assert (first + 1j * second)[side] == pytest.approx(expected[side], abs=0.02)


@pytest.mark.parametrize("height", [0.3, 1.0, 3.0])
def test_the_linearisation_is_the_derivative(place, height, rng):
    response = ReducedShear(shear_at(place), rng.random(300), rng.uniform(0.5, 1.5, 300), 0.05)
    rd.check_response(response, gaussian_lens(GRID, 28 + 22j, height, 6)[0] + 0.01)
