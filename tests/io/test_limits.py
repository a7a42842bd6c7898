"""Files that claim more than they hold, or hold more than the limits, are refused unread."""

import gzip
import pickle
import struct
import tracemalloc
import zipfile
import zlib
from io import BytesIO
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits
from numcodecs import Pickle
from openpyxl import Workbook
from openpyxl.styles import Font
from scipy import sparse

import retrodict as rd
from retrodict import memory
from retrodict.io import fits_files, sizes
from retrodict.io.matrices import read_matrix

PICTURE = np.random.default_rng(0).integers(0, 255, (16, 16), np.uint8)
STACK = np.array([PICTURE] * 6)
GREY = {"photometric": "minisblack"}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # So that no refusal here is owed to a small machine.
    monkeypatch.setattr(memory, "available", lambda: 10**12)


def with_cards(hdu, **cards):
    file = BytesIO()
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(file)
    contents = bytearray(file.getvalue())
    for keyword, value in cards.items():
        start = contents.index(f"{keyword:8}=".encode(), 2880)
        contents[start : start + 80] = fits.Card(keyword, value).image.encode()
    return bytes(contents)


def fits_image(path):
    contents = with_cards(fits.ImageHDU(PICTURE), NAXIS1=30000, NAXIS2=30000)
    path.write_bytes(gzip.compress(contents) if path.suffix == ".gz" else contents)


def fits_tiles(path):
    path.write_bytes(with_cards(fits.CompImageHDU(PICTURE), ZNAXIS1=30000, ZNAXIS2=30000))


def fits_table(path):
    rows = np.rec.fromarrays(np.ones((2, 12)), names="a,b")
    path.write_bytes(with_cards(fits.BinTableHDU(rows), NAXIS2=10**8))


def fits_columns(path):
    rows = np.rec.fromarrays(np.ones((2, 12)), names="a,b")
    path.write_bytes(with_cards(fits.BinTableHDU(rows), TFORM1="100000000D"))


def tiff_plane(path):
    tifffile.imwrite(
        path, PICTURE, compression="zlib" * (path.stem == "zip") or None, metadata=None
    )
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[name].overwrite(30000)


def tiff_stack(path):
    """The description claims a hundred million planes."""
    kind = {path.stem: True} if path.stem in ("ome", "imagej") else GREY
    tifffile.imwrite(path, STACK, metadata={"axes": "ZYX"}, **kind)
    text = tifffile.tiffcomment(path)
    for key in ('SizeZ="', "slices=", "images=", '"shape": ['):
        text = text.replace(f"{key}6", f"{key}{10**8}")
    tifffile.tiffcomment(path, text)


def tiff_cut(path):
    with tifffile.TiffWriter(path) as tiff:
        for plane in STACK:
            tiff.write(plane, metadata=None)
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[4].offset
    path.write_bytes(path.read_bytes()[:end])


def png(path):
    contents = bytearray(iio.imwrite("<bytes>", PICTURE, extension=".png"))
    contents[16:24] = struct.pack(">II", *((16, 32) if path.stem == "half" else (9000, 9000)))
    contents[29:33] = zlib.crc32(contents[12:29]).to_bytes(4)
    path.write_bytes(contents)


def npy(path):
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (30000, 30000)}
        np.lib.format.write_array_header_1_0(file, header)


def empty_zarr(path):
    side, chunk = (1000, 1) if path.stem == "crumbs" else (30000, 1000)
    zarr.create_array(path, shape=(side, side), chunks=(chunk, chunk), dtype="f4")


CLAIMS = [
    ("a.fits", fits_image, rd.read_image),
    ("a.fits.gz", fits_image, rd.read_image),
    ("a.fits", fits_image, rd.read_shear),
    ("a.fits", fits_image, rd.load),
    ("a.fits.fz", fits_tiles, rd.read_image),
    ("a.fits", fits_table, rd.read_table),
    ("a.fits", fits_table, rd.read_sky),
    ("a.fits", fits_table, rd.read_visibilities),
    ("a.fits", fits_table, rd.read_counts),
    ("a.fits", fits_columns, rd.read_table),
    ("raw.tif", tiff_plane, rd.read_image),
    ("zip.tif", tiff_plane, rd.read_image),
    ("ome.tif", tiff_stack, rd.read_image),
    ("imagej.tif", tiff_stack, rd.read_image),
    ("shaped.tif", tiff_stack, rd.read_image),
    ("cut.tif", tiff_cut, rd.read_image),
    ("a.png", png, rd.read_image),
    ("half.png", png, rd.read_image),
    ("a.npy", npy, rd.read_image),
    ("a.zarr", empty_zarr, rd.read_image),
    ("crumbs.zarr", empty_zarr, rd.read_image),
]


@pytest.mark.parametrize(("name", "write", "read"), CLAIMS)
def test_no_room_is_made_for_what_a_header_only_claims(name, write, read):
    write(Path(name))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{name}.*that its header claims|than its header"):
            read(name)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("keyword", ["NAXIS", "TFIELDS"])
def test_a_fits_header_has_at_most_999_axes_or_columns(keyword):
    Path("a.fits").write_bytes(with_cards(fits.BinTableHDU(), **{keyword: 1000}))
    with pytest.raises(ValueError, match="more than 999"):
        rd.read_table("a.fits")


def workbook(name):
    book = Workbook()
    for row in [["t", "y"], [1, 5.5], [2, 4.5]]:
        book.active.append(row)
    book.active["XFD1048576"].font = Font(bold=True)
    book.save(name)


def test_a_far_cell_that_is_only_formatted_does_not_stretch_a_sheet():
    workbook("a.xlsx")
    assert rd.read_table("a.xlsx").values.tolist() == [[1, 5.5], [2, 4.5]]


def test_a_sheet_may_not_have_more_rows_than_excel_allows():
    workbook("a.xlsx")
    with zipfile.ZipFile("a.xlsx") as old, zipfile.ZipFile("b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"1048576", b"99999999999"))
    with pytest.raises(ValueError, match="more than Excel's 1048576 rows"):
        rd.read_table("b.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.fits.gz", "a.xlsx"])
def test_the_limit_is_on_what_a_file_unpacks_to(name, monkeypatch):
    monkeypatch.setattr(sizes, "LARGEST_FILE", 10_000)
    text = b"1,2\n" * 3000
    if name.endswith("xlsx"):
        workbook(name)
    else:  # the end of a gzipped file states only the size of its last member
        Path(name).write_bytes(gzip.compress(text) + gzip.compress(b"") if "gz" in name else text)
    with pytest.raises(ValueError, match=f"{name}.*more than the limit of 10 kB"):
        rd.read_table(name)


def test_a_line_or_a_header_must_end(monkeypatch):
    monkeypatch.setattr(sizes, "LONGEST_LINE", 10_000)
    monkeypatch.setattr(fits_files, "LONGEST_LINE", 10_000)
    Path("a.csv").write_text("1," * 10_000)
    Path("a.fits").write_bytes(with_cards(fits.ImageHDU())[:3200] + b" " * 20_000)
    for name in ("a.csv", "a.fits"):
        with pytest.raises(ValueError, match="longer than the limit of 10 kB"):
            rd.read_table(name)


def test_a_shape_or_a_part_that_nothing_could_hold_is_refused():
    zarr.create_array("vast.zarr", shape=(10**7, 10**7), chunks=(100, 100), dtype="f4")
    with pytest.raises(ValueError, match=r"limit of 1e\+13 pixels"):
        rd.read_image("vast.zarr", lazy=True)
    zarr.create_array("lump.zarr", shape=(9, 9), chunks=(10**6, 10**6), dtype="f4")
    with pytest.raises(ValueError, match=r"one compressed part.*8 TB"):
        rd.read_image("lump.zarr")
    sparse.save_npz("tall.npz", sparse.coo_array((10**13, 2)))
    with pytest.raises(ValueError, match="160 TB"):
        read_matrix("tall.npz")


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.filterwarnings("ignore:.*[Pp]ickle")
def test_nothing_is_unpickled():
    np.save("a.npy", np.array([Trap()]))
    np.savez("a.npz", format=np.array([Trap()]))
    zarr.create_array("a.zarr", shape=(1,), dtype="u1", zarr_format=2, compressors=Pickle())
    Path("a.zarr/0").write_bytes(pickle.dumps(Trap()))
    for read, name in [(rd.read_image, "a.npy"), (read_matrix, "a.npz"), (rd.read_image, "a.zarr")]:
        with pytest.raises(ValueError, match="pickle"):
            read(name)
    assert not Path("sprung").exists()
