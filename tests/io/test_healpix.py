import numpy as np
import pytest
from astropy.io import fits

import retrodict as rd

hp = pytest.importorskip("healpy")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_map_comes_with_all_that_its_header_says(rng):
    values = rng.normal(size=(6, 3072)).astype(np.float32)
    values[0, 5] = hp.UNSEEN
    cards = [("FREQ", "143"), ("TELESCOP", "Planck"), ("FWHM", 0.25, "[deg]"), ("POLCCONV", "IAU")]
    names = ["I_STOKES", "Q_STOKES", "U_STOKES", "II_COV", "QQ_COV", "UU_COV"]
    hp.write_map(
        "m.fits",
        values,
        True,
        coord="G",
        column_names=names,
        column_units="K_CMB",
        extra_header=cards,
    )
    read = rd.read_sky("m.fits")
    values[0, 5] = np.nan
    np.testing.assert_array_equal(read.values, values[:3] * [[1], [1], [-1]])
    np.testing.assert_array_equal(read.variance, values[3:])
    assert read.values.dtype == np.float32
    assert (read.nest, read.unit, read.frame) == (True, "K_CMB", "galactic")
    assert (read.frequency, read.fwhm) == (143, 15)
    np.testing.assert_array_equal(rd.read_sky("m.fits", "qq_cov").values, values[4])
    np.testing.assert_array_equal(rd.read_sky("m.fits", 2).values, values[1])


def test_a_partial_sky_is_missing_elsewhere_and_bare_numbers_are_no_guide():
    values = np.where(np.arange(192) % 3, np.arange(192.0), hp.UNSEEN)
    hp.write_map("m.fits", values, partial=True, extra_header=[("FREQ", 408), ("FWHM", 1.0)])
    read = rd.read_sky("m.fits")
    np.testing.assert_array_equal(read.values, np.where(values < 0, np.nan, values))
    assert (read.nest, read.frequency, read.fwhm, read.unit) == (False, None, None, None)


def test_files_that_hold_no_map_are_refused(tmp_path):
    fits.BinTableHDU(np.zeros(50, [("T", float)])).writeto("short.fits")
    fits.writeto("cube.fits", np.zeros((2, 9, 9)))
    hp.write_map("m.fits", np.zeros(48))
    (tmp_path / "text.fits").write_text("no map")
    for name, column, cause in [
        ("short.fits", None, "do not fill a sphere"),
        ("cube.fits", None, "one 2-D image"),
        ("m.fits", "HITS", "no column HITS"),
        ("text.fits", None, "Cannot read text.fits"),
        ("none.fits", None, "no such file"),
    ]:
        with pytest.raises(ValueError, match=cause):
            rd.read_sky(name, column)


def test_wmap_files_read_as_healpy_reads_them(real_images):
    folder = real_images.parent / "sky"
    name = folder / "wmap_band_smth_imap_r7_9yr_K_v5.fits"
    np.testing.assert_array_equal(rd.read_sky(name).values, hp.read_map(name))
    name = folder / "wmap_band_iqumap_r9_7yr_W_v4_udgraded32_masked.fits"
    np.testing.assert_array_equal(
        np.isnan(rd.read_sky(name).values), hp.mask_bad(hp.read_map(name, (0, 1, 2)))
    )
