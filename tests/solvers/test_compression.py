import numpy as np
import pytest

from retrodict.operators import Matrix
from retrodict.solvers.dense import Compression


@pytest.mark.parametrize("rank", [5, 56, 60, 70, 150])
def test_a_large_matrix_keeps_every_direction_whatever_its_rank(rank, rng):
    matrix = (rng.standard_normal((200, rank)) * np.geomspace(1, 1e-9, rank)) @ rng.standard_normal(
        (rank, 150)
    )
    weight = rng.uniform(0.5, 2, 200)
    directions, rows = Compression(Matrix(matrix)).at(weight)
    np.testing.assert_allclose(directions.T @ directions, np.eye(len(rows)), atol=1e-12)
    np.testing.assert_allclose(directions @ rows, weight[:, None] * matrix, atol=1e-12)
    assert len(rows) == rank
