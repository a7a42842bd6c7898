import json

import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits

import retrodict as rd
from retrodict import extras
from retrodict.io import stored
from retrodict.io.images import open_image
from retrodict.io.metadata import Metadata
from retrodict.io.zarr import write_zarr

STACK = np.arange(5 * 36 * 40, dtype=np.uint16).reshape(5, 36, 40) * 7
GREY = {"photometric": "minisblack"}
WRITERS = {
    "a.fits": lambda path: fits.writeto(path, STACK),
    "a.fits.fz": lambda path: fits.CompImageHDU(STACK).writeto(path),
    "a.tif": lambda path: tifffile.imwrite(path, STACK, byteorder=">", **GREY),
    "tiles.tif": lambda path: tifffile.imwrite(path, STACK, tile=(16, 16), compression=8, **GREY),
    "a.npy": lambda path: np.save(path, STACK),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(STACK)),
    "a.zarr": lambda path: zarr.create_array(path, data=STACK, chunks=(2, 16, 16)),
    "old.zarr": lambda path: zarr.create_group(path, zarr_format=2).create_array("x", data=STACK),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_window_is_read_from_each_format(tmp_path, name):
    WRITERS[name](tmp_path / name)
    window = slice(1, 4), slice(7, 8), slice(13, 40)
    np.testing.assert_array_equal(open_image(tmp_path / name).values[window], STACK[window])
    lazy = rd.read_image(tmp_path / name, lazy=True).values
    np.testing.assert_array_equal(lazy[::2, 3].compute(), STACK[::2, 3])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    WRITERS["a.zarr"](tmp_path / "a.zarr")
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=r"Reading Zarr needs .* 'retrodict\[dask\]'"):
        rd.read_image(tmp_path / "a.zarr")


def test_ome_zarr_has_the_order_scales_and_pyramid_of_the_specification(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(stored, "SLAB", 1000)
    values = rng.random((2, 2, 515, 520), np.float32)
    described = Metadata("", "ZCYX", (0.3, None, 0.1, 0.2), "um", origin=(6.0, None, 0.0, -1.0))
    write_zarr(tmp_path / "a.ome.zarr", values, values / 2, {"alpha": 3}, described, (1,))
    attributes = json.loads((tmp_path / "a.ome.zarr/zarr.json").read_text())["attributes"]
    assert (attributes["ome"]["version"], attributes["retrodict"]["alpha"]) == ("0.5", 3)
    pyramid = attributes["ome"]["multiscales"][0]
    space = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    assert pyramid["axes"] == [{"name": "c", "type": "channel"}, *space]
    assert pyramid["datasets"][1] == {
        "path": "1",
        "coordinateTransformations": [
            {"type": "scale", "scale": [1, 0.3, 0.2, 0.4]},
            {"type": "translation", "translation": [0, 6, 0.05, -0.9]},
        ],
    }
    group = zarr.open_group(tmp_path / "a.ome.zarr")
    assert group["1"].metadata.dimension_names == tuple("czyx")
    assert group["1"][1, 0, 256, 3] == pytest.approx(values[0, 1, 512:514, 6:8].mean())
    error = rd.read_image(f"{tmp_path}/a.ome.zarr[error]")
    np.testing.assert_array_equal(error.values, values.swapaxes(0, 1) / 2)
    assert (error.metadata.axes, error.metadata.spacing) == ("CZYX", (None, 0.3, 0.1, 0.2))


def test_an_older_ome_zarr_gives_its_axes_in_one_unit(tmp_path):
    axes = [{"name": "t", "type": "time", "unit": "minute"}]
    units = {"y": "nanometer", "x": "micrometer"}
    axes += [{"name": name, "type": "space", "unit": unit} for name, unit in units.items()]
    steps = [{"type": "scale", "scale": [1, 250, 0.5]}]
    pyramid = {"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": steps}]}
    pyramid["coordinateTransformations"] = [{"type": "scale", "scale": [2, 1, 1]}]
    root = zarr.create_group(tmp_path / "a.zarr", zarr_format=2)
    root.attrs["bioformats2raw.layout"] = 3
    root.create_group("0", attributes={"multiscales": [pyramid]}).create_array("s0", data=STACK)
    image = rd.read_image(tmp_path / "a.zarr")
    np.testing.assert_array_equal(image.values, STACK)
    assert image.metadata == Metadata("", "TYX", (None, 0.25, 0.5), "um", interval=120)
