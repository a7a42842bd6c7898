"""Saving and loading a Posterior."""

from dataclasses import fields
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..inference import AlphaPath
from ..io.images import format_of, write_plain
from ..io.output import atomically, check_outputs
from ..solvers import Traces
from .posterior import Posterior
from .sources import SavedSource

_MAPS = ("data", "residuals", "outliers", "hidden", "widths")
_SCALARS = (
    "method", "alpha", "rule", "chi2", "entropy", "count", "missing", "noise_scale", "converged",
    "gap", "detected", "notes", "seed", "channel_axes",
)  # fmt: skip
# Above this many elements, samples are stored in single precision.
_LARGE = 2**22


def files_for(path: Path) -> list[Path]:
    """The files that saving to `path` writes."""
    kind = format_of(path)
    if kind == "FITS" and path.suffix.lower() != ".fz":
        return [path]
    if kind in ("TIFF", "NumPy"):
        return [path, path.with_stem(path.stem + "_error")]
    raise ValueError(f"Cannot write {path}: its name must end in .fits, .tif or .npy.")


def save(post: Posterior, path: Path, samples: int, *, overwrite: bool) -> None:
    files = files_for(path)
    check_outputs(files, overwrite=overwrite)
    if len(files) == 2:
        if np.iscomplexobj(post.estimate) and format_of(path) == "TIFF":
            raise ValueError(f"Cannot write {path}: a complex result needs .fits or .npy.")
        with atomically(files[0]) as estimate, atomically(files[1]) as error:
            write_plain(estimate, post.estimate, post.metadata)
            write_plain(error, post.std(), post.metadata)
        return

    from ..io.results import write_result

    arrays = {"ESTIMATE": post.estimate, "ERROR": post.std()}
    if samples:
        drawn = post.samples(samples)
        # Only if the rounding is lost in the error bars.
        if (
            drawn.size > _LARGE
            and drawn.dtype == float
            and 1e-5 * abs(drawn).mean() < arrays["ERROR"].mean()
        ):
            drawn = drawn.astype(np.float32)
        arrays["SAMPLES"] = drawn
    arrays |= {name.upper(): v for name in _MAPS if (v := getattr(post, name)) is not None}
    record = post.to_dict() | {"channel_axes": post.channel_axes, "version": version("retrodict")}
    if post.path is not None:
        record["path"] = {f.name: getattr(post.path, f.name).tolist() for f in fields(post.path)}
    with atomically(path) as draft:
        write_result(draft, arrays, record, post.metadata)


def load(path: str | PathLike[str]) -> Posterior:
    """A result saved as FITS. Its `samples` and `measure` use the samples in the file."""
    from ..io.results import read_result

    arrays, record, metadata = read_result(Path(path))
    estimate = arrays["ESTIMATE"]
    source = SavedSource(
        Traces(record["good"], record["good_error"]),
        Traces(record["log_evidence"], record["log_evidence_error"]),
        arrays["ERROR"],
        arrays.get("SAMPLES", np.empty((0, *estimate.shape))),
    )
    arrays["OUTLIERS"] = arrays["OUTLIERS"].astype(bool)
    columns = {name: np.array(values) for name, values in record.get("path", {}).items()}
    members: dict[str, Any] = {name: arrays.get(name.upper()) for name in _MAPS}
    members |= {name: _frozen(record[name]) for name in _SCALARS}
    return Posterior(
        estimate=estimate,
        path=AlphaPath(**columns) if columns else None,
        choices={name: _frozen(value) for name, value in record["choices"].items()},
        metadata=metadata,
        _source=source,
        **members,
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
