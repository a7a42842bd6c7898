import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracle import matrix_of
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import aslinearoperator

import retrodict as rd

sides = st.integers(1, 3).flatmap(
    lambda ndim: st.tuples(*[st.tuples(*[st.integers(1, 9)] * ndim)] * 2)
)
boundaries = st.sampled_from(["open", "periodic"])
seeds = st.integers(0, 1000)


@given(sides, seeds)
def test_periodic_convolution_matches_a_sum_of_shifts(sides, seed):
    rng = np.random.default_rng(seed)
    x, psf = (rng.standard_normal(shape) for shape in sides)
    axes, centre = tuple(range(x.ndim)), np.array(psf.shape) // 2
    expected = sum(psf[i] * np.roll(x, tuple(i - centre), axes) for i in np.ndindex(psf.shape))
    np.testing.assert_allclose(rd.Convolution(psf, x.shape, "periodic") @ x, expected, atol=1e-10)


@given(sides, seeds)
def test_open_convolution_sees_the_margin_and_never_wraps(sides, seed):
    rng = np.random.default_rng(seed)
    psf = rng.standard_normal(sides[1])
    blur = rd.Convolution(psf, sides[0])
    x = rng.standard_normal(blur.input_shape)
    centred = tuple(slice(k // 2, k // 2 + n) for k, n in zip(psf.shape, x.shape, strict=True))
    np.testing.assert_allclose(blur @ x, signal.convolve(x, psf)[centred][blur.frame], atol=1e-10)


@given(sides, boundaries, seeds)
def test_adjoints_of_convolutions_masks_compositions_and_stacks(sides, boundary, seed):
    rng = np.random.default_rng(seed)
    blur, other = (rd.Convolution(rng.random(sides[1]), sides[0], boundary) for _ in range(2))
    keep = rng.random(sides[0]) < 0.7
    keep.flat[0] = True
    masked = rd.Mask(keep) @ blur
    for operator in [
        blur,
        masked,
        rd.Convolution(rng.random(sides[1]), (2, *sides[0]), boundary),
        rd.Diagonal(rng.random(sides[0])) @ blur,
        blur @ rd.Convolution(rng.random(sides[1]), blur.input_shape, "periodic"),
        blur @ rd.FourierBasis(blur.input_shape),
        rd.stack([blur, other]),
        rd.stack([masked, other]),
    ]:
        rd.check_adjoint(operator, tolerance=1e-10)


@given(st.integers(1, 8), st.integers(1, 8), seeds)
def test_adjoints_of_matrices(rows, columns, seed):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, rows, columns))
    for matrix in (real, real + 1j * imaginary):
        for form in (np.array, sparse.csr_array, aslinearoperator):
            rd.check_adjoint(form(matrix), tolerance=1e-10)


@given(sides, boundaries, seeds)
def test_structure_agrees_with_the_dense_matrix(sides, boundary, seed):
    rng = np.random.default_rng(seed)
    shape, psf_shape = (tuple(min(n, 4) for n in side) for side in sides)
    blur = rd.Convolution(rng.random(psf_shape), shape, boundary)
    modes = rd.FourierBasis(blur.input_shape)
    variance = rng.random(blur.input_shape)
    for operator in (blur, modes, blur @ modes):
        matrix = matrix_of(operator.apply, operator.input_shape)
        np.testing.assert_allclose(operator.matrix(), matrix, atol=1e-12)
        np.testing.assert_allclose(
            operator.spread(variance).ravel(), matrix**2 @ variance.ravel(), atol=1e-10
        )
        if (diagonal := operator.normal_diagonal(np.array(2.0))) is not None:
            np.testing.assert_allclose(2 * matrix.T @ matrix, np.diag(diagonal.ravel()), atol=1e-10)


def test_fused_operators_equal_their_parts(rng):
    psfs, x = rng.random((2, 3, 5)), rng.random((8, 9))
    first, second = (rd.Convolution(psf, x.shape, "periodic") for psf in psfs)
    once, other = (ndimage.convolve(x, psf, mode="wrap") for psf in psfs)
    np.testing.assert_allclose((second @ first) @ x, ndimage.convolve(once, psfs[1], mode="wrap"))
    np.testing.assert_allclose(rd.stack([first, second]) @ x, [once, other])
    modes = rd.FourierBasis(x.shape)
    np.testing.assert_allclose((first @ modes) @ modes.adjoint(x), once)


class Shift(rd.Operator):
    input_shape = output_shape = (50,)

    def apply(self, x):
        return np.roll(x, 1)

    def adjoint(self, y):
        return np.roll(y, -1)


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("adjoint", lambda y: np.roll(y, 1), "adjoint is wrong"),
        ("adjoint", lambda y: 1.01 * np.roll(y, -1), "adjoint is wrong"),
        ("apply", lambda x: np.roll(x, 1) + 1, "not linear"),
        ("apply", lambda x: np.multiply(x, 2, out=x), "changes its input"),
        ("apply", lambda x: x[1:], "returns shape"),
    ],
)
def test_the_adjoint_check_names_each_fault(method, fault, message):
    operator = Shift()
    rd.check_adjoint(operator)
    setattr(operator, method, fault)
    with pytest.raises(ValueError, match=message):
        rd.check_adjoint(operator)


@pytest.mark.parametrize("rank", [6, 2])
def test_covariance_root(rng, rank):
    factor = rng.standard_normal((6, rank))
    root = rd.covariance_root(factor @ factor.T).entries
    np.testing.assert_allclose(root @ root.T, factor @ factor.T, atol=1e-10)


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="takes arrays of shape"):
        rd.Matrix(np.eye(3)) @ rd.Matrix(np.eye(4))
    with pytest.raises(ValueError, match="share one input shape"):
        rd.stack([np.eye(3), np.eye(4)])
    with pytest.raises(ValueError, match="negative eigenvalue"):
        rd.covariance_root([[1, 2], [2, 1]])
