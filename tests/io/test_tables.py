"""Tables as people and instruments save them."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from openpyxl import Workbook

from retrodict.io.tables import read_table

CLEAN = [[0, 1250.5], [0.5, -3.25], [1, 0.002]]
ROWS = "0,1250.5\n0.5,-3.25\n1,2e-3\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "table.txt"
        path.write_bytes(text.encode(encoding))
        return read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "t (ns),y\n" + ROWS,
        "t [ns];y\r\n0;1250,5\r\n0,5;-3,25\r\n1;2E-3\r\n",
        "t [ns];y;\r0;1.250,5;\r0,5;-3,25;\r1;0,002;\r;;\r",
        "t / ns\ty\n0\t1\xa0250,5\n0,5\t\N{MINUS SIGN}3,25\n1\t0,002",
        "t (ns)   y\n  0  1250,5\n0,5  -3,25\n  1  0,002\n",
        "# t/ns y\n0 1.2505D+03\n# halfway\n0.5 -3.25  # was 7\n\n1 .002\n",
        '"t\n(ns)","y"\n"0","1,250.5"\n"0.5","-3.25"\n"1","0.002"\n',
        "Run 7,\nOperator,Kim\nPoints,3\n,\nt,y\nns,-\n" + ROWS + "Total,1247\nEnd of file\n",
        "Sample A,Sample A\nt (ns), y\n0, 1250.5\n\n0.5, -3.25\n1, 0.002\n",
        "| t (ns) | y |\n|---|---|\n| 0 | 1250.5 |\n| 0.5 | -3.25 |\n| 1 | 0.002 |\n",
        "t\uff08ns\uff09,y\n\uff10,1250.5\n0.5,\uff0d\uff13\uff0e25\n1,0.002\n",
        "Gain: 2\n" * 40 + "3,1\nt (ns),y\n" + ROWS,
    ],
)
def test_every_form_gives_the_clean_table(read, text):
    table = read(text)
    assert (table.names, table.units) == (("t", "y"), ("ns", ""))
    np.testing.assert_array_equal(table.values, CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_encodings(read, encoding):
    table = read("Zeit (µs),Größe\n" + ROWS, encoding)
    assert (table.names, table.units) == (("Zeit", "Größe"), ("µs", ""))
    np.testing.assert_array_equal(table.values, CLEAN)


def test_text_columns_and_empty_cells_keep_their_places(read):
    table = read("Title\nname\tt\ty\nrun 12\t0\t\nrun 13\t#N/A\t2.5\nrun 14\t2\t3\nChecked\n")
    nan = np.nan
    np.testing.assert_array_equal(table.values, [[nan, 0, nan], [nan, nan, 2.5], [nan, 2, 3]])
    assert table.header == "Title\nname\tt\ty\nChecked"


def test_totals_under_a_column_of_names_are_no_data(read):
    table = read("id,x,y\na,1.5,2\nb,2.5,3\nTotal,4,5\nMean,2,2.5\n")
    assert table.column("x").tolist() == [1.5, 2.5]


def test_columns_by_name_or_number(read):
    table = read("Time (ns),G(t),530\n1,2,3\n4,5,6\n")
    for key in ("time", "TIME (ns)", "Time [ns]", 1, "1"):
        assert table.column(key).tolist() == [1, 4]
    assert table.column("g(t)").tolist() == [2, 5]
    assert table.column("530").tolist() == [3, 6]
    for key in ("flux", 0, 4, "time (ms)"):
        with pytest.raises(ValueError, match=r"1 'Time', 2 'G\(t\)', 3 '530'"):
            table.column(key)


def test_a_heading_of_numbers_with_an_empty_corner(read):
    table = read(", 530 \n" + ROWS)
    assert table.names == ("", "530")
    np.testing.assert_array_equal(table.values, CLEAN)


@pytest.mark.parametrize(
    ("text", "value", "if_comma", "if_point"),
    [
        ("1\t1,234\n2\t2,500\n", "1,234", [[1, 1.234], [2, 2.5]], [[1, 1234], [2, 2500]]),
        ("1;1.234\n2;17\n", "1.234", [[1, 1234], [2, 17]], [[1, 1.234], [2, 17]]),
        ("3,5\n2,25\n", "3,5", [[3.5], [2.25]], [[3, 5], [2, 25]]),
    ],
)
def test_an_ambiguous_number_asks_for_the_decimal_mark(read, text, value, if_comma, if_point):
    with pytest.raises(ValueError, match=f"line 1 has '{value}'.*decimal"):
        read(text)
    assert read(text, decimal=",").values.tolist() == if_comma
    assert read(text, decimal=".").values.tolist() == if_point


def test_commas_between_digits_that_are_not_ambiguous(read):
    assert read("1,50\n2,31\n3,7\n").values.tolist() == [[1, 50], [2, 31], [3, 7]]
    assert read("signal\n1,05\n2,5\n3\n").values.tolist() == [[1.05], [2.5], [3]]


@pytest.mark.parametrize("place", [1, 2, 6, 11, 12])
@pytest.mark.parametrize("damage", ["4.5,1.2x", "4.5", "4.5,1,250.5", "about 4.5,1", "4.5,(1.2)"])
def test_a_damaged_row_is_named_wherever_it_is(read, place, damage):
    lines = ["t,y", *(f"{n}.5,{n}.25" for n in range(12))]
    lines[place] = damage
    with pytest.raises(ValueError, match=f"line {place + 1} has"):
        read("\n".join(lines))


@pytest.mark.parametrize("place", [2, 6, 11])
@pytest.mark.parametrize("damage", ["overflow", "error,error", "?,1.5"])
def test_text_among_the_rows_never_cuts_the_table_short(read, place, damage):
    lines = ["t,y", *(f"{n}.5,{n}.25" for n in range(12))]
    lines[place] = damage
    with pytest.raises(ValueError, match=f"line {place + 1} has"):
        read("\n".join(lines))


def test_blocks_by_number_or_title(read):
    text = "Decay\n" + ROWS + "\nResponse\n1,2,3\n4,5,6\n7,8,9\n"
    with pytest.raises(ValueError, match=r"2 blocks.*give --block"):
        read(text)
    np.testing.assert_array_equal(read(text, block=1).values, CLEAN)
    assert read(text, block="response").column(3).tolist() == [3, 6, 9]
    with pytest.raises(ValueError, match="no block 3"):
        read(text, block=3)


def test_a_workbook(tmp_path):
    book = Workbook()
    book.active.append(["Notes on the run"])
    for name, factor in (("First", 1), ("Second", 2)):
        sheet = book.create_sheet(name)
        for row in [["Lifetime"], [], ["t (ns)", "y"], *(factor * np.array(CLEAN)).tolist()]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", block="second")
    assert (table.names, table.units) == (("t", "y"), ("ns", ""))
    np.testing.assert_array_equal(table.values, 2 * np.array(CLEAN))


def test_gzipped_text(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(ROWS.encode()))
    np.testing.assert_array_equal(read_table(tmp_path / "a.csv.gz").values, CLEAN)


def test_fits_tables(tmp_path):
    t, y = np.transpose(CLEAN)
    rows = [
        fits.Column("T", "D", "ns", array=t),
        fits.Column("STAMP", "2E", array=np.ones((3, 2))),
        fits.Column("N", "J", null=-1, array=[4, -1, 6]),
        fits.Column("RUN", "3A", array=["a", "b", "c"]),
    ]
    turned = [fits.Column("ID", "J", array=[7])]
    turned += [fits.Column(name, "3D", array=[values]) for name, values in (("T", t), ("Y", y))]
    hdus = [fits.BinTableHDU.from_columns(columns) for columns in (turned, rows)]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    table = read_table(tmp_path / "a.fits")
    assert (table.names, table.units) == (("T", "N", "RUN"), ("ns", "", ""))
    np.testing.assert_array_equal(table.column("n"), [4, np.nan, 6])
    assert table.labels("run").tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(read_table(f"{tmp_path}/a.fits[1]").values, CLEAN)


@pytest.mark.parametrize(
    ("cards", "x"),
    [
        ({"CTYPE1": "WAVE", "CRVAL1": 5000.0, "CDELT1": 2.0}, [4998, 5000, 5002]),
        ({"CTYPE1": "LINEAR", "CRVAL1": 3.0, "CD1_1": 1.0, "DC-FLAG": 1}, [100, 1000, 10000]),
    ],
)
def test_a_fits_spectrum_brings_its_wavelengths(tmp_path, cards, x):
    header = fits.Header({"CRPIX1": 2.0, "CUNIT1": "Angstrom", **cards})
    fits.writeto(tmp_path / "a.fits", np.array([[[7.0, 8, 9]]]), header)
    table = read_table(tmp_path / "a.fits")
    np.testing.assert_allclose(table.values.T, [x, [7, 8, 9]])
    assert table.units[0] == "Angstrom"


def test_arrays(tmp_path):
    np.save(tmp_path / "column.npy", np.array([3, 1, 2], ">i2"))
    assert read_table(tmp_path / "column.npy").values.tolist() == [[3], [1], [2]]
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 2)))
    with pytest.raises(ValueError, match="shape"):
        read_table(tmp_path / "cube.npy")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("a.csv", b"", "no rows of numbers"),
        ("a.csv", b"t,y\n", "no rows of numbers"),
        ("a.xls", bytes(range(256)), "not text"),
        ("a.xlsx", b"t,y\n1,2\n", "not an Excel workbook"),
        ("a.json", b"[\n[1,2,3],\n[4,5,6]\n]", "save it as .csv"),
        ("a.csv", None, "no such file"),
    ],
)
def test_what_is_no_table(tmp_path, name, contents, message):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / name)
