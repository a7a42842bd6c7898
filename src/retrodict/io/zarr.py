"""Zarr arrays, and OME-Zarr images. Version 0.5 is written; 0.4 is read too."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, Shape
from .metadata import MICROMETRES, Image, Metadata
from .npy import NEVER_UNPICKLED
from .sizes import check_holds, check_shape, require_part
from .stored import Stored, Window, Windowed, slabs

FORMAT_VERSION = 1
_ORDER = "TCZYX"
_TYPES = {"T": "time", "C": "channel"}
_LENGTHS = {
    "meter": "m", "centimeter": "cm", "millimeter": "mm", "micrometer": "um", "nanometer": "nm",
    "angstrom": "Å", "inch": "inch",
}  # fmt: skip
_SECONDS = {"hour": 3600.0, "minute": 60.0, "second": 1.0, "millisecond": 1e-3, "microsecond": 1e-6}
# A chunk's side, for each number of axes of space. A pyramid ends when a plane fits this too.
_CHUNK = {1: 2**18, 2: 512, 3: 64}
# Chunks of zeros need not be stored. Past these sizes, at least one in so many must be.
_SMALL_PIXELS, _SMALL_CHUNKS, _SPARSEST = 10**8, 10**4, 1000


def open_zarr(path: Path, member: str | None) -> Image:
    """An array; an OME image at its full size; or a group's named, only or `estimate` array."""
    import zarr

    root: Any = zarr.open(path, mode="r")
    if member is not None and not (isinstance(root, zarr.Group) and member in root):
        raise ValueError(f"it has no member {member}")
    node, metadata = root if member is None else root[member], Metadata()
    if "bioformats2raw.layout" in _ome(node):
        node = node["0"]
    if pyramids := _ome(node).get("multiscales"):
        node, metadata = node[pyramids[0]["datasets"][0]["path"]], _described(pyramids[0])
    elif isinstance(node, zarr.Group):
        names = sorted(node.array_keys())
        if "estimate" not in names and len(names) != 1:
            listed = ", ".join(sorted(node.keys())[:8]) or "nothing"
            raise ValueError(f"it holds {listed}, so name an image, as in {path.name}[NAME]")
        node = node["estimate" if "estimate" in names else names[0]]
    if own := root.attrs.get("retrodict", {}).get("metadata"):
        metadata = Metadata.from_record(own)
    array = _array(path, node.path)
    _check_chunks(path / node.path, array)
    read = partial(_read, path.absolute(), node.path)
    values: Any = Stored(path, "Zarr", array.shape, array.dtype, read)
    return Image(values, metadata)


def is_ome(path: Path) -> bool:
    return path.name.lower().endswith(".ome.zarr")


def ome_axes(path: Path, ndim: int, metadata: Metadata, channel_axes: Shape) -> str:
    """A letter for each axis. Of two axes that are not space, the file's time or the first is T."""
    space = ndim - len(channel_axes)
    if space not in (2, 3) or len(channel_axes) > 2:
        raise ValueError(
            f"Cannot write {path}: OME-Zarr holds two or three axes of space and at most two "
            "others, so end the name in plain .zarr."
        )
    named = [metadata.axes[axis : axis + 1] for axis in channel_axes]
    others = {0: "", 1: "T" if named == ["T"] else "C", 2: "TC"}[len(named)]
    if len(named) == 2 and (named[1] == "T" or named[0] in ("C", "S")):
        others = "CT"
    letters = iter(others), iter("ZYX"[-space:])
    return "".join(next(letters[axis not in channel_axes]) for axis in range(ndim))


def write_zarr(
    path: Path,
    estimate: Windowed,
    error: Windowed,
    record: Mapping[str, Any],
    metadata: Metadata,
    channel_axes: Shape,
) -> None:
    """docs/files.md specifies what it holds."""
    import zarr

    ndim = len(estimate.shape)
    root, order = zarr.create_group(path), tuple(range(ndim))
    side = _CHUNK[min(ndim - len(channel_axes), 3)]
    chunks = tuple(1 if a in channel_axes else min(n, side) for a, n in enumerate(estimate.shape))
    if is_ome(path):
        axes = ome_axes(path, ndim, metadata, channel_axes)
        order = tuple(axes.index(letter) for letter in _ORDER if letter in axes)
        metadata = metadata.transposed(order, axes)
        for group, values, name in (
            (root, estimate, "estimate"),
            (root.create_group("error"), error, "error"),
        ):
            _write_pyramid(group, name, _copied(group, "0", values, chunks, order, axes), metadata)
    else:
        _copied(root, "estimate", estimate, chunks, order)
        _copied(root, "error", error, chunks, order)
    own = {**record, "format": FORMAT_VERSION, "metadata": asdict(metadata)}
    root.attrs["retrodict"] = own


def _read(path: Path, member: str, window: Window | None) -> Array:
    return np.asarray(_array(path, member)[window or ...])


def _array(path: Path, member: str) -> Any:
    """By its own metadata, which a group's summary of them need not match."""
    import zarr

    array = zarr.open_array(path, path=member, mode="r")
    codecs = [array.metadata.to_dict().get(key) for key in ("compressor", "filters", "codecs")]
    if "pickle" in json.dumps(codecs, default=repr).lower():
        raise ValueError(NEVER_UNPICKLED)
    return array


def _check_chunks(folder: Path, array: Any) -> None:
    check_shape(array.shape)
    require_part(array.chunks, array.dtype.itemsize)
    sides = zip(array.shape, array.shards or array.chunks, strict=True)
    count = prod(-(-n // side) for n, side in sides)
    if prod(array.shape) > _SMALL_PIXELS or count > _SMALL_CHUNKS:
        files = (name for _, _, names in folder.walk(follow_symlinks=True) for name in names)
        chunks = (name for name in files if name[-1].isdigit())
        least = -(-count // _SPARSEST)
        check_holds(len([*islice(chunks, least)]), least, f"the shape {array.shape}")


def _ome(node: Any) -> Any:
    return node.attrs.get("ome", node.attrs)


def _described(pyramid: Mapping[str, Any]) -> Metadata:
    axes = [{"name": one} if isinstance(one, str) else one for one in pyramid.get("axes", ())]
    kinds = [one.get("type") or _TYPES.get(one["name"].upper(), "space") for one in axes]
    space = iter("ZYX"[-kinds.count("space") :])
    letters = "".join(next(space) if k == "space" else "T" if k == "time" else "C" for k in kinds)
    scale, origin = np.ones(len(axes)), np.zeros(len(axes))
    for owner in (pyramid["datasets"][0], pyramid):
        for step in owner.get("coordinateTransformations", ()):
            factor = step.get("scale", 1)
            scale, origin = scale * factor, origin * factor + step.get("translation", 0)
    units = [_LENGTHS.get(one.get("unit", "")) for one in axes]
    unit = next(filter(None, reversed(units)), "")
    # Each axis may have a unit of its own.
    factors = [own and MICROMETRES.get(own, 1) / MICROMETRES.get(unit, 1) for own in units]
    spacing, origins = (
        tuple(float(v * f) if f else None for v, f in zip(values, factors, strict=True))
        for values in (scale, origin)
    )
    seconds = _SECONDS.get(axes[0].get("unit", "")) if letters.startswith("T") else None
    return Metadata(
        axes=letters,
        spacing=spacing if unit else (),
        spacing_unit=unit,
        interval=seconds and float(seconds * scale[0]),
        origin=origins if any(origins) else (),
    )


def _copied(
    group: Any, name: str, values: Windowed, chunks: Shape, order: Shape, axes: str = ""
) -> Any:
    def ordered(each: Any) -> tuple[Any, ...]:
        return tuple(each[axis] for axis in order)

    array = group.create_array(
        name,
        shape=ordered(values.shape),
        dtype=values.dtype,
        chunks=ordered(chunks),
        dimension_names=ordered(axes.lower()) if axes else None,
    )
    for window in slabs(values.shape, chunks):
        array[ordered(window)] = np.asarray(values[window]).transpose(order)
    return array


class _Halved:
    """The means of 2 x 2 pixels. An odd row or column at the end is dropped."""

    def __init__(self, finer: Any) -> None:
        self._finer, self.dtype = finer, finer.dtype
        self.shape = (*finer.shape[:-2], *(n // 2 for n in finer.shape[-2:]))

    def __getitem__(self, window: Window) -> Array:
        part = self._finer[(*window[:-2], *(slice(2 * w.start, 2 * w.stop) for w in window[-2:]))]
        *ahead, rows, columns = part.shape
        return part.reshape(*ahead, rows // 2, 2, columns // 2, 2).mean(axis=(-3, -1))


def _write_pyramid(group: Any, name: str, level: Any, metadata: Metadata) -> None:
    """Viewers need the smaller levels to show a large image."""
    axes, unit = [], {short: long for long, short in _LENGTHS.items()}.get(metadata.spacing_unit)
    scale, origin = np.ones((2, level.ndim)) * [[1], [0]]
    for axis, letter in enumerate(metadata.axes):
        axes.append({"name": letter.lower(), "type": _TYPES.get(letter, "space")})
        if letter == "T" and metadata.interval:
            axes[-1]["unit"], scale[axis] = "second", metadata.interval
        elif letter in "ZYX" and unit and metadata.spacing and metadata.spacing[axis]:
            axes[-1]["unit"], scale[axis] = unit, metadata.spacing[axis]
            origin[axis] = (metadata.origin and metadata.origin[axis]) or 0
    datasets = []
    while True:
        steps = {"scale": scale.tolist(), "translation": origin.tolist()}
        transformations = [{"type": kind, kind: values} for kind, values in steps.items()]
        datasets.append({"path": level.basename, "coordinateTransformations": transformations})
        if prod(level.shape[-2:]) <= _CHUNK[2] ** 2 or min(level.shape[-2:]) < 2:
            break
        same = tuple(range(level.ndim))
        level = _copied(
            group, str(len(datasets)), _Halved(level), level.chunks, same, metadata.axes
        )
        origin[-2:] += scale[-2:] / 2  # coordinates are those of the pixels' centres
        scale[-2:] *= 2
    pyramid = {"name": name, "type": "mean", "axes": axes, "datasets": datasets}
    group.attrs["ome"] = {"version": "0.5", "multiscales": [pyramid]}
