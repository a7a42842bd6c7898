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


@pytest.fixture(scope="module")
def few_draws():
    """For files whose tests need error maps and samples, but not accurate ones."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_FEW_DRAWS", "_MOST_DRAWS"):
            patch.setattr(f"retrodict.inference.uncertainty.{name}", 8)
        yield


@pytest.fixture(scope="session")
def real_images():
    folder = Path(__file__).parents[2] / "shared" / "data" / "images"
    if not folder.is_dir():
        pytest.skip("the real observations in ../shared/data are absent")
    return folder


def pytest_configure():
    # Parallel workers inherit these. Their threads would otherwise fight for the cores.
    for name in ("OPENBLAS_NUM_THREADS", "DUCC0_NUM_THREADS"):
        os.environ.setdefault(name, "1")
