import numpy as np
import pytest
from flares import phasors

import retrodict as rd
from retrodict.operators import Lattices, Modulation, Parts, Rows


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("shape", [(9, 14), (12, 7), (8, 8)])
def test_visibilities_are_the_direct_sum(rng, shape, exact):
    u, v = rng.uniform(-0.2, 0.2, (2, 40))
    transform = rd.VisibilityTransform(u, v, shape, 1.5, (3.0, -2.0), exact=exact)
    matrix, image = phasors(u, v, shape, 1.5, (3, -2)), rng.random(shape)
    values, weight = rng.normal(size=(40, 2)) @ [1, 1j], rng.random(40)
    assert transform.apply(image) == pytest.approx(matrix @ image.ravel(), abs=1e-6)
    assert transform.adjoint(values).ravel() == pytest.approx(
        (values @ matrix.conj()).real, abs=1e-6
    )
    assert transform.matrix() == pytest.approx(matrix)
    normal = (matrix.conj().T * weight @ matrix).real @ image.ravel()
    assert transform.normal(weight).apply(image).ravel() == pytest.approx(normal, abs=1e-8)


def test_the_transform_is_chosen_by_cost(rng):
    assert rd.VisibilityTransform(*rng.uniform(-0.5, 0.5, (2, 100)), (65, 65)).exact
    assert not rd.VisibilityTransform(*rng.uniform(-0.5, 0.5, (2, 20_000)), (256, 256)).exact


def test_a_transform_serves_infer(rng):
    u, v = rng.uniform(-0.5, 0.5, (2, 30))
    matrix, values = phasors(u, v, (6, 5), 1), rng.normal(size=(30, 2)) @ [1, 1j]
    expected = np.linalg.solve(
        (matrix.conj().T @ matrix).real + np.eye(30), (values @ matrix.conj()).real
    )
    for solver in "dense", "iterative":
        terms = (
            rd.VisibilityTransform(u, v, (6, 5)),
            rd.GaussianNoise(values, 1),
            rd.GaussianPrior(),
        )
        assert rd.infer(*terms, solver=solver).estimate.ravel() == pytest.approx(expected, abs=1e-4)


def test_modulation_is_the_collimators_pattern(rng):
    u, v = np.repeat(rng.uniform(-0.2, 0.2, (2, 10)), 3, axis=1)
    amplitude, phase = rng.uniform(0.3, 1.2, 30), rng.uniform(0, 6, 30)
    response = Modulation(u, v, amplitude, phase, (7, 10), 2.0)
    patterns = 1 + amplitude[:, None] * np.cos(np.angle(phasors(u, v, (7, 10))) + phase[:, None])
    assert response.matrix() == pytest.approx(patterns)
    rd.check_adjoint(response)


@pytest.mark.parametrize("shape", [(20, 27), (150, 12)])
def test_lattices_are_gaussians_that_keep_their_flux(rng, shape):
    basis = Lattices(shape, [0.0, 0.7, 1.6], [1, 2, 3])
    rd.check_adjoint(basis)
    fluxes = basis.split(basis.adjoint(np.ones(shape)))
    for gain, flux in enumerate(fluxes, start=1):
        assert flux == pytest.approx(gain)
    hidden = np.zeros(basis.input_shape)
    basis.split(hidden)[2][4, 3] = 1
    profile, rows = basis.apply(hidden).sum(axis=1), np.arange(shape[0])
    assert np.cov(rows, aweights=profile, ddof=0) == pytest.approx(1.6**2, rel=1e-3)


def test_lattices_fuse_spread_and_tabulate_as_their_matrix_does(rng):
    shape, (u, v) = (20, 23), rng.uniform(-0.3, 0.3, (2, 50))
    basis = Lattices(shape, [0.5, 1.6], [1, 2.5])
    matrix, rows, variance = (
        basis.matrix(),
        rng.normal(size=(5, 460)),
        rng.random(basis.input_shape),
    )
    assert (Rows(rows, shape) @ basis).matrix() == pytest.approx(rows @ matrix)
    assert basis.spread(variance).ravel() == pytest.approx(matrix**2 @ variance)

    response = Parts(rd.VisibilityTransform(u, v, shape), complex_input=False, complex_output=True)
    normal, seen = (response @ basis).normal(np.array(2.0)), phasors(u, v, shape, 1) @ matrix
    whole = np.flatnonzero(normal.is_tabulated)
    assert whole[-1] > 460  # some of each field
    expected = 2 * (seen.conj().T @ seen).real[np.ix_(whole, whole)]
    np.testing.assert_allclose(normal.block(whole), expected, atol=1e-8)
