"""The result of a deconvolution in tiles."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import memory
from ..arrays import as_real
from ..io.output import check_outputs
from ..io.stored import Window, shape_of
from ..methods.options import Progress
from ..report.notebook import Card, fit_rows
from ..report.summary import headline
from ..report.tiled import tiled_text
from ..report.view import one_plane
from ..scale.checkpoint import Checkpoint
from ..scale.frames import is_dask
from ..scale.plan import Plan
from ..scale.tile import CHOICES
from ..scale.tiling import finer
from .assemble import common
from .export import Exportable
from .result import Displayed, frozen, in_unit_of, package_version, plain, warn_unconverged
from .storage import check_format, files_for, save_images

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..scale.graph import PerTile
    from .posterior import Posterior

# A default budget is a share of what is free, and may be overdrawn by this much to resume a job.
_LEEWAY = 1.2
_TOTALS = ("gap", "chi2", "count", "missing", "outliers")
# For each number of axes, the side of the part that the report shows.
_REPORTED = {1: 4096, 2: 384, 3: 64}


class TiledPosterior(Displayed, Exportable):
    """An estimate and its error map, fitted tile by tile when they are asked for.

    They are Dask arrays if the data were, and otherwise NumPy's. `save` fits both in one pass, and
    holds neither. With several channels, a choice that differs between them is a tuple.
    """

    def __init__(self, plan: Plan, progress: Progress, *, is_budget_given: bool) -> None:
        self._plan, self._progress, self._is_budget_given = plan, progress, is_budget_given
        self._is_lazy = any(map(is_dask, plan.frames.arrays))
        self._dtypes = {"estimate": plan.frames.dtype, "error": np.finfo(plan.frames.dtype).dtype}
        self._arrays: dict[str, Any] = {}
        #: For each frame, those of its tiles, once they are fitted.
        self._records: list[list[dict[str, Any]]] | None = None
        self.shape, self.channel_axes = plan.frames.signal.shape, plan.frames.signal.channel_axes
        self.metadata, self.seed = plan.frames.metadata, plan.frames.fitter.options.seed
        self.settings: Mapping[str, Any] = {}
        self.version = package_version()

    @property
    def estimate(self) -> Any:
        """The most probable signal. It is NaN where a whole tile holds no data."""
        return self._array("estimate")

    def std(self) -> Any:
        """Each element's error."""
        return self._array("error")

    @property
    def method(self) -> Any:
        return self._chosen("method")

    @property
    def alpha(self) -> Any:
        return self._chosen("alpha")

    @property
    def noise_scale(self) -> Any:
        return self._chosen("noise_scale")

    @property
    def choices(self) -> Mapping[str, Any]:
        return self._chosen("choices")

    @property
    def converged(self) -> bool | None:
        """Whether every tile did. It is None for a lazy result that has not been saved."""
        if self._records is None and not self._is_lazy:
            self._array("estimate")
        if self._records is None:
            return None
        return all(record.get("converged", True) for frame in self._records for record in frame)

    def region(self, *where: int | slice) -> Posterior:
        """A whole `Posterior`, with samples and a report, of just these data, under the same prior.

        It takes a slice for each axis of space, and a number for each other axis.
        """
        layout = self._plan.frames.layout
        is_channel = [axis in layout.channel_axes for axis in range(len(layout.shape))]
        if [not isinstance(one, slice) for one in where] != is_channel:
            kinds = ", ".join("number" if one else "slice" for one in is_channel)
            raise ValueError(f"A region of data of shape {layout.shape} is ({kinds}).")
        try:
            picked: list[Any] = [range(n)[one] for n, one in zip(layout.shape, where, strict=True)]
        except IndexError:
            raise ValueError(f"Data of shape {layout.shape} have no such channel.") from None
        lines = [one for one in picked if isinstance(one, range)]
        if any(one.step != 1 or not one for one in lines):
            raise ValueError("A region's slices must hold data, and have no step.")
        number = np.ravel_multi_index([picked[a] for a in layout.channel_axes], layout.channels)
        return self._posterior(int(number), tuple(slice(one.start, one.stop) for one in lines))

    def measure(self, aperture: ArrayLike) -> tuple[float, float]:
        """The sum of `aperture * signal`, and its error, from one fit round the aperture."""
        if np.shape(aperture) != self.shape:
            raise ValueError(
                f"The aperture has shape {np.shape(aperture)}, "
                f"but the estimate has shape {self.shape}."
            )
        frames, total, variance = self._plan.frames, 0.0, 0.0
        each = frames.signal.split(aperture if is_dask(aperture) else np.asarray(aperture))  # type: ignore[arg-type]
        for course, weights in zip(self._plan.courses, each, strict=True):
            others = [tuple(a for a in range(weights.ndim) if a != b) for b in range(weights.ndim)]
            used = [np.flatnonzero(np.asarray(weights.any(axes))) for axes in others]
            if not len(used[0]):
                continue
            halo = course.halo if course.lessons else frames.field
            window = tuple(
                slice(max(int(line[0]) // f - h, 0), min(int(line[-1]) // f + 1 + h, n))
                for line, f, h, n in zip(used, frames.factors, halo, frames.field, strict=True)
            )
            post = self._posterior(course.frame.number, window)
            value, error = post.measure(as_real(weights[finer(window, frames.factors)], "aperture"))
            total, variance = total + value, variance + error**2
        return total, variance**0.5

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values. The totals are None while `converged` is."""
        converged, tilings = self.converged, self._plan.tilings
        records = [record for frame in self._records or () for record in frame]
        notes = [note for record in (*self._leading, *records) for note in record.get("notes", ())]
        if empty := sum("count" not in record for record in records):
            notes.append(f"{empty} of the tiles hold no data, and are NaN.")
        largest = max(tilings, key=lambda tiling: prod(tiling.counts))
        return {
            **{name: plain(self._chosen(name)) for name in CHOICES},
            "converged": converged,
            **{n: sum(r.get(n, 0) for r in records) if records else None for n in _TOTALS},
            "seed": plain(self.seed),
            "notes": list(dict.fromkeys(notes)),
            "tiles": sum(prod(tiling.counts) for tiling in tilings),
            "tiles_not_converged": sum(not record.get("converged", True) for record in records),
            "tile_shape": list(largest.side),
            "overlap": [2 * h * (n > 1) for h, n in zip(largest.halo, largest.counts, strict=True)],
        }

    def summary(self) -> str:
        """The tiles, the fit and every choice made, as text."""
        return tiled_text(self.to_dict())

    def plot(self, title: str = "", figure: Figure | None = None) -> Figure:
        """Draw the report of the busiest part of the first channel."""
        course, field = self._plan.courses[0], self._plan.frames.field
        window = []
        for part, n in zip(course.busiest or [slice(0, n) for n in field], field, strict=True):
            side = min(_REPORTED[len(field)], n) if course.busiest else n
            start = min(max((part.start + part.stop - side) // 2, 0), n - side)
            window.append(slice(start, start + side))
        where = ", ".join(f"{part.start}:{part.stop}" for part in window)
        return self._posterior(0, tuple(window)).plot(f"{title} [{where}]".strip(), figure)

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, samples: int | None = None
    ) -> None:
        """Fit every tile, and write .zarr, .ome.zarr, .fits, .tif or .npy.

        Finished tiles are kept beside `path` meanwhile, so an interrupted call can be resumed.
        """
        from ..scale.graph import Stitched, fitted_on_disk

        path, dtypes = Path(path), self._dtypes
        if samples:
            raise ValueError("A result in tiles is saved without samples: leave them out.")
        check_outputs(files_for(path), self._plan.frames.paths, overwrite=overwrite)
        check_format(path, self.shape, dtypes["estimate"], self.metadata, self.channel_axes)
        checkpoint = Checkpoint.beside(path)
        self._check_disk(checkpoint)
        checkpoint.folder.mkdir(exist_ok=True)
        # What is free changes from run to run, and other tiles would find nothing to resume.
        earlier = checkpoint.recall("memory")
        if earlier and not self._is_budget_given and earlier <= _LEEWAY * self._plan.budget:
            self._plan = replace(self._plan, budget=earlier)
        checkpoint.note("memory", self._plan.budget)
        pieces = fitted_on_disk(self._plan, checkpoint, self._progress)
        self._tally(pieces)
        self._progress("Writing")
        estimate, error = (Stitched(self._plan, pieces, *one) for one in dtypes.items())
        save_images(path, estimate, error, self)
        checkpoint.remove()

    def __repr__(self) -> str:
        tiles = sum(prod(tiling.counts) for tiling in self._plan.tilings)
        return f"<TiledPosterior: shape {self.shape}, {tiles} tiles>"

    def _card(self) -> Card:
        if self._records is None:
            return Card("The tiles are fitted when the estimate is asked for, or saved.", {})
        record, estimate = self.to_dict(), self._arrays.get("estimate")
        is_held = isinstance(estimate, np.ndarray)
        pictures = {"Estimate": one_plane(self.estimate, self.channel_axes)} if is_held else {}
        return Card(headline(record), fit_rows(record), record["notes"], (), pictures, self.choices)

    def _array(self, name: str) -> Any:
        from ..scale.graph import Stitched, fitted, lazy

        if name in self._arrays:
            return self._arrays[name]
        if self._is_lazy:
            return self._arrays.setdefault(name, lazy(self._plan, name, self._dtypes[name]))
        names = ["estimate", "error"] if name == "error" else ["estimate"]
        size = prod(self.shape) * sum(self._dtypes[one].itemsize for one in names)
        fit = self._plan.courses[0].footprint(self._plan.tilings[0].side)
        memory.require(
            self._overlap * size + max(size, fit), f"the {name}", "use save, or a Dask array"
        )
        pieces = fitted(self._plan, with_error=name == "error")
        self._tally(pieces)
        whole = tuple(slice(0, n) for n in self.shape)
        for one in set(names) - self._arrays.keys():
            self._arrays[one] = Stitched(self._plan, pieces, one, self._dtypes[one])[whole]
            self._arrays[one].flags.writeable = False
        return self._arrays[name]

    @property
    def _overlap(self) -> float:
        """How many times the pieces cover the field."""
        tiling = self._plan.tilings[0]
        return sum(prod(shape_of(tiling.kept(index))) for index in tiling) / prod(tiling.field)

    def _check_disk(self, checkpoint: Checkpoint) -> None:
        size = prod(self.shape) * sum(dtype.itemsize for dtype in self._dtypes.values())
        kept = sum(file.stat().st_size for file in checkpoint.folder.glob("*.npy"))
        needed = size + max(self._overlap * size - kept, 0)
        if needed > (free := shutil.disk_usage(checkpoint.folder.parent).free):
            raise ValueError(
                f"The result and its tiles need about {memory.size_text(needed)} in "
                f"{checkpoint.folder.parent}, but {memory.size_text(free)} is free."
            )

    def _tally(self, pieces: PerTile) -> None:
        self._records = [[frozen(piece.record) for piece in frame.values()] for frame in pieces]
        if not any("count" in record for frame in self._records for record in frame):
            raise ValueError("There are no valid data: all are masked or not finite.")
        if not self.converged:
            warn_unconverged("Some of the tiles did not converge.")

    def _posterior(self, number: int, window: Window) -> Posterior:
        course = self._plan.courses[number]
        memory.require(course.footprint(shape_of(window)), f"a fit of {shape_of(window)} data")
        post = self._plan.posterior(course, window)
        if post is None:
            raise ValueError("There are no valid data in that region.")
        return in_unit_of(replace(post, settings=self.settings), self.estimate_unit)

    @cached_property
    def _foreseen(self) -> list[dict[str, Any]]:
        return [self._plan.choices(course) for course in self._plan.courses]

    @property
    def _leading(self) -> Sequence[Mapping[str, Any]]:
        """For each frame whose choices are known, a record of them."""
        if self._records is None and not self._is_lazy and not self._plan.courses[0].lessons:
            self._array("estimate")
        frames = self._records or [[record] for record in self._foreseen]
        found = (next((one for one in frame if "method" in one), None) for frame in frames)
        return [one for one in found if one]

    def _chosen(self, name: str) -> Any:
        values = [record[name] for record in self._leading]
        if name != "choices":
            return common(values) if values else None
        names = dict.fromkeys(key for choices in values for key in choices)
        chosen = {key: common([choices.get(key) for choices in values]) for key in names}
        if not self._plan.frames.is_varying:
            return chosen
        return {key: one for key, one in chosen.items() if "psf" not in key} | {"psf": "varies"}
