"""What only large problems reach: sweeps, single precision, and the filling of gaps."""

from multiprocessing import get_context

import numpy as np
import pytest
from scenes import blobs, blurred, gaussian_psf, observe, rms
from scipy import fft
from scipy.special import kl_div

import retrodict as rd
from retrodict import arrays
from retrodict.arrays import fusion, sweeps, threads
from retrodict.methods.smoothing import gaussian_transfer, smoothed
from retrodict.operators import Bank
from retrodict.operators.convolution import blur_by
from retrodict.operators.gram import Gram
from retrodict.solvers import Problem, solve
from retrodict.solvers import problem as problems


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    for module in (sweeps, threads):
        monkeypatch.setattr(module, "cores", lambda: 3)


@pytest.fixture(params=[False, True], ids=["whole", "in pieces"])
def pieces(request, monkeypatch):
    if request.param:
        for module in (fusion, sweeps, threads):
            monkeypatch.setattr(module, "WHOLE_SIZE", 80)
        monkeypatch.setattr(sweeps, "THREADED_SIZE", 40)
        monkeypatch.setattr(threads, "_BLOCK", 256)
        monkeypatch.setattr(sweeps, "_PIECE", 256)
        monkeypatch.setattr(sweeps, "_LINES", 3)


def response(kind, shape, ndim, rng):
    psfs = [rng.random((3,) * ndim) for _ in range(1 + (kind == "exposures"))]
    blur = blur_by(psfs, shape, "open", "cpu")
    if kind in ("plain", "exposures"):
        return blur
    filters = np.array([gaussian_transfer(blur.frequencies(), [w] * ndim) for w in (0.5, 2)])
    gains = [rng.random(blur.input_shape), rng.random(blur.input_shape * (kind == "shared"))]
    return Bank(blur, filters, gains, is_shared=kind == "shared")


@pytest.mark.parametrize("kind", ["plain", "exposures", "fields", "shared"])
@pytest.mark.parametrize(("shape", "ndim"), [((9, 11), 2), ((4, 5, 6), 3), ((3, 5, 4), 2)])
def test_a_sweep_multiplies_as_the_matrix_does(pieces, kind, shape, ndim, rng):
    forward = response(kind, shape, ndim, rng)
    x, weight = rng.random((2, *forward.output_shape))
    variance, rows = rng.random(forward.input_shape), weight.reshape(-1, 1) * forward.matrix()
    expected = x.ravel() + 3 * (rows * variance.ravel()) @ (x.ravel() @ rows)
    image, square = Gram(forward, weight, variance, 3.0)(x)
    np.testing.assert_allclose(image.ravel(), expected, rtol=1e-10)
    assert square == pytest.approx(x.ravel() @ expected)


@pytest.mark.parametrize(("shape", "ndim"), [((9, 64), 2), ((4, 5, 6), 3), ((3, 5, 4), 2)])
def test_smoothing_multiplies_the_cosines(pieces, shape, ndim, rng):
    x, weight = rng.random((2, *shape))
    axes, widths = range(-ndim, 0), np.arange(1.0, ndim + 1)
    modes = fft.dctn((x - 2) * weight, axes=axes)
    for axis, width in zip(axes, widths, strict=True):
        k = np.pi * np.arange(shape[axis]) / shape[axis]
        modes *= np.exp(width**2 * (np.cos(k) - 1)).reshape(-1, *[1] * (-1 - axis))
    np.testing.assert_allclose(smoothed(x, widths, 2, weight, 7), fft.idctn(modes, axes=axes) + 7)


def long_sum():
    x = np.full(4_000_000, 0.1, np.float32).reshape(2000, -1)
    return arrays.dot(x, x)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_long_sums_are_accurate_and_survive_a_fork():
    assert long_sum() == pytest.approx(40_000, rel=1e-5)
    with get_context("fork").Pool(1) as pool:
        assert pool.apply_async(long_sum).get(60) == long_sum()


@pytest.mark.parametrize(("unit", "kind"), [(1, np.float32), (1e-15, float), (1e15, float)])
@pytest.mark.parametrize("prior", [rd.Entropy, rd.SignedEntropy])
def test_single_precision_is_within_its_stated_gap(unit, kind, prior):
    psf = gaussian_psf()
    data = unit * observe(np.tile(blobs((76, 76)), (3, 3)), psf)
    problem = Problem(
        rd.Convolution(psf, data.shape), rd.GaussianNoise(data, unit), prior(9 * unit)
    )
    found = solve(problem, 0.3 / unit)
    assert found.converged
    assert found.hidden.dtype == kind
    best = solve(problem, 0.3 / unit, found, tolerance=0.02)
    h = found.hidden.astype(float)
    entropy = problem.prior.entropy(problem.prior.slope(h), h)
    chi2 = np.sum((problem.forward.apply(h) - data) ** 2) / unit**2
    assert best.hidden.dtype == float
    assert -0.02 < (chi2 - best.chi2) / 2 - found.alpha * (entropy - best.entropy) < found.gap + 0.1


@pytest.mark.parametrize("sky", [1e-3, 5])
def test_counts_in_single_precision_are_within_their_gap(sky, rng):
    psf = gaussian_psf()
    rate = blurred(np.tile(blobs((76, 76), sky), (3, 3)), psf)
    counts = rng.poisson(rate).astype(float)
    blur = rd.Convolution(psf, counts.shape)
    problem = Problem(blur, rd.PoissonNoise(counts), rd.Entropy(blur.extend(rate)))
    found = solve(problem, 0.05)
    assert (found.converged, found.hidden.dtype) == (True, np.float32)
    best, h = solve(problem, 0.05, found, tolerance=0.02), found.hidden.astype(float)
    objective = kl_div(counts, blur @ h).sum() + 0.05 * kl_div(h, blur.extend(rate)).sum()
    assert -0.03 < objective - (best.chi2 / 2 - 0.05 * best.entropy) < found.gap + 0.1


@pytest.mark.parametrize("shape", [(150,), (17, 21), (6, 7, 8)])
@pytest.mark.parametrize("has_holes", [False, True])
def test_filling_gives_the_dense_wiener_filter(shape, has_holes, rng, monkeypatch):
    monkeypatch.setattr(problems, "_LARGE", 0)
    blur = rd.Convolution(rng.random((5,) * len(shape)), shape)
    root = blur.input_filter(gaussian_transfer(blur.frequencies(), [1.0] * len(shape)) + 0.1)
    data, mask = rng.normal(3, 5, shape), rng.random(shape) < 0.05 * has_holes
    terms = blur, rd.GaussianNoise(data, 0.5, mask=mask), rd.GaussianPrior(2.0, root, 0.1)
    problem = Problem(*terms, "iterative")
    assert problem.is_fillable
    found, rows = solve(problem, 3.0, tolerance=1e-3), problem.forward.matrix()[~mask.ravel()]
    misses = (data - problem.base)[~mask]
    exact = rows.T @ np.linalg.solve(rows @ rows.T + 0.25 * 3 / 2 * np.eye(len(rows)), misses)
    assert (found.converged, found.steps) == (True, 1)
    assert rms(found.hidden.ravel() - exact) < 2e-3 * rms(exact)
    assert found.chi2 == pytest.approx(np.sum((misses - rows @ exact) ** 2) / 0.25, rel=1e-3)
    np.testing.assert_allclose(found.prediction, problem.predict(found.hidden), atol=1e-8)

    post, dense = (rd.infer(*terms, 3.0, solver=solver) for solver in ("iterative", "dense"))
    assert rms(post.std() / dense.std() - 1) < 0.08
    assert abs(post.good - dense.good) < 4 * post.good_error
