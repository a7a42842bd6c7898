"""TIFF images and stacks, with the voxel sizes that ImageJ and OME record."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..arrays import Array, Shape
from ..extras import need_dask
from .metadata import MICROMETRES, Metadata
from .ome import plain_unit, read_ome
from .stored import Stored, Window, Windowed, check_length, read_raw, write_raw

NEEDS_CODECS = "it needs a codec: install the codecs extra, with pip install 'retrodict[codecs]'"
_IMAGEJ_ORDER = "TZCYX"


def open_tiff(path: Path) -> tuple[Stored, Metadata]:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        shape, dtype, offset = series.shape, series.dtype, series.dataoffset
        read = partial(_read, path.absolute())
        if offset is not None:
            check_length(path, offset, shape, dtype.itemsize)
        # Planes that a file does not label are taken for depth.
        axes = "".join(letter if letter in "TCSYX" else "Z" for letter in series.axes)
        xml = tiff.ome_metadata
        metadata = read_ome(xml, axes) if xml else _described(tiff, axes)
        return Stored(path, "TIFF", shape, dtype, read), metadata


def _read(path: Path, window: Window | None) -> Array:
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        if window and series.dataoffset is not None:
            dtype = tiff.byteorder + series.dtype.char
            return read_raw(path, series.dataoffset, dtype, series.shape, window)
        if window:
            need_dask("reading part of it")
        try:
            return _decoded(series, window) if window else series.asarray()
        except ValueError, ImportError:
            if tiff.pages.first.compression != 1 and find_spec("imagecodecs") is None:
                raise ValueError(NEEDS_CODECS) from None
            raise


def _decoded(series: Any, window: Window) -> Array:
    """Only the strips or tiles that the window meets."""
    import zarr

    with series.aszarr(level=0) as store:
        return np.asarray(zarr.open_array(store, mode="r")[window])


def write_tiff(path: Path, values: Windowed, metadata: Metadata) -> None:
    shape = values.shape if values.shape[1:] else (1, *values.shape)
    options = _options(path, values.shape, metadata)
    place: Any = tifffile.imwrite(path, shape=shape, dtype="f4", returnoffset=True, **options)
    with path.open("r+b") as file:
        file.seek(place[0])
        write_raw(file, values, "f4")


def _options(path: Path, shape: Shape, metadata: Metadata) -> dict[str, Any]:
    ndim = len(shape)
    axes = metadata.axes or _IMAGEJ_ORDER.replace("C", "" if ndim < 5 else "C")[-ndim:]
    if not metadata.axes and ndim == 3 and shape[-1] == 3:
        axes = "YXS"
    sizes = {a: size for a, size in zip(axes, metadata.spacing, strict=False) if size is not None}
    resolution = (1 / sizes["X"], 1 / sizes["Y"]) if {"X", "Y"} <= sizes.keys() else None
    unit = metadata.spacing_unit
    is_ome = path.stem.lower().removesuffix("_error").endswith(".ome")
    if not is_ome and ndim > 1 and axes == "".join(a for a in _IMAGEJ_ORDER if a in axes):
        notes: dict[str, object] = {"axes": axes, "unit": unit or "pixel"}
        notes |= {"spacing": sizes["Z"]} if "Z" in sizes else {}
        notes |= {"finterval": metadata.interval} if metadata.interval else {}
        return {"imagej": True, "resolution": resolution, "metadata": notes}
    # ImageJ's format has one order of axes and no floating-point colour.
    notes = {"axes": axes if ndim > 1 else "YX"}
    for axis, size in sizes.items():
        notes |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit.replace("um", "µm")}
    notes |= {"TimeIncrement": metadata.interval} if metadata.interval else {}
    wavelengths = {"Emission": metadata.emission, "Excitation": metadata.excitation}
    notes["Channel"] = {
        f"{kind}Wavelength": list(each) for kind, each in wavelengths.items() if each and all(each)
    }
    colour = "rgb" if "S" in axes else "minisblack"
    return {"ome": True, "photometric": colour, "metadata": notes}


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
