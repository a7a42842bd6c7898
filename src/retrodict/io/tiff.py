"""TIFF images and stacks, with the voxel sizes that ImageJ and OME record."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..arrays import Array, Shape
from ..extras import need_dask
from .metadata import MICROMETRES, Image, Metadata
from .ome import plain_unit, read_ome
from .sizes import check_holds, require_part
from .stored import Stored, Window, Windowed, check_length, read_raw, write_raw

NEEDS_CODECS = "it needs a codec: install the codecs extra, with pip install 'retrodict[codecs]'"
_IMAGEJ_ORDER = "TZCYX"
# tifffile's warnings of a stack that it then reads only in part.
_INCOMPLETE = re.compile("corrupted file|file contains|missing files|does not match page shape")


def open_tiff(path: Path, number: str | None) -> Image:
    """The series with that number from 0; by default the first, unless another is as large."""
    with _strictly(path) as tiff:
        series = _series(tiff, number)
        shape, dtype, page = series.shape, series.dtype, series.keyframe
        if series.dataoffset is not None:
            check_length(path, series.dataoffset, shape, dtype.itemsize)
        else:
            check_holds(len(page.dataoffsets), prod(page.chunked), f"the shape {shape}")
            require_part(page.chunks, dtype.itemsize)
        # Planes that a file does not label are taken for depth.
        axes = "".join(letter if letter in "TCSYX" else "Z" for letter in series.axes)
        xml = tiff.ome_metadata
        metadata = read_ome(xml, axes, int(number or 0)) if xml else _described(tiff, axes)
        read = partial(_read, path.absolute(), number)
        if axes.endswith("S") and shape[-1] == 4 and page.extrasamples in ((1,), (2,)):
            read, shape = partial(_read_opaque, read), (*shape[:-1], 3)
            dtype = np.result_type(dtype, np.float32)
        values: Any = Stored(path, "TIFF", shape, dtype, read)
        return Image(values, metadata)


def without_alpha(values: Array) -> Array:
    """The last sample is the opacity. Transparent pixels are missing data."""
    return np.where(values[..., -1:] > 0, values[..., :-1], np.float32(np.nan))


@contextmanager
def _strictly(path: Path) -> Iterator[tifffile.TiffFile]:
    """Of a damaged file, tifffile logs the fault and gives zeros, or the planes that are left."""
    faults = []

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR or _INCOMPLETE.search(record.getMessage()):
            faults.append(ValueError("it is cut short, or holds less than its header claims"))
            raise faults[0]  # before room is made for what is claimed
        return False

    tifffile.logger().addFilter(refuse)
    try:
        with tifffile.TiffFile(path) as tiff:
            yield tiff
    finally:
        tifffile.logger().removeFilter(refuse)
        if faults:  # tifffile catches some
            raise faults[0]


def _series(tiff: tifffile.TiffFile, number: str | None) -> Any:
    found = list(tiff.series)
    if len(found) > 1 and all(one.kind == "shaped" and len(one) == 1 for one in found):
        found = list(tiff.series(kind="generic"))  # a stack that was written a plane at a time
    if not found:
        raise ValueError("it holds no image")
    if number is None and all(one.size < found[0].size for one in found[1:]):
        return found[0]
    if number and number.isdecimal() and int(number) < len(found):
        return found[int(number)]
    raise ValueError(
        f"its series are numbered 0 to {len(found) - 1}, so name one, as in {tiff.filename}[0]"
    )


def _read(path: Path, number: str | None, window: Window | None) -> Array:
    with _strictly(path) as tiff:
        series = _series(tiff, number)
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


def _read_opaque(read: Any, window: Window | None) -> Array:
    values = without_alpha(read(window and (*window[:-1], slice(0, 4))))
    return values[..., window[-1]] if window else values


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
