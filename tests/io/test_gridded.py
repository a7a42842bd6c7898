import numpy as np
import pytest
from astropy.io import fits

from retrodict.io.gridded import open_gridded


@pytest.fixture
def read(tmp_path):
    def read(text, column=""):
        (tmp_path / "a.csv").write_text(text)
        return open_gridded(f"{tmp_path}/a.csv{column}")

    return read


def test_a_curve_keeps_its_errors_and_its_axis(read):
    text = "Wavelength (nm);flux;error;sky\n500,5;3;0,1;7\n501;;0,2;8\n501,5;4;0,3;9\n"
    image = read(text)
    np.testing.assert_array_equal([image.values, image.sigma], [[3, np.nan, 4], [0.1, 0.2, 0.3]])
    header = fits.Header.fromstring(image.metadata.header)
    assert [header["CRVAL1"], header["CDELT1"], header["CUNIT1"]] == pytest.approx(
        [500.5, 0.5, "nm"]
    )
    assert read(text, "[Sky]").values.tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1\n4\n2\n", [1, 4, 2]),
        ("1 4 2\n", [1, 4, 2]),
        ("-1 1\n0 4\n1 2\n", [1, 4, 2]),
        ("0\t1\t0\n1\t4\t1\n0\t2\t0\n", [[0, 1, 0], [1, 4, 1], [0, 2, 0]]),
        (",0,1\n0,5.5,1\n1,4.5,2\n", [[5.5, 1], [4.5, 2]]),
    ],
)
def test_bare_numbers_are_a_curve_or_a_matrix(read, text, values):
    assert read(text).values.tolist() == values


def test_a_fits_table_is_taken_only_for_want_of_an_image(tmp_path):
    rows = fits.BinTableHDU(np.rec.fromarrays([[0.0, 1, 2], [5.0, 6, 4]], names="x,y"))
    for name, image, values in (("a", None, [5, 6, 4]), ("b", np.array([1, 2]), [1, 2])):
        fits.HDUList([fits.PrimaryHDU(image), rows]).writeto(tmp_path / f"{name}.fits")
        assert np.asarray(open_gridded(f"{tmp_path}/{name}.fits").values).tolist() == values


def test_a_missing_row_is_not_closed_up(read):
    with pytest.raises(ValueError, match="even steps"):
        read("x,y\n" + "".join(f"{x},1.5\n" for x in range(50) if x != 20))
