"""TIFF images and stacks, with the voxel sizes that ImageJ and OME record."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile

from ..arrays import Array
from .metadata import Image, Metadata

NEEDS_CODECS = "it needs a codec: install the codecs extra, with pip install 'retrodict[codecs]'"
_MICRONS = {"µm", "μm", "\\u00B5m", "micron", "microns"}
_IMAGEJ_ORDER = "TZCYX"


def read_tiff(path: Path) -> Image:
    with tifffile.TiffFile(path) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        try:
            values = series.asarray()
        except (ValueError, ImportError):
            if page.compression != 1 and find_spec("imagecodecs") is None:
                raise ValueError(NEEDS_CODECS) from None
            raise
        sizes, unit = _voxel(tiff)
        # Planes that a file does not label are taken for depth.
        axes = "".join(letter if letter in "TCSYX" else "Z" for letter in series.axes)
    spacing = tuple(sizes.get(letter) for letter in axes) if sizes else ()
    return Image(values, Metadata("", axes, spacing, "um" if unit in _MICRONS else unit))


def write_tiff(path: Path, values: Array, metadata: Metadata) -> None:
    axes = (
        metadata.axes or _IMAGEJ_ORDER.replace("C", "" if values.ndim < 5 else "C")[-values.ndim :]
    )
    if not metadata.axes and values.ndim == 3 and values.shape[-1] == 3:
        axes = "YXS"
    sizes = {a: size for a, size in zip(axes, metadata.spacing, strict=False) if size is not None}
    resolution = (1 / sizes["X"], 1 / sizes["Y"]) if {"X", "Y"} <= sizes.keys() else None
    pixels, unit = np.atleast_2d(values).astype(np.float32), metadata.spacing_unit
    if values.ndim > 1 and axes == "".join(a for a in _IMAGEJ_ORDER if a in axes):
        notes: dict[str, object] = {"axes": axes, "unit": unit or "pixel"}
        notes |= {"spacing": sizes["Z"]} if "Z" in sizes else {}
        tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata=notes)
        return
    # ImageJ's format has one order of axes and no floating-point colour.
    notes = {"axes": axes if values.ndim > 1 else "YX"}
    for axis, size in sizes.items():
        notes |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit.replace("um", "µm")}
    colour = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(path, pixels, ome=True, photometric=colour, metadata=notes)


def _voxel(tiff: tifffile.TiffFile) -> tuple[dict[str, float], str]:
    if tiff.ome_metadata:
        images = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        sizes = {
            a: float(pixels[f"PhysicalSize{a}"]) for a in "ZYX" if f"PhysicalSize{a}" in pixels
        }
        return sizes, pixels.get("PhysicalSizeXUnit", "µm")
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    unit = imagej.get("unit") or {2: "inch", 3: "cm"}.get(page.resolutionunit)
    if unit in (None, "pixel") or "XResolution" not in page.tags or not all(page.resolution):
        return {}, ""
    sizes = {"X": 1 / page.resolution[0], "Y": 1 / page.resolution[1]}
    return sizes | ({"Z": float(imagej["spacing"])} if "spacing" in imagej else {}), str(unit)
