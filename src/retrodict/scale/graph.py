"""A plan as Dask tasks, and its pieces as one array."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed
from dask.tokenize import tokenize

from ..arrays import Array, Shape
from ..io.stored import Window, shape_of
from ..methods.options import Progress
from .checkpoint import Checkpoint
from .frames import Part
from .plan import Plan
from .tile import Piece, Tile
from .tiling import Index, finer, summed

#: For each frame, something for each of its tiles.
PerTile = Sequence[Mapping[Index, Any]]


def fitted(plan: Plan, *, with_error: bool) -> PerTile:
    """Each tile's `Piece`, held in memory."""
    return compute(_tasks(plan, lambda tile, _: partial(tile.solve, with_error=with_error)))[0]


def fitted_on_disk(plan: Plan, checkpoint: Checkpoint, progress: Progress) -> PerTile:
    """Each tile's `Piece`, in the checkpoint's files. Those found there are not fitted again."""

    def task(tile: Tile, number: int) -> Callable[[Part], Piece]:
        what = replace(tile, fit=None, needed=0, budget=0, tiling=None)  # type: ignore[arg-type]
        token = tokenize(what, number, tile.tiling.window(tile.index), tile.tiling.kept(tile.index))
        return partial(tile.solve_once, checkpoint=checkpoint, token=token)

    tasks = _tasks(plan, task)
    with _counting(checkpoint, sum(map(len, tasks)), progress):
        return compute(tasks)[0]


def lazy(plan: Plan, name: str, dtype: Any) -> Any:
    """The pieces' "estimate" or "error" as a Dask array, with a chunk a tile."""
    tasks = _tasks(plan, lambda tile, _: partial(_one_array, tile, name))
    factors, frames = plan.frames.factors, []
    for tiling, own in zip(plan.tilings, tasks, strict=True):
        blocks = np.empty(tiling.counts, object)
        for index in tiling:
            near = list(tiling.meeting(tiling.core(index)))
            core = finer(tiling.core(index), factors)
            places = [finer(tiling.kept(one), factors) for one in near]
            block = delayed(partial(_core, core, places, dtype))(*(own[one] for one in near))
            blocks[index] = da.from_delayed(block, shape_of(core), dtype)
        frames.append(da.block(blocks.tolist()))
    return plan.frames.signal.join(frames)


@dataclass(frozen=True)
class Stitched:
    """The pieces' "estimate" or "error" as one array, put together a window at a time."""

    plan: Plan
    pieces: PerTile
    name: str
    dtype: np.dtype[Any]

    @property
    def shape(self) -> Shape:
        return self.plan.frames.signal.shape

    def __getitem__(self, window: Window) -> Array:
        layout, factors = self.plan.frames.signal, self.plan.frames.factors
        space = tuple(part for axis, part in enumerate(window) if axis not in layout.channel_axes)
        coarse = tuple(
            slice(part.start // f, -(-part.stop // f))
            for part, f in zip(space, factors, strict=True)
        )
        numbers = np.arange(len(self.pieces)).reshape(layout.channels)
        frames = []
        for number in np.ravel(numbers[tuple(window[a] for a in layout.channel_axes)]).tolist():
            tiling, own = self.plan.tilings[number], self.pieces[number]
            pieces = [
                (finer(tiling.kept(index), factors), getattr(own[index], self.name))
                for index in tiling.meeting(coarse)
            ]
            frames.append(summed(space, pieces, self.dtype))
        return replace(layout, shape=shape_of(window)).join(frames)


def _tasks(plan: Plan, task: Callable[[Tile, int], Callable[[Part], Any]]) -> PerTile:
    tasks: list[dict[Index, Any]] = []
    for course, tiling in zip(plan.courses, plan.tilings, strict=True):
        tasks.append({})
        for index in tiling:
            window = tiling.window(index)
            work = task(plan.tile(course, tiling, index, window), course.frame.number)
            tasks[-1][index] = delayed(work)(course.frame.cut(window))
    return tasks


def _one_array(tile: Tile, name: str, part: Part) -> Array:
    return getattr(tile.solve(part, with_error=name == "error"), name)


def _core(core: Window, places: list[Window], dtype: Any, *pieces: Array) -> Array:
    return summed(core, zip(places, pieces, strict=True), dtype)


@contextmanager
def _counting(checkpoint: Checkpoint, total: int, progress: Progress) -> Iterator[None]:
    """By the files, which show the same whichever scheduler runs the tasks."""
    done = Event()

    def watch() -> None:
        shown = None
        while shown is None or not done.wait(1):
            count = min(len(list(checkpoint.folder.glob("*-error.npy"))), total)
            if count != shown:
                progress(f"Fitted {count} of {total} tiles")
            shown = count

    with ThreadPoolExecutor(1) as pool:
        pool.submit(watch)
        try:
            yield
        finally:
            done.set()
