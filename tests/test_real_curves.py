import numpy as np
import pytest
import real_curves

import retrodict as rd

pytestmark = pytest.mark.skipif(
    not real_curves.FOLDER.is_dir(), reason="the real observations in ../shared/data are absent"
)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "options", [{}, {"sigma": 2.9923e-5, "rates": (0.1, 100), "baseline": False}]
)
def test_lanczos3(seed, options):
    found, distance = real_curves.lanczos(seed, **options)
    assert found.converged
    assert distance < 2


def test_mgh17_has_both_signs():
    curve = rd.read_curve(real_curves.FOLDER / "nist" / "MGH17.dat")
    found = rd.fit_decay(curve.x, curve.y)
    assert found.choices["amplitudes"] == "signed"
    assert np.std(found.fit - curve.y) < 1.39e-3  # the certified residual


def test_atto550():
    found, pearson = real_curves.atto550()
    assert found.converged
    assert pearson <= 1.51


def test_light_scattering():
    radii = real_curves.radii()
    assert radii.mean() == pytest.approx(64, abs=3)
    # Dust shows at the smallest angle.
    np.testing.assert_allclose(radii[1:], 64, atol=3)


def test_gamma_rays():
    found, offsets = real_curves.gamma_rays(1100, 1550)
    assert found.converged
    assert abs(offsets).max() < 0.5


def test_the_errors_match_the_scatter_of_the_cement():
    found, ratios = real_curves.cement()
    # With eight repeats, 95% of such ratios lie between 0.49 and 1.51.
    assert 0.49 < ratios[0] < 1.51
    assert ratios.max() < 1.51
    assert 0.49 < np.median(real_curves.component_scatter(found)) < 1.51


def test_the_flash_traces_run_as_they_are():
    found = real_curves.flashes()
    for one in found.values():
        assert one.converged
        assert one.outliers.mean() < 0.02
        assert one.chi2 / one.count == pytest.approx(1, abs=0.1)
    air, oxygen = (found[f"{gas}_530nm_2sh_20C.CSV"].components["rate"] for gas in ("air", "o2"))
    # Oxygen quenches the triplet, and is 21% of air.
    assert (air / oxygen).tolist() == [pytest.approx(0.21, abs=0.02)]
