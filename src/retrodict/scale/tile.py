"""Fitting one tile, on whichever worker it falls to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Shape
from ..io.npy import open_npy, write_npy
from ..io.output import atomically
from ..io.stored import shape_of
from ..tasks.job import Lessons
from .budget import holding
from .checkpoint import Checkpoint, digest
from .frames import Fitter, Part, loaded, with_gaps
from .tiling import Index, Tiling, finer, within

#: From the data, PSF, settings, options and lessons to a `Posterior`.
Fit = Callable[..., Any]
Record = dict[str, Any]

CHOICES = ("method", "alpha", "rule", "noise_scale", "detected", "choices")
# Among the choices, these count what one tile held, and say nothing of the whole.
_TALLIES = ("saturated", "degrees of freedom", "log prior")


class Piece(NamedTuple):
    """A tile's weighted share of the answer: arrays, or the files that hold them."""

    estimate: Any
    error: Any
    record: Record


@dataclass(frozen=True)
class Tile:
    fit: Fit
    fitter: Fitter
    #: None if it is a whole frame, which makes its own choices.
    lessons: Lessons | None
    #: None for the lessons' own.
    psfs: list[Any] | None
    tiling: Tiling
    index: Index
    factors: Shape
    dtype: np.dtype[Any]
    #: In bytes: what it takes, and what all the fits in a process may.
    needed: int
    budget: int

    def posterior(self, part: Part) -> Any:
        """None if the part holds no data. Exposures that miss it are left out."""
        lessons, psfs = self.lessons, self.psfs
        levels = lessons.channels[0].saturation if lessons else [None] * len(part["data"])
        kept = [index for index, level in enumerate(levels) if with_gaps(part, index, level)]
        if not kept:
            return None
        if len(kept) < len(levels):
            part = {
                n: each if n == "model" else [each[i] for i in kept] for n, each in part.items()
            }
            psfs = psfs and [psfs[i] for i in kept]
            lessons = lessons and _of_exposures(lessons, kept)
        return self.fit(*self.fitter.arguments(part, psfs), lessons)

    def solve(self, part: Part, *, with_error: bool) -> Piece:
        tiling, index = self.tiling, self.index
        window, weights = tiling.window(index), tiling.weights(index, self.factors)
        kept, core = finer(within(tiling.kept(index), window), self.factors), tiling.core(index)
        with holding(self.needed, self.budget):
            part = loaded(part)
            estimate = error = np.nan
            record = {"missing": len(part["data"]) * prod(shape_of(core))}
            if (post := self.posterior(part)) is not None:
                estimate, error = post.estimate[kept], post.std()[kept] if with_error else np.nan
                record = _record(post, (..., *within(core, window)), len(part["data"]))
            del post
        real = np.finfo(self.dtype).dtype
        weighted = (weights * error).astype(real) if with_error else None
        return Piece((weights * estimate).astype(self.dtype), weighted, record)

    def solve_once(self, part: Part, checkpoint: Checkpoint, token: str) -> Piece:
        """Into files, unless they are there already. `token` stands for all but the part."""
        checkpoint.check_visible()
        part = loaded(part)
        arrays = [(name, one) for name, each in part.items() for one in each]
        key = digest(token, *(text for name, one in arrays for text in (name, *_contents(one))))
        files = [checkpoint.folder / f"{key}-{name}.npy" for name in ("estimate", "error")]
        if (record := checkpoint.recall(key, files)) is None:
            *values, record = self.solve(part, with_error=True)
            for file, one in zip(files, values, strict=True):
                with atomically(file) as draft:
                    write_npy(draft, one)
            checkpoint.note(key, record, files)
        return Piece(open_npy(files[0]), open_npy(files[1]), record)


def choices_of(post: Any) -> Record:
    record = {name: getattr(post, name) for name in CHOICES}
    choices = {name: one for name, one in post.choices.items() if name not in _TALLIES}
    notes = [re.sub(r"^\d+ data", "Some data", note) for note in post.notes]
    return record | {"choices": choices, "notes": notes}


def _record(post: Any, core: Any, exposures: int) -> Record:
    residuals = post.residuals[core]
    used, outliers = np.isfinite(residuals), int(post.outliers[core].sum())
    pixels = exposures * prod(shape_of(core[1:]))
    return choices_of(post) | {
        "converged": bool(post.converged),
        "gap": float(post.gap),
        "chi2": float(np.sum(abs(residuals[used]) ** 2)),
        "count": int(used.sum()) * (1 + np.iscomplexobj(residuals)),
        "missing": pixels - int(used.sum()) - outliers,
        "outliers": outliers,
    }


def _of_exposures(lessons: Lessons, kept: list[int]) -> Lessons:
    def own(each: Any) -> list[Any]:
        return [each[index] for index in kept if each]

    channels = [
        replace(one, psfs=own(one.psfs), saturation=own(one.saturation), noise=own(one.noise))
        for one in lessons.channels
    ]
    return replace(lessons, psf=own(lessons.psf), channels=channels)


def _contents(values: Array | None) -> list[Any]:
    if values is None:
        return []
    mask = np.ma.getmask(values)  # type: ignore[no-untyped-call, unused-ignore]
    return [f"{values.dtype}{values.shape}", np.asarray(values).tobytes(), mask.tobytes()]
