"""The measured answers for the real visibilities and counts."""

import numpy as np
import pytest
import real_imaging
from imaging import imaged
from observed import needs_real
from yardstick import flare

pytestmark = needs_real


@pytest.mark.parametrize(("noise", "bound"), [(0.05, 0.12), (0.01, 0.06)])
def test_the_synthetic_flare(noise, bound):
    problems = [flare.problem(noise, seed) for seed in range(3)]
    posts = list(map(imaged, problems))
    assert all(post.converged for post in posts)
    assert (
        np.mean([p.error(post.estimate) for p, post in zip(problems, posts, strict=True)]) < bound
    )
    assert np.mean([post.estimate.sum() for post in posts]) == pytest.approx(flare.FLUX, rel=0.05)


def test_rhessi_2013_is_one_loop():
    post = real_imaging.visibilities("hsi_visibili", shape=65)
    assert abs(complex(*post.peak) - (928 + 61j)) < 5
    assert len(real_imaging.maxima(post)) <= 3
    assert post.flux[0] == pytest.approx(2.6e5, rel=0.15)
    assert post.scales["detector 9"] > 2.5 * post.scales["detector 3"]


@pytest.mark.parametrize("method", ["mem", "pixon"])
def test_counts_show_both_footpoints(method):
    post = real_imaging.counts(method=method, shape=65, pixel=2.0)
    assert real_imaging.footpoint_misses(post).max() < 3


def test_stix_sees_one_source():
    post = real_imaging.visibilities("stix")
    assert len(real_imaging.maxima(post, 0.4)) == 1
    core = post.region(post.circle(-4, -2, 20))
    assert (core.x, core.y) == pytest.approx((-4, -2), abs=3)


def test_m87_is_a_ring_that_is_bright_to_the_south():
    diameter, south = real_imaging.ring(real_imaging.visibilities("eht"))
    assert diameter == pytest.approx(0.042, abs=0.003)
    assert south > 1.3


def test_m87_has_a_jet():
    post = real_imaging.visibilities("mojave", method="mem", shape=140, pixel=0.35)
    angle, flux = real_imaging.jet(post)
    assert angle == pytest.approx(291, abs=5)
    assert flux == pytest.approx(2.7, rel=0.05)
