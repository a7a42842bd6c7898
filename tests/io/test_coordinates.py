"""Voxel sizes, optics and world coordinates."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS

from retrodict import read_image
from retrodict.io.finer import on_finer_grid
from retrodict.io.fits import image_header, metadata_from
from retrodict.io.tiff import write_tiff

OME = """<?xml version="1.0" encoding="UTF-8"?>
<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">
<Instrument ID="Instrument:0">
<Objective ID="Objective:0" LensNA="0.3" Immersion="Air"/>
<Objective ID="Objective:1" LensNA="1.2" Immersion="Water"/>
</Instrument>
<Image ID="Image:0"><ObjectiveSettings ID="Objective:1"/>
<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="6" SizeZ="5" SizeC="2"
 SizeT="3" PhysicalSizeX="90" PhysicalSizeXUnit="nm" PhysicalSizeY="0.1" PhysicalSizeZ="0.4"
 TimeIncrement="250" TimeIncrementUnit="ms">
<Channel ID="Channel:0" EmissionWavelength="461" ExcitationWavelength="405"/>
<Channel ID="Channel:1" EmissionWavelength="0.6" EmissionWavelengthUnit="µm"/>
<TiffData/></Pixels></Image></OME>"""
SKY = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 150.0, "CRVAL2": 2.0}
SKY |= {"CRPIX1": 7.0, "CRPIX2": 20.5}
SCALE = {"CDELT1": -1e-3, "CDELT2": 2e-3}
MATRIX = {"CD1_1": -1e-3, "CD1_2": 4e-4, "CD2_1": 3e-4, "CD2_2": 1e-3}
SIP = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP", "A_ORDER": 2, "B_ORDER": 2}


def test_ome_gives_the_objective_in_use_and_each_channels_wavelengths(tmp_path):
    planes = np.zeros((30, 6, 7), np.uint16)
    tifffile.imwrite(tmp_path / "a.ome.tif", planes, description=OME.encode(), metadata=None)
    image = read_image(tmp_path / "a.ome.tif")
    found = image.metadata
    assert (found.axes, image.values.shape) == ("TCZYX", (3, 2, 5, 6, 7))
    assert (found.na, found.index, found.excitation) == (1.2, 1.333, (405, None))

    write_tiff(tmp_path / "b.ome.tif", image.values, found)
    for metadata in (found, read_image(tmp_path / "b.ome.tif").metadata):
        assert metadata.micrometres == pytest.approx((None, None, 0.4, 0.1, 0.09))
        assert (*metadata.emission, metadata.interval) == pytest.approx((461, 600, 0.25))


def test_an_imagej_hyperstack_keeps_its_axes_voxels_and_interval(tmp_path):
    notes = {"axes": "TZCYX", "unit": "micron", "spacing": 300, "zunit": "nm", "finterval": 2.5}
    stack = np.zeros((3, 5, 2, 6, 7), np.float32)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(10, 8), metadata=notes)
    write_tiff(tmp_path / "b.tif", stack, read_image(tmp_path / "a.tif").metadata)
    metadata = read_image(tmp_path / "b.tif").metadata
    assert (metadata.channel_axes, metadata.colour_axis, metadata.interval) == ((0, 2), 2, 2.5)
    assert metadata.micrometres == pytest.approx((None, 0.3, None, 0.125, 0.1))


@pytest.mark.parametrize(("count", "unit"), [(1, "INCH"), (600, "INCH"), (28.3, "CENTIMETER")])
def test_a_screens_resolution_is_no_voxel_size(tmp_path, count, unit):
    options = {"resolution": (count, count), "resolutionunit": unit}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((6, 7)), **options)
    assert read_image(tmp_path / "a.tif").metadata.micrometres == ()


@pytest.mark.parametrize(
    "cards",
    [
        SCALE,
        SCALE | {"CROTA2": 25.0},
        SCALE | {"PC1_2": 0.3, "PC2_1": -0.2},
        MATRIX,
        MATRIX | SIP | {"A_2_0": 1e-3, "A_1_1": 2e-3, "B_0_2": -1e-3},
    ],
)
def test_a_finer_grid_covers_the_same_sky(cards):
    finer = image_header(on_finer_grid(metadata_from(SKY | cards), (3, 2)))
    x, y = np.array([0.0, 30, 11]), np.array([0.0, 4, 50])
    expected = WCS(fits.Header(SKY | cards)).all_pix2world(x, y, 0)
    np.testing.assert_allclose(
        WCS(finer).all_pix2world(2 * x + 0.5, 3 * y + 1, 0), expected, atol=1e-9
    )
