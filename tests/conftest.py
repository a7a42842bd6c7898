import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def real_images():
    folder = Path(__file__).parents[2] / "shared" / "data" / "images"
    if not folder.is_dir():
        pytest.skip("the real observations in ../shared/data are absent")
    return folder


def pytest_configure():
    # Parallel workers inherit this. Their idle BLAS threads would otherwise fight for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
