"""Writing files so that nothing is lost."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path] = (), *, overwrite: bool) -> None:
    """Refuse, before any work is done, what could not or must not be written."""
    for index, path in enumerate(outputs):
        if any(path.resolve() == other.resolve() for other in outputs[:index]):
            raise ValueError(f"{path} is named for two different outputs.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if not os.access(path.parent, os.W_OK):
            raise ValueError(f"Cannot write {path}: its folder is read-only.")
        if not path.exists():
            continue
        if any(source.exists() and path.samefile(source) for source in inputs):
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
        draft.replace(path)
