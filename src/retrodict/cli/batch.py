"""Many independent fits: in parallel, and resumed if they were interrupted."""

import pickle
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from . import common

if TYPE_CHECKING:
    from ..scale.checkpoint import Checkpoint

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the work.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="Fits of a batch at once; by default up to one a core.")
]


@dataclass(frozen=True)
class Job:
    title: str
    #: From a progress function, and the bytes that it may take beside others; None if it is alone.
    #: It must pickle, and two that pickle alike must give one result from the same `inputs`.
    work: Callable[[Callable[[str], None], int | None], common.Result]
    inputs: Sequence[Path]
    #: What stands for {name} in the names of its outputs.
    name: str


def run_batch(
    jobs: Sequence[Job],
    to: common.Destination,
    scheduler: str | None,
    workers: int | None,
    memory: str | None = None,
) -> None:
    from ..memory import as_bytes
    from ..scale.budget import default_budget
    from ..scale.checkpoint import Checkpoint
    from ..scale.crew import Crew, on_cluster

    with common.plain_errors():
        targets = common.targets_of(to, [job.title for job in jobs], [job.name for job in jobs])
        first = next((file for target in targets for file in target.files), None)
        journal = Checkpoint.beside(first) if first and len(jobs) > 1 else None
        tasks = [_Task(job, target, journal) for job, target in zip(jobs, targets, strict=True)]
        entries = {n: entry for n, task in enumerate(tasks) if (entry := task.recall())}
        left = {n: task for n, task in enumerate(tasks) if n not in entries}
        inputs = [path for job in jobs for path in job.inputs]
        common.check_targets([targets[n] for n in left], inputs, to)

        with common.working(to) as progress, on_cluster(scheduler, workers):
            if crew := Crew.for_jobs(len(left), workers) if len(jobs) > 1 or scheduler else None:
                share = (as_bytes(memory) if memory else default_budget()) // crew.size
                for n, entry in crew.run({n: partial(left[n].run, share=share) for n in left}):
                    entries |= {n: entry} if entry else {}
                    progress(f"Finished {len(entries)} of {len(jobs)}")
            for n in sorted(left.keys() - entries.keys()):
                progress(f"Finished {len(entries)} of {len(jobs)}" if jobs[1:] else "Reading")
                entries[n] = cast(common.Entry, left[n].run(progress))
        is_finished = not any("error" in entry.record for entry in entries.values())
        if journal and journal.folder.exists() and is_finished:
            journal.remove()
    common.conclude([entries[n] for n in range(len(jobs))], targets, to)


class _Task:
    def __init__(self, job: Job, target: common.Target, journal: Checkpoint | None) -> None:
        from ..scale.checkpoint import digest

        self._work, self._journal = job.work, journal
        # The outputs are checked before any work. A worker that dies may leave one behind it.
        self._target = replace(target.absolute(), overwrite=True)
        stamps = (_stamp(path) for path in job.inputs)
        self._key = journal and digest(pickle.dumps((job.work, self._target)), *stamps)

    def recall(self) -> common.Entry | None:
        if not (self._journal and self._key):
            return None
        noted = self._journal.recall(self._key, self._target.files)
        return noted and common.Entry(*noted)

    def run(
        self, progress: Callable[[str], None] = lambda _: None, share: int | None = None
    ) -> common.Entry | None:
        """None if it needs more memory than its share."""
        from ..api import ConvergenceWarning
        from ..scale.budget import TooLargeError

        if share:  # the summary says so
            warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            entry = self._target.write(self._work(progress, share), progress)
        except ValueError as error:
            is_cramped = share and isinstance(error, TooLargeError)
            return None if is_cramped else common.Entry.failed(error)
        if self._journal and self._key:
            self._journal.folder.mkdir(exist_ok=True)
            self._journal.note(self._key, entry, self._target.files)
        return entry


def _stamp(path: Path) -> str:
    """It changes when a file, or anything in a folder, is written to."""
    found = sorted(path.rglob("*")) if path.is_dir() else [path] * path.exists()
    return repr([(one.name, one.stat().st_size, one.stat().st_mtime_ns) for one in found])
