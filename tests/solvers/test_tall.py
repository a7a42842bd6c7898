import numpy as np
import pytest

from retrodict.solvers.tall import tall_qr, triangle_of


@pytest.mark.parametrize("shape", [(5, 9), (300, 7), (5001, 7)])
def test_blocks_give_the_factors_of_the_whole(rng, shape):
    matrix = rng.normal(size=shape) * np.geomspace(1, 1e-12, shape[1])
    frame, triangle = tall_qr(matrix)
    assert frame.T @ frame == pytest.approx(np.eye(min(shape)), abs=1e-13)
    assert frame @ triangle == pytest.approx(matrix, rel=1e-7, abs=0)
    whole = abs(np.linalg.qr(matrix, mode="r"))
    assert abs(triangle_of(matrix)) == pytest.approx(whole, rel=1e-8, abs=0)
