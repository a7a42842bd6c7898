"""Saving and loading results. docs/files.md specifies what a file holds."""

from dataclasses import asdict, fields
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array, Shape, one_blas_thread
from ..atoms.axis import Axis
from ..atoms.samples import Samples
from ..extras import need_dask
from ..inference import AlphaPath
from ..io.faults import UnreadableError
from ..io.images import format_of, read_image, write_plain
from ..io.metadata import Metadata
from ..io.output import atomically, check_outputs
from ..io.stored import Windowed
from ..io.zarr import is_ome, ome_axes, write_zarr
from ..solvers import Traces
from .atoms import Atoms, Later, Rival
from .distribution import Distribution
from .mass import MassMap
from .posterior import Posterior
from .result import frozen, plain
from .saved_estimate import SavedEstimate
from .sky_storage import load_sky
from .source_image import SourceImage
from .sources import SavedSource

Arrays = dict[str, Array]
Record = dict[str, Any]

_MAPS = ("data", "residuals", "outliers")
_ORIGIN = ("settings", "version")
_SCALARS = (
    "chi2", "count", "missing", "noise_scale", "converged", "choices", "notes", "seed", *_ORIGIN
)  # fmt: skip
# For each kind of result: the fields that are saved as arrays, and those that are in the record.
_POSTERIOR = (
    (*_MAPS, "hidden", "widths", "psf"),
    (*_SCALARS, "method", "alpha", "rule", "entropy", "gap", "detected", "channel_axes"),
)
_DISTRIBUTION = (*_POSTERIOR[0], "x", "fit"), (*_POSTERIOR[1], "x_label")
_ATOMS = (
    (*_MAPS, "x", "fit", "trace", "component_counts", "psf"),
    (
        *_SCALARS, "x_label", "kind", "strength", "mean_atoms", "mean_amplitude", "rhat",
        "effective_samples", "parameters",
    ),
)  # fmt: skip
_IMAGE = ("hidden", "widths", "back_projection"), (*_POSTERIOR[1], "pixel", "centre", "regions")
_FIELDS = {Posterior: _POSTERIOR, Distribution: _DISTRIBUTION, Atoms: _ATOMS, SourceImage: _IMAGE}
_FIELDS[MassMap] = (
    (*_MAPS, "hidden", "places", "candidates", "rim", "e_mode", "b_mode"),
    (
        *_POSTERIOR[1], "pixel", "centre", "unit", "is_sky", "left_out", "evidence", "scales",
        "sheet", "uniform_shear", "b_mode_excess", "critical_density", "apertures",
    ),
)  # fmt: skip
# The columns of an image's table of rows. Those of text are numbers there, named in the record.
_ROWS, _TEXTS = (*_MAPS, "fit", "errors", "places"), ("groups", "left_out")
# Above this many elements, samples are stored in single precision.
_LARGE = 2**22


def files_for(path: Path, *, has_table: bool = False) -> list[Path]:
    """The files that saving to `path` writes."""
    kind = format_of(path)
    if kind == "Zarr":
        need_dask("Writing Zarr")
    if (kind in ("FITS", "Zarr") and path.suffix.lower() != ".fz") or (has_table and _is_csv(path)):
        return [path]
    if kind in ("TIFF", "NumPy"):
        return [path, path.with_stem(path.stem + "_error")]
    endings = f".fits,{' .csv,' * has_table} .tif, .zarr or .npy"
    raise ValueError(f"Cannot write {path}: its name must end in {endings}.")


def check_format(path: Path, shape: Shape, dtype: Any, metadata: Metadata, channels: Shape) -> None:
    """Whether an estimate and its error, alone, can be written there."""
    if dtype.kind == "c" and format_of(path) in ("TIFF", "FITS"):
        other = ".fits or .npy" if format_of(path) == "TIFF" else ".zarr or .npy, if it is in tiles"
        raise ValueError(f"Cannot write {path}: a complex result needs {other}.")
    if is_ome(path):
        ome_axes(path, len(shape), metadata, channels)


def save_images(path: Path, estimate: Windowed, error: Windowed, result: Any) -> None:
    """A window at a time, and with the result's record where the format has room for one."""
    metadata, channels = result.metadata, getattr(result, "channel_axes", ())

    def record() -> Record:
        origin = {name: plain(getattr(result, name)) for name in _ORIGIN}
        return result.to_dict() | origin | {"channel_axes": channels, "summary": result.summary()}

    with atomically(path) as draft:
        if format_of(path) == "Zarr":
            write_zarr(draft, estimate, error, record(), metadata, channels)
        elif format_of(path) == "FITS":
            from ..io.results import write_images

            write_images(draft, estimate, error, record(), metadata)
        else:
            write_plain(draft, estimate, metadata)
            with atomically(files_for(path)[1]) as beside:
                write_plain(beside, error, metadata)


def save(post: Posterior | Atoms, path: Path, samples: int | None, *, overwrite: bool) -> None:
    files = files_for(path, has_table=isinstance(post, Atoms | Distribution))
    check_outputs(files, overwrite=overwrite)
    if len(files) == 2 or format_of(path) == "Zarr":
        estimate, channels = post.estimate, getattr(post, "channel_axes", ())
        check_format(path, estimate.shape, estimate.dtype, post.metadata, channels)
        save_images(path, estimate, post.std(), post)
        return
    if isinstance(post, Atoms | Distribution) and _is_csv(path):
        with atomically(path) as draft:
            post.components.write(draft, format="ascii.csv")
        return

    from ..io.fits import image_header, with_axes
    from ..io.results import write_result

    maps, scalars = _FIELDS[type(post)]
    arrays, cards = {"ESTIMATE": post.estimate, "ERROR": post.std()}, {}
    record = {name: plain(getattr(post, name)) for name in scalars} | post.to_dict()
    if isinstance(post, Atoms | Distribution):
        del record["components"]
        record["axes"] = [asdict(axis) for axis in post.axes]
        arrays["COMPONENTS"] = post.components.as_array()
        if record["kind"] != "sources":
            located = with_axes(post.metadata, [axis.linear for axis in post.axes])
            cards = dict.fromkeys(("ESTIMATE", "ERROR"), image_header(located))
    if isinstance(post, Atoms):
        arrays |= _atoms_arrays(post, samples)
    else:
        arrays |= _samples_array(post, samples)
        if post.path is not None:
            record["path"] = {
                f.name: getattr(post.path, f.name).tolist() for f in fields(post.path)
            }
    arrays |= {name.upper(): v for name in maps if (v := getattr(post, name)) is not None}
    # sunpy makes a Map of every image in a file, and fails on those without coordinates.
    one_image = isinstance(post, SourceImage) and not post._world.is_sky
    if isinstance(post, SourceImage):
        arrays["ROWS"], record["names"] = _rows_table(post)
        record["scales"] = {str(name): float(scale) for name, scale in post.scales.items()}
    with atomically(path) as draft:
        write_result(draft, arrays, record, post.metadata, one_image=one_image, cards=cards)


def load(path: str | PathLike[str], *, lazy: bool = False) -> Any:
    """A result as it was saved. Its `samples` and `measure` use the samples in the file.

    Zarr, and a result in tiles, give a `SavedEstimate`, whose arrays are Dask's with `lazy`.
    """
    from ..io.results import read_result

    try:
        arrays, record, metadata = read_result(path := Path(path))
        if not arrays:
            return _saved_estimate(path, record, metadata, lazy=lazy)
        return _loaded(arrays, record, metadata)
    except (KeyError, TypeError) as error:
        raise UnreadableError(path, "it is damaged, and lacks a part") from error


def _saved_estimate(path: Path, record: Record, metadata: Metadata, *, lazy: bool) -> SavedEstimate:
    error = "error" if format_of(path) == "Zarr" else "ERROR"
    estimate, errors = (read_image(name, lazy=lazy).values for name in (path, f"{path}[{error}]"))
    own = {name: frozen(record.pop(name)) for name in (*_ORIGIN, "channel_axes")}
    if is_ome(path):  # it has its own order of axes
        own["channel_axes"] = metadata.channel_axes
    summary = record.pop("summary")
    return SavedEstimate(
        **own, estimate=estimate, metadata=metadata, _error=errors, _record=record, _summary=summary
    )


def _loaded(arrays: Arrays, record: Record, metadata: Metadata) -> Any:
    if record.get("kind") == "sky":
        return load_sky(arrays, record, metadata)
    kind: Any = Atoms if "ATOMS" in arrays else Distribution if "axes" in record else Posterior
    kind = SourceImage if "ROWS" in arrays else kind
    kind = MassMap if record.get("kind") == "mass" else kind
    maps, scalars = _FIELDS[kind]
    members: Record = {name: arrays.get(name.upper()) for name in maps}
    members |= {name: frozen(record[name]) for name in scalars}
    if kind is SourceImage:
        members |= _image_members(arrays["ROWS"], record)
    members["outliers"] = members["outliers"].astype(bool)
    if kind in (Atoms, Distribution):
        table = arrays["COMPONENTS"]
        members["_columns"] = {name: table[name].copy() for name in table.dtype.names or ()}
        members["axes"] = tuple(Axis(**axis) for axis in record["axes"])
    own = _atoms_members if kind is Atoms else _posterior_members
    return kind(**members, **own(arrays, record), metadata=metadata)


@one_blas_thread()
def _samples_array(post: Posterior, count: int | None) -> Arrays:
    drawn = post.samples(post._source.draws if count is None else count)
    # Only if the rounding is lost in the error bars.
    if (
        drawn.size > _LARGE
        and drawn.dtype == float
        and 1e-5 * abs(drawn).mean() < post.std().mean()
    ):
        drawn = drawn.astype(np.float32)
    return {"SAMPLES": drawn} if len(drawn) else {}


def _posterior_members(arrays: Arrays, record: Record) -> Record:
    estimate = arrays["ESTIMATE"]
    source = SavedSource(
        Traces(record["good"], record["good_error"]),
        Traces(record["log_evidence"], record["log_evidence_error"]),
        arrays["ERROR"],
        arrays.get("SAMPLES", np.empty((0, *estimate.shape))),
    )
    columns = {name: np.array(values) for name, values in record.get("path", {}).items()}
    return {
        "estimate": estimate,
        "path": AlphaPath(**columns) if columns else None,
        "_source": source,
    }


def _rows_table(image: SourceImage) -> tuple[Array, Record]:
    columns, names = {name: getattr(image, name) for name in _ROWS}, {}
    columns["outliers"] = image.outliers.astype(np.uint8)
    for name, (texts, numbers) in zip(_TEXTS, (image._groups, image._reasons), strict=True):
        columns[name], names[name] = numbers.astype(np.int32), texts
    kinds = [(name, values.dtype, values.shape[1:]) for name, values in columns.items()]
    return np.rec.fromarrays(list(columns.values()), kinds), names


def _image_members(rows: Array, record: Record) -> Record:
    members: Record = {name: rows[name].copy() for name in _ROWS}
    members |= {name: np.array(record["names"][name])[rows[name]] for name in _TEXTS}
    return members | {"scales": record["scales"], "_flux_error": record["flux_error"]}


def _atoms_arrays(atoms: Atoms, count: int | None) -> Arrays:
    if count == 0:
        raise ValueError("Atoms cannot be saved without samples: their estimate is made of them.")
    kept = Samples.of(atoms.samples(count))
    names = [*(axis.name for axis in atoms.axes), atoms.strength]
    arrays = {
        "ATOMS": kept.atoms.view([(name, float) for name in names])[:, 0],
        "ATOM_COUNTS": kept.counts,
        **{f"TRACE_{name.upper()}": values for name, values in atoms._traces.items()},
    }
    if atoms._draws.size:
        arrays["DRAWS"] = atoms._draws
    if rival := atoms._rival.get():
        arrays["CONTINUUM"] = np.array([rival.estimate, rival.error])
    return arrays


def _atoms_members(arrays: Arrays, record: Record) -> Record:
    table, evidence, rival = arrays["ATOMS"], record["log_evidence"], None
    if "CONTINUUM" in arrays:
        rival = Rival(
            arrays["CONTINUUM"][0], arrays["CONTINUUM"][1], evidence - record["log_odds_of_lines"]
        )
    rows = np.column_stack([table[name] for name in table.dtype.names or ()])
    return {
        "_samples": Samples(rows, arrays["ATOM_COUNTS"]),
        "_draws": arrays.get("DRAWS", np.empty(0)),
        "_traces": {n[6:].lower(): v for n, v in arrays.items() if n.startswith("TRACE_")},
        "_evidence": Later((evidence, record["log_evidence_error"])),
        "_rival": Later(rival),
    }


def _is_csv(path: Path) -> bool:
    return path.suffix.lower() == ".csv"
