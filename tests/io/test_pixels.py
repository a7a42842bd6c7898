"""Pixels mean what the FITS and TIFF standards say, whether they are read whole or in parts."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits

from retrodict.io.images import open_image, read_image

COUNTS = np.arange(3 * 16 * 20).reshape(3, 16, 20) % 101
GREY = {"photometric": "minisblack"}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def check(name, expected):
    stored = open_image(name).values
    window = tuple(slice(n // 3, n) for n in expected.shape)
    for found, known in ((np.asarray(stored), expected), (stored[window], expected[window])):
        np.testing.assert_array_equal(found, known)
        assert found.dtype.newbyteorder("=") == stored.dtype.newbyteorder("=")


@pytest.mark.parametrize("is_tiled", [False, True])
@pytest.mark.parametrize("blank", [None, 0, 7])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [
        ("u1", 1, 0),
        ("u1", 1, -128),
        ("i2", 1, 0),
        ("i2", 1, 2**15),
        ("i2", 0.25, 1000),
        ("i4", 1, 2**31),
        ("i4", -0.5, 0),
    ],
)
def test_fits_scaling_and_blanks(dtype, scale, zero, blank, is_tiled):
    hdu = (fits.CompImageHDU if is_tiled else fits.ImageHDU)(COUNTS.astype(dtype))
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto("a.fits")
    cards = {"BSCALE": scale, "BZERO": zero} | ({} if blank is None else {"BLANK": blank})
    raw = {"disable_image_compression": True, "do_not_scale_image_data": True}
    with fits.open("a.fits", "update", **raw) as hdus:
        hdus[1].header.update(cards)
    check("a.fits", np.where(np.equal(COUNTS, blank), np.nan, zero + scale * COUNTS))


def test_axes_of_length_one_and_lost_pixels_in_a_compressed_image():
    values = np.where(COUNTS[:1, None] == 5, np.nan, COUNTS[:1, None]).astype("f4")
    fits.CompImageHDU(values, compression_type="GZIP_2", quantize_level=0).writeto("a.fits.fz")
    check("a.fits.fz", values)


@pytest.mark.parametrize(("telescope", "lost"), [("HST", (1, 4, 5)), ("JWST", (1, 5))])
def test_sci_brings_its_own_err_and_dq(telescope, lost):
    flags = np.where(np.isin(COUNTS[0], (1, 4, 5)), COUNTS[0], 0).astype("u4")
    hdus = [fits.PrimaryHDU(header=fits.Header({"TELESCOP": telescope}))]
    for chip in (1, 2):
        planes = {"SCI": chip * COUNTS[1], "ERR": chip + COUNTS[2], "DQ": (chip - 1) * flags}
        hdus += [fits.ImageHDU(values, name=name, ver=chip) for name, values in planes.items()]
    fits.HDUList(hdus).writeto("a.fits")
    with pytest.raises(ValueError, match=r"2 SCI images.*a\.fits\[SCI,1\]"):
        read_image("a.fits")
    check("a.fits[sci,2]", np.where(np.isin(flags, lost), np.nan, 2 * COUNTS[1]))
    np.testing.assert_array_equal(read_image("a.fits[SCI,2]").sigma, 2 + COUNTS[2])
    check("a.fits[4]", 2 * COUNTS[1])
    assert read_image("a.fits[4]").sigma is None


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i2", "f2", "u4", ">f4", "i8", "u8", "f8"])
@pytest.mark.parametrize("layout", [{}, {"compression": "zlib", "bigtiff": True}])
def test_tiffs_of_every_depth(dtype, layout):
    top = np.iinfo(dtype).max if np.dtype(dtype).kind != "f" else np.finfo(dtype).max
    values = np.where(COUNTS == 9, top, COUNTS.astype(dtype)).astype(dtype)
    tifffile.imwrite("a.tif", values, **GREY, **layout)
    check("a.tif", values)


def test_a_stack_that_was_written_a_plane_at_a_time_is_whole():
    for plane in COUNTS:
        tifffile.imwrite("a.tif", plane, append=True)
    check("a.tif", COUNTS)


def test_one_of_several_positions_must_be_named():
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        for size in (1, 2):
            notes = {"axes": "ZYX", "PhysicalSizeX": size}
            tiff.write((size * COUNTS).astype("u2"), metadata=notes, **GREY)
    with pytest.raises(ValueError, match=r"0 to 1, so name one, as in a\.ome\.tif\[0\]"):
        read_image("a.ome.tif")
    check("a.ome.tif[1]", 2 * COUNTS)
    assert read_image("a.ome.tif[1]").metadata.spacing[-1] == 2


def test_a_tiffs_opacity_is_no_channel():
    colours = np.moveaxis(COUNTS, 0, -1).astype("u1")
    alpha = np.where(colours[..., :1] == 50, 0, 255).astype("u1")
    tifffile.imwrite("a.tif", np.dstack([colours, alpha]), photometric="rgb", extrasamples=[2])
    check("a.tif", np.where(alpha, colours, np.nan))


def test_an_array_of_words_is_no_image():
    np.save("a.npy", ["one", "two"])
    with pytest.raises(ValueError, match="not plain numbers"):
        read_image("a.npy")
