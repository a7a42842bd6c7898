import imagecodecs
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from astropy.io import fits

from retrodict.io import png, tiff
from retrodict.io.images import read_image

PICTURE = (np.arange(12 * 14).reshape(12, 14) * 311).astype(np.uint16)
WRITERS = {
    "plain.fits": lambda path: fits.writeto(path, PICTURE),
    "zipped.fits.gz": lambda path: fits.writeto(path, PICTURE),
    "tiles.fits.fz": lambda path: fits.HDUList(
        [fits.PrimaryHDU(), fits.CompImageHDU(PICTURE)]
    ).writeto(path),
    "second.fit": lambda path: fits.HDUList(
        [
            fits.PrimaryHDU(),
            fits.ImageHDU(0 * PICTURE, name="DQ"),
            fits.ImageHDU(PICTURE, name="SCI"),
        ]
    ).writeto(path),
    "UPPER.TIF": lambda path: tifffile.imwrite(path, PICTURE, byteorder=">"),
    "lzw.tiff": lambda path: tifffile.imwrite(path, PICTURE, compression="lzw"),
    "deep.png": lambda path: iio.imwrite(path, PICTURE),
    "array.npy": lambda path: np.save(path, PICTURE),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_numbers_or_one_sentence_if_cut_short(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    np.testing.assert_array_equal(read_image(str(path)).values, PICTURE)
    for length in (0, 60):
        path.write_bytes(path.read_bytes()[:length])
        with pytest.raises(ValueError, match=f"^Cannot read .*{name}") as caught:
            read_image(str(path))
        assert ". " not in str(caught.value)


def test_a_fits_extension_can_be_named(tmp_path):
    WRITERS["second.fit"](tmp_path / "a.fits")
    assert not read_image(f"{tmp_path}/a.fits[DQ]").values.any()
    with pytest.raises(ValueError, match="ERR"):
        read_image(f"{tmp_path}/a.fits[ERR]")


def test_a_deep_colour_png_keeps_every_bit_and_loses_its_transparent_pixels(tmp_path):
    picture = np.dstack([PICTURE] * 4)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(picture))
    image = read_image(str(tmp_path / "a.png"))
    np.testing.assert_array_equal(image.values, np.where(picture, picture, np.nan)[..., :3])
    assert image.metadata.channel_axes == (2,)


def test_a_missing_codec_names_the_extra(tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(np.dstack([PICTURE] * 3)))
    monkeypatch.setattr(png, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"pip install 'retrodict\[codecs\]'"):
        read_image(str(tmp_path / "a.png"))


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX"])
def test_ome_voxel_sizes_survive_a_round_trip(tmp_path, axes):
    sizes = {"PhysicalSizeX": 0.1, "PhysicalSizeY": 0.2, "PhysicalSizeZ": 0.5}
    stack = np.random.default_rng(0).random((2, 5, 6, 7), np.float32)
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, metadata={"axes": axes, **sizes})
    first = read_image(str(tmp_path / "a.ome.tif"))
    tiff.write_tiff(tmp_path / "b.tif", first.values, first.metadata)
    second = read_image(str(tmp_path / "b.tif"))
    np.testing.assert_array_equal(second.values, stack)
    assert second.metadata.spacing == pytest.approx([sizes.get(f"PhysicalSize{a}") for a in axes])
    assert (second.metadata.axes, second.metadata.spacing_unit) == (axes, "um")
