import pickle
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import retrodict as rd
from retrodict.atoms.axis import Axis
from retrodict.atoms.samples import Density, Samples

TIMES = np.linspace(0, 3, 40)
Y = 2 * np.exp(-TIMES) + np.exp(-9 * TIMES) + 0.01 * np.random.default_rng(2).standard_normal(40)
GIVEN = {"sigma": 0.01, "baseline": False}


@pytest.fixture(scope="module")
def found():
    return rd.fit_decay(TIMES, Y, **GIVEN)


@pytest.mark.parametrize("name", ["atoms", "distribution"])
def test_files_of_format_1_still_open(name):
    """They are fits of Y."""
    loaded = rd.load(Path(__file__).with_name(f"format-1-{name}.fits"))
    np.testing.assert_allclose(loaded.data, Y)
    np.testing.assert_allclose(loaded.components["rate"], [1, 9], rtol=0.1)
    assert loaded.measure(0.3, 3)[0] == pytest.approx(2, abs=0.1)
    assert "log evidence" in loaded.summary()
    assert loaded.settings["sigma"] == 0.01
    assert len(loaded.plot(figure=Figure()).axes) >= 4


def test_a_result_with_no_components_saves_and_draws(tmp_path):
    nothing = rd.find_sources(np.random.default_rng(0).standard_normal((9, 8)), 2.0, sigma=1)
    nothing.save(tmp_path / "nothing.fits")
    nothing.save(tmp_path / "nothing.csv")
    loaded = rd.load(tmp_path / "nothing.fits")
    assert (len(loaded.components), loaded.detected) == (0, False)
    assert (tmp_path / "nothing.csv").read_text().startswith("row,column,flux,probability")
    assert loaded.plot(figure=Figure()).axes


@pytest.mark.filterwarnings("ignore::retrodict.ConvergenceWarning")
def test_the_same_seed_gives_the_same_answer():
    short = GIVEN | {"chains": 2, "draws": 20}
    first, again, other = (rd.fit_decay(TIMES, Y, seed=n, **short).estimate for n in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_a_result_is_immutable_and_can_be_pickled(found):
    with pytest.raises(ValueError, match="read-only"):
        found.trace[0, 0] = 9
    with pytest.raises(TypeError):
        found.choices["noise"] = "none"
    found.components["rate"][0] = 0
    assert found.components["rate"][0] > 0.9
    assert pickle.loads(pickle.dumps(found)).summary() == found.summary()


def test_measure_is_the_samples_own_sum(found):
    sums = [atoms[(atoms[:, 0] > 0.5) & (atoms[:, 0] < 2), 1].sum() for atoms in found.samples()]
    assert (
        found.measure(0.5, 2)
        == found.measure((0.5, 2))
        == pytest.approx((np.mean(sums), np.std(sums)))
    )
    assert found.measure(found.grid > 3)[0] == pytest.approx(found.estimate[found.grid > 3].sum())
    with pytest.raises(ValueError, match="low, high"):
        found.measure(2, 1)


def test_the_sparse_density_agrees_with_histograms(rng):
    each = [np.c_[rng.uniform(-1, 4, (n, 2)), rng.normal(1, 1, n)] for n in rng.poisson(9, 101)]
    axes = Axis("y", 0, 3, 3), Axis("x", 0, 4, 2)
    edges = [axis.edges for axis in axes]
    dense = np.array([np.histogramdd(a[:, :2], edges, weights=a[:, 2])[0] for a in each])
    density = Density(Samples.of(each), axes)
    np.testing.assert_allclose(density.mean(), dense.mean(axis=0))
    np.testing.assert_allclose(density.std(), dense.std(axis=0))
    for level in (0.02, 0.3, 0.84):
        np.testing.assert_allclose(
            density.quantile(level), np.quantile(dense, level, axis=0), atol=1e-12
        )
