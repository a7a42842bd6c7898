"""With no tuning, against classical methods that were tuned on the truth."""

import numpy as np
import oracle
import pytest
from scenes import gaussian_psf, observe, rms
from scipy import signal
from skimage import data as pictures
from yardstick import classical, images

import retrodict as rd
from retrodict.methods import patches


@pytest.mark.parametrize("case", ["camera-g6-P", "camera-coma-40", "hubble-g6-25", "cell-g6-25"])
def test_pictures(case):
    problem = images.problem(case, seed=1)
    tuned = {name: problem.psnr(best) for name, best in classical.tuned(problem).items()}
    mem, wiener = (rd.deconvolve(problem.data, problem.psf, method=m) for m in ("mem", "wiener"))
    auto = rd.deconvolve(problem.data, problem.psf)
    assert problem.psnr(auto.estimate) > max(tuned.values()) + 0.2
    assert problem.psnr(mem.estimate) > tuned["richardson-lucy"] - 0.7
    assert problem.psnr(wiener.estimate) > tuned["wiener"] - 0.3


def test_patches_choose_as_well_as_the_whole(monkeypatch):
    psf, scene = gaussian_psf(5), pictures.camera()[:448, :448].astype(float)
    data = observe(scene, psf, 3)
    sampled = rd.deconvolve(data, psf)
    monkeypatch.setattr(patches, "_BUDGET", 10**6)
    whole = rd.deconvolve(data, psf)
    assert sampled.choices["patches"] > whole.choices["patches"] == 0
    assert rms(sampled.estimate - scene) < 1.03 * rms(whole.estimate - scene)


def test_the_spectrum_is_learned_through_scattered_gaps(rng):
    psf, scene = gaussian_psf(), pictures.camera()[80:176, 180:276].astype(float)
    data, gaps = observe(scene, psf), rng.random(scene.shape) < 0.5
    whole, holed = (rd.deconvolve(data, psf, sigma=1, method="wiener", mask=m) for m in (0, gaps))
    assert rms(holed.estimate - scene) < 1.15 * rms(whole.estimate - scene)


def red(frequency):
    return 4e3 / (1 + (frequency / 0.03) ** 2) ** 1.5


def test_a_learned_spectrum_is_nearly_as_good_as_the_true_one(rng):
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(256)] * 2))
    scene = np.fft.ifft2(
        np.fft.fft2(rng.standard_normal((256, 256))) * np.sqrt(red(frequency))
    ).real
    psf = gaussian_psf()
    data = signal.fftconvolve(scene, psf, "valid") + rng.standard_normal((242, 242))
    learned, known = (rd.deconvolve(data, psf, method="wiener", spectrum=s) for s in (None, red))
    error = rms(learned.estimate - scene[7:-7, 7:-7])
    assert error < 1.02 * rms(known.estimate - scene[7:-7, 7:-7])
    assert rms(learned.std()) == pytest.approx(error, rel=0.1)
    assert rms(known.std()) == pytest.approx(error, rel=0.05)


def test_wiener_is_exact_with_a_mask_and_open_edges(rng):
    psf, keep = gaussian_psf(2, 5), rng.random((10, 13)) > 0.2
    data = np.where(keep, 50 + 5 * rng.standard_normal(keep.shape), np.nan)
    post = rd.deconvolve(
        data, psf, sigma=2, fit_scale=False, method="wiener", spectrum=lambda f: 25
    )
    matrix = oracle.matrix_of(lambda x: signal.convolve(x, psf, "valid")[keep], (14, 17))
    mean, frame = np.nanmean(data), np.pad(np.ones(keep.shape, bool), 2).ravel()
    answer = oracle.solve(
        matrix, oracle.gaussian_noise(data[keep] - mean, 4 * np.eye(keep.sum())), "gaussian", 25, 1
    )
    answer.hidden += mean
    oracle.assert_matches(post, answer, shown=frame)
