"""The cuda device against the CPU: through a strict stand-in for CuPy, and on any real GPU."""

import sys
from functools import cache

import numpy as np
import pytest
import strict_cupy
from matplotlib.figure import Figure
from scenes import blobs, blurred, disc, gaussian_psf, observe, rms
from scipy import fft

import retrodict as rd
from retrodict import arrays
from retrodict.methods import METHODS
from retrodict.methods.compact import span

pytestmark = pytest.mark.usefixtures("few_draws")

PSF = gaussian_psf()
SCENE = blobs((28, 33))
DATA = observe(SCENE, PSF)
FIXED = {"method": "mem", "alpha": 0.3, "width": 1}
KNOTS = [0, 0.3], [1e4, 1]
STAND_INS = strict_cupy.modules()


@pytest.fixture(params=["strict", "real"])
def cupy(request, monkeypatch):
    if request.param == "strict":
        for name, module in STAND_INS.items():
            monkeypatch.setitem(sys.modules, name, module)
    elif not pytest.importorskip("cupy").is_available():
        pytest.skip("there is no GPU")
    arrays.fusion._compiled.cache_clear()
    return sys.modules["cupy"]


def stars(shape=(44, 48)):
    rng, scene = np.random.default_rng(3), np.full(shape, 5.0)
    scene[tuple(rng.integers(4, n - 4, 7) for n in shape)] += np.geomspace(300, 5000, 7)
    return observe(scene, PSF)


def counts():
    drawn = np.random.default_rng(0).poisson(4 * blurred(SCENE, PSF) + 7).astype(float)
    drawn[20:23, 8:12] = np.nan
    return drawn


CASES = {
    **{method: (DATA, PSF, {"method": method}) for method in METHODS},
    "stars": (stars(), PSF, {}),
    "nothing": (observe(np.full((24, 24), 9.0), PSF), PSF, {}),
    "signed": (DATA - 40, PSF, {"positive": False, **FIXED}),
    "periodic": (DATA, PSF, {"method": "fastmem", "boundary": "periodic"}),
    "spectrum": (DATA, PSF, {"method": "wiener", "spectrum": lambda f: np.interp(f, *KNOTS)}),
    "counts": (counts(), PSF, {"noise": "poisson", "background": 7, **FIXED}),
    "counted edges": (counts(), PSF, {"method": "edge", "noise": "poisson"}),
    "gaps": (DATA, PSF, {"method": "wiener", "mask": np.indices(DATA.shape).sum(0) % 7 == 0}),
    "exposures": ([DATA, observe(SCENE, PSF, 2, 1)], PSF, {"sigma": [1, 2], **FIXED}),
    "channels": (np.stack([DATA, DATA[::-1]], -1), PSF, {"method": "wiener", "oversample": 2}),
    "line": (observe(blobs((90,)), PSF[7] / PSF[7].sum()), PSF[7], FIXED),
    "volume": (observe(blobs((12, 15, 16)), gaussian_psf(3, 7, 3)), 3.0, FIXED),
}  # fmt: skip


@cache
def on_cpu(case):
    data, psf, options = CASES[case]
    return rd.deconvolve(data, psf, **options)


@pytest.mark.parametrize("case", CASES)
def test_it_agrees_with_the_cpu_to_a_tenth_of_the_errors(cupy, case):
    data, psf, options = CASES[case]
    post, expected = rd.deconvolve(data, psf, **options, device="cuda"), on_cpu(case)
    aperture = np.indices(expected.estimate.shape)[0] < 10
    assert post.converged
    assert type(post.estimate) is np.ndarray
    assert (post.method, post.detected) == (expected.method, expected.detected)
    assert post.chi2 == pytest.approx(expected.chi2, rel=0.01)
    error = post.measure(aperture)[1]
    assert error == pytest.approx(expected.measure(aperture)[1], rel=0.05)
    # The error map's random numbers are the device's own.
    assert rms((post.estimate - expected.estimate) / expected.std()) < 0.1
    assert rms(post.std()) == pytest.approx(rms(expected.std()), rel=0.25)


@pytest.mark.parametrize("method", ["mem", "edge"])
def test_cupy_arrays_in_give_cupy_arrays_out(cupy, method, tmp_path):
    sigma, aperture = cupy.ones(DATA.shape), cupy.asarray(disc(DATA.shape, (18, 12), 5))
    post = rd.deconvolve(
        cupy.asarray(DATA), cupy.asarray(PSF), sigma=sigma, method=method, alpha=0.1
    )
    for array in (post.estimate, post.residuals, post.hidden, post.std(), post.samples(2)):
        assert isinstance(array, cupy.ndarray)
    flux, error = post.measure(aperture)
    assert abs(flux - SCENE[aperture.get()].sum()) < 4 * error
    assert "converged" in post.summary()
    post.save(tmp_path / "result.fits", samples=2)
    np.testing.assert_array_equal(rd.load(tmp_path / "result.fits").estimate, post.estimate.get())
    assert post.plot(figure=Figure()).axes


def test_a_large_fit_stays_on_the_device(cupy):
    scene = np.tile(blobs((100, 100)), (5, 6))
    data = observe(scene, PSF)
    strict_cupy.traffic.clear()
    post = rd.deconvolve(data, PSF, method="mem", alpha=0.5, width=1, device="cuda")
    assert post.converged
    assert rms(post.estimate - scene) < 0.6 * rms(data - scene)
    # The data go, and the estimate, the residuals and the hidden field come back.
    assert strict_cupy.traffic["to_device"] < 2.5 * data.nbytes
    assert strict_cupy.traffic["to_host"] < 3.5 * data.nbytes


def test_a_large_wiener_filter(cupy):
    data = observe(np.tile(blobs((80, 75)), (3, 3)), PSF)
    data[50:53, 60:70] = np.nan
    post, expected = (rd.deconvolve(data, PSF, method="wiener", device=d) for d in ("cuda", "cpu"))
    assert rms((post.estimate - expected.estimate) / post.std()) < 0.01
    assert post.good == pytest.approx(expected.good, rel=0.01)


@pytest.mark.parametrize("method", ["mem", "wiener"])
def test_visibilities(cupy, method, rng, monkeypatch):
    monkeypatch.setattr(span, "_MOST_RANK", 0)  # so few would otherwise be solved by a matrix
    scene, (u, v) = blobs((20, 20), sky=0), rng.uniform(-0.2, 0.2, (2, 900))
    phases = (
        np.multiply.outer(v, np.arange(20) - 9.5)[:, :, None]
        + np.multiply.outer(u, np.arange(20) - 9.5)[:, None]
    )
    values = np.sum(scene * np.exp(2j * np.pi * phases), (1, 2)) + rng.normal(0, 300, (900, 2)) @ [
        1,
        1j,
    ]
    settings = {
        "shape": 20,
        "pixel": 1.0,
        "method": method,
        "alpha": {"mem": 0.02, "wiener": 1}[method],
    }
    expected = rd.image_visibilities(u, v, values, 300, **settings)
    post = rd.image_visibilities(*map(cupy.asarray, (u, v, values)), 300, **settings)
    assert rms(post.estimate.get() - scene) < 0.5 * rms(scene)
    assert rms(post.estimate.get() - expected.estimate) < 0.1 * rms(post.std().get())
    assert post.flux == pytest.approx(expected.flux, rel=0.02)
    assert post.peak == expected.peak


@pytest.mark.parametrize(
    ("shape", "ndim"), [((7,), 1), ((3, 6, 5), 2), ((4, 5, 2), 3), ((2, 1), 2)]
)
def test_cosines(cupy, shape, ndim, rng):
    x = rng.standard_normal(shape)
    for forward, transform in ((True, fft.dctn), (False, fft.idctn)):
        found = arrays.cosine_transform(cupy.asarray(x), ndim, forward=forward).get()
        np.testing.assert_allclose(
            found, transform(x, axes=range(-ndim, 0), norm="ortho"), atol=1e-12
        )


def test_without_cupy_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ValueError, match=r"retrodict\[cuda\]"):
        rd.deconvolve(DATA, PSF, device="cuda")
