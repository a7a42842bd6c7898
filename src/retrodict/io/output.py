"""Writing files so that nothing is lost."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path] = (), *, overwrite: bool) -> None:
    """Refuse, before any work is done, what could not or must not be written."""
    named: set[Path] = set()
    # A Zarr folder that holds an input is as good as one.
    held = {place for source in set(inputs) for place in (source, *source.resolve().parents)}
    protected = {_identity(place) for place in held if place.exists()}
    for path in outputs:
        if path.resolve() in named:
            raise ValueError(f"{path} is named for two different outputs.")
        named.add(path.resolve())
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.is_dir() and not _is_zarr(path):
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"Cannot write {path}: its folder is read-only.")
        if not path.exists():
            continue
        if _identity(path) in protected:
            raise ValueError(f"{path} is an input, and inputs are never replaced.")
        if not overwrite:
            raise ValueError(
                f"{path} already exists: use --overwrite (overwrite=True) to replace it."
            )


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """A place to write, under the same name, that becomes `path` only once it is whole."""
    with TemporaryDirectory(dir=path.parent, prefix=".retrodict-") as folder:
        draft = Path(folder) / path.name
        yield draft
        if draft.is_dir() and path.exists():  # a folder cannot replace anything in one step
            path.replace(draft.with_name(f"old-{path.name}"))
        draft.replace(path)


def _identity(path: Path) -> tuple[int, int]:
    return path.stat().st_dev, path.stat().st_ino


def _is_zarr(folder: Path) -> bool:
    marks = ("zarr.json", ".zgroup", ".zarray")
    return folder.suffix.lower() == ".zarr" and any((folder / mark).is_file() for mark in marks)
