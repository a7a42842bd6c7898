import numpy as np
import pytest
from observed import needs_real

pytestmark = needs_real


def test_wmap_gives_the_cmb_and_its_cold_spot():
    import healpy
    import sky

    deviation, place = sky.wmap_cmb()
    assert deviation == pytest.approx(65, abs=3)
    assert np.degrees(healpy.rotator.angdist(place, (208.2, -56.3), lonlat=True)) < 1
