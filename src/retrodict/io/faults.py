"""One sentence for a file that cannot be read. The readers raise only its reason."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UnreadableError(ValueError):
    def __init__(self, subject: object, reason: str) -> None:
        super().__init__(subject, reason)

    def __str__(self) -> str:
        subject, reason = self.args
        start = reason[:1].lower() if reason[1:2] == reason[1:2].lower() else reason[:1]
        return f"Cannot read {subject}: {start}{reason[1:].rstrip('.')}."


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Round our own checks."""
    try:
        yield
    except UnreadableError:
        raise
    except ValueError as error:
        raise UnreadableError(path, str(error)) from error


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Round a library's reader, which raises almost anything on a damaged file."""
    try:
        yield
    except MemoryError, UnreadableError:
        raise
    except Exception as error:
        reason = re.split(r"\n|\. ", str(error))[0].strip('". ')
        # The text of an IndexError, say, means nothing outside the library.
        is_told = isinstance(error, ValueError | OSError) and reason
        raise UnreadableError(
            f"{path} as {kind}", reason if is_told else "it is cut short or damaged"
        ) from error


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UnreadableError(path, "it is a folder" if path.is_dir() else "there is no such file")


def option(name: str) -> str:
    """As the command and Python spell it."""
    return f"--{name.replace('_', '-')} ({name}=)"
