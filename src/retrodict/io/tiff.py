"""TIFF images and stacks, with the voxel sizes that ImageJ and OME record."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import tifffile

from ..arrays import Array
from .metadata import MICROMETRES, Image, Metadata
from .ome import plain_unit, read_ome

NEEDS_CODECS = "it needs a codec: install the codecs extra, with pip install 'retrodict[codecs]'"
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
        # Planes that a file does not label are taken for depth.
        axes = "".join(letter if letter in "TCSYX" else "Z" for letter in series.axes)
        xml = tiff.ome_metadata
        return Image(values, read_ome(xml, axes) if xml else _described(tiff, axes))


def write_tiff(path: Path, values: Array, metadata: Metadata) -> None:
    axes = (
        metadata.axes or _IMAGEJ_ORDER.replace("C", "" if values.ndim < 5 else "C")[-values.ndim :]
    )
    if not metadata.axes and values.ndim == 3 and values.shape[-1] == 3:
        axes = "YXS"
    sizes = {a: size for a, size in zip(axes, metadata.spacing, strict=False) if size is not None}
    resolution = (1 / sizes["X"], 1 / sizes["Y"]) if {"X", "Y"} <= sizes.keys() else None
    pixels, unit = np.atleast_2d(values).astype(np.float32), metadata.spacing_unit
    is_ome = path.stem.lower().removesuffix("_error").endswith(".ome")
    if not is_ome and values.ndim > 1 and axes == "".join(a for a in _IMAGEJ_ORDER if a in axes):
        notes: dict[str, object] = {"axes": axes, "unit": unit or "pixel"}
        notes |= {"spacing": sizes["Z"]} if "Z" in sizes else {}
        notes |= {"finterval": metadata.interval} if metadata.interval else {}
        tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata=notes)
        return
    # ImageJ's format has one order of axes and no floating-point colour.
    notes = {"axes": axes if values.ndim > 1 else "YX"}
    for axis, size in sizes.items():
        notes |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit.replace("um", "µm")}
    notes |= {"TimeIncrement": metadata.interval} if metadata.interval else {}
    wavelengths = {"Emission": metadata.emission, "Excitation": metadata.excitation}
    notes["Channel"] = {
        f"{kind}Wavelength": list(each) for kind, each in wavelengths.items() if each and all(each)
    }
    colour = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(path, pixels, ome=True, photometric=colour, metadata=notes)


def _described(tiff: tifffile.TiffFile, axes: str) -> Metadata:
    """By ImageJ's notes, or else by the plain tags."""
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    interval = imagej.get("finterval") if imagej.get("tunit", "sec") in ("sec", "s") else None
    unit = plain_unit(str(imagej.get("unit") or {2: "inch", 3: "cm"}.get(page.resolutionunit, "")))
    # One pixel an inch is what a file gets when nobody has said.
    is_unset = unit in ("", "pixel") or (unit == "inch" and page.resolution == (1, 1))
    if is_unset or "XResolution" not in page.tags or not all(page.resolution):
        return Metadata(axes=axes, interval=interval)
    sizes = {"X": 1 / page.resolution[0], "Y": 1 / page.resolution[1]}
    sizes |= {"Z": abs(float(imagej["spacing"]))} if imagej.get("spacing") else {}
    for axis in sizes.keys() - {"X"}:
        own = plain_unit(imagej.get(f"{axis.lower()}unit", unit))
        if {own, unit} <= MICROMETRES.keys():
            sizes[axis] *= MICROMETRES[own] / MICROMETRES[unit]
    return Metadata("", axes, tuple(map(sizes.get, axes)), unit, interval)
