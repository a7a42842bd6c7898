"""How much memory the fits in one process may hold together, and keeping them to it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Condition
from typing import Any

from .. import memory

# Of what is free: the rest is for reading, for writing and for the estimate's own error.
_SHARE = 0.8
# Of a Dask worker's limit. It starts to spill at 0.6.
_WORKER_SHARE = 0.5


class TooLargeError(ValueError):
    """The data do not fit whole, and tiles were ruled out."""


class _Ledger:
    change, held = Condition(), 0


def local_budget() -> int:
    from ..arrays import cores

    # Dask, the transforms and the solvers each have one a core; Zarr and the progress bar add more.
    return int(_SHARE * memory.available(threads=3 * cores() + 4))


def default_budget() -> int:
    """For the smallest of a cluster's workers, if there is one; otherwise for this machine."""
    if (client := active_client()) is None:
        return local_budget()
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
    return int(_WORKER_SHARE * min(limits)) if limits else local_budget()


def active_client() -> Any:
    if "distributed" in sys.modules:  # it is slow to load, and there is no client without it
        with suppress(ValueError):
            return sys.modules["distributed"].default_client()
    return None


@contextmanager
def holding(needed: int, budget: int) -> Iterator[None]:
    """Wait for room. Dask runs a task on every thread, however much memory each takes."""
    with _Ledger.change:
        _Ledger.change.wait_for(lambda: not _Ledger.held or _Ledger.held + needed <= budget)
        _Ledger.held += needed
    try:
        yield
    finally:
        with _Ledger.change:
            _Ledger.held -= needed
            _Ledger.change.notify_all()
