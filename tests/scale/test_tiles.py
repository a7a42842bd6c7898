from concurrent.futures import ThreadPoolExecutor
from threading import Event

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import blurred, disc, gaussian_psf, observe, rms
from scipy.ndimage import gaussian_filter

import retrodict as rd
from retrodict import extras, memory
from retrodict.io.stored import windows
from retrodict.scale import plan, sample
from retrodict.scale.budget import holding
from retrodict.scale.footprint import footprint
from retrodict.scale.tiling import finer, summed, tiling_for

PSF = gaussian_psf(2.5, 9)


def texture(shape, seed=0):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 1.5)
    return 60 * np.exp(0.5 * field / field.std())


SCENE = texture((110, 150))
DATA = observe(SCENE, PSF)


def wiener(data=DATA, psf=PSF, **options):
    return rd.deconvolve(data, psf, method="wiener", **options)


def assert_alike(tiled, whole, truth, share=0.25):
    """At every pixel, to within a share of the whole fit's typical error."""
    assert abs(np.asarray(tiled) - whole).max() < share * rms(whole - truth)


@given(st.lists(st.tuples(*[st.integers(1, n) for n in (90, 9, 40, 2)]), min_size=1, max_size=2))
def test_the_weights_of_any_tiling_add_up_to_one(axes):
    field, halo, largest, factors = zip(*axes, strict=True)
    tiling = tiling_for(field, halo, largest, lambda side: True)
    for window in windows(field, (37,) * len(field)):
        pieces = [
            (finer(tiling.kept(tile), factors), tiling.weights(tile, factors))
            for tile in tiling.meeting(window)
        ]
        np.testing.assert_allclose(summed(finer(window, factors), pieces, float), 1)


@pytest.mark.parametrize("method", ["mem", "wiener", "edge"])
def test_tiles_give_the_whole_answer(method):
    whole, tiled = (rd.deconvolve(DATA, PSF, method=method, tile=side) for side in (None, 80))
    assert (tiled.to_dict()["tiles"], tiled.converged) == (4, True)
    assert (tiled.alpha, tiled.to_dict()["count"]) == (whole.alpha, DATA.size)
    assert tiled.to_dict()["chi2"] == pytest.approx(whole.chi2, rel=0.01)
    # On the frame's own edge, two fits differ by their tolerances.
    assert_alike(*(one[8:-8, 8:-8] for one in (tiled.estimate, whole.estimate, SCENE)))


def test_a_dask_array_gives_lazy_arrays_with_errors_and_sums():
    whole, lazy = wiener(), wiener(da.from_array(DATA, 47), tile=(110, 80))
    assert isinstance(lazy.estimate, da.Array)
    assert (lazy.converged, lazy.noise_scale) == (None, whole.noise_scale)
    assert "yet to be fitted" in lazy.summary()
    assert_alike(lazy.estimate, whole.estimate, SCENE)
    ratio = (lazy.std().compute() / whole.std()).reshape(110, 15, 10).mean(axis=(0, 2))
    np.testing.assert_allclose(ratio, 1, atol=0.03)
    aperture = disc(DATA.shape, (50, 75), 6)
    assert lazy.measure(aperture) == pytest.approx(whole.measure(aperture), rel=0.01)
    inner = lazy.region(slice(20, 90), slice(-70, None)).estimate[20:-20, 20:]
    assert_alike(inner, whole.estimate[40:70, -50:], SCENE[40:70, -50:])


def test_maps_and_channels_are_tiled_with_the_data(rng):
    scene, sigma = (
        np.dstack([SCENE[:40], 3 * SCENE[70:]]),
        np.linspace(0.5, 2, 150) + np.zeros((40, 1)),
    )
    mask, sky = rng.random(scene.shape) < 0.02, 30 * rng.random((1, 40, 150))
    clean = np.dstack([blurred(plane, PSF) for plane in np.moveaxis(scene, 2, 0)])
    data = clean * [1, 2] + sky[0, ..., None] + sigma[..., None] * rng.standard_normal(scene.shape)
    maps = {"sigma": sigma, "mask": mask, "background": sky, "exposure": [1, 2]}
    whole, tiled = wiener(data, **maps), wiener(data, tile=80, **maps)
    assert (tiled.to_dict()["tiles"], tiled.to_dict()["missing"]) == (4, mask.sum())
    assert_alike(tiled.estimate, whole.estimate, scene)


def test_a_volume_and_a_finer_grid_are_tiled():
    psf, scene = gaussian_psf(2, 5, 3), texture((8, 12, 70))
    data = observe(scene, psf)
    assert_alike(wiener(data, psf, tile=35).estimate, wiener(data, psf).estimate, scene)
    line = {"data": observe(SCENE.ravel()[:900], gaussian_psf(3, 11, 1)), "psf": 3, "oversample": 2}
    tiled, whole = wiener(**line, tile=450), wiener(**line)
    assert tiled.to_dict()["tiles"] == 2
    np.testing.assert_allclose(tiled.estimate, whole.estimate, atol=0.1)


def test_a_tile_without_data_is_nan_and_an_exposure_may_miss_one():
    scene = texture((30, 330))
    first, second = observe(scene, PSF), observe(scene, PSF, seed=1)
    first[:, 180:], second[:, 80:] = np.nan, np.nan
    tiled, whole = (wiener([first, second], tile=side) for side in (110, None))
    assert np.isnan(tiled.estimate[:, 240:]).all()
    assert "1 of the tiles hold no data" in tiled.summary()
    assert_alike(tiled.estimate[:, :175], whole.estimate[:, :175], scene[:, :175], 0.5)


@pytest.mark.parametrize(
    "psf", [rd.PsfGrid([2.25, 2.75, 3.25, 3.75], (4,)), lambda at: 2 + at[1] / 300]
)
def test_a_psf_that_varies_is_followed(psf, rng):
    scene, widths = texture((24, 620)), 2 + np.arange(600) / 300
    clean = [gaussian_filter(scene[:, x : x + 21], w / 2.355)[:, 10] for x, w in enumerate(widths)]
    data = np.transpose(clean) + 0.3 * rng.standard_normal((24, 600))
    varied, fixed = wiener(data, psf, tile=60).estimate, wiener(data, 3).estimate
    assert rms(varied - scene[:, 10:-10]) < 0.6 * rms(fixed - scene[:, 10:-10])


def test_a_sample_of_blocks_finds_the_noise_and_a_lone_source(monkeypatch, rng):
    for module in (plan, sample):
        monkeypatch.setattr(module, "PIXELS", 4 * 128**2)
    monkeypatch.setattr(plan, "_MOST_TO_LEARN", 0)
    data = 50 + 2 * rng.standard_normal((640, 650))
    data[400:409, 638:647] += 150 * PSF
    post = rd.deconvolve(da.from_array(data), PSF, method="wiener", tile=330)
    assert post.to_dict()["detected"]
    assert post.noise_scale == pytest.approx(2, rel=0.02)


def needs(method, fields, shape):
    return footprint(method, fields, 1, PSF.shape, (1, 1), on_gpu=False)(shape)


def test_data_beyond_the_memory_are_tiled_and_keep_their_own_copy(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda threads=0: needs("wiener", 1, DATA.shape))
    data = DATA.astype(np.float32)
    post = wiener(data)
    data[:] = 0
    assert post.to_dict()["tiles"] > 1
    assert post.estimate.dtype == np.float32
    assert rms(post.estimate - SCENE) < 0.6 * rms(DATA - SCENE)


def test_data_are_fitted_whole_if_the_chosen_prior_fits():
    data = DATA[:48, :48]
    post = rd.deconvolve(data, PSF, method="wavelet", memory=needs("wavelet", 5, data.shape))
    assert isinstance(post, rd.Posterior)
    assert rms(post.estimate - SCENE[:48, :48]) < 0.6 * rms(data - SCENE[:48, :48])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"memory": "1MB", "tile": False}, r"whole needs about [\d.]+ MB of memory, but 1 MB"),
        ({"memory": "1MB", "boundary": "periodic"}, r"about [\d.]+ MB .* needs open edges"),
        ({"memory": "100kB"}, "The smallest tile"),
        ({"tile": 0}, "one pixel or more"),
        ({"tile": 80, "sigma": np.ones((9, 9))}, "sigma has shape"),
        ({"tile": 80, "mask": True}, "no valid data"),
        ({"psf": lambda at: 3, "refine": True}, "neither refined"),
    ],
)
def test_what_cannot_be_tiled_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        wiener(**options)


def test_without_the_extra_huge_data_are_refused_at_once(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"needs about [\d.]+ TB .* 'retrodict\[dask\]'"):
        wiener(np.broadcast_to(np.float32(1), (300_000, 300_000)))


def test_a_fit_waits_for_memory_that_another_holds():
    entered = Event()

    def second():
        with holding(6, 10):
            entered.set()

    with ThreadPoolExecutor(1) as pool:
        with holding(6, 10), holding(4, 10):
            pool.submit(second)
            assert not entered.wait(0.05)
        assert entered.wait(30)
