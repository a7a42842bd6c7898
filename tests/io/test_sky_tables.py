import numpy as np
import pytest
from astropy.io import fits

from retrodict.io.sky_tables import bandpass_of, by_multipole, channel_options
from retrodict.io.tables import read_table


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "table.csv")

    return table


def test_channels_are_found_by_name_and_brought_to_their_units(table):
    text = "band;Depth (µK-arcmin);FWHM [deg];freq_MHz\nK;10,5;0,5;22800\nW;7;0,25;93500\n"
    options = {name: values.tolist() for name, values in channel_options(table(text)).items()}
    assert options == {"frequencies": [22.8, 93.5], "fwhm": [30, 15], "depth": [10.5, 7]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1.5,2\n", "named as frequency"),
        ("nu,fwhm (s)\n30,2\n", "'fwhm' is in s"),
        ("nu,fwhm\n30,2\n44,\n", "empty cell"),
    ],
)
def test_a_doubtful_table_of_channels(table, text, message):
    with pytest.raises(ValueError, match=message):
        channel_options(table(text))


def test_a_bandpass_in_wavenumbers(table):
    found = bandpass_of(table("wavenumber (cm-1),response\n3,0.5\n3.5,\n4,1\n"))
    np.testing.assert_allclose(found, [[3 * 29.9792458, 4 * 29.9792458], [0.5, 1]])


def test_multipoles_with_gaps_or_from_healpy(table, tmp_path):
    assert by_multipole(table("b_l,ell\n1.0,0\n0.5,2\n0.25,3\n")).tolist() == [[1, 0.75, 0.5, 0.25]]
    with pytest.raises(ValueError, match="multipoles that increase"):
        by_multipole(table("1.0 3\n0.5 2\n"))
    rows = np.rec.fromarrays([[0, 3.0, 5], [0, 1.0, 2]], names="TEMPERATURE,GRADIENT")
    fits.BinTableHDU(rows).writeto(tmp_path / "cl.fits")
    assert by_multipole(read_table(tmp_path / "cl.fits")).tolist() == [[0, 3, 5], [0, 1, 2]]
