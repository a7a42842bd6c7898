import lensed
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from astropy.wcs import WCS

import retrodict as rd

TEXT = """id,RA,Dec,x,y,g1,g2,e1_err,weight,mag,z
1,10.0,-5.0,1,2,0.1,0.2,9,1,23,0.5
2,10.1,-5.1,3,4,0.3,0.4,9,2,25,0.7
3,10.2,-5.2,5,6,0.5,0.6,9,3,27,0.9
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "shapes.csv").write_text(TEXT)
    return tmp_path / "shapes.csv"


def write_grid(path, header=None, **images):
    hdus = (fits.ImageHDU(values, header, name) for name, values in images.items())
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)
    return path


def test_columns_are_found_by_name_and_rows_chosen(table):
    shapes = rd.read_shear(table, where=["24 < mag <= 27", "id != 3"])
    found = shapes.x, shapes.y, shapes.e1, shapes.e2, shapes.weight, shapes.redshift
    assert np.ravel(found).tolist() == [10.1, -5.1, 0.3, 0.4, 2, 0.7]
    assert shapes.is_sky
    flat = rd.read_shear(table, columns={"x": "x", "e1": 8, "weight": "none"})
    assert (flat.y[0], flat.e1[0], flat.weight, flat.is_sky, flat.unit) == (2, 9, None, False, "")


def test_a_fits_table_keeps_its_units_and_gaps(tmp_path):
    e1 = MaskedColumn([0.1, 0.2], mask=[False, True])
    columns = {"name": ["a", "b"], "RA": [np.pi, 0], "DEC": [30.0, 0], "E1": e1, "E2": [0.3, 0.4]}
    Table(columns, units={"RA": "rad", "DEC": "deg"}).write(tmp_path / "shapes.fits")
    shapes = rd.read_shear(tmp_path / "shapes.fits")
    assert (shapes.x[0], shapes.y[0]) == pytest.approx((180, 30))
    assert np.isnan(shapes.e1).tolist() == [False, True]


@pytest.mark.parametrize(("parity", "angle"), [(-1, 0), (1, 0), (-1, 0.5), (1, 2.0)])
def test_a_grids_shear_is_turned_from_its_pixels_to_the_sky(tmp_path, parity, angle):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crval, wcs.wcs.crpix = ("RA---TAN", "DEC--TAN"), (40, 0), (4.2, 3.3)
    cos, sin = np.cos(angle), np.sin(angle)
    wcs.wcs.cd = np.array([[cos, -sin], [sin, cos]]) * [parity, 1] / 60
    _, shear = lensed.gaussian_lens(np.arange(9) + 1j * np.arange(7)[:, None], 3.2 + 2.3j)
    path = write_grid(tmp_path / "grid.fits", wcs.to_header(), G1=shear.real, G2=shear.imag)
    shapes = rd.read_shear(path)
    _, expected = lensed.gaussian_lens(60 * (40 - shapes.x + 1j * shapes.y), 0)
    assert shapes.e1 + 1j * shapes.e2 == pytest.approx(expected, abs=1e-5)
    assert shapes.grid == ((7, 9), pytest.approx(1))


def test_a_bare_grid_is_placed_by_options(tmp_path):
    ones = np.ones((3, 5))
    path = write_grid(tmp_path / "grid.fits", G1=0.1 * ones, G2=0.2 * ones, NGAL=ones)
    assert rd.read_shear(path, cell=2).x[0].tolist() == [-4, -2, 0, 2, 4]
    shapes = rd.read_shear(path, cell=6, grid_centre=(50, 0), east=True)
    assert (shapes.x[1, 4], shapes.e2[1, 4]) == pytest.approx((50.2, -0.2), abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "mag > 30"}, "no row meets"),
        ({"where": "mag"}, "a condition is"),
        ({"where": "size < 3"}, "no column 'size'"),
        ({"columns": {"e3": 1}}, "role is one of"),
        ({"columns": {"e2": "none"}}, "no column is named as e2"),
        ({"columns": {"sigma": "e1_err"}}, "both errors and weights"),
        ({"unit": "kpc"}, "unit of angle"),
        ({"cell": 1}, "describe a grid"),
    ],
)
def test_bad_requests_are_named(table, options, message):
    with pytest.raises(ValueError, match=message):
        rd.read_shear(table, **options)


def test_bad_files_are_named(tmp_path):
    with pytest.raises(ValueError, match="unlike size"):
        rd.read_shear(write_grid(tmp_path / "a.fits", G1=np.ones((3, 4)), G2=np.ones((4, 3))))
    (tmp_path / "b.fits").write_text("no")
    with pytest.raises(ValueError, match="damaged"):
        rd.read_shear(tmp_path / "b.fits")
    with pytest.raises(ValueError, match="no such file"):
        rd.read_shear(tmp_path / "c.fits")
