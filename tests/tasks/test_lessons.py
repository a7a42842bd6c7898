import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from retrodict.methods import METHODS, Options
from retrodict.tasks.deconvolve import deconvolve, learn, sample_side
from retrodict.tasks.job import MAPS, Settings

SETTINGS = Settings(
    "mem", "auto", "open", None, True, True, True, None, None, None, False, 1,
    dict.fromkeys([*MAPS, "model"]),
)  # fmt: skip
RNG = np.random.default_rng(3)
TRUTH = 40 * np.exp(5 * gaussian_filter(RNG.standard_normal((64, 72)), 2))
DATA = gaussian_filter(TRUTH, 1.5) + RNG.standard_normal(TRUTH.shape)
FWHM = 1.5 * 2.355


def signal(done):
    outcome = done.outcomes[0]
    return outcome.signal[outcome.fit.problem.frame]


@pytest.mark.parametrize("method", METHODS)
def test_a_part_fitted_with_the_lessons_of_the_whole_is_as_near_the_truth(method):
    settings = replace(SETTINGS, method=method)
    lessons = learn(DATA, FWHM, settings, Options())
    saved = pickle.dumps(lessons)
    assert len(saved) < 20_000
    whole = deconvolve(DATA, FWHM, settings, Options())
    part = deconvolve(DATA[:, :48], None, settings, Options(), pickle.loads(saved))
    errors = [np.std((signal(done)[:, :36] - TRUTH[:, :36])[4:-4, 4:]) for done in (whole, part)]
    assert errors[1] < 1.1 * errors[0]
    assert part.outcomes[0].noise_scale == whole.outcomes[0].noise_scale
    assert part.outcomes[0].fit.solution.alpha == whole.outcomes[0].fit.solution.alpha


def test_patches_grow_with_the_psf_and_hold_every_channel():
    assert sample_side(FWHM, (5000, 4000, 3), SETTINGS) == (128, 128, 3)
    assert sample_side(20 * 2.355, (5000, 100), SETTINGS) == pytest.approx((240, 100), abs=3)
