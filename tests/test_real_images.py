import numpy as np
import pytest
from real_images import fermi_figures, fermi_split, ring_figures


def test_the_einstein_ring(real_images):
    figures = ring_figures(real_images / "hst_slacs0946")
    assert figures["converged"]
    assert figures["radius"] == pytest.approx(figures["radius in the data"], abs=0.3)
    assert figures["height"] > 1.1 * figures["height in the data"]
    assert figures["width"] < 0.85 * figures["width in the data"]
    assert figures["flux ratio"] == pytest.approx(1, abs=0.02)
    assert abs(figures["residual correlation"]) <= figures["blank sky correlation"]


def test_the_galactic_centre_in_gamma_rays(real_images):
    figures = fermi_figures(real_images / "fermi_gc")
    assert figures["converged"]
    assert figures["noise"] == "poisson"
    assert np.hypot(*np.subtract(figures["peak"], (99.5, 199.5))) < 3
    assert figures["counts ratio"] == pytest.approx(1, abs=0.03)


def test_half_the_gamma_rays_predict_the_rest_better_than_any_smoothing(real_images):
    assert fermi_split(real_images / "fermi_gc") > 0
