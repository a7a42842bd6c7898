"""The processes that share a batch: a Dask cluster's workers, or some started here."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

from ..extras import need_dask
from .budget import active_client, default_budget

# A process takes about as long to start as a few small fits do.
_JOBS_EACH = 4
_PROCESS_BYTES = 5e8
_RESUME = "Finished work is kept: run the same command again, with less --memory if it ran out."


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Within it, tiles and batches go to the workers of the scheduler, if one is named."""
    if scheduler is None:
        yield
        return
    if workers:
        raise ValueError("--workers is for this machine: a scheduler has workers of its own.")
    need_dask("--scheduler")
    from distributed import Client, KilledWorker

    with Client(scheduler) as client:
        client.wait_for_workers(1)
        try:
            yield
        except KilledWorker:
            raise OSError(f"One piece of work killed several workers. {_RESUME}") from None


@dataclass(frozen=True)
class Crew:
    #: Jobs at once: on this machine, or in each of a cluster's workers.
    size: int
    client: Any = None

    @classmethod
    def for_jobs(cls, count: int, workers: int | None) -> Crew | None:
        """None if they are best done in turn, here."""
        from ..arrays import cores

        if client := active_client():
            return cls(max(client.nthreads().values()), client)
        room = int(default_budget() // _PROCESS_BYTES)
        size = min(workers, count) if workers else min(cores(), count // _JOBS_EACH, room)
        return cls(size) if size > 1 else None

    def run[T](self, jobs: Mapping[int, Callable[[], T]]) -> Iterator[tuple[int, T]]:
        """Each result under its job's number, as it is ready."""
        pool, futures = self._executor(), {}
        try:
            futures = {pool.submit(job): number for number, job in jobs.items()}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenExecutor:
            raise OSError(f"A worker was killed. {_RESUME}") from None
        finally:
            for future in futures:
                future.cancel()
            pool.shutdown(wait=not self.client)

    def _executor(self) -> Executor:
        from ..arrays import cores

        if self.client:
            return self.client.get_executor(pure=False)
        threads = max(cores() // self.size, 1)
        return ProcessPoolExecutor(self.size, get_context("spawn"), _keep_to, (threads,))


def _keep_to(threads: int) -> None:
    """The libraries read these as they load, so this module must not import them."""
    for name in ("DUCC0_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = str(threads)
