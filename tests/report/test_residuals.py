import pytest
from scipy import ndimage

from retrodict.report.residuals import judge


@pytest.mark.parametrize("shape", [(200,), (64, 50), (16, 20, 24)])
def test_noise_passes(rng, shape):
    axes = tuple(range(len(shape)))
    assert all(judge(rng.standard_normal(shape), axes, 0).looks_like_noise for _ in range(30))


def test_each_fault_is_named(rng):
    noise = rng.standard_normal((64, 64))
    smooth, patch = ndimage.uniform_filter(noise, 2) * 2, noise.copy()
    patch[8:16, 8:16] += 1.3
    assert "1.5 times as large" in judge(1.5 * noise, (0, 1), 0).sentence
    assert "neighbours are correlated" in judge(smooth, (0, 1), 0).sentence
    assert "a feature of" in judge(patch, (0, 1), 0).sentence
