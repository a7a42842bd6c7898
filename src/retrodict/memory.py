"""How much memory there is, so that work which would not fit is refused before it starts."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PREFIXES = "kMGTPE"
# For each version of control groups: its controller's name, which is also its folder; the files
# of the limit and of the use; and the statistics of the file cache, which is given up on demand.
_CGROUPS = {
    "": ("memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
}
# Work this small is not worth the millisecond that it takes to ask.
_TRIFLE = 2e7
# The addresses that a thread reserves for its stack and for BLAS, and seldom uses.
_THREAD = 45_000_000
_M_ARENA_MAX = -8  # from malloc.h


def available(threads: int = 0) -> int:
    """The bytes that this process can still take, under the system's, a job's and its own limit.

    `threads` are those that the work will start, which count against its own.
    """
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            left = limit - process.memory_info().vms
            room.append(max(left - threads * _THREAD, left // 2))
        room += room_in_groups(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))
    return max(int(min(room)), 0)


def share_heaps() -> None:
    """glibc reserves 64 MB for each thread's heap, which soon fills a limit on addresses."""
    if sys.platform == "linux":
        import ctypes
        import resource

        is_limited = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        if is_limited and hasattr(library := ctypes.CDLL(None), "mallopt"):
            library.mallopt(_M_ARENA_MAX, 1)


def require(needed_bytes: float, what: str, remedy: str = "", room: int | None = None) -> None:
    """Refuse `what`, the subject of a sentence, if it would not fit. `remedy` ends the sentence.

    `room` is what is free, if that is not this process's memory.
    """
    if needed_bytes <= _TRIFLE:
        return
    room = available() if room is None else room
    if needed_bytes > room:
        raise ValueError(
            f"{what[:1].upper()}{what[1:]} needs about {size_text(needed_bytes)} of memory, "
            f"but {size_text(room)} is available{': ' if remedy else ''}{remedy}."
        )


def size_text(size: float) -> str:
    for prefix in _PREFIXES:
        size /= 1000
        if size < 999.5 or prefix == _PREFIXES[-1]:
            break
    return f"{size:.3g} {prefix}B"


def as_bytes(size: float | str) -> int:
    """A number of bytes, or a text such as "4GB", "4G" or "512 MiB"."""
    found = re.fullmatch(r"([\d.]+(?:e\+?\d+)?) ?(?:([kmgt])(i?))?b?", str(size).strip().lower())
    with suppress(ValueError, OverflowError):
        if found and float(found[1]) > 0:
            power = " kmgt".index(found[2] or " ")
            return int(float(found[1]) * (1024 if found[3] else 1000) ** power)
    raise ValueError(f"The memory must be a size such as 4GB or 500MB, not {size!r}.")


def room_in_groups(membership: Path, root: Path) -> Iterator[int]:
    """What is left in each control group round this process, as Slurm and containers set them."""
    lines = membership.read_text().splitlines() if membership.exists() else []
    for _, controller, place in (line.split(":", 2) for line in lines):
        if controller not in _CGROUPS:
            continue
        limit, used, caches = _CGROUPS[controller]
        own = Path(place.lstrip("/"))
        for group in (root / controller / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # out of a container's sight, or without a limit
                room = int((group / limit).read_text()) - int((group / used).read_text())
                statistics = map(str.split, (group / "memory.stat").read_text().splitlines())
                yield room + sum(int(value) for name, value in statistics if name in caches)
